"""Running a block for each item of a fan-out, a bounded number at a time."""

import asyncio
import contextvars
import functools
from collections.abc import Callable
from typing import Any

from sdax_hamilton_ir import DEFAULT_CONCURRENCY, MISSING, Job

from .calls import Caller, retrying
from .cleanup import clean_up
from .jobs import cancel_job
from .observing import watching
from .sites import Site
from .state import Routine, Scope
from .tasks import outlast, spawn

_END = object()
_ITEMS_PER_PAUSE = 16  # Items that never wait would keep the loop, and a cancellation, waiting.


async def fan_out(
    site: Site, body: Routine, width: int, scope: Scope, outer: list[Any], /, *args: Any, **kw: Any
) -> list[list[Any]]:
    """A list of each value that is collected. The body gets an item, followed by `outer`.

    The generator has a task to itself, so that it is closed in the task and context that it ran in.
    """
    items = _Items(site, scope, site.lane(scope))
    rows: list[Any] = []

    async def run_generator() -> None:
        try:
            await retrying(site, scope, functools.partial(items.begin, items.bind(args, kw)))
            await _run_items(items, body, outer, rows)
        except BaseException as error:
            scope.fail(error, site.node)
        try:
            await items.finish()
        except BaseException as error:
            scope.fail(error, site.node)

    def stop(_: BaseException) -> None:
        if not items.closing:
            task.cancel()

    task = spawn(run_generator())
    try:
        await outlast(task, stop)
        if scope.run.stopping or task.cancelled() or None in rows:
            raise asyncio.CancelledError
        return [[row[column] for row in rows] for column in range(width)]
    finally:
        rows.clear()
        outer.clear()


async def _run_items(items: "_Items", body: Routine, outer: list[Any], rows: list[Any]) -> None:
    site, run, around = items.site, items.scope.run, items.scope.item
    limit = site.policy.concurrency or DEFAULT_CONCURRENCY
    room = asyncio.Semaphore(limit - 1)  # One more item is always being drawn.

    def make_room(_: object) -> None:
        room.release()

    async with asyncio.TaskGroup() as group:
        while items.value is not _END and not run.stopping:
            inner = Scope(run, body)
            inner.item, inner.inline = (*around, len(rows)), body.instant
            rows.append(None)
            work = _run_item(site, inner, [items.take(), *outer], rows)
            context = contextvars.copy_context()
            if not body.instant or context.run(next, work.__await__(), False):
                group.create_task(work, context=context).add_done_callback(make_room)
                await room.acquire()
            elif len(rows) % _ITEMS_PER_PAUSE == 0:
                await asyncio.sleep(0)
            await items.draw()
        if run.stopping:
            raise asyncio.CancelledError  # The generator may have swallowed the first one.


async def _run_item(site: Site, scope: Scope, taken: list[Any], rows: list[Any]) -> None:
    run = scope.run
    if run.stopping:
        return
    with watching(scope, "item", site.node.name) as watch:
        scope.context = contextvars.copy_context()
        try:
            rows[scope.item[-1]] = await scope.routine.function(scope, taken)
        except BaseException as error:
            scope.fail(error)
            if watch:
                watch.caught = type(error)
        scope.slots = None
        if scope.held or scope.stragglers:
            await clean_up(scope, lambda _: None)  # Whoever cancels an item has stopped the run.


class _Items(Caller):
    """Draws items into `value`. A timeout covers one draw, and only the first can be retried."""

    closing = False
    _iterator: Any = None
    _job: Job | None = None
    _next: Any = None

    async def begin(self, function: Callable[[], Any]) -> None:
        await self._end_job()
        await self.attempt(function)
        source = self.take()
        self.is_async = hasattr(source, "__aiter__")
        self._iterator = aiter(source) if self.is_async else iter(source)
        self._next = functools.partial(anext if self.is_async else next, self._iterator, _END)
        await self.attempt(self._next)

    def next_job(self) -> Job | None:
        """All draws share one, since the first may start the work that later ones wait for."""
        self._job = self._job or super().next_job()
        return self._job

    async def _end_job(self) -> None:
        if self._job:
            await self.drain()
            await cancel_job(self._job)
            self._job = None

    def take(self) -> Any:
        item, self.value = self.value, MISSING
        return item

    async def draw(self) -> None:
        """A failure is recorded here, so that the run is stopping before the items are drained."""
        try:
            if not self.scope.run.stopping:
                await self.attempt(self._next)
        except BaseException as error:
            self.scope.fail(error, self.site.node)
            raise asyncio.CancelledError from None

    async def finish(self) -> None:
        """Close a generator that was cut short, unless its thread is abandoned inside it."""
        self.closing = True
        close = getattr(self._iterator, "aclose" if self.is_async else "close", None)
        abandoned = self.straggler and not (self.site.waited_for or self._job)
        try:
            if self.value is not _END and not abandoned:
                if self._job:
                    await cancel_job(self._job)
                if close:
                    await self.attempt(close)
        finally:
            self._iterator = self._next = None
            self.close()

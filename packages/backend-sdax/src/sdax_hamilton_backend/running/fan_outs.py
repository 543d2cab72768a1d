"""Running a block for each item of a fan-out, a bounded number at a time."""

import asyncio
import functools
from collections.abc import Callable
from typing import Any

from sdax_hamilton_ir import DEFAULT_CONCURRENCY, MISSING

from .calls import Caller, retrying
from .cleanup import clean_up
from .observing import watching
from .sites import Site
from .state import Routine, Scope
from .tasks import uninterrupted

_END = object()


async def fan_out(
    site: Site, body: Routine, width: int, scope: Scope, outer: list[Any], /, *args: Any, **kw: Any
) -> list[list[Any]]:
    """A list of each value that is collected. The body gets an item, followed by `outer`."""
    run = scope.run
    items = _Items(site, scope, site.lane(scope))
    rows: list[Any] = []
    room = asyncio.Semaphore(site.policy.concurrency or DEFAULT_CONCURRENCY)

    def make_room(_: object) -> None:
        room.release()

    try:
        await retrying(site, scope, functools.partial(items.begin, items.bind(args, kw)))
        await room.acquire()
        async with asyncio.TaskGroup() as group:
            while items.value is not _END and not run.stopping:
                inner = Scope(run, body)
                inner.item = (*scope.item, len(rows))
                rows.append(None)
                task = group.create_task(_run_item(site, inner, [items.take(), *outer], rows))
                task.add_done_callback(make_room)
                await room.acquire()
                await items.draw()
            if run.stopping:
                raise asyncio.CancelledError  # The generator may have swallowed the first one.
        if run.stopping or None in rows:
            raise asyncio.CancelledError
        return [[row[column] for row in rows] for column in range(width)]
    finally:
        rows.clear()
        await items.finish()


async def _run_item(site: Site, scope: Scope, taken: list[Any], rows: list[Any]) -> None:
    run = scope.run
    if run.stopping:
        return
    with watching(scope, "item", site.node.name) as watch:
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

    _iterator: Any = None
    _next: Callable[[], Any]

    async def begin(self, function: Callable[[], Any]) -> None:
        await self.attempt(function)
        source = self.take()
        self.is_async = hasattr(source, "__aiter__")
        self._iterator = aiter(source) if self.is_async else iter(source)
        self._next = functools.partial(anext if self.is_async else next, self._iterator, _END)
        await self.attempt(self._next)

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
        close = getattr(self._iterator, "aclose" if self.is_async else "close", None)
        abandoned = self.straggler and not self.site.waited_for
        try:
            if close and self.value is not _END and not abandoned:
                await uninterrupted(self.attempt(close))
        finally:
            self._iterator = None
            self.close()

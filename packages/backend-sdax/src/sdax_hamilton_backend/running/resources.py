"""Holding one resource, from before its first attempt until its release."""

import abc
import asyncio
import contextlib
import functools
from collections.abc import Awaitable, Callable, Iterator
from typing import Any

from sdax_hamilton_ir import MISSING, Acquisition, Job, Mode

from .calls import Caller, retrying
from .failures import ordinary
from .jobs import cancel_job
from .observing import watching
from .sites import Site
from .state import Scope
from .tasks import ended, uninterrupted

_MISUSED_GENERATOR = {
    "generator didn't yield": "A @resource must yield once, but this one ended without yielding.",
    "generator didn't stop": "A @resource must yield once, but this one yielded again.",
}


async def acquire(kind: type["Held"], site: Site, scope: Scope, /, *args: Any, **kw: Any) -> Any:
    held = kind(site, scope, site.lane(scope))
    if scope.held is None:
        scope.held = {}
    scope.held[site.node.name] = held
    await retrying(site, scope, functools.partial(held.enter, held.bind(args, kw)), held.undo)
    return held.value


class _Releaser(Caller):
    """Only its own timeout stops a release's job, and a release goes ahead without one."""

    cancels_jobs = False

    def next_job(self) -> Job | None:
        try:
            return super().next_job()
        except Exception:
            return None


class Held(Caller, abc.ABC):
    @abc.abstractmethod
    def enter(self, function: Callable[[], Any]) -> Awaitable[None]:
        """Make one attempt at acquiring."""

    @abc.abstractmethod
    async def leave(self, error: BaseException | None) -> None:
        """Release what the latest attempt acquired."""

    async def undo(self, error: BaseException) -> None:
        """Release a failed attempt. If that fails too, the attempt's own error comes first."""

        def report(failure: BaseException) -> None:
            self.scope.fail(error, self.site.node)
            self.scope.run.fail(failure)

        await self.drain()
        await uninterrupted(self.release(error, report))
        if self.scope.run.stopping:
            raise asyncio.CancelledError

    async def release(
        self, error: BaseException | None, report: Callable[[BaseException], None]
    ) -> None:
        """Release the latest attempt, if it was started. `report` hears of a failure."""
        if not self.started:
            return
        self.started = False
        self.drop_late_coroutine()
        try:
            with watching(self.scope, "release", self.site.node.name):
                await self.leave(error)
        except GeneratorExit:
            raise
        except BaseException as failure:
            if failure is not error:
                site = self.site.release
                report(self.scope.annotated(ordinary(failure), site.subject, site.span))
        finally:
            self.value = MISSING

    async def call_to_release(self, function: Callable[[], Any]) -> None:
        """A sync release runs on the acquisition's thread, and in its context.

        Only a second signal makes us give up on that thread. A closing loop does not.
        """
        site, run, task = self.site.release, self.scope.run, asyncio.current_task()
        caller = _Releaser(site, self.scope, self.lane if site.function.mode is Mode.SYNC else None)
        caller.context, caller.job = self.context, self.job
        attempt = functools.partial(caller.attempt, function)
        with run.in_release(task) as undisturbed:
            try:
                while not caller.started:
                    try:
                        await retrying(site, self.scope, attempt, releasing=True)
                    except asyncio.CancelledError:
                        if caller.started or task not in undisturbed:
                            raise
            finally:
                while caller.straggler and not caller.straggler.done() and task in undisturbed:
                    with contextlib.suppress(asyncio.CancelledError):
                        await ended(caller.straggler)
                # Work left in the background may last as long as the resource, and no longer.
                for job in (self.latest_job, caller.latest_job):
                    if job and task in undisturbed:
                        with contextlib.suppress(asyncio.CancelledError):
                            await cancel_job(job)


class WithShutdown(Held):
    enter = Caller.attempt

    async def leave(self, error: BaseException | None) -> None:
        outcome: Acquisition[Any] = Acquisition(
            self.value, check=self.site.has_its_type, error=error
        )
        await self.call_to_release(functools.partial(self.site.release.function.target, outcome))


class Managed(Held):
    """A context manager. If entering it fails, it has cleaned up after itself."""

    _manager: Any = None

    async def enter(self, function: Callable[[], Any]) -> None:
        self._manager = manager = function()
        with _misuse_explained():
            await self.attempt(manager.__aenter__ if self.is_async else manager.__enter__)

    async def leave(self, error: BaseException | None) -> None:
        manager, self._manager = self._manager, None
        if self.value is not MISSING:
            details = (type(error), error, error.__traceback__) if error else (None, None, None)
            exit_ = manager.__aexit__ if self.is_async else manager.__exit__
            with _misuse_explained():
                await self.call_to_release(functools.partial(exit_, *details))


@contextlib.contextmanager
def _misuse_explained() -> Iterator[None]:
    try:
        yield
    except RuntimeError as error:
        for words, clearer in _MISUSED_GENERATOR.items():
            if str(error).startswith(words):
                error.args = (clearer,)
        raise

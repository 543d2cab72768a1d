"""Acquiring and releasing one resource."""

import asyncio
import functools
from collections.abc import Callable
from typing import Any

from sdax_hamilton_ir import MISSING, NO_POLICY, Acquisition, Mode, Span, types

from .calls import Caller, Site, retrying
from .failures import NodeError, ordinary
from .observing import watching
from .state import Scope
from .tasks import outlast, spawn, uninterrupted
from .threads import Lane

_MISUSED_GENERATOR = {
    "generator didn't yield": "A @resource must yield once, but this one ended without yielding.",
    "generator didn't stop": "A @resource must yield once, but this one yielded again.",
}


async def acquire(site: Site, scope: Scope, /, *args: Any, **kwargs: Any) -> Any:
    assert site.node.ownership
    kind = WithShutdown if site.node.ownership.shutdown else Managed if site.threaded else Owned
    held = kind(site, scope, site.lane(scope))
    if scope.held is None:
        scope.held = {}
    scope.held[site.node.name] = held
    attempt = functools.partial(held.enter, held.bind(args, kwargs))
    await retrying(site, scope, attempt, held.undo)
    return held.value


class Held(Caller):
    """An acquisition, from before its first attempt until its release."""

    async def enter(self, function: Callable[[], Any]) -> None:
        raise NotImplementedError

    async def leave(self, error: BaseException | None) -> None:
        raise NotImplementedError

    async def undo(self, error: BaseException) -> None:
        """Release a failed attempt. If that fails too, the attempt's own error comes first."""

        def report(failure: BaseException) -> None:
            self.scope.fail(error, self.site.node)
            self.scope.run.fail(failure)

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
        try:
            with watching(self.scope, "release", self.site.node.name):
                await self.leave(error)
        except GeneratorExit:
            raise
        except BaseException as failure:
            if failure is not error:
                reported = ordinary(failure)
                self.scope.annotate(reported, self._subject, self._span)
                report(reported)
                del reported
        finally:
            self.value = MISSING

    @property
    def _subject(self) -> str:
        return f"the release of {self.site.node.name!r}"

    @property
    def _span(self) -> Span | None:
        node = self.site.node
        return (
            node.ownership.shutdown.span
            if node.ownership and node.ownership.shutdown
            else node.span
        )

    async def _call_to_release(self, site: Site, function: Callable[[], Any]) -> None:
        """A sync release runs on the acquisition's thread, and in its context."""
        caller = Caller(site, self.scope, self.lane if site.function.mode is Mode.SYNC else None)
        caller.context = self.context
        with self.scope.run.in_release(asyncio.current_task()):
            try:
                attempt = functools.partial(caller.attempt, function)
                await retrying(site, self.scope, attempt, releasing=True)
            except Exception:
                await caller.drain()  # It may still be using the resources that come next.
                raise


class WithShutdown(Held):
    enter = Caller.attempt

    async def leave(self, error: BaseException | None) -> None:
        node = self.site.node
        shutdown = node.ownership and node.ownership.shutdown
        assert shutdown
        await self.drain()
        check = functools.partial(_has_type, node.type)
        outcome: Acquisition[Any] = Acquisition(self.value, check=check, error=error)
        site = Site(node, self._subject, shutdown.function, shutdown.policy, False, False)
        await self._call_to_release(site, functools.partial(shutdown.function.target, outcome))


def _has_type(term: types.Type, value: object) -> bool:
    return types.conforms(value, term)


class Managed(Held):
    """A context manager. If entering it fails, it has cleaned up after itself."""

    _manager: Any = None

    async def enter(self, function: Callable[[], Any]) -> None:
        self._manager = manager = function()
        is_async = self.site.function.mode is not Mode.SYNC
        try:
            await self.attempt(manager.__aenter__ if is_async else manager.__enter__)
        except RuntimeError as error:
            _clarify(error)
            raise

    async def leave(self, error: BaseException | None) -> None:
        await self.drain()
        manager, self._manager = self._manager, None
        if self.value is MISSING:
            return
        is_async = self.site.function.mode is not Mode.SYNC
        details = (type(error), error, error.__traceback__) if error else (None, None, None)
        exit_ = functools.partial(manager.__aexit__ if is_async else manager.__exit__, *details)
        site = Site(self.site.node, self._subject, self.site.function, NO_POLICY, False, False)
        try:
            await self._call_to_release(site, exit_)
        except RuntimeError as failure:
            _clarify(failure)
            raise


def _clarify(error: RuntimeError) -> None:
    for words, clearer in _MISUSED_GENERATOR.items():
        if str(error).startswith(words):
            error.args = (clearer,)


class Owned(Managed):
    """A context manager with a task of its own, which enters it, waits, and leaves it."""

    def __init__(self, site: Site, scope: Scope, lane: Lane | None) -> None:
        super().__init__(site, scope, lane)
        self._raised: list[BaseException] = []
        self._told: list[BaseException | None] = []

    async def enter(self, function: Callable[[], Any]) -> None:
        loop = asyncio.get_running_loop()
        entered, self._turn = loop.create_future(), loop.create_future()
        self._owner = owner = spawn(self._own(function, entered))
        owner.add_done_callback(lambda _: entered.cancel())  # In case it never starts.

        def pass_on(error: BaseException) -> None:
            if not entered.done():
                owner.cancel()
            cancelled.append(True)

        cancelled: list[bool] = []
        await outlast(entered, pass_on)
        if self._raised:
            raise self._raised.pop()
        if cancelled or owner.cancelled():
            raise asyncio.CancelledError

    async def _own(self, function: Callable[[], Any], entered: asyncio.Future[None]) -> None:
        try:
            await super().enter(function)
        except BaseException as error:
            self._raised.append(error)
        entered.set_result(None)
        if self.value is MISSING:
            return
        try:
            await self._await_turn()
            await super().leave(self._told[0])
        except BaseException as error:
            if error is not self._told[0]:
                self._raised.append(error)
        finally:
            self._told.clear()

    async def _await_turn(self) -> None:
        """A task group or a deadline around the `yield` may cancel us while it is in use."""
        await outlast(self._turn, self._cancelled_in_use)

    def _cancelled_in_use(self, error: BaseException) -> None:
        run = self.scope.run
        if self.scope.committed:
            return
        self._told.insert(0, error)  # Its own scopes must see their own cancellation.
        failure = NodeError("The resource was cancelled while it was in use.")
        self.scope.annotate(failure, self.site.subject, self.site.node.span)
        run.fail(failure)
        if run.caller and run.caller.done() and not self._turn.done():
            self._turn.set_result(None)  # The loop is closing, and no one is left to tell us.

    async def leave(self, error: BaseException | None) -> None:
        if not self._owner.done():
            self._told.append(error)
            if not self._turn.done():
                self._turn.set_result(None)
            await outlast(self._owner, lambda _: None)
        if self._raised:
            raise self._raised.pop()

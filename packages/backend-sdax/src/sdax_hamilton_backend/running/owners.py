"""Context managers on the loop. Each has a task that enters it, waits, and leaves it."""

import asyncio
from collections.abc import Callable
from typing import Any

from sdax_hamilton_ir import MISSING

from .failures import NodeError
from .resources import Managed
from .tasks import outlast, spawn


class Owned(Managed):
    """Exceptions cross between the tasks in lists, which the taker empties to leave no cycle."""

    _alarm: NodeError | None = None

    async def enter(self, function: Callable[[], Any]) -> None:
        loop = asyncio.get_running_loop()
        self._raised: list[BaseException] = []
        self._told: list[BaseException | None] = []
        entered, self._turn = loop.create_future(), loop.create_future()
        self._owner = owner = spawn(self._own(function, entered))
        owner.add_done_callback(lambda _: entered.cancel())  # In case it never starts.
        cancelled = False

        def pass_on(_: BaseException) -> None:
            nonlocal cancelled
            cancelled = True
            if not entered.done():
                owner.cancel()

        await outlast(entered, pass_on)
        if self._raised:
            raise self._raised.pop()
        if cancelled or owner.cancelled():
            raise asyncio.CancelledError

    async def leave(self, error: BaseException | None) -> None:
        if not self._owner.done():
            self._told.append(error)
            self._turn.cancel()
            await outlast(self._owner, lambda _: None)
        alarm, self._alarm = self._alarm, None
        if self._raised:
            if alarm:  # Only now, with its consumers gone, can it say what went wrong.
                self.scope.run.explain(alarm, self._raised[-1])
            raise self._raised.pop()

    async def _own(self, function: Callable[[], Any], entered: asyncio.Future[None]) -> None:
        try:
            await super().enter(function)
        except BaseException as error:
            self._raised.append(error)
        entered.set_result(None)
        if self.value is MISSING:
            return
        try:
            await outlast(self._turn, self._cancelled_in_use)
            await super().leave(self._told[0])
        except BaseException as error:
            if error is not self._told[0]:
                self._raised.append(error)
        finally:
            self._told.clear()

    def _cancelled_in_use(self, error: BaseException) -> None:
        """By a task group or a deadline around the `yield`, or by a closing loop."""
        if self.scope.committed:
            return
        self._told.insert(0, error)  # Its own scopes must see their own cancellation.
        run = self.scope.run
        self._alarm = NodeError("The resource was cancelled while it was in use.")
        run.fail(self.scope.annotated(self._alarm, self.site.subject, self.site.span))
        if run.caller and run.caller.done():
            self._turn.cancel()  # No one is left to start cleanup, and the loop waits for us.

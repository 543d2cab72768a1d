"""Ctrl-C and SIGTERM during a blocking run."""

import asyncio
import contextlib
import inspect
import signal
import sys
import threading
import traceback
from types import FrameType, TracebackType
from typing import Any

from .calls import Caller
from .failures import failures
from .state import Scope

_PACKAGE = __name__.partition(".")[0]
_LONGEST_SLEEP = 0.1


class Interruptions:
    """Turns a signal into cancellation and, after the `with` block, lets it take its course.

    The first signal also breaks into a sync node. Later ones break into whatever is running.
    """

    _loop: asyncio.AbstractEventLoop | None = None
    _received: int | None = None

    def __init__(self, scope: Scope) -> None:
        self._scope = scope
        self._previous: dict[int, Any] = {}

    @property
    def loop(self) -> asyncio.AbstractEventLoop | None:
        return self._loop

    @loop.setter
    def loop(self, loop: asyncio.AbstractEventLoop) -> None:
        self._loop = loop
        if self._previous:
            _keep_waking(loop)

    def __enter__(self) -> "Interruptions":
        if threading.current_thread() is threading.main_thread():
            for number in (signal.SIGINT, signal.SIGTERM):
                if signal.getsignal(number) not in (signal.SIG_IGN, None):
                    self._previous[number] = signal.signal(number, self._handle)
        return self

    def __exit__(self, kind: object, error: BaseException | None, _: TracebackType | None) -> None:
        for number, handler in self._previous.items():
            signal.signal(number, handler)
        if self._received is None:
            return
        handler = self._previous[self._received]
        if error is not None and handler is signal.default_int_handler:
            return  # We are already raising its KeyboardInterrupt.
        if handler is signal.SIG_DFL:  # The process is about to end without a word.
            for failure in failures(error) if error else ():
                if not isinstance(failure, asyncio.CancelledError):
                    traceback.print_exception(failure)
            for stream in (sys.stdout, sys.stderr):
                with contextlib.suppress(AttributeError, OSError, ValueError):
                    stream.flush()
        signal.raise_signal(self._received)

    def _handle(self, number: int, frame: FrameType | None) -> None:
        run, repeated = self._scope.run, self._received is not None
        self._received = self._received or number
        exit_ = KeyboardInterrupt() if number == signal.SIGINT else SystemExit(128 + number)
        callee = self._user_code(frame)
        if self.loop and not self.loop.is_closed():
            self.loop.call_soon_threadsafe(run.break_in if repeated and not callee else tuple)
        if repeated:
            if callee:
                raise exit_
            return
        run.cancel(asyncio.CancelledError())
        run.cancellation = exit_
        releasing = self.loop and run.releasing and asyncio.current_task(self.loop) in run.releasing
        if callee and not releasing and not _is_waited_on(callee, self._scope):
            raise exit_

    def _user_code(self, frame: FrameType | None) -> FrameType | None:
        """The frame that we called into, if an exception there can't cost us a resource."""
        innermost, callee = frame, None
        while frame:
            if frame.f_globals is self._scope.routine.namespace:
                return callee or frame
            if frame.f_globals.get("__name__", "").startswith(_PACKAGE):
                in_plumbing = innermost and innermost.f_globals is vars(contextlib)
                return (
                    callee if frame.f_code is Caller.complete.__code__ and not in_plumbing else None
                )
            callee, frame = frame, frame.f_back
        return None


def _keep_waking(loop: asyncio.AbstractEventLoop) -> None:
    """A signal that comes as the loop goes to sleep, or to another thread, does not wake it.

    `signal.set_wakeup_fd` would, but a loop that we have set aside may depend on its own.
    """
    loop.call_later(_LONGEST_SLEEP, _keep_waking, loop)


def _is_waited_on(callee: FrameType, scope: Scope) -> bool:
    """An async node gets its cancellation at its next `await`."""
    is_async = bool(callee.f_code.co_flags & inspect.CO_COROUTINE)
    return is_async and callee.f_globals is not scope.routine.namespace

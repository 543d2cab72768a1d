"""Worker threads. They are daemons, so an abandoned call never holds up the process's exit."""

import asyncio
import contextlib
import contextvars
import functools
import os
import queue
import threading
from collections.abc import Callable
from typing import Any

_IDLE_SECONDS = 10.0

_Inbox = queue.SimpleQueue[Callable[[], None]]
_idle: list[_Inbox] = []
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_idle.clear)


def _serve(inbox: _Inbox) -> None:
    while True:
        try:
            inbox.get(timeout=_IDLE_SECONDS)()
        except queue.Empty:
            with contextlib.suppress(ValueError):  # It is lent to a lane, which may need it yet.
                return _idle.remove(inbox)


def _borrow_thread() -> _Inbox:
    with contextlib.suppress(IndexError):
        return _idle.pop()
    inbox = _Inbox()
    thread = threading.Thread(target=_serve, args=(inbox,), name="sdax-hamilton", daemon=True)
    contextvars.Context().run(thread.start)  # It serves any run, so it inherits from none.
    return inbox


class Lane:
    """One thread, which takes one call at a time until the lane is closed."""

    def __init__(self, *, shared: bool = False) -> None:
        self.shared = shared
        self._turn = asyncio.Lock()
        self._inbox: _Inbox | None = None

    async def start(self, call: Callable[[], object]) -> asyncio.Future[list[BaseException]]:
        """Wait for the thread and hand it `call`. The future lists what that raised."""
        await self._turn.acquire()
        try:
            self._inbox = self._inbox or _borrow_thread()
        except RuntimeError:  # The system has no thread to give.
            self._turn.release()
            raise
        done = asyncio.get_running_loop().create_future()
        done.add_done_callback(lambda _: self._turn.release())
        self._inbox.put(functools.partial(_work, call, done))
        return done

    def close(self) -> None:
        if self._inbox:
            self._inbox.put(functools.partial(_idle.append, self._inbox))
            self._inbox = None


def _work(call: Callable[[], object], done: asyncio.Future[Any]) -> None:
    raised: list[BaseException] = []
    try:
        call()
    except BaseException as error:
        raised.append(error)
    with contextlib.suppress(RuntimeError):  # The call was abandoned, and its loop has closed.
        done.get_loop().call_soon_threadsafe(_report, done, raised)


def _report(done: asyncio.Future[Any], raised: list[BaseException]) -> None:
    if not done.cancelled():
        done.set_result(raised)

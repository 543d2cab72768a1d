"""Calls a function, and shows an observer its frames before each of their instructions."""

import concurrent.futures
import contextvars
import sys
import threading
from collections.abc import Callable
from types import CodeType, FrameType
from typing import Any, Protocol, TypeVar

T = TypeVar("T")


class Observer(Protocol):
    def wants(self, frame: FrameType) -> bool: ...

    def step(self, frame: FrameType, offset: int) -> None: ...


def _call_traced(function: Callable[[], T], observer: Observer) -> T:
    def on_event(frame: FrameType, event: str, _: object) -> Any:
        if event == "opcode":
            observer.step(frame, frame.f_lasti)
        elif event == "call":
            if not observer.wants(frame):
                return None
            frame.f_trace_lines, frame.f_trace_opcodes = False, True
        return on_event

    def hooked() -> T:
        sys.settrace(on_event)
        try:
            return function()
        finally:
            if sys.gettrace() is on_event:  # Unless a `breakpoint()` has taken its place.
                sys.settrace(None)

    if sys.gettrace() is None:
        return hooked()
    # A thread has one hook. A debugger or a coverage tool has this one's, and must see a call too.
    with concurrent.futures.ThreadPoolExecutor(1) as thread:
        thread.submit(contextvars.copy_context().run, hooked).result()
    return function()


class _Monitor:
    """Its events are those of all threads, so it is on for as long as any of them observes."""

    def __init__(self, monitoring: Any) -> None:
        self._monitoring = monitoring
        self._observer = contextvars.ContextVar[Observer | None]("observer", default=None)
        self._lock = threading.Lock()
        self._calls = self._tool = 0
        self._stepped: dict[int, CodeType] = {}

    def call(self, function: Callable[[], T], observer: Observer) -> T:
        with self._lock:
            if not self._calls:
                self._start()
            self._calls += 1
        token = self._observer.set(observer)
        try:
            return function()
        finally:
            self._observer.reset(token)
            with self._lock:
                self._calls -= 1
                if not self._calls:
                    self._stop()

    def _start(self) -> None:
        monitoring, events = self._monitoring, self._monitoring.events
        # The other numbers are meant for debuggers, coverage, profilers and optimizers.
        self._tool = 3 if monitoring.get_tool(4) else 4
        monitoring.use_tool_id(self._tool, __name__)
        monitoring.register_callback(self._tool, events.PY_START, self._on_start)
        monitoring.register_callback(self._tool, events.INSTRUCTION, self._on_instruction)
        monitoring.set_events(self._tool, events.PY_START)

    def _stop(self) -> None:
        self._monitoring.set_events(self._tool, 0)
        while self._stepped:
            self._monitoring.set_local_events(self._tool, self._stepped.popitem()[1], 0)
        self._monitoring.free_tool_id(self._tool)

    def _on_start(self, code: CodeType, offset: int) -> None:
        if (observer := self._observer.get()) and observer.wants(sys._getframe(1)):
            self._stepped[id(code)] = code
            self._monitoring.set_local_events(self._tool, code, self._monitoring.events.INSTRUCTION)

    def _on_instruction(self, code: CodeType, offset: int) -> None:
        if observer := self._observer.get():
            observer.step(sys._getframe(1), offset)


# From Python 3.12, `settrace` loses instructions, or crashes, when another thread runs that code.
call_stepping = _Monitor(sys.monitoring).call if hasattr(sys, "monitoring") else _call_traced

"""One call of a node, under a job tag of its own, so that its Spark jobs can be stopped."""

import concurrent.futures
import contextlib
import threading
import uuid
from collections.abc import Callable, Iterator
from typing import Any, TypeVar

from pyspark.errors import PySparkRuntimeError
from pyspark.sql import SparkSession

from .handles import sessions_in
from .java import require_java
from .tags import Tag, tag_for

T = TypeVar("T")

_REPEAT_SECONDS = 0.05


class SparkJob:
    """Made on the caller's thread. A `lasting` call may leave work running when it returns."""

    def __init__(self, arguments: list[Any], *, lasting: bool = False) -> None:
        name = f"sdax-hamilton-{uuid.uuid4()}"
        sessions = list(sessions_in(arguments)) or _default_session()
        # The classic sessions of a process share one context, and so one tag serves them all.
        classic = [session for session in sessions if isinstance(session, SparkSession)]
        remote = [session for session in sessions if session not in classic]
        self._tags: list[Tag] = [tag_for(session, name) for session in (*classic[:1], *remote)]
        self._lasting = lasting
        self._lock = threading.Lock()
        self._begun = self._cancelled = False
        self._idle = threading.Event()
        self._idle.set()

    def run(self, call: Callable[[], T]) -> T:
        with self._lock:
            if self._cancelled and not self._begun:
                raise concurrent.futures.CancelledError
            self._begun = True
            self._idle.clear()
        goes_on = False
        try:
            with contextlib.ExitStack() as stack:
                for tag in self._tags:
                    stack.enter_context(tag.applied())
                result = call()
            goes_on = self._lasting or isinstance(result, Iterator)
            return result
        except PySparkRuntimeError as error:
            if error.getCondition() == "JAVA_GATEWAY_EXITED":
                require_java()
            raise
        finally:
            self._idle.set()
            if not goes_on:
                self._drain()

    def cancel(self) -> None:
        with self._lock:
            self._cancelled = True
        # Again and again, since the call may be about to submit a job, or may catch the error.
        while True:
            for tag in self._tags:
                tag.cancel()
            if self._idle.wait(_REPEAT_SECONDS):
                return self._drain()

    def _drain(self) -> None:
        for tag in self._tags:
            tag.drain()


class Planning:
    """A call of our own that only builds a plan, and so has nothing to tag or to stop."""

    def __init__(self, arguments: list[Any]) -> None:
        pass

    def run(self, call: Callable[[], T]) -> T:
        return call()

    def cancel(self) -> None:
        pass


def _default_session() -> list[Any]:
    """The one that a node would get by asking for the active session."""
    try:
        return [SparkSession.active()]
    except PySparkRuntimeError:
        return []

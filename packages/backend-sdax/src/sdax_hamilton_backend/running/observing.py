"""What observers are told: names, counts and timings, and never a value."""

import asyncio
import contextlib
import itertools
import logging
import time
from collections.abc import Callable, Sequence
from types import TracebackType

from attrs import frozen

from .state import Scope

logger = logging.getLogger("sdax_hamilton")

_run_numbers = itertools.count(1)
_UNWATCHED = contextlib.nullcontext()


@frozen
class Event:
    """Something that happened in a run.

    `kind` is `retry`, or one of `run`, `node`, `item` and `release` followed by `_started` or
    `_finished`. `run` is unique in the process. `item` holds the index in each fan-out around the
    node. `time_ns` is since the epoch. `seconds` is how long the finished thing took, or the wait
    before the retry. `error` is the class name of what it raised. `attempt` is the one that
    failed, counted from 1.
    """

    kind: str
    run: int
    node: str | None
    item: tuple[int, ...]
    time_ns: int
    seconds: float | None = None
    error: str | None = None
    attempt: int | None = None


Observer = Callable[[Event], object]
"""Called on the loop's thread, in the context of whatever the event is about."""


class Audience:
    """The observers of one run."""

    def __init__(self, observers: Sequence[Observer]) -> None:
        self._observers = observers
        self._run = next(_run_numbers)
        self._failed: set[int] = set()

    def tell(
        self,
        kind: str,
        scope: Scope,
        node: str | None,
        seconds: float | None = None,
        error: str | None = None,
        attempt: int | None = None,
    ) -> None:
        event = Event(kind, self._run, node, scope.item, time.time_ns(), seconds, error, attempt)
        if not scope.run.jobs:
            return self._deliver(event, scope)
        with contextlib.ExitStack() as stack:
            for job in scope.run.jobs:
                stack.enter_context(job.suspended())
            self._deliver(event, scope)

    def _deliver(self, event: Event, scope: Scope) -> None:
        for observer in self._observers:
            try:
                observer(event)
            except KeyboardInterrupt as interrupt:
                if event.kind != "release_started":
                    raise
                scope.run.fail(interrupt)  # Raised here, it would skip the release.
            except BaseException as failure:
                if id(observer) not in self._failed:
                    self._failed.add(id(observer))
                    # Its context is the node's exception, whose message may hold a value.
                    failure.__context__ = None
                    logger.exception("An observer failed on %s. The run goes on.", event.kind)


class Watch:
    """Reports the start and the end of a `with` block."""

    caught: type[BaseException] | None = None
    """What the block failed with, if it does not raise that."""

    def __init__(self, scope: Scope, subject: str, node: str | None = None) -> None:
        assert scope.run.audience
        self._tell = scope.run.audience.tell
        self._scope = scope
        self._subject = subject
        self._node = node

    def __enter__(self) -> "Watch":
        self._tell(f"{self._subject}_started", self._scope, self._node)
        self._start = time.perf_counter()
        if self._subject == "node" and self._scope.run.cancellation:
            # A signal landed in an observer, and nothing else would stop a chain of sync nodes.
            self.__exit__(asyncio.CancelledError, None, None)
            raise asyncio.CancelledError
        return self

    def __exit__(
        self, kind: type[BaseException] | None, error: object, trace: TracebackType | None
    ) -> None:
        seconds = time.perf_counter() - self._start
        kind = kind or self.caught
        name = kind.__name__ if kind else None
        self._tell(f"{self._subject}_finished", self._scope, self._node, seconds, name)


def watching(
    scope: Scope, subject: str, node: str | None = None
) -> contextlib.AbstractContextManager[Watch | None]:
    return Watch(scope, subject, node) if scope.run.audience else _UNWATCHED

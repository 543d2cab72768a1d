"""The state of one run, and of each scope in it: the whole graph, or one item of a fan-out."""

import asyncio
import contextlib
import contextvars
import traceback
import types
from collections.abc import Callable, Container, Coroutine, Generator, Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any

from attrs import define, field

from sdax_hamilton_ir import Node, RunJob, Span

from .failures import annotate, foremost, hide_plumbing, ordinary
from .threads import Lane

if TYPE_CHECKING:
    from .observing import Audience
    from .resources import Held


@define
class Routine:
    """A compiled block. `blame` gives the node for a line of the code that lives in `namespace`."""

    namespace: Mapping[str, Any]
    blame: Mapping[int, Node]
    release_all: Callable[["Scope"], Coroutine[Any, Any, None]]
    instant: bool
    """No step is expected to wait, and none has anything to release."""
    function: Callable[["Scope", list[Any]], Coroutine[Any, Any, Any]] = field(init=False)


@types.coroutine
def _pause() -> Generator[bool, None, None]:
    yield True


class Run:
    """Most runs need little of this, so the defaults are on the class, where they cost nothing."""

    stopping = False
    task: "asyncio.Task[Any] | None" = None
    """The task that the first failure cancels: that of the nodes, or of the body of `open()`."""
    caller: "asyncio.Task[Any] | None" = None
    values: dict[str, Any] | None = None
    cancellation: BaseException | None = None
    errors: list[tuple[BaseException, types.TracebackType | None]] | None = None
    jobs: Sequence[RunJob] = ()
    lanes: dict[str, Lane] | None = None
    releasing: set["asyncio.Future[Any] | None"] | None = None
    audience: "Audience | None" = None

    @property
    def error(self) -> BaseException | None:
        """The first failure so far."""
        return self.errors[0][0] if self.errors else None

    def fail(self, error: BaseException) -> None:
        """Record a failure. The first one cancels the running nodes, once."""
        if self.errors is None:
            self.errors = []
        self.errors.append((error, error.__traceback__))
        if not self.stopping:
            self.stopping = True
            if self.task:
                self.task.cancel()

    def explain(self, symptom: BaseException, cause: BaseException) -> None:
        """Put a failure in the place of an earlier one that only told of it."""
        self.errors = [
            (cause, cause.__traceback__) if entry[0] is symptom else entry
            for entry in self.errors or ()
        ]

    def cancel(self, error: BaseException) -> None:
        if self.cancellation is None:
            self.cancellation = error
            self.fail(error)

    @contextlib.contextmanager
    def in_release(self, waiting: "asyncio.Future[Any] | None") -> Iterator[Container[object]]:
        """Lets `break_in` cancel `waiting`. It is in the given set until that happens."""
        if self.releasing is None:
            self.releasing = set()
        self.releasing.add(waiting)
        try:
            yield self.releasing
        finally:
            self.releasing.discard(waiting)

    def break_in(self) -> None:
        """Give up on the releases in progress or, before cleanup, cancel the nodes again."""
        waiting = self.releasing or {self.task}
        while waiting:
            if stuck := waiting.pop():
                stuck.cancel()

    def lane(self, name: str) -> Lane:
        if self.lanes is None:
            self.lanes = {}
        if name not in self.lanes:
            self.lanes[name] = Lane(shared=True)
        return self.lanes[name]

    def verdict(self, namespace: Mapping[str, Any]) -> BaseException:
        """The exception to raise. Tracebacks lead back here, so let go of it and of the values."""
        errors, cancellation = self.errors or [], self.cancellation
        self.errors = self.cancellation = self.values = None
        for error, trace in errors:
            BaseException.with_traceback(error, trace)  # Being thrown into resources added frames.
            for frame, _ in traceback.walk_tb(trace):
                if frame.f_globals is namespace:
                    with contextlib.suppress(RuntimeError):  # Another run is still in it.
                        frame.clear()
            hide_plumbing(error)
        return foremost(cancellation, [error for error, _ in errors])


class Scope:
    """What one pass through a block holds. `item` is its index in each fan-out around it."""

    item: tuple[int, ...] = ()
    inline = True
    """The nodes start on the caller's stack. They move to a task when one of them has to wait."""
    context: contextvars.Context
    """The context variables as they were before any of its nodes could set one."""
    slots: list[Any] | None = None
    regions_left = 0
    held: "dict[str, Held] | None" = None
    stragglers: "list[asyncio.Future[Any]] | None" = None
    attempts: dict[str, str] | None = None
    committed = False
    told: BaseException | None = None
    """The failure that resources hear of. Once cleanup starts, only a failed release can set it."""
    cleaner: "asyncio.Task[Any] | None" = None

    def __init__(self, run: Run, routine: Routine) -> None:
        self.run = run
        self.routine = routine

    async def enter_task(self) -> None:
        if self.inline:
            self.inline = False
            self.context = contextvars.copy_context()
            await _pause()
            if self.run.stopping:
                raise asyncio.CancelledError
            if not self.item:
                self.run.task = asyncio.current_task()

    async def enter_task_for(self, coroutine: Coroutine[Any, Any, Any]) -> None:
        try:
            await self.enter_task()
        except BaseException:
            coroutine.close()
            raise

    def fail(self, error: BaseException, node: Node | None = None) -> None:
        """Record what a node raised, unless it is only the run being stopped."""
        run = self.run
        if isinstance(error, GeneratorExit):
            raise error
        if error is run.cancellation:
            return
        if run.stopping and isinstance(error, asyncio.CancelledError):
            # A task group's frame holds the error, and so would keep our values in a cycle.
            error.__traceback__ = error.__context__ = None
            return
        # A node's StopIteration comes out of a coroutine as the cause of a RuntimeError.
        node = node or self._blamed(error) or self._blamed(error.__cause__)
        error = ordinary(error)
        run.fail(self.annotated(error, f"node {node.name!r}", node.span) if node else error)

    def annotated(self, error: BaseException, subject: str, span: Span | None) -> BaseException:
        place = f" ({span})" if span else ""
        item = f", item {''.join(f'[{index}]' for index in self.item)}" if self.item else ""
        attempt = (self.attempts or {}).get(subject, "attempt 1")
        annotate(error, f"In {subject}{place}{item}, {attempt}.")
        return error

    def _blamed(self, error: BaseException | None) -> Node | None:
        for frame, line in traceback.walk_tb(error.__traceback__ if error else None):
            if frame.f_globals is self.routine.namespace:
                return self.routine.blame.get(line)
        return None

    def wait_for(self, straggler: "asyncio.Future[Any]") -> None:
        """Make cleanup wait for a thread that could not be stopped."""
        if self.stragglers is None:
            self.stragglers = []
        self.stragglers.append(straggler)

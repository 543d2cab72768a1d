"""One run under one schedule, and the record of what happened in it."""

import asyncio
import contextlib
import contextvars
import gc
import itertools
import threading
from collections import Counter
from collections.abc import Iterator, Mapping
from typing import Any

import anyio
from attrs import define, field

from sdax_hamilton_backend import PreparedPlan
from sdax_hamilton_ir import MISSING

from .faults import BODY, InjectedError, Kind, Moment, Schedule, Site, Way

current: contextvars.ContextVar["Trial"] = contextvars.ContextVar("trial")

_LONGEST_GAP = 12  # A run that takes no step for this many ticks is waiting for the outside.
_REPEATS = 50
NOT_YET = float("inf")
STUCK = "the run did not end"
_RAISED: Mapping[Kind, type[BaseException]] = {
    Kind.ERROR: InjectedError,
    Kind.LATE_ERROR: InjectedError,
    Kind.CANCELLED: asyncio.CancelledError,
    Kind.EXIT: SystemExit,
    Kind.INTERRUPT: KeyboardInterrupt,
}


@define(eq=False)
class Call:
    """One call of a user's function. `began` and `ended` are steps of the run.

    `item` has a number, unique in the run, for each fan-out item around the call.
    """

    site: Site
    item: tuple[int, ...]
    fault: Kind | None
    began: int
    thread: int
    task: object
    ended: float = NOT_YET
    value: object = MISSING
    raised: BaseException | None = None
    releases: list["Call"] = field(factory=list)
    """For an acquisition, each attempt to release it."""
    told: BaseException | None = None
    """For a release, the failure that it was given."""
    outcome: object = None
    """For a release, the `Acquisition` that it was given, which a retry gets again."""
    confusable: bool = False
    """Its release can't be told from that of another item, which has the same value or none."""


class Trial:
    """Probes report to the trial in `current`, from the loop's thread and from workers."""

    values: dict[str, Any] | None = None
    raised: BaseException | None = None
    injected: BaseException | None = None
    ended: float = NOT_YET
    disturbed = False
    """Whether the schedule's cancellation came before the run's end."""
    cancelled = False
    """Whether it reached the caller."""

    def __init__(self, schedule: Schedule) -> None:
        self.schedule = schedule
        self.calls: list[Call] = []
        self.moments: list[Moment] = []
        self.complaints: list[str] = []
        self.serials = itertools.count()
        self.lock = threading.RLock()
        self.loop_thread = threading.get_ident()
        self._loop = asyncio.get_running_loop()
        self._step = 0
        self._counts = Counter[tuple[str, bool]]()
        self._bystanders = asyncio.all_tasks()

    async def run(self, plan: PreparedPlan, supplied: Mapping[str, Any], patience: float) -> None:
        handler = self._loop.get_exception_handler()
        self._loop.set_exception_handler(self._loop_complained)
        collecting = gc.isenabled()
        gc.disable()  # The loop holds tasks weakly, so a forgotten one could vanish unseen.
        try:
            await asyncio.wait(
                [asyncio.create_task(self._as_caller(plan, supplied))], timeout=patience
            )
            await self._sweep_up_tasks()
        finally:
            self._loop.set_exception_handler(handler)
            if collecting:
                gc.enable()

    @property
    def finished(self) -> bool:
        return self.ended != NOT_YET

    def begin(self, node: str, item: tuple[int, ...] = (), *, releasing: bool = False) -> Call:
        with self.lock:
            self._counts[node, releasing] += 1
            site = Site(node, releasing, self._counts[node, releasing])
            failure, thread = self.schedule.failure, threading.get_ident()
            fault = failure.kind if failure and failure.site == site else None
            task = asyncio.current_task() if asyncio._get_running_loop() else None
            self.calls.append(Call(site, item, fault, self._note(site, "starts"), thread, task))
            return self.calls[-1]

    def end(self, call: Call, raised: BaseException | None = None) -> None:
        call.raised = raised
        call.ended = self._note(call.site, "ends")

    @contextlib.contextmanager
    def ending(self, call: Call) -> Iterator[None]:
        try:
            yield
        except BaseException as error:
            self.end(call, error)
            raise
        self.end(call)

    def inject(self, call: Call, retryable: type[BaseException] = ConnectionError) -> None:
        """Raise the call's fault, if it is an exception."""
        kind = retryable if call.fault is Kind.RETRYABLE else call.fault and _RAISED.get(call.fault)
        if kind:
            # A user's exception class may need arguments that we can't guess.
            self.injected = kind.__new__(kind, "injected by the sweep")
            raise self.injected

    async def stall(self, call: Call) -> None:
        if call.fault is Kind.STALL:
            self._loop.call_soon(self._cancel_after, 2, Way.ONCE)
        await self._loop.create_future()

    async def _as_caller(self, plan: PreparedPlan, supplied: Mapping[str, Any]) -> None:
        current.set(self)
        self._caller = caller = asyncio.current_task()
        assert caller
        with anyio.CancelScope() as self._scope:
            self._note("the run", "starts")
            try:
                await (self._open if self.schedule.opened else self._execute)(plan, supplied)
            except BaseException as error:
                self.raised = error
            self.cancelled = caller.cancelling() > 0
            self.ended = self._note("the run", "ends")

    async def _execute(self, plan: PreparedPlan, supplied: Mapping[str, Any]) -> None:
        self.values = await plan.execute(**supplied)

    async def _open(self, plan: PreparedPlan, supplied: Mapping[str, Any]) -> None:
        async with plan.open(**supplied) as self.values:
            with self.ending(body := self.begin(BODY.node)):
                await asyncio.sleep(0)
                self.inject(body)

    def _note(self, subject: object, verb: str) -> int:
        with self.lock:
            self._step = step = self._step + 1
        on_loop = threading.get_ident() == self.loop_thread
        soon = self._loop.call_soon if on_loop else self._loop.call_soon_threadsafe
        with contextlib.suppress(RuntimeError):  # An abandoned thread has outlived the loop.
            if (cancellation := self.schedule.cancellation) is None:
                name = BODY.node if subject == BODY else subject
                soon(self._list_moments, step, 1, f"{name} {verb}")
            elif cancellation.moment.step == step:
                soon(self._cancel_after, cancellation.moment.ticks, cancellation.way)
        return step

    def _list_moments(self, step: int, ticks: int, after: str) -> None:
        if not self.finished:
            self.moments.append(Moment(step, ticks, after))
            if step == self._step and ticks < _LONGEST_GAP:
                self._loop.call_soon(self._list_moments, step, ticks + 1, after)

    def _cancel_after(self, ticks: int, way: Way) -> None:
        if self.finished:
            return
        if ticks > 1 or (way is Way.REPEATEDLY and ticks > -_REPEATS):
            self._loop.call_soon(self._cancel_after, ticks - 1, way)
        if ticks > 1:
            return
        self.disturbed = True
        if way is Way.SCOPE:
            return self._scope.cancel()
        for task in self._tasks() if way is Way.EVERY_TASK else [self._caller]:
            assert task
            task.cancel()

    def _tasks(self) -> set[asyncio.Task[Any]]:
        return asyncio.all_tasks() - self._bystanders

    async def _sweep_up_tasks(self) -> None:
        for _ in range(_LONGEST_GAP):
            if not (left := self._tasks()):
                return
            await asyncio.sleep(0)
        for task in left:
            if self.finished:
                name = getattr(task.get_coro(), "__qualname__", "a task")
                self.complaints.append(f"the task {name} was left running")
            task.cancel()
        if not self.finished:
            self.complaints.append(STUCK)
        await asyncio.wait(left, timeout=1)

    def _loop_complained(self, _: object, context: dict[str, Any]) -> None:
        self.complaints.append(f"the loop reported: {context['message']}")

"""Chooses the schedules for a plan, runs them, and reports what went wrong."""

import asyncio
import contextlib
import functools
import inspect
import itertools
import logging
import random
from collections.abc import Callable, Iterator, Mapping
from typing import Any

from attrs import evolve, frozen

from sdax_hamilton_backend import PreparedPlan
from sdax_hamilton_ir import FanOut, Mode, Plan, check_escapes, types

from .audit import Audit, Shape
from .faults import BODY, Cancellation, Failure, Kind, Schedule, Way
from .probes import WRONG, with_probes
from .trials import STUCK, Call, Trial

_EXCEPTIONS = (Kind.ERROR, Kind.RETRYABLE, Kind.CANCELLED, Kind.EXIT, Kind.INTERRUPT)


@frozen
class Problem:
    """`what` went wrong in `count` runs. `when` describes the first of them."""

    what: str
    when: str
    count: int = 1

    def __str__(self) -> str:
        others = f", and in {self.count - 1} more" if self.count > 1 else ""
        return f"{self.what}\n    {self.when}{others}"


@frozen
class Report:
    schedules: int
    problems: tuple[Problem, ...]

    def __str__(self) -> str:
        count = len(self.problems)
        title = f"{count} problem{'s' * (count != 1)} in {self.schedules} runs"
        return "\n".join([title, *(f"- {problem}" for problem in self.problems)])


async def sweep(
    plan: PreparedPlan | Plan,
    *,
    inputs: Mapping[str, Any] | None = None,
    overrides: Mapping[str, Any] | None = None,
    leaks: Callable[[], object] | None = None,
    expected: Mapping[str, Any] | None = None,
    limit: int = 1000,
    seed: int = 0,
    patience: float = 30.0,
    backend: Callable[[Plan], PreparedPlan] = PreparedPlan,
) -> Report:
    """Run a plan again and again, with a failure at each call and a cancellation at each tick.

    Args:
        leaks: Called after each run. Returns how many things are open, or a collection of them.
            A run after which there are more than before it has leaked.
        expected: The outputs that every run which succeeds must give, compared with `==`.
        limit: The most runs with faults. A plan that has more schedules gets a sample of them.
        seed: Chooses that sample.
        patience: The seconds after which a run counts as stuck.
        backend: Compiles the plan, once probes have been added to it.

    Raises:
        BaseException: Whatever the plan raises when no fault is injected.
    """
    ir = plan.ir if isinstance(plan, PreparedPlan) else plan
    supplied = {"inputs": inputs, "overrides": overrides}
    runs = _Runs(ir, backend, supplied, leaks, expected, patience)
    chooser, failing, cancelled = random.Random(seed), list[Schedule](), list[Schedule]()

    def sample(schedules: list[Schedule], most: int) -> Iterator[Schedule]:
        chosen = chooser.sample(range(len(schedules)), min(most, len(schedules)))
        return (schedules[index] for index in sorted(chosen) if not runs.stuck)

    with _without_retry_logs():
        for opened in [True] if any(check_escapes(ir)) else [False, True]:
            clean = await runs.run(Schedule(opened))
            failing += (Schedule(opened, failure) for failure in _failures(ir, clean))
            cancelled += (Schedule(opened, None, each) for each in _cancellations(clean, since=0))
        # Ticks far outnumber calls, so failures, and failures with a cancellation, get a share.
        clean_runs, both = runs.count, list[Schedule]()
        for schedule in sample(failing, max(limit // 3, (limit - len(cancelled)) // 2)):
            trial = await runs.run(schedule)
            steps = [call.began for call in trial.calls if call.fault not in (None, Kind.STALL)]
            if steps and (later := _cancellations(trial, since=steps[0])):
                both.append(evolve(schedule, cancellation=chooser.choice(later)))
        room = limit + clean_runs - runs.count - len(both)
        for schedule in itertools.chain(sample(cancelled, room), sample(both, limit)):
            await runs.run(schedule)
    return Report(runs.count, tuple(runs.problems.values()))


def _failures(plan: Plan, clean: Trial) -> Iterator[Failure]:
    for call in clean.calls:
        kinds = [Kind.ERROR, Kind.EXIT] if call.site == BODY else _kinds(plan, call)
        yield from (Failure(call.site, kind) for kind in kinds)


def _kinds(plan: Plan, call: Call) -> Iterator[Kind]:
    node = plan.graph[call.site.node]
    yield from _EXCEPTIONS
    if call.site.releasing:
        if node.ownership and node.ownership.shutdown and node.ownership.shutdown.policy.timeout:
            yield Kind.TIMEOUT
        return
    if isinstance(node.operation, FanOut):
        return
    if node.policy.timeout:
        yield Kind.TIMEOUT
    if node.function.mode is Mode.ASYNC:
        yield Kind.STALL
    if not node.ownership:
        yield Kind.LATE_ERROR
    checked = plan.check_outputs and not node.repairs and not types.conforms(WRONG, node.type)
    if checked and not (node.ownership and node.ownership.managed):
        yield Kind.WRONG_TYPE


def _cancellations(trial: Trial, *, since: int) -> list[Cancellation]:
    moments = (moment for moment in trial.moments if moment.step >= since)
    return [Cancellation(way, moment) for moment in moments for way in Way]


@contextlib.contextmanager
def _without_retry_logs() -> Iterator[None]:
    def drop(record: logging.LogRecord) -> bool:
        return record.levelno > logging.WARNING

    logger = logging.getLogger("sdax_hamilton")
    logger.addFilter(drop)
    try:
        yield
    finally:
        logger.removeFilter(drop)


class _Runs:
    def __init__(
        self,
        plan: Plan,
        backend: Callable[[Plan], PreparedPlan],
        supplied: Mapping[str, Any],
        leaks: Callable[[], object] | None,
        expected: Mapping[str, Any] | None,
        patience: float,
    ) -> None:
        self.count = 0
        self.stuck = False
        self.problems: dict[str, Problem] = {}
        self._shape = Shape(plan)
        self._compiled = functools.cache(lambda hurried: backend(with_probes(plan, hurried)))
        self._supplied, self._leaks, self._expected = supplied, leaks, expected
        self._patience = patience
        self._closable: set[str] = set()

    async def run(self, schedule: Schedule) -> Trial:
        failure, trial, open_before = schedule.failure, Trial(schedule), self._open_count()
        hurried = failure.site if failure and failure.kind is Kind.TIMEOUT else None
        await trial.run(self._compiled(hurried), self._supplied, self._patience)
        if trial.raised and not (failure or schedule.cancellation or trial.complaints):
            raise trial.raised
        self.count += 1
        self.stuck |= STUCK in trial.complaints
        for what in dict.fromkeys(self._problems(trial, open_before)):
            known = self.problems.get(what, Problem(what, str(schedule), 0))
            self.problems[what] = evolve(known, count=known.count + 1)
        return trial

    def _problems(self, trial: Trial, open_before: int) -> Iterator[str]:
        audit = Audit(self._shape, trial)
        yield from audit.problems()
        if self._expected is not None and not trial.raised and trial.values != self._expected:
            yield "the outputs were not the expected ones"
        ends = (release.raised for acquired in audit.acquisitions for release in acquired.releases)
        if audit.may_cut_short and any(isinstance(end, asyncio.CancelledError) for end in ends):
            return  # What an interrupted release leaves open is not its author's fault.
        for acquired in audit.acquisitions:
            name, closed = acquired.site.node, _is_closed(acquired.value)
            if closed:
                self._closable.add(name)
            elif closed is False and name in self._closable:
                yield f"{name!r} was left open"
        if self._open_count() > open_before:
            yield "leaks() found something left open"

    def _open_count(self) -> int:
        found: Any = self._leaks() if self._leaks else 0
        return found if isinstance(found, int) else len(found)


def _is_closed(value: object) -> bool | None:
    """What the object says of itself, as files and many clients do."""
    state = getattr(value, "closed", getattr(value, "is_closed", None))
    state = state() if callable(state) and not inspect.iscoroutinefunction(state) else state
    return bool(state) if isinstance(state, int) else None

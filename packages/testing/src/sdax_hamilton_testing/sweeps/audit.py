"""The promises that a run keeps whatever befalls it. Each check yields the ways it was broken."""

import asyncio
import itertools
from collections.abc import Iterator

from sdax_hamilton_backend import NodeError, failures
from sdax_hamilton_ir import MISSING, Mode, Plan, TypeCheckError

from ..oracle import fan_outs_around
from .faults import BODY, Kind, Way
from .trials import Call, Trial


class Shape:
    """What the audit needs to know of a plan."""

    def __init__(self, plan: Plan) -> None:
        self.graph = plan.graph
        self.around = fan_outs_around(plan)
        self.resources: dict[str, set[str]] = {
            o.name: {o.name} for o in plan.overrides if o.resource
        }
        """For each node, the resources upstream of it."""
        owned = {node.name for node in plan.graph.nodes if node.ownership}
        for node in plan.graph.nodes:
            upstream = (self.resources.get(name, ()) for name in node.dependencies)
            self.resources[node.name] = owned.intersection(node.dependencies).union(*upstream)
        self.resources[BODY.node] = {name for name in owned if not self.around[name]}


class Audit:
    def __init__(self, shape: Shape, trial: Trial) -> None:
        self._shape, self._graph, self._trial = shape, shape.graph, trial
        self._calls = [call for call in trial.calls if call.began < trial.ended]
        self._attempts: dict[tuple[str, tuple[int, ...]], list[Call]] = {}
        for call in self._calls:
            if not call.site.releasing:
                self._attempts.setdefault((call.site.node, call.item), []).append(call)
        self.acquisitions = [c for c in self._calls if not c.site.releasing and self._owns(c)]
        raised, schedule = trial.raised, trial.schedule
        self._errors = [raised, *failures(raised)] if raised else []
        self._fault = schedule.failure.kind if schedule.failure else None
        way = schedule.cancellation.way if schedule.cancellation else None
        self._loop_closed = trial.disturbed and way is Way.EVERY_TASK
        self.may_cut_short = self._fault is Kind.TIMEOUT or self._loop_closed
        """Only its own timeout and a closing loop can stop a release."""

    def problems(self) -> Iterator[str]:
        yield from self._trial.complaints
        for acquired in self.acquisitions:
            yield from self._released_once(acquired)
            if acquired.releases and not acquired.confusable:
                yield from self._released_in_place(acquired)
                yield from self._released_in_order(acquired)
                yield from self._told_the_truth(acquired)
        yield from self._attempts_take_turns()
        yield from self._nothing_outlives_the_run()
        yield from self._commit_point_holds()
        yield from self._failures_are_reported()
        yield from self._nothing_else_fails()

    def _owns(self, call: Call) -> bool:
        return call.site != BODY and self._graph[call.site.node].ownership is not None

    def _is_last(self, call: Call) -> bool:
        return self._attempts[call.site.node, call.item][-1] is call

    def _released_once(self, acquired: Call) -> Iterator[str]:
        name, releases = acquired.site.node, acquired.releases
        ownership = self._graph[name].ownership
        assert ownership
        if not releases and (ownership.shutdown or acquired.value is not MISSING):
            yield f"{name!r} was never released"
        if any(not (earlier.raised or self.may_cut_short) for earlier in releases[:-1]):
            yield f"{name!r} was released twice"
        for release in releases:
            cancelled = isinstance(release.raised, asyncio.CancelledError)
            if cancelled and not release.fault and not self.may_cut_short:
                yield f"the release of {name!r} was interrupted"

    def _released_in_place(self, acquired: Call) -> Iterator[str]:
        name, release = acquired.site.node, acquired.releases[0]
        ownership = self._graph[name].ownership
        assert ownership
        if ownership.managed and release.task is not acquired.task:
            yield f"{name!r} was entered in one task and left in another"
        is_sync = not ownership.shutdown or ownership.shutdown.function.mode is Mode.SYNC
        if is_sync and release.thread != acquired.thread:
            yield f"{name!r} was acquired on one thread and released on another"

    def _released_in_order(self, acquired: Call) -> Iterator[str]:
        name, began = acquired.site.node, acquired.releases[0].began
        if acquired.ended > began:
            yield f"{name!r} was released while it was still being acquired"
        for user in self._dependents(acquired) if self._is_last(acquired) else ():
            if user.ended > began:
                yield f"{name!r} was released before {user.site.node!r} had ended"
            if not user.confusable and any(release.ended > began for release in user.releases):
                yield f"{name!r} was released before {user.site.node!r}, which depends on it"

    def _dependents(self, acquired: Call) -> Iterator[Call]:
        for call in self._calls:
            depends = acquired.site.node in self._shape.resources[call.site.node]
            same_item = call.item[: len(acquired.item)] == acquired.item
            if depends and same_item and not call.site.releasing:
                yield call

    def _told_the_truth(self, acquired: Call) -> Iterator[str]:
        name, told = acquired.site.node, acquired.releases[0].told
        if told is None:
            if not (self._is_last(acquired) and self._all_went_well(acquired)):
                yield f"{name!r} was told of no failure, although there was one"
        elif not self._is_last(acquired) or self._was_to_be_retried(acquired):
            return
        elif not any(told is error for error in self._first_failures(told)):
            yield f"{name!r} was told of {type(told).__name__}, not of the run's first failure"

    def _was_to_be_retried(self, acquired: Call) -> bool:
        failed = acquired.raised or self._fault is Kind.TIMEOUT
        return bool(failed and self._graph[acquired.site.node].policy.retries)

    def _all_went_well(self, acquired: Call) -> bool:
        """Did every node in its scope succeed, and every release that had to precede its own?"""
        scope = self._shape.around[acquired.site.node]
        names = [name for name, around in self._shape.around.items() if around == scope]
        for name in [*names, BODY.node] if self._trial.schedule.opened and not scope else names:
            calls = self._attempts.get((name, acquired.item))
            if not calls or calls[-1].raised or calls[-1].fault is Kind.WRONG_TYPE:
                return False
        dependents = (call for call in self._dependents(acquired) if not call.confusable)
        return not any(call.releases[-1].raised for call in dependents if call.releases)

    def _first_failures(self, told: BaseException) -> Iterator[BaseException]:
        """A cancellation or an exit is raised even if it came second, so either may be first."""
        yield from self._errors[: 1 if isinstance(self._trial.raised, Exception) else 2]
        if self._loop_closed:  # Each task then meets a cancellation of its own.
            yield told

    def _commit_point_holds(self) -> Iterator[str]:
        outer = (c for c in self.acquisitions if not c.item and c.releases and self._is_last(c))
        told = [call.releases[0].told for call in outer]
        cancelled = any(isinstance(error, asyncio.CancelledError) for error in told)
        if cancelled and None in told and not self._loop_closed:
            yield "some resources were told of the cancellation, and others were not"

    def _attempts_take_turns(self) -> Iterator[str]:
        for (name, _), calls in self._attempts.items():
            for earlier, later in itertools.pairwise(calls):
                undone = [] if earlier.confusable else earlier.releases
                if any(call.ended > later.began for call in (earlier, *undone)):
                    yield f"two attempts of {name!r} overlapped"

    def _nothing_outlives_the_run(self) -> Iterator[str]:
        """Only a thread that can't reach a resource may be left to finish."""
        for call in self._trial.calls:
            on_loop = call.thread == self._trial.loop_thread
            waited_for = on_loop or self._owns(call) or self._shape.resources[call.site.node]
            if waited_for and call.ended > self._trial.ended:
                yield f"{call.site} had not ended when the run did"

    def _failures_are_reported(self) -> Iterator[str]:
        trial = self._trial
        if trial.cancelled and not isinstance(trial.raised, asyncio.CancelledError):
            yield "the cancellation was lost"
        faulty = next((call for call in self._calls if call.fault), None)
        if faulty is None or faulty.fault is Kind.STALL:
            return
        reported = any(map(self._is_injected, self._errors))
        if faulty.fault is Kind.TIMEOUT and faulty.task is None:
            return  # On a busy machine, the loop may see the thread's end before the deadline.
        if self._retried(faulty):
            return
        if not trial.disturbed and not (trial.raised and self._is_injected(trial.raised)):
            yield f"the failure of {faulty.site} was not the exception raised"
        elif faulty.site.releasing and not reported and not self._loop_closed:
            yield f"the failure of {faulty.site} was not reported"

    def _retried(self, call: Call) -> bool:
        if call.site.releasing:
            return any(call in acquired.releases[:-1] for acquired in self.acquisitions)
        return not self._is_last(call)

    def _is_injected(self, error: BaseException) -> bool:
        if self._fault is Kind.TIMEOUT:
            return isinstance(error, TimeoutError)
        if self._fault is Kind.WRONG_TYPE:
            return isinstance(error, TypeCheckError)
        original = error.__cause__ if isinstance(error, NodeError) else error
        return original is not None and original is self._trial.injected

    def _nothing_else_fails(self) -> Iterator[str]:
        for error in self._errors:
            cancelled = self._trial.disturbed and isinstance(error, asyncio.CancelledError)
            interrupted = self._loop_closed and isinstance(error, NodeError)
            if not (cancelled or interrupted or self._is_injected(error)):
                notes = (note for note in getattr(error, "__notes__", ()) if note.startswith("In "))
                yield " ".join([f"{type(error).__name__} was raised too: {error}", *notes])

"""A sweep that finds nothing means something only if it finds these."""

import asyncio
import contextlib

import pytest
from attrs import evolve

from sdax_hamilton_backend import PreparedPlan
from sdax_hamilton_ir import (
    Acquisition,
    Binding,
    Function,
    Graph,
    Mode,
    Node,
    Ownership,
    Ref,
    Shutdown,
    select,
    types,
)
from sdax_hamilton_testing import interpret, sweep


async def work(**_):
    await asyncio.sleep(0)
    return object()


async def close(acquired):
    await asyncio.sleep(0)


def node(name, *needs, owned=False):
    ownership = Ownership(Shutdown(Function.of(close, Mode.ASYNC))) if owned else None
    bindings = tuple(Binding(need, Ref(need)) for need in needs)
    return Node(name, types.ANY, Function.of(work, Mode.ASYNC), bindings, ownership=ownership)


NODES = node("pool", owned=True), node("session", "pool", owned=True), node("rows", "session")
PLAN = select(Graph(NODES), ["rows"])
BACKGROUND = []


def with_shutdowns(change):
    """A backend that calls `change(shutdowns, name, acquired)` in place of each shutdown."""

    def backend(plan):
        owners = [node for node in plan.graph.nodes if node.ownership]
        shutdowns = {node.name: node.ownership.shutdown.function.target for node in owners}

        def changed(node):
            if not node.ownership:
                return node
            function = Function.of(lambda given: change(shutdowns, node.name, given), Mode.ASYNC)
            return evolve(node, ownership=Ownership(Shutdown(function)))

        return PreparedPlan(evolve(plan, graph=Graph(tuple(map(changed, plan.graph.nodes)))))

    return backend


def around_execute(change):
    """A backend whose `execute` is `change(plan)`."""

    class Broken(PreparedPlan):
        async def execute(self, **_):
            return await change(PreparedPlan(self.ir))

    return Broken


@with_shutdowns
async def skips_failed_acquisitions(shutdowns, name, acquired):
    if acquired.has_value:
        await shutdowns[name](acquired)


@with_shutdowns
async def releases_twice_when_cancelled(shutdowns, name, acquired):
    for _ in range(2 if isinstance(acquired.error, asyncio.CancelledError) else 1):
        await shutdowns[name](acquired)


@with_shutdowns
async def hides_the_failure(shutdowns, name, acquired):
    await shutdowns[name](Acquisition(acquired.value) if acquired.has_value else acquired)


@with_shutdowns
async def tells_of_another_failure(shutdowns, name, acquired):
    wrong = acquired.has_value and acquired.error
    await shutdowns[name](Acquisition(acquired.value, error=KeyError()) if wrong else acquired)


@with_shutdowns
async def drops_failed_releases(shutdowns, name, acquired):
    with contextlib.suppress(Exception):
        await shutdowns[name](acquired)


def releases_in_the_order_acquired(plan):
    deferred = []

    async def change(shutdowns, name, acquired):
        deferred.append(shutdowns[name](acquired))
        while name == "pool" and deferred:
            with contextlib.suppress(BaseException):
                await deferred.pop()

    return with_shutdowns(change)(plan)


@around_execute
async def loses_cancellation(plan):
    with contextlib.suppress(asyncio.CancelledError):
        return await plan.execute()


@with_shutdowns
async def releases_in_the_background(shutdowns, name, acquired):
    async def release():
        with contextlib.suppress(BaseException):
            await asyncio.sleep(0)
            await asyncio.sleep(0)
            await shutdowns[name](acquired)

    BACKGROUND.append(asyncio.create_task(release()))


@around_execute
async def leaves_a_task(plan):
    try:
        return await plan.execute()
    except Exception as error:
        error.watchdog = asyncio.create_task(asyncio.Event().wait())
        raise


@around_execute
async def raises_a_group(plan):
    try:
        return await plan.execute()
    except Exception as error:
        raise ExceptionGroup("the run failed", [error]) from None


@around_execute
async def cleans_up_unshielded(plan):
    return await interpret(plan.ir)


@pytest.mark.parametrize(
    ("backend", "problem"),
    [
        (skips_failed_acquisitions, "'pool' was never released"),
        (releases_twice_when_cancelled, "'session' was released twice"),
        (hides_the_failure, "'pool' was told of no failure, although there was one"),
        (tells_of_another_failure, "'pool' was told of KeyError, not of the run's first failure"),
        (
            drops_failed_releases,
            "the failure of the release of 'pool' was not the exception raised",
        ),
        (
            releases_in_the_order_acquired,
            "'pool' was released before 'session', which depends on it",
        ),
        (loses_cancellation, "the cancellation was lost"),
        (releases_in_the_background, "the release of 'pool' had not ended when the run did"),
        (leaves_a_task, "the task Event.wait was left running"),
        (raises_a_group, "the failure of node 'rows' was not the exception raised"),
        (cleans_up_unshielded, "the release of 'pool' was interrupted"),
    ],
)
async def test_a_broken_backend_is_caught(backend, problem):
    report = await sweep(PLAN, backend=backend, limit=150)
    assert problem in [found.what for found in report.problems]


async def test_the_real_backend_passes_every_schedule():
    report = await sweep(PLAN)
    assert report.problems == ()
    assert 200 < report.schedules < 1000


async def test_wrong_outputs_are_caught():
    report = await sweep(PLAN, expected={"rows": None}, limit=0)
    assert [found.what for found in report.problems] == ["the outputs were not the expected ones"]


async def test_a_run_that_never_ends_stops_the_sweep():
    @around_execute
    async def hangs(plan):
        await asyncio.Event().wait()

    report = await sweep(PLAN, backend=hangs, patience=0.05)
    assert report.problems[0].what == "the run did not end"
    assert report.schedules <= 2

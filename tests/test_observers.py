import asyncio
import time
from collections.abc import AsyncIterator

import pytest
from hamilton.htypes import Collect, Parallelizable

from sdax_hamilton import Acquisition, Driver, execution, resource, shutdown


def story(events):
    return [" ".join(filter(None, (event.kind, event.node, event.error))) for event in events]


@pytest.fixture
def released():
    return []


@pytest.fixture
def flow(module_of, released):
    @resource
    async def session(password: str) -> AsyncIterator[str]:
        try:
            yield password
        finally:
            released.append("session")

    @execution(retries=1, initial_delay=0.001)
    def query(session: str, errors: list) -> str:
        if errors:
            raise errors.pop()
        return session

    return module_of(session, query)


async def by_execute(plan, inputs):
    return await plan.execute(inputs=inputs)


async def by_open(plan, inputs):
    async with plan.open(inputs=inputs) as values:
        return values


async def by_run(plan, inputs):
    return plan.run(inputs=inputs)


@pytest.mark.parametrize("way", [by_execute, by_open, by_run])
async def test_events_tell_the_run_in_order_with_timings_and_no_values(flow, way):
    events, before = [], time.time_ns()
    plan = Driver(flow, observers=[events.append]).prepare("query")
    await way(plan, {"password": "secret", "errors": [ConnectionError("secret")]})
    assert story(events) == [
        "run_started",
        "node_started session",
        "node_finished session",
        "node_started query",
        "retry query ConnectionError",
        "node_finished query",
        "release_started session",
        "release_finished session",
        "run_finished",
    ]
    retry, query, run = events[4], events[5], events[-1]
    assert retry.attempt == 1
    assert 0.0005 <= retry.seconds <= query.seconds <= run.seconds
    assert all(before <= event.time_ns <= time.time_ns() for event in events)
    assert "secret" not in repr(events)


def test_a_failure_is_told_by_its_class_on_the_node_and_the_run(flow):
    events = []
    plan = Driver(flow, observers=[events.append]).prepare("query")
    with pytest.raises(KeyError):
        plan.run(inputs={"password": "", "errors": [KeyError()]})
    assert story(events)[-4:] == [
        "node_finished query KeyError",
        "release_started session",
        "release_finished session",
        "run_finished KeyError",
    ]


def test_a_failed_release_is_told(module_of):
    def file() -> int:
        return 1

    @shutdown(of=file)
    def close(file: Acquisition[int]) -> None:
        raise OSError

    def size(file: int) -> int:
        return file

    events = []
    with pytest.raises(OSError):
        Driver(module_of(file, close, size), observers=[events.append]).prepare("size").run()
    assert story(events)[-2:] == ["release_finished file OSError", "run_finished OSError"]


async def test_cancelled_runs_finish_all_that_they_started_each_under_its_own_number(module_of):
    events, all_waiting = [], asyncio.Barrier(3)

    async def stuck() -> None:
        await all_waiting.wait()
        await asyncio.Event().wait()

    plan = Driver(module_of(stuck), observers=[events.append]).prepare("stuck")
    runs = asyncio.gather(plan.execute(), plan.execute(), return_exceptions=True)
    await all_waiting.wait()
    runs.cancel()
    with pytest.raises(asyncio.CancelledError):
        await runs
    told = [story(e for e in events if e.run == run) for run in {event.run for event in events}]
    ending = ["node_finished stuck CancelledError", "run_finished CancelledError"]
    assert told == [["run_started", "node_started stuck", *ending]] * 2


def test_events_in_a_fan_out_carry_the_index_in_each_one_around_them(module_of):
    def row() -> Parallelizable[int]:
        yield from (1, 2)

    def cell(row: int) -> Parallelizable[int]:
        yield from range(row)

    def square(cell: int) -> int:
        return cell * cell

    def row_sum(square: Collect[int]) -> int:
        return sum(square)

    def total(row_sum: Collect[int]) -> int:
        return sum(row_sum)

    events = []
    flow = module_of(row, cell, square, row_sum, total)
    Driver(flow, observers=[events.append]).prepare("total").run()

    def items(kind, node):
        return sorted(event.item for event in events if (event.kind, event.node) == (kind, node))

    assert items("item_finished", "row") == items("node_finished", "row_sum") == [(0,), (1,)]
    assert items("node_finished", "square") == [(0, 0), (1, 0), (1, 1)]
    assert items("node_finished", "total") == [()]


@pytest.mark.parametrize("kind", [ValueError, SystemExit, asyncio.CancelledError])
def test_a_failing_observer_changes_nothing_and_is_logged_once_a_run(flow, released, caplog, kind):
    def broken(event):
        raise kind

    events = []
    plan = Driver(flow, observers=[broken, events.append]).prepare("query")
    assert plan.run(inputs={"password": "p", "errors": []}) == {"query": "p"}
    with pytest.raises(KeyError):
        plan.run(inputs={"password": "p", "errors": [KeyError()]})
    assert (len(events), released) == (16, ["session"] * 2)
    assert [record.exc_info[0] for record in caplog.records] == [kind] * 2


def test_the_log_of_an_observers_failure_leaves_out_the_nodes_exception(flow, caplog):
    def broken(event):
        assert not event.error

    inputs = {"password": "", "errors": [KeyError("secret")]}
    with pytest.raises(KeyError):
        Driver(flow, observers=[broken]).prepare("query").run(inputs=inputs)
    assert "AssertionError" in caplog.text
    assert "secret" not in caplog.text


@pytest.mark.parametrize("moment", ["node_finished", "release_started", "run_finished"])
def test_ctrl_c_inside_an_observer_stops_the_run_and_skips_no_release(flow, released, moment):
    def interrupted(event):
        if event.kind == moment:
            raise KeyboardInterrupt

    plan = Driver(flow, observers=[interrupted]).prepare("query")
    with pytest.raises(KeyboardInterrupt):
        plan.run(inputs={"password": "", "errors": []})
    assert released == ["session"]


def test_without_an_observer_the_generated_code_has_no_trace_of_one(flow):
    observed = Driver(flow, observers=[print]).prepare("query").explain()
    plain = Driver(flow).prepare("query").explain()
    assert "Watch" in observed
    assert "Watch" not in plain
    assert "with " not in plain


def test_an_observer_must_be_a_sync_callable(flow):
    async def never_awaited(event):
        pass

    for wrong in (never_awaited, "log"):
        with pytest.raises(TypeError, match="observer"):
            Driver(flow, observers=[wrong])

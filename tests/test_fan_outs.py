import asyncio
import contextlib
import contextvars
import itertools
from collections.abc import AsyncIterator

import anyio
import attrs
import pytest
from hamilton.htypes import Collect, Parallelizable

from sdax_hamilton import Driver, execution, failures, resource
from sdax_hamilton_backend import PreparedPlan
from sdax_hamilton_ir import Function, Graph, select


@pytest.mark.parametrize("count", [0, 1, 40])
def test_nested_chained_and_direct_collects_keep_their_order(module_of, count):
    def row(count: int) -> Parallelizable[int]:
        yield from range(count)

    async def cell(row: int) -> Parallelizable[int]:
        for column in range(row):
            yield column

    async def scaled(cell: int, row: int, factor: int) -> int:
        await asyncio.sleep(0.001 * (cell % 2))
        return cell * row * factor

    def row_total(scaled: Collect[int]) -> int:
        return sum(scaled)

    def rows(row: Collect[int]) -> list[int]:
        return row

    def again(row_total: Collect[int]) -> Parallelizable[int]:
        return row_total

    def totals(again: Collect[int]) -> list[int]:
        return again

    module = module_of(row, cell, scaled, row_total, rows, again, totals)
    values = Driver(module).prepare(["rows", "totals"]).run(inputs={"count": count, "factor": 2})
    assert values["rows"] == list(range(count))
    assert values["totals"] == [sum(range(n)) * n * 2 for n in range(count)]


def test_items_are_drawn_lazily_and_own_their_resources(module_of, in_virtual_time):
    in_flight, peaks = set(), []

    @execution(concurrency=3)
    def item() -> Parallelizable[int]:
        for number in range(10):
            in_flight.add(number)
            peaks.append(len(in_flight))
            yield number

    @resource
    async def handle(item: int) -> AsyncIterator[int]:
        yield item
        in_flight.remove(item)

    async def work(handle: int) -> int:
        return await asyncio.sleep(1, handle)

    def done(work: Collect[int]) -> list[int]:
        return work

    plan = Driver(module_of(item, handle, work, done)).prepare("done")
    assert in_virtual_time(plan.execute()) == {"done": list(range(10))}
    assert max(peaks) == 3
    assert not in_flight


async def test_a_failure_names_its_item_and_drains_the_rest(module_of):
    log = []

    @execution(concurrency=3)
    async def item() -> Parallelizable[int]:
        try:
            for number in range(100):
                yield number
        finally:
            await asyncio.sleep(0)
            log.append("closed")

    async def work(item: int) -> int:
        try:
            await asyncio.sleep(0 if item == 2 else 60)
            raise KeyError
        finally:
            log.append(item)

    def done(work: Collect[int]) -> None: ...

    with pytest.raises(KeyError) as caught:
        await Driver(module_of(item, work, done)).prepare("done").execute()
    assert "item [2]" in caught.value.__notes__[0]
    assert sorted(log[:3]) == [0, 1, 2]
    assert log[3:] == ["closed"]


@pytest.mark.parametrize("policy", [{}, {"thread": True}])
async def test_a_failed_draw_is_the_first_failure(module_of, policy):
    @execution(**policy)
    def item() -> Parallelizable[int]:
        yield from range(3)
        raise KeyError

    async def work(item: int) -> None:
        await asyncio.sleep(60)

    def done(work: Collect[None]) -> None: ...

    with pytest.raises(KeyError) as caught:
        await Driver(module_of(item, work, done)).prepare("done").execute()
    assert "node 'item'" in caught.value.__notes__[0]
    assert failures(caught.value) == ()


async def test_items_that_are_awaitable_stay_values(module_of):
    futures = [asyncio.Future(), asyncio.Future()]

    async def item() -> Parallelizable[asyncio.Future]:
        return futures

    def done(item: Collect[asyncio.Future]) -> list[asyncio.Future]:
        return item

    assert await Driver(module_of(item, done)).prepare("done").execute() == {"done": futures}


@pytest.mark.parametrize("outputs", [["done"], ["done", "beside"]])
async def test_a_generator_cut_short_is_closed_in_its_own_task_and_context(module_of, outputs):
    variable, log = contextvars.ContextVar("variable"), []

    @execution(concurrency=2)
    async def item() -> Parallelizable[int]:
        token = variable.set(1)
        try:
            with anyio.CancelScope():
                for number in range(9):
                    yield number
        finally:
            await asyncio.sleep(0.001)
            variable.reset(token)
            log.append("closed")

    async def work(item: int) -> int:
        raise KeyError

    async def beside() -> None: ...

    def done(work: Collect[int]) -> None: ...

    with pytest.raises(KeyError) as caught:
        await Driver(module_of(item, work, beside, done)).prepare(outputs).execute()
    assert failures(caught.value) == ()
    assert log == ["closed"]


def test_coroutines_from_a_sync_body_overlap_up_to_the_bound(module_of, in_virtual_time):
    @execution(concurrency=4)
    def item() -> Parallelizable[int]:
        yield from range(16)

    def work(item: int) -> int:
        return asyncio.sleep(1, item) if item % 2 else item

    def done(work: Collect[int]) -> tuple[list[int], float]:
        return work, asyncio.get_running_loop().time()

    plan = Driver(module_of(item, work, done)).prepare("done")
    assert in_virtual_time(plan.execute()) == {"done": (list(range(16)), 2)}


async def test_an_endless_fan_out_that_never_waits_can_be_cancelled(module_of):
    def item() -> Parallelizable[int]:
        yield from itertools.count()

    def done(item: Collect[int]) -> None: ...

    with pytest.raises(TimeoutError):
        await asyncio.wait_for(Driver(module_of(item, done)).prepare("done").execute(), 0.01)


async def test_all_draws_share_one_job_which_is_cancelled_before_the_close(module_of):
    log, jobs = [], []

    class Job:
        def __init__(self, arguments):
            jobs.append(self)

        def applied(self):
            return contextlib.nullcontext()

        def cancel(self):
            log.append("cancelled")

    @execution(thread=True, concurrency=1)
    def item() -> Parallelizable[int]:
        try:
            yield from range(9)
        finally:
            log.append("closed")

    async def work(item: int) -> int:
        return 1 // (3 - item)

    def done(work: Collect[int]) -> None: ...

    first, *rest = Driver(module_of(item, work, done)).prepare("done").ir.graph.nodes
    graph = Graph((attrs.evolve(first, job=Function.of(Job)), *rest))
    with pytest.raises(ZeroDivisionError):
        await PreparedPlan(select(graph, ["done"])).execute()
    assert len(jobs) == 1
    assert log == ["cancelled", "closed"]

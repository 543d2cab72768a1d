"""Fan-outs, and whether memory stays put."""

import asyncio
import contextlib
import dataclasses
import gc
import time
import tracemalloc
from collections.abc import Iterator

from hamilton import driver
from hamilton.execution import executors

from .. import contenders, graphs
from ..comparing import compare
from ..contenders import Contender, Workload
from ..timing import Result

_SOURCE = """
import asyncio
from hamilton.htypes import Collect, Parallelizable

def item(count: int) -> Parallelizable[int]:
    yield from range(count)

async def fetched(item: int, size: int) -> bytes:
    await asyncio.sleep(0)
    return bytes(size)

def length(fetched: bytes) -> int:
    return len(fetched)

def total(length: Collect[int]) -> int:
    return sum(length)

async def _by_hand(count, size):
    room = asyncio.Semaphore(16)

    async def one(number):
        async with room:
            return length(await fetched(number, size))

    async with asyncio.TaskGroup() as group:
        tasks = [group.create_task(one(number)) for number in item(count)]
    return {"total": total([task.result() for task in tasks])}
"""


def _hamilton_dynamic(workload: Workload) -> Contender:
    """It can't await, so it gets a sync body, and its cheapest executor."""
    source = workload.source.replace("async def fetched", "def fetched")
    module = dataclasses.replace(
        workload, source=source.replace("await asyncio.sleep(0)", "")
    ).load()
    built = (
        driver.Builder()
        .with_modules(module)
        .enable_dynamic_execution(allow_experimental_mode=True)
        .with_remote_executor(executors.SynchronousLocalTaskExecutor())
        .build()
    )
    return Contender(lambda: built.execute(["total"], inputs=workload.inputs), "total")


def measure() -> Iterator[Result]:
    makers = {"ours": contenders.compiled, "by hand": contenders.by_hand}
    workload = Workload(_SOURCE, "total", {"count": 10_000, "size": 8})
    result = compare("10,000 async items", workload, makers, "0.5x by hand; 5x Hamilton")
    dynamic, start = _hamilton_dynamic(workload), time.perf_counter()
    assert dynamic.answer() == 8 * 10_000  # Once is enough: it takes over a minute.
    costs = {**result.costs, "Hamilton dynamic": time.perf_counter() - start}
    yield dataclasses.replace(result, costs=costs)

    heavy = Workload(_SOURCE, "total", {"count": 10_000, "size": 2**20})
    peaks = {name: make(heavy).peak_bytes() for name, make in makers.items()}
    yield Result("Peak memory, 10,000 items that each pass 1 MiB", peaks, "16 items", "B")
    yield _retained()


def _retained() -> Result:
    working = graphs.request()
    failing = dataclasses.replace(working, source=working.source.replace("a10 + d10", "1 // 0"))
    calls = [contenders.compiled(workload).call for workload in (working, failing)]

    async def run(count: int) -> int:
        for index in range(count):
            with contextlib.suppress(ZeroDivisionError):
                await calls[index % 2]()
            await asyncio.sleep(0)
        return tracemalloc.get_traced_memory()[0]

    gc.disable()
    tracemalloc.start()
    early, late = (contenders.loop.run(run(count)) for count in (1_000, 99_000))
    tracemalloc.stop()
    gc.enable()
    title = "Memory in use after 100,000 requests, half failing, collector off"
    return Result(title, {"ours": late, "after the first 1,000": early}, "flat", "B")

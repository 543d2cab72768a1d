"""Building, memory, the other ways to run, and how all of it grows."""

import asyncio
import time
from collections.abc import Callable, Iterator

from sdax_hamilton import Driver

from .. import contenders, graphs
from ..comparing import SYNC_PEERS, compare
from ..contenders import Workload
from ..reference import Reference
from ..timing import Result, async_timer, race, timer


def measure() -> Iterator[Result]:
    builders = {
        "ours": contenders.building,
        "reference": lambda workload: Reference(workload, contenders.building),
    }
    yield compare("Build a chain of 300 nodes", graphs.chain(300), builders, "1x")
    yield compare("Build 300 irregular nodes", graphs.irregular(300, seed=1), builders, "1x")

    arrays = graphs.arrays(20, 2**20)
    makers = {name: SYNC_PEERS[name] for name in ("ours", "reference", "Hamilton")}
    peaks = {name: make(arrays).peak_bytes() for name, make in makers.items()}
    yield Result("Peak memory, chain of 20 arrays of 8 MiB", peaks, "0.91x Hamilton", "B")

    yield _interfaces("One sync node", graphs.chain(1))
    yield _interfaces("Request", graphs.request())

    yield _growth("a chain of 10,000 nodes", graphs.chain, 10_000)
    yield _growth("10,000 independent async nodes", graphs.independent, 10_000)
    yield _growth("2,000 chained resources", graphs.resources, 2_000)


def _interfaces(title: str, workload: Workload) -> Result:
    plan, inputs = Driver(workload.load()).prepare(workload.output), workload.inputs

    async def opened() -> None:
        async with plan.open(inputs=inputs):
            pass

    async def nothing() -> None: ...

    timers = {
        "ours": timer(lambda: plan.run(inputs=inputs)),
        "`execute`": async_timer(lambda: plan.execute(inputs=inputs), contenders.loop.run),
        "`open`": async_timer(opened, contenders.loop.run),
        "a bare `asyncio.run`": timer(lambda: asyncio.run(nothing())),
    }
    return Result(f"{title}, through `run`", race(timers), "`execute` + 2 `asyncio.run`")


def _growth(title: str, graph: Callable[[int], Workload], size: int) -> Result:
    def seconds(workload: Workload) -> float:
        module, start = workload.load(), time.perf_counter()
        Driver(module).prepare(workload.output).run(inputs=workload.inputs)
        return time.perf_counter() - start

    whole, tenth = (min(seconds(graph(n)) for _ in range(3)) for n in (size, size // 10))
    costs = {"ours": whole, "ten of a tenth the size": 10 * tenth}
    return Result(f"Build and run {title}", costs, "linear")

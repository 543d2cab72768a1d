"""How contenders are timed: in turn, round after round, so that drift hits them alike."""

import statistics
import time
from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass

Timer = Callable[[int], float]
"""Makes that many calls, and returns the seconds that they took."""


@dataclass(frozen=True)
class Result:
    """Costs by contender, lower being better. Ours is `"ours"`, and is compared with the rest."""

    workload: str
    costs: Mapping[str, float]
    target: str = ""
    unit: str = "s"


def timer(call: Callable[[], object]) -> Timer:
    def run(count: int) -> float:
        start = time.perf_counter()
        for _ in range(count):
            call()
        return time.perf_counter() - start

    return run


def async_timer(call: Callable[[], Awaitable[object]], run_on_loop: Callable[..., float]) -> Timer:
    """`run_on_loop` is an `asyncio.Runner`'s `run`. Starting it is not timed."""

    async def run(count: int) -> float:
        start = time.perf_counter()
        for _ in range(count):
            await call()
        return time.perf_counter() - start

    return lambda count: run_on_loop(run(count))


def race(timers: Mapping[str, Timer], rounds: int = 9, seconds: float = 0.05) -> dict[str, float]:
    """The median seconds per call. A round gives each contender about `seconds`, or one call."""
    counts = {}
    for name, run in timers.items():
        once = run(1)
        counts[name] = 1 if once > 4 * seconds else max(1, int(3 * seconds / run(3)))
    samples: dict[str, list[float]] = {name: [] for name in timers}
    for _ in range(rounds):
        for name, run in timers.items():
            samples[name].append(run(counts[name]) / counts[name])
    return {name: statistics.median(times) for name, times in samples.items()}

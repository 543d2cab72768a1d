"""Graphs in which every function is decorated: running them, and building them."""

import gc
import statistics
import time
from collections.abc import Callable, Iterator

from sdax_hamilton import Driver

from ..comparing import SYNC_PEERS, compare
from ..contenders import Workload
from ..timing import Result

_HEAD = """
from hamilton.function_modifiers import *

def _add(v: int, n: int) -> int: return v + n
def _wrap(v: int) -> int: return v % 1009
def _total(left: int, right: int) -> int: return left + right
def _low(v: int) -> int: return v // 2
def _high(v: int, _low: int) -> int: return v - _low
"""
_BLOCK = """
@parameterize(a{i}={{"v": source("{x}"), "k": value(2)}},
              b{i}={{"v": source("{x}"), "k": value(3)}})
def scale{i}(v: int, k: int) -> int: return v * k

@extract_fields({{"c{i}": int, "d{i}": int}})
@inject(items=group(source("a{i}"), source("b{i}")))
def split{i}(items: list[int]) -> dict: return {{"c{i}": items[0], "d{i}": items[1] + 1}}

@does(_total, left="c{i}", right="d{i}")
def e{i}(c{i}: int, d{i}: int) -> int: pass

@pipe_output(step(_wrap))
@pipe_input(step(_add, n=value(5)))
def f{i}(e{i}: int) -> int: return e{i} + 1

@tag(block="{i}")
@subdag(_low, _high, inputs={{"v": source("f{i}")}})
def g{i}(_low: int, _high: int) -> int: return _low + 2 * _high
"""
_BY_HAND = """
def _by_hand(x):
    for _ in range({blocks}):
        parts = split0([scale0(x, 2), scale0(x, 3)])
        v = _wrap(f0(_add(_total(parts["c0"], parts["d0"]), 5)))
        low = _low(v)
        x = g0(low, _high(v, low))
    return {{"g{last}": x}}
"""


def measure() -> Iterator[Result]:
    # pipefunc can't read Hamilton's decorators.
    peers = {name: make for name, make in SYNC_PEERS.items() if name != "pipefunc"}
    yield compare("Decorated, 14 nodes", _decorated(1), peers)
    yield compare("Decorated, 140 nodes", _decorated(10), peers, "20x")
    yield _growth("10,000 decorated nodes", _decorated, 720)
    yield _growth("a subdag of 10,000 nodes", _large_subdag, 10_000)
    yield _growth("10,000 nodes in 2,500 mounts", _mounts, 2_500)
    yield _growth("10,000 expansions of one function", _expansions, 10_000)


def _decorated(blocks: int) -> Workload:
    parts = (_BLOCK.format(i=i, x=f"g{i - 1}" if i else "x") for i in range(blocks))
    by_hand = _BY_HAND.format(blocks=blocks, last=blocks - 1)
    return Workload("".join([_HEAD, *parts, by_hand]), f"g{blocks - 1}", {"x": 1})


def _large_subdag(size: int) -> Workload:
    lines = [f"def _n{i + 1}(_n{i}: int) -> int: return _n{i}" for i in range(size)]
    lines.append(f"@subdag(*(globals()[f'_n{{i + 1}}'] for i in range({size})))")
    lines.append(f"def out(_n{size}: int) -> int: return _n{size}")
    return Workload("\n".join([_HEAD, *lines]), "out")


def _mounts(count: int) -> Workload:
    mounts = f"{{f'm{{i + 1}}': {{'inputs': {{'v': source(f'm{{i}}')}}}} for i in range({count})}}"
    function = "def mount(_high: int) -> int: return _high"
    return Workload(f"{_HEAD}@parameterized_subdag(_low, _high, **{mounts})\n{function}", "m1")


def _expansions(count: int) -> Workload:
    each = f"{{f'p{{i}}': {{'v': value(i)}} for i in range({count})}}"
    function = "def f(v: int) -> int:\n    'Gives {v}.'\n    return v"
    return Workload(f"{_HEAD}@tag(a='b')\n@parameterize(**{each})\n{function}", "p0")


def _growth(title: str, graph: Callable[[int], Workload], size: int) -> Result:
    def seconds(workload: Workload) -> float:
        module = workload.load()
        gc.collect()
        start = time.perf_counter()
        Driver(module).prepare(workload.output)
        return time.perf_counter() - start

    whole, tenth = (
        seconds(graph(size)),
        statistics.mean(seconds(graph(size // 10)) for _ in range(3)),
    )
    return Result(
        f"Build {title}", {"ours": whole, "ten of a tenth the size": 10 * tenth}, "linear"
    )

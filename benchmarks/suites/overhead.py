"""What one `await plan.execute(...)` costs, with result checks on."""

from collections.abc import Iterator

from .. import graphs
from ..comparing import ASYNC_PEERS, SYNC_PEERS, compare
from ..timing import Result


def measure() -> Iterator[Result]:
    yield compare("One node", graphs.chain(1), SYNC_PEERS, "2x; 4x Hamilton")
    yield compare("Chain of 100 sync nodes", graphs.chain(100), SYNC_PEERS, "50x")
    yield compare("Chain of 100 async nodes", graphs.chain(100, "async "), ASYNC_PEERS, "40x")
    for size in (30, 100, 300):
        workload = graphs.irregular(size, seed=size)
        yield compare(f"{size} irregular sync nodes of mixed types", workload, SYNC_PEERS, "25x")
    yield compare("Request", graphs.request(), ASYNC_PEERS, "6x")
    yield compare("100 async nodes into one", graphs.independent(100), ASYNC_PEERS, "3x")
    checking = {name: ASYNC_PEERS[name] for name in ("ours", "reference")}
    yield compare("100,000 checked rows, two consumers", graphs.rows(100_000), checking, "20x")

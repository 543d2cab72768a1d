"""Races contenders, once they agree on the answer."""

from collections.abc import Callable, Mapping

from . import contenders
from .contenders import Contender, Workload
from .reference import Reference
from .timing import Result, race

Makers = Mapping[str, Callable[[Workload], Contender | Reference]]

ASYNC_PEERS: Makers = {
    "ours": contenders.compiled,
    "reference": Reference,
    "Hamilton async": contenders.hamilton_async,
    "by hand": contenders.by_hand,
}
SYNC_PEERS: Makers = {
    **ASYNC_PEERS,
    "Hamilton": contenders.hamilton_sync,
    "pipefunc": contenders.pipefunc,
}


def compare(title: str, workload: Workload, makers: Makers, target: str = "") -> Result:
    entrants = {name: make(workload) for name, make in makers.items()}
    answers = {name: entrant.answer() for name, entrant in entrants.items()}
    assert all(answer == answers["ours"] for answer in answers.values()), answers
    return Result(title, race({name: entrant.timer for name, entrant in entrants.items()}), target)

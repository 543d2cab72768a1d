"""Queries as large as they may be. An engine runs each or refuses it, and never crashes."""

from collections.abc import Iterator

from sdax_hamilton_ir.tables import FLOAT64, INT64
from sdax_hamilton_ir.transforms import MAX_DEPTH

from .notation import Case, Relation, numbered

_SOURCE = numbered(a=(INT64, [1, None, -3]), x=(FLOAT64, [0.5]))


def deep(depth: int) -> Relation:
    return _SOURCE.select(b="a" + " + 1" * (depth - 1))


def long(steps: int) -> Relation:
    relation = _SOURCE
    for place in range(steps - 1):
        relation = relation.filter("id < 2") if place % 2 else relation.rename(a="x", x="a")
    return relation


def cases() -> Iterator[Case]:
    yield Case("an expression at the depth limit", deep(MAX_DEPTH), optional=True)
    yield Case("a long chain of steps", long(40))
    # A lowering that repeats an argument, to check it, doubles in size with each of these.
    nested = "x"
    for _ in range(6):
        nested = f"(({nested} + a) % 7) / 2"
    yield Case("nested arithmetic", _SOURCE.select(b=nested))

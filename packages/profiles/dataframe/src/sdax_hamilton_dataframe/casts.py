"""Which cast takes a column from the type that it has to the one that was declared."""

import functools
from collections.abc import Iterator

from attrs import evolve, frozen

from sdax_hamilton_ir import tables
from sdax_hamilton_ir.tables import ColumnType, Duration, List, Map, Member, Struct, Timestamp


@frozen
class Cast:
    """A cast to `target`. If it is `risky`, some values might not survive it."""

    target: ColumnType
    risky: bool


@functools.lru_cache(maxsize=4096)
def cast_between(actual: ColumnType, declared: ColumnType, *, lenient: bool) -> Cast | None:
    """None if there is no such cast. `lenient` is for engines whose dtypes are accidents.

    >>> cast_between(Timestamp("us"), Timestamp("ns"), lenient=False)
    Cast(target=Timestamp(unit='ns', zone=None), risky=True)
    """
    target = _settled(actual, declared)
    pairs = [(a, b) for a, b in _leaves(actual, target) if a != b]
    if not all(tables.widens(a, b) or _narrows(a, b, lenient) for a, b in pairs):
        return None
    return Cast(target, any(_changes_unit(a, b) or not tables.widens(a, b) for a, b in pairs))


def _settled(actual: ColumnType, declared: ColumnType) -> ColumnType:
    """`declared`, with nulls allowed, and with what `actual` has in place of each `Any`."""
    match actual, declared:
        case _, tables.ANY:
            return actual
        case List(item), List(slot):
            return List(_settled(item, slot), True)
        case Map(key, value), Map(key_slot, slot):
            return Map(_settled(key, key_slot), _settled(value, slot), True)
        case Struct(members), Struct(slots) if _names(members) == _names(slots):
            pairs = zip(members, slots, strict=True)
            return Struct(tuple(evolve(a, type=_settled(a.type, b.type)) for a, b in pairs))
        case tables.NULL, _ if any(leaf == tables.ANY for leaf, _ in _leaves(declared, declared)):
            return actual
    return tables.loosened(declared)


def _leaves(first: ColumnType, second: ColumnType) -> Iterator[tuple[ColumnType, ColumnType]]:
    """The pairs of types that face each other, as deep as both have the same shape."""
    match first, second:
        case List(a), List(b):
            yield from _leaves(a, b)
        case Map(key_a, a), Map(key_b, b):
            yield from (*_leaves(key_a, key_b), *_leaves(a, b))
        case Struct(ours), Struct(theirs) if _names(ours) == _names(theirs):
            for one, other in zip(ours, theirs, strict=True):
                yield from _leaves(one.type, other.type)
        case _:
            yield first, second


def _names(members: tuple[Member, ...]) -> list[str]:
    return [member.name for member in members]


def _changes_unit(actual: ColumnType, target: ColumnType) -> bool:
    return isinstance(actual, Timestamp | Duration) and actual.unit != getattr(target, "unit", None)


def _narrows(actual: ColumnType, target: ColumnType, lenient: bool) -> bool:
    """Is this a narrowing to allow, if the values survive it?"""
    if isinstance(actual, Timestamp | Duration) and isinstance(target, Timestamp | Duration):
        # Neither Polars nor Parquet has a unit of seconds.
        return (lenient or target.unit == "s") and tables.widens(target, actual)
    return lenient and actual in tables.FLOATS and target in tables.INTEGERS

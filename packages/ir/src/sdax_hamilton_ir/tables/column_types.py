"""What a column can hold, and which of those types fit in which."""

from __future__ import annotations

from attrs import field, frozen, validators

UNITS = ("s", "ms", "us", "ns")
MAX_PRECISION = 38


@frozen
class Scalar:
    """A type without parameters. One that is not among the constants below fits only `Any`."""

    name: str

    def __str__(self) -> str:
        return self.name


@frozen
class Timestamp:
    """An instant shown in `zone` or, without one, a reading of a wall clock."""

    unit: str = field(default="us", validator=validators.in_(UNITS))
    zone: str | None = None

    def __str__(self) -> str:
        return f"Timestamp({self.unit}, {self.zone})" if self.zone else f"Timestamp({self.unit})"


@frozen
class Duration:
    unit: str = field(default="us", validator=validators.in_(UNITS))

    def __str__(self) -> str:
        return f"Duration({self.unit})"


@frozen
class Decimal:
    """`precision` digits, of which `scale` follow the point."""

    precision: int
    scale: int = 0

    def __str__(self) -> str:
        return f"Decimal({self.precision}, {self.scale})"


@frozen
class List:
    """`nullable` is about the items."""

    item: ColumnType
    nullable: bool = False

    def __str__(self) -> str:
        return f"list[{spell(self.item, self.nullable)}]"


@frozen
class Map:
    """`nullable` is about the values. Keys are never null."""

    key: ColumnType
    value: ColumnType
    nullable: bool = False

    def __str__(self) -> str:
        return f"dict[{self.key}, {spell(self.value, self.nullable)}]"


@frozen
class Member:
    name: str
    type: ColumnType
    nullable: bool = False


@frozen
class Struct:
    members: tuple[Member, ...]

    def __str__(self) -> str:
        return f"{{{', '.join(f'{m.name}: {spell(m.type, m.nullable)}' for m in self.members)}}}"


ColumnType = Scalar | Timestamp | Duration | Decimal | List | Map | Struct

ANY, NULL, BOOL, STRING, BINARY = map(Scalar, ("Any", "Null", "Bool", "String", "Binary"))
DATE, TIME, FLOAT32, FLOAT64 = map(Scalar, ("Date", "Time", "Float32", "Float64"))
INT8, INT16, INT32, INT64 = (Scalar(f"Int{bits}") for bits in (8, 16, 32, 64))
UINT8, UINT16, UINT32, UINT64 = (Scalar(f"UInt{bits}") for bits in (8, 16, 32, 64))

INTEGERS: dict[ColumnType, tuple[int, int]] = {
    **{Scalar(f"Int{n}"): (-(2 ** (n - 1)), 2 ** (n - 1) - 1) for n in (8, 16, 32, 64)},
    **{Scalar(f"UInt{n}"): (0, 2**n - 1) for n in (8, 16, 32, 64)},
}
"""The least and the greatest value of each integer type."""

FLOATS: dict[ColumnType, int] = {FLOAT32: 2**24, FLOAT64: 2**53}
"""How far from zero each float type holds every integer."""


def spell(type: ColumnType, nullable: bool) -> str:
    return f"{type} | None" if nullable else str(type)


def widens(given: ColumnType, wanted: ColumnType) -> bool:
    """Does a cast lose nothing? To a finer time unit, it may yet overflow, and must be checked.

    `Any` fits in both directions, since only the data can tell.

    >>> widens(INT32, FLOAT64), widens(INT64, FLOAT64), widens(UINT8, INT8)
    (True, False, False)
    """
    if given in (wanted, NULL, ANY) or wanted == ANY:
        return True
    match given, wanted:
        case Timestamp(unit, zone), Timestamp(finer, other):
            return UNITS.index(unit) <= UNITS.index(finer) and (zone is None) == (other is None)
        case Duration(unit), Duration(finer):
            return UNITS.index(unit) <= UNITS.index(finer)
        case Decimal(precision, scale), Decimal(more, finer_scale):
            return scale <= finer_scale and precision - scale <= more - finer_scale
        case List(item, nullable), List(slot, allowed):
            return nullable <= allowed and widens(item, slot)
        case Map(key, value, nullable), Map(key_slot, slot, allowed):
            return nullable <= allowed and widens(key, key_slot) and widens(value, slot)
        case Struct(members), Struct(slots):
            return len(members) == len(slots) and all(
                a.name == b.name and a.nullable <= b.nullable and widens(a.type, b.type)
                for a, b in zip(members, slots, strict=True)
            )
    if given in INTEGERS:
        return _holds(wanted, *INTEGERS[given])
    return (given, wanted) == (FLOAT32, FLOAT64)


def _holds(type: ColumnType, least: int, greatest: int) -> bool:
    if type in INTEGERS:
        return INTEGERS[type][0] <= least and greatest <= INTEGERS[type][1]
    if isinstance(type, Decimal):
        return len(str(greatest)) <= type.precision - type.scale
    return greatest <= FLOATS.get(type, 0)


def loosened(type: ColumnType) -> ColumnType:
    """`type` with nulls allowed at every depth, which is all that an engine's dtype says."""
    match type:
        case List(item):
            return List(loosened(item), True)
        case Map(key, value):
            return Map(loosened(key), loosened(value), True)
        case Struct(members):
            return Struct(tuple(Member(m.name, loosened(m.type), True) for m in members))
    return type

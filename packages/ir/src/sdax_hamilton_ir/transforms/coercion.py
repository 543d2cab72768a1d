"""The types of literals, common types, and which casts exist."""

import datetime as dt
import math
from collections.abc import Sequence

from attrs import evolve

from ..diagnostics import Span
from ..tables import (
    ANY,
    BINARY,
    BOOL,
    DATE,
    FLOAT64,
    FLOATS,
    INT64,
    INTEGERS,
    NULL,
    STRING,
    UINT64,
    UNITS,
    ColumnType,
    Decimal,
    Duration,
    Timestamp,
    loosened,
    widens,
)
from .typed import Call, Constant, Nulls, Parameter, Value

PYTHON_TYPES: dict[type, ColumnType] = {
    bool: BOOL,
    int: INT64,
    float: FLOAT64,
    str: STRING,
    dt.datetime: Timestamp(),
    dt.date: DATE,
}
"""The classes of literals and parameters, subclasses first."""

MAX_DIGITS = 38


class Mistyped(Exception):
    """An operation can't take its arguments. The two arguments are the reason and a remedy."""


def is_number(type: ColumnType) -> bool:
    return type in INTEGERS or type in FLOATS


def is_ordered(type: ColumnType) -> bool:
    simple = type in (BOOL, STRING, BINARY, DATE, NULL, ANY)
    return simple or is_number(type) or isinstance(type, Timestamp | Duration | Decimal)


def constant(value: object) -> Constant:
    if value is None:
        return Constant(NULL, Nulls.MAYBE, None)
    if isinstance(value, float) and math.isnan(value):
        return Constant(FLOAT64, Nulls.MAYBE, None)
    if isinstance(value, dt.datetime) and value.tzinfo:
        return Constant(Timestamp("us", "UTC"), Nulls.NEVER, value.astimezone(dt.UTC))
    if type(value) not in PYTHON_TYPES:
        raise Mistyped(f"a {type(value).__name__} can't be a literal", "Use another type.")
    if type(value) is int and not -(2**63) <= value < 2**63:
        if not 0 < value < 2**64:
            raise Mistyped("an integer literal needs more than 64 bits", "Write it as a float.")
        return Constant(UINT64, Nulls.NEVER, value)
    return Constant(PYTHON_TYPES[type(value)], Nulls.NEVER, value)


def constants(values: Sequence[object]) -> Constant:
    """The list of an `is_in`, without its nulls."""
    items = [item for item in map(constant, values) if item.value is not None]
    types = {item.type for item in items}
    type = UINT64 if types == {INT64, UINT64} else common_type(sorted(types, key=str))
    if type == UINT64 and any(item.value < 0 for item in items):
        raise Mistyped("no integer type holds the whole list", "Split the list in two.")
    plain = tuple(float(item.value) if type == FLOAT64 else item.value for item in items)
    return Constant(type, Nulls.NEVER, plain)


def unify(values: Sequence[Value], span: Span | None = None) -> list[Value]:
    """`values`, cast to their common type."""
    firm = [value.type for value in values if not isinstance(value, Constant | Parameter)]
    anchor = common_type(firm)
    adapted = [_adapt(value, anchor) for value in values]
    target = common_type([value.type for value in adapted])
    return [cast(value, target, span) for value in adapted]


def _adapt(value: Value, anchor: ColumnType) -> Value:
    """Give a literal the type of the columns that it meets, where that loses nothing."""
    if isinstance(value, Constant) and value.type in INTEGERS and _holds(anchor, value):
        return evolve(value, type=anchor)
    zoned = isinstance(anchor, Timestamp) and anchor.zone
    # An annotation of `datetime` doesn't say whether a parameter has a zone.
    takes_zone = isinstance(value, Parameter) and value.type == Timestamp()
    if zoned and (takes_zone or (isinstance(value, Constant) and value.type == _IN_UTC)):
        return evolve(value, type=Timestamp("us", zoned))
    return value


_IN_UTC = Timestamp("us", "UTC")


def _holds(type: ColumnType, literal: Constant) -> bool:
    numbers = literal.value if isinstance(literal.value, tuple) else [literal.value or 0]
    if isinstance(type, Decimal):
        return all(abs(number) < 10 ** (type.precision - type.scale) for number in numbers)
    return type in INTEGERS and all(INTEGERS[type][0] <= n <= INTEGERS[type][1] for n in numbers)


def common_type(types: Sequence[ColumnType]) -> ColumnType:
    distinct = list(dict.fromkeys(loosened(type) for type in types if type != NULL))
    if ANY in distinct or len(distinct) < 2:
        return ANY if ANY in distinct else (*distinct, NULL)[0]
    if all(type in INTEGERS for type in distinct):
        by_size = sorted(INTEGERS, key=lambda type: INTEGERS[type][1])
        return next((t for t in by_size if all(widens(given, t) for given in distinct)), INT64)
    if all(map(is_number, distinct)):
        return FLOAT64
    decimals = [type for type in distinct if isinstance(type, Decimal)]
    if len(decimals) == len(distinct):
        return holding(decimals, MAX_DIGITS)
    stamps = [type for type in distinct if isinstance(type, Timestamp)]
    zones = {stamp.zone for stamp in stamps}
    if len(stamps) == len(distinct) and (len(zones) == 1 or None not in zones):
        unit = max((stamp.unit for stamp in stamps), key=UNITS.index)
        return Timestamp(unit, zones.pop() if len(zones) == 1 else "UTC")
    raise Mistyped(f"{' and '.join(map(str, distinct))} have no common type", "Cast one of them.")


def holding(types: Sequence[Decimal], most: int) -> Decimal:
    """The least decimal that holds all `types`, but with no more than `most` digits."""
    scale = max(type.scale for type in types)
    if scale > most:
        raise Mistyped(f"it takes at most {most} decimal places, not {scale}", "Cast to Float64.")
    return Decimal(min(most, scale + max(type.precision - type.scale for type in types)), scale)


def _exists(type: Decimal) -> bool:
    return 1 <= type.precision <= MAX_DIGITS and 0 <= type.scale <= type.precision


def decimal_for(integer: ColumnType) -> Decimal:
    return Decimal(len(str(INTEGERS[integer][1])))


def cast(value: Value, to: ColumnType, span: Span | None = None) -> Value:
    given = value.type
    if to == ANY or loosened(given) == loosened(to):
        return value
    if isinstance(to, Decimal) and not _exists(to):
        raise Mistyped(f"there is no {to}", f"Give 1 to {MAX_DIGITS} digits, and no more places.")
    if given == NULL:
        return Constant(to, Nulls.MAYBE, None)
    if isinstance(value, Constant) and given in INTEGERS and value.value is not None:
        if to == FLOAT64:
            many = isinstance(value.value, tuple)
            converted = tuple(map(float, value.value)) if many else float(value.value)
            return Constant(to, value.nulls, converted)
        if _holds(to, value):
            return evolve(value, type=to)
    if given in INTEGERS and isinstance(to, Decimal):
        return cast(Call(decimal_for(given), value.nulls, "cast", (value,), span), to, span)
    if not (function := conversion(given, to)):
        raise Mistyped(f"there is no portable cast from {given} to {to}", "Use an ordinary node.")
    return Call(to, value.nulls, function, (value,), span)


def conversion(given: ColumnType, to: ColumnType) -> str | None:
    """The function that converts between two different types, if there is one."""
    if given == ANY or all(is_number(type) or type == BOOL for type in (given, to)):
        return "cast"
    if isinstance(to, Decimal):
        exact = given in INTEGERS or (isinstance(given, Decimal) and given.scale <= to.scale)
        return "cast" if exact else None
    if to == STRING:
        return "format" if given in INTEGERS or given in (BOOL, DATE) else None
    if given == STRING:
        return "parse" if to in INTEGERS or to in (FLOAT64, DATE) else None
    if isinstance(given, Timestamp):
        return "cast" if to == DATE or widens(given, to) else None
    if given == DATE:
        return "cast" if isinstance(to, Timestamp) and not to.zone else None
    return "cast" if isinstance(given, Decimal) and to in FLOATS else None

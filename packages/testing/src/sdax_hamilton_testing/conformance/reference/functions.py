"""What each operator, function, cast and aggregate gives."""

import datetime as dt
import math
import operator
import re
import struct
from collections.abc import Callable
from typing import Any

from sdax_hamilton_ir import tables
from sdax_hamilton_ir.transforms import EvaluationError

Meaning = Callable[..., Any]

_NANOSECOND_RANGE = dt.timedelta(microseconds=2**63 // 1000)
_SYNTAX: dict[tables.ColumnType, str] = {
    tables.FLOAT64: r"[+-]?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][+-]?[0-9]+)?",
    tables.DATE: r"[0-9]{4}-[0-9]{2}-[0-9]{2}",
}


def _strict(meaning: Meaning) -> Meaning:
    return lambda *values: None if None in values else meaning(*values)


def _whole(rounding: Meaning) -> Meaning:
    return lambda x: float(rounding(x)) if math.isfinite(x) else x


_floor = _whole(math.floor)


def _floor_divide(a: Any, b: Any) -> Any:
    return None if b == 0 else a // b if isinstance(a, int) else _floor(a / b)


def _modulo(a: Any, b: Any) -> Any:
    return None if b == 0 else a - b * _floor_divide(a, b)


def _round(a: float, places: int) -> float:
    scale = float(10**places)
    return round(a * scale) / scale if abs(a * scale) < 2**52 else a


def _power(a: float, b: float) -> float | None:
    try:
        return None if a == 0 and b < 0 else math.pow(a, b)
    except OverflowError:
        return -math.inf if a < 0 and b % 2 == 1 else math.inf
    except ValueError:
        return None


def _of_present(choose: Meaning) -> Meaning:
    return lambda *values: choose(kept) if (kept := [v for v in values if v is not None]) else None


_STRICT: dict[str, Meaning] = {
    **{name: getattr(operator, name) for name in ("eq", "ne", "lt", "le", "gt", "ge")},
    **{n: operator.attrgetter(n) for n in ("year", "month", "day", "hour", "minute", "second")},
    "not": operator.not_,
    "add": operator.add,
    "subtract": operator.sub,
    "multiply": operator.mul,
    "negate": operator.neg,
    "divide": lambda a, b: a / b if b else None,
    "floor_divide": _floor_divide,
    "modulo": _modulo,
    "is_in": lambda a, values: a in values,
    "abs": abs,
    "floor": _floor,
    "ceil": _whole(math.ceil),
    "round": _round,
    "power": _power,
    "sqrt": lambda a: math.sqrt(a) if a >= 0 else None,
    "ordinal_day": lambda a: a.timetuple().tm_yday,
    "weekday": lambda a: a.isoweekday(),
    "lower": str.lower,
    "upper": str.upper,
    "concat": lambda *texts: "".join(texts),
    "substring": lambda a, offset, length=None: a[offset:][:length],
    "replace": str.replace,
    "length": len,
    "contains": operator.contains,
    "starts_with": str.startswith,
    "ends_with": str.endswith,
    "format": lambda a: str(a).lower(),
}

FUNCTIONS: dict[str, Meaning] = {
    **{name: _strict(meaning) for name, meaning in _STRICT.items()},
    "eq_missing": operator.eq,
    "and": lambda a, b: False if False in (a, b) else None if None in (a, b) else True,
    "or": lambda a, b: True if True in (a, b) else None if None in (a, b) else False,
    "is_null": lambda a: a is None,
    "coalesce": _of_present(operator.itemgetter(0)),
    "null_if": lambda a, b: None if a == b else a,
    "least": _of_present(min),
    "greatest": _of_present(max),
}


def _sum(values: list[Any]) -> Any:
    is_finite_float = all(isinstance(v, float) and math.isfinite(v) for v in values)
    return math.fsum(values) if is_finite_float else sum(values)


def _of_some(meaning: Meaning) -> Meaning:
    return lambda values: meaning(kept) if (kept := [v for v in values if v is not None]) else None


AGGREGATES: dict[str, Meaning] = {
    "sum": _of_some(_sum),
    "mean": _of_some(lambda values: _sum(values) / len(values)),
    "min": _of_some(min),
    "max": _of_some(max),
    "count": lambda values: len(values) - values.count(None),
    "distinct_count": lambda values: len(set(values) - {None}),
    "row_count": len,
}
"""Each takes a group's values, nulls included."""


def convert(value: Any, to: tables.ColumnType) -> Any:
    """A `cast` or `parse` of a value that is not null. `fitted` checks the range afterwards."""
    if isinstance(value, str) and not re.fullmatch(_SYNTAX.get(to, "[+-]?[0-9]+"), value):
        raise ValueError("malformed text")
    if to in tables.INTEGERS:
        return int(value)
    if to == tables.FLOAT32:
        return struct.unpack("<f", struct.pack("<f", _sticky(value)))[0]
    if to == tables.FLOAT64:
        return float(value)
    if to == tables.BOOL:
        return value != 0
    if to == tables.DATE:
        return dt.date.fromisoformat(value) if isinstance(value, str) else value.date()
    return dt.datetime.combine(value, dt.time()) if type(value) is dt.date else value


def _sticky(value: Any) -> float:
    """A Float64 with the same nearest Float32, which rounding a large integer twice could miss."""
    if not isinstance(value, int) or abs(value) < 2**53:
        return float(value)
    return float((value >> 11 | bool(value & 2047)) << 11)


def fitted(value: Any, type: tables.ColumnType) -> Any:
    """A result as a value of `type`: NaN is null, and overflow is an error."""
    if value is None or value != value:
        return None
    fits = True
    if type in tables.INTEGERS:
        fits = tables.INTEGERS[type][0] <= value <= tables.INTEGERS[type][1]
    elif isinstance(type, tables.Decimal):
        fits = abs(value) < 10 ** (type.precision - type.scale)
    elif isinstance(type, tables.Timestamp):
        value = value.astimezone(dt.UTC) if type.zone else value
        since_epoch = value.replace(tzinfo=None) - dt.datetime(1970, 1, 1)
        fits = type.unit != "ns" or abs(since_epoch) <= _NANOSECOND_RANGE
    if not fits:
        raise EvaluationError(f"A value does not fit in {type}.")
    return value

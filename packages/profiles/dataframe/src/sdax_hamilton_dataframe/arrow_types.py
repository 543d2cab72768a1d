"""Column types to and from Arrow's, through which every engine's own are reached."""

import datetime as dt
import decimal
import functools
from typing import Any

import pyarrow as pa

from sdax_hamilton_ir import tables

_SCALARS: dict[tables.ColumnType, Any] = {
    **{kind: getattr(pa, str(kind).lower())() for kind in (*tables.INTEGERS, *tables.FLOATS)},
    tables.NULL: pa.null(),
    tables.BOOL: pa.bool_(),
    tables.STRING: pa.large_string(),
    tables.BINARY: pa.large_binary(),
    tables.DATE: pa.date32(),
    tables.TIME: pa.time64("ns"),
}
_NAMED = {
    **{arrow: kind for kind, arrow in _SCALARS.items()},
    **dict.fromkeys([pa.string(), pa.string_view()], tables.STRING),
    **dict.fromkeys([pa.binary(), pa.binary_view()], tables.BINARY),
    **dict.fromkeys([pa.time32("s"), pa.time32("ms"), pa.time64("us")], tables.TIME),
    pa.date64(): tables.DATE,
}


def to_arrow(type: tables.ColumnType) -> Any:
    """The Arrow type, with nulls allowed at every depth. `Any` has none."""
    match type:
        case tables.Timestamp(unit, zone):
            return pa.timestamp(unit, zone)
        case tables.Duration(unit):
            return pa.duration(unit)
        case tables.Decimal(precision, scale):
            return pa.decimal128(precision, scale)
        case tables.List(item):
            return pa.large_list(to_arrow(item))
        case tables.Map(key, value):
            return pa.map_(to_arrow(key), to_arrow(value))
        case tables.Struct(members):
            return pa.struct([(member.name, to_arrow(member.type)) for member in members])
    return _SCALARS[type]


def from_arrow(type: Any) -> tables.ColumnType:
    """The column type, with nulls allowed at every depth. How values are encoded is ignored.

    >>> print(from_arrow(pa.list_(pa.dictionary(pa.int8(), pa.string()))))
    list[String | None]
    """
    if isinstance(type, pa.BaseExtensionType):
        return tables.Scalar(type.extension_name)
    return _from_plain_arrow(type)


@functools.lru_cache(maxsize=1024)
def _from_plain_arrow(type: Any) -> tables.ColumnType:
    if type in _NAMED:
        return _NAMED[type]
    if pa.types.is_dictionary(type):
        return from_arrow(type.value_type)
    if pa.types.is_timestamp(type):
        return tables.Timestamp(type.unit, type.tz)
    if pa.types.is_duration(type):
        return tables.Duration(type.unit)
    if pa.types.is_decimal(type):
        return tables.Decimal(type.precision, type.scale)
    if pa.types.is_fixed_size_binary(type):
        return tables.BINARY
    if pa.types.is_map(type):
        return tables.Map(from_arrow(type.key_type), from_arrow(type.item_type), True)
    if isinstance(type, pa.ListType | pa.LargeListType | pa.FixedSizeListType):
        return tables.List(from_arrow(type.value_type), True)
    if pa.types.is_struct(type):
        return tables.Struct(tuple(tables.Member(f.name, from_arrow(f.type), True) for f in type))
    return tables.Scalar(str(type))


def to_scalar(value: Any, type: tables.ColumnType) -> Any:
    """A constant as an Arrow scalar of `type`. Raises if that would change its meaning."""
    if type in tables.FLOATS and isinstance(value, int | float | decimal.Decimal):
        if value != value:
            raise ValueError("NaN equals nothing")
        return pa.scalar(float(value), to_arrow(type))
    if isinstance(type, tables.Decimal) and isinstance(value, int | float):
        value = decimal.Decimal(str(value))
    elif isinstance(type, tables.Timestamp) and value.__class__ is dt.date:
        value = dt.datetime.combine(value, dt.time())
    scalar = pa.scalar(value, to_arrow(type))
    if scalar.as_py() != value:
        raise ValueError(f"not a value of {type}")
    return scalar

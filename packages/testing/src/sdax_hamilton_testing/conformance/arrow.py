"""Arrow tables as plain rows and IR types."""

from typing import Any

import pyarrow as pa

from sdax_hamilton_ir import tables

Row = dict[str, Any]

SCALARS: dict[tables.ColumnType, Any] = {
    **{type: pa.type_for_alias(str(type).lower()) for type in (*tables.INTEGERS, *tables.FLOATS)},
    tables.BOOL: pa.bool_(),
    tables.STRING: pa.string(),
    tables.BINARY: pa.binary(),
    tables.DATE: pa.date32(),
    tables.NULL: pa.null(),
}
_ENCODINGS = {
    **{arrow: type for type, arrow in SCALARS.items()},
    **dict.fromkeys([pa.large_string(), pa.string_view()], tables.STRING),
    **dict.fromkeys([pa.large_binary(), pa.binary_view()], tables.BINARY),
}


def arrow_type(type: tables.ColumnType) -> Any:
    match type:
        case tables.Timestamp(unit, zone):
            return pa.timestamp(unit, zone)
        case tables.Duration(unit):
            return pa.duration(unit)
        case tables.Decimal(precision, scale):
            return pa.decimal128(precision, scale)
        case tables.List(item):
            return pa.list_(arrow_type(item))
    return SCALARS[type]


def column_type(arrow: Any) -> tables.ColumnType:
    """The type, whichever of Arrow's encodings of it an engine prefers."""
    match arrow:
        case pa.TimestampType():
            return tables.Timestamp(arrow.unit, arrow.tz)
        case pa.DurationType():
            return tables.Duration(arrow.unit)
        case pa.Decimal128Type():
            return tables.Decimal(arrow.precision, arrow.scale)
        case pa.ListType() | pa.LargeListType():
            return tables.List(column_type(arrow.value_type), True)
    return _ENCODINGS.get(arrow) or tables.Scalar(str(arrow))


def rows_of(table: Any) -> list[Row]:
    """Zoned times come in UTC, since Python can't order the hour that a zone repeats."""
    for place, field in enumerate(table.schema):
        if pa.types.is_timestamp(field.type) and field.type.tz:
            in_utc = table.column(place).cast(pa.timestamp(field.type.unit, "UTC"))
            table = table.set_column(place, field.name, in_utc)
    return list(table.to_pylist())


def schema_of(table: Any) -> tables.Schema:
    """The tightest schema: a column is nullable only if it holds a null or a NaN."""
    columns = (
        tables.Column(name, column_type(values.type), values.null_count > 0 or _has_nan(values))
        for name, values in zip(table.column_names, table.columns, strict=True)
    )
    return tables.Schema("", tuple(columns))


def _has_nan(values: Any) -> bool:
    return pa.types.is_floating(values.type) and any(x != x for x in values.to_pylist())

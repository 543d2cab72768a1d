"""Column types, names and constants, to and from Spark's."""

import datetime as dt
import functools
from collections.abc import Sequence
from typing import Any

from pyspark.sql import Column
from pyspark.sql import functions as F
from pyspark.sql import types as T

from sdax_hamilton_ir import tables

_SCALARS: dict[tables.ColumnType, T.DataType] = {
    tables.NULL: T.NullType(),
    tables.BOOL: T.BooleanType(),
    tables.INT8: T.ByteType(),
    tables.INT16: T.ShortType(),
    tables.INT32: T.IntegerType(),
    tables.INT64: T.LongType(),
    tables.FLOAT32: T.FloatType(),
    tables.FLOAT64: T.DoubleType(),
    tables.STRING: T.StringType(),
    tables.BINARY: T.BinaryType(),
    tables.DATE: T.DateType(),
    tables.Timestamp("us"): T.TimestampNTZType(),
    tables.Timestamp("us", "UTC"): T.TimestampType(),
    tables.Duration("us"): T.DayTimeIntervalType(),
}
_NAMED = {spark: kind for kind, spark in _SCALARS.items()}

# What Spark reads Parquet's unsigned integers as.
_SIGNED: dict[tables.ColumnType, T.DataType] = {
    tables.UINT8: T.ShortType(),
    tables.UINT16: T.IntegerType(),
    tables.UINT32: T.LongType(),
    tables.UINT64: T.DecimalType(20),
}


@functools.lru_cache(maxsize=1024)
def to_spark(type: tables.ColumnType) -> T.DataType:
    """The nearest type: Spark's times are all in microseconds, and its instants have no zone."""
    match type:
        case tables.Timestamp(zone=zone):
            return T.TimestampType() if zone else T.TimestampNTZType()
        case tables.Duration():
            return T.DayTimeIntervalType()
        case tables.Decimal(precision, scale):
            return T.DecimalType(precision, scale)
        case tables.List(item):
            return T.ArrayType(to_spark(item))
        case tables.Map(key, value):
            return T.MapType(to_spark(key), to_spark(value))
        case tables.Struct(members):
            return T.StructType([T.StructField(m.name, to_spark(m.type)) for m in members])
    if (found := _SCALARS.get(type) or _SIGNED.get(type)) is None:
        raise TypeError(f"Spark has no column type for {type}.")
    return found


def from_spark(type: T.DataType) -> tables.ColumnType:
    """The column type, with nulls allowed at every depth.

    >>> print(from_spark(T.ArrayType(T.LongType())))
    list[Int64 | None]
    """
    match type:
        case T.DecimalType():
            return tables.Decimal(type.precision, type.scale)
        case T.DayTimeIntervalType():
            return tables.Duration("us")
        case T.ArrayType():
            return tables.List(from_spark(type.elementType), True)
        case T.MapType():
            return tables.Map(from_spark(type.keyType), from_spark(type.valueType), True)
        case T.StructType():
            members = (tables.Member(f.name, from_spark(f.dataType), True) for f in type.fields)
            return tables.Struct(tuple(members))
    return _NAMED.get(type) or tables.Scalar(type.simpleString())


def quoted(name: str) -> str:
    """Spark takes a dot in a bare name for a step into a struct."""
    return "`" + name.replace("`", "``") + "`"


_EPOCH = dt.datetime(1970, 1, 1, tzinfo=dt.UTC)
_MICROSECOND = dt.timedelta(microseconds=1)


def literal(value: Any, type: tables.ColumnType) -> Column:
    """`F.lit` reads a date or a time through the zones and calendars of Python and the JVM."""
    match value:
        case dt.datetime(tzinfo=None):
            value = value.isoformat()
        case dt.datetime():
            return F.timestamp_micros(F.lit((value - _EPOCH) // _MICROSECOND))
        case dt.date():
            value = value.isoformat()
        case dt.timedelta():
            seconds = F.lit(f"{value // _MICROSECOND}e-6").cast("decimal(19,6)")
            return seconds.cast(to_spark(type))
        case int() if abs(value) >= 2**63 - 1:
            value = str(value)
    return F.lit(value).cast(to_spark(type))


def is_among(value: Column, choices: Sequence[Any], type: tables.ColumnType) -> Column:
    """Null where `value` is."""
    if not choices:
        return F.when(value.isNotNull(), False)
    if type in tables.FLOATS and 0 in choices:
        choices = [*choices, 0.0, -0.0]  # A long list is looked up by bits.
    plain = type in (tables.STRING, tables.BOOL, tables.INT32, tables.INT64)
    return value.isin(list(choices) if plain else [literal(choice, type) for choice in choices])

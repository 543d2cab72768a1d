"""Column types. To a type checker, each is the Python type of its values."""

import datetime as dt
from typing import Annotated

from sdax_hamilton_ir import tables
from sdax_hamilton_ir.tables import Duration, Timestamp

Bool = Annotated[bool, tables.BOOL]
Int8 = Annotated[int, tables.INT8]
Int16 = Annotated[int, tables.INT16]
Int32 = Annotated[int, tables.INT32]
Int64 = Annotated[int, tables.INT64]
UInt8 = Annotated[int, tables.UINT8]
UInt16 = Annotated[int, tables.UINT16]
UInt32 = Annotated[int, tables.UINT32]
UInt64 = Annotated[int, tables.UINT64]
Float32 = Annotated[float, tables.FLOAT32]
Float64 = Annotated[float, tables.FLOAT64]
String = Annotated[str, tables.STRING]
Binary = Annotated[bytes, tables.BINARY]
Date = Annotated[dt.date, tables.DATE]
Time = Annotated[dt.time, tables.TIME]
TimestampMilli = Annotated[dt.datetime, Timestamp("ms")]
TimestampMicro = Annotated[dt.datetime, Timestamp("us")]
TimestampNano = Annotated[dt.datetime, Timestamp("ns")]
TimestampMilliUTC = Annotated[dt.datetime, Timestamp("ms", "UTC")]
TimestampMicroUTC = Annotated[dt.datetime, Timestamp("us", "UTC")]
TimestampNanoUTC = Annotated[dt.datetime, Timestamp("ns", "UTC")]
DurationMilli = Annotated[dt.timedelta, Duration("ms")]
DurationMicro = Annotated[dt.timedelta, Duration("us")]
DurationNano = Annotated[dt.timedelta, Duration("ns")]

PLAIN: dict[object, tables.ColumnType] = {
    bool: tables.BOOL,
    int: tables.INT64,
    float: tables.FLOAT64,
    str: tables.STRING,
    bytes: tables.BINARY,
    dt.date: tables.DATE,
    dt.time: tables.TIME,
    dt.datetime: Timestamp("us"),
    dt.timedelta: Duration("us"),
}

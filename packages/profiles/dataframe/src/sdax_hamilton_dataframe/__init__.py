"""Table schemas, sources and portable nodes for pandas, Polars and Arrow."""

from typing import Any

from sdax_hamilton_ir.tables import Decimal as Decimal128
from sdax_hamilton_ir.tables import Duration, Timestamp
from sdax_hamilton_ir.transforms import EvaluationError

from .arrow_types import from_arrow, to_arrow, to_scalar
from .authoring.column_types import (
    Binary,
    Bool,
    Date,
    DurationMicro,
    DurationMilli,
    DurationNano,
    Float32,
    Float64,
    Int8,
    Int16,
    Int32,
    Int64,
    String,
    Time,
    TimestampMicro,
    TimestampMicroUTC,
    TimestampMilli,
    TimestampMilliUTC,
    TimestampNano,
    TimestampNanoUTC,
    UInt8,
    UInt16,
    UInt32,
    UInt64,
)
from .authoring.declarations import RowCheck, Source, TableField, TableSchema
from .authoring.reading import schema_of
from .checking import TableCheck
from .errors import Failure, SchemaError
from .frames import Frame, LocalFrame, Part, register_frame
from .metadata import stored_schema
from .rules import Lossless, NoNulls, NoNullsInside, Rule
from .transforms.decorator import portable, trace
from .transforms.expressions import Expr, col, lit
from .transforms.functions import coalesce, concat_str, greatest, least, row_count, when
from .transforms.predicates import keep_rows, with_verdict
from .transforms.table import Table, concat
from .writing import write_parquet

__all__ = [
    "Any",
    "Binary",
    "Bool",
    "Date",
    "Decimal128",
    "Duration",
    "DurationMicro",
    "DurationMilli",
    "DurationNano",
    "EvaluationError",
    "Expr",
    "Failure",
    "Float32",
    "Float64",
    "Frame",
    "Int8",
    "Int16",
    "Int32",
    "Int64",
    "LocalFrame",
    "Lossless",
    "NoNulls",
    "NoNullsInside",
    "Part",
    "RowCheck",
    "Rule",
    "SchemaError",
    "Source",
    "String",
    "Table",
    "TableCheck",
    "TableField",
    "TableSchema",
    "Time",
    "Timestamp",
    "TimestampMicro",
    "TimestampMicroUTC",
    "TimestampMilli",
    "TimestampMilliUTC",
    "TimestampNano",
    "TimestampNanoUTC",
    "UInt8",
    "UInt16",
    "UInt32",
    "UInt64",
    "coalesce",
    "col",
    "concat",
    "concat_str",
    "from_arrow",
    "greatest",
    "keep_rows",
    "least",
    "lit",
    "portable",
    "register_frame",
    "row_count",
    "schema_of",
    "stored_schema",
    "to_arrow",
    "to_scalar",
    "trace",
    "when",
    "with_verdict",
    "write_parquet",
]

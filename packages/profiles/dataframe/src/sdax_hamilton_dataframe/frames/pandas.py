"""pandas frames, with NumPy, nullable or Arrow dtypes. The index is not a column."""

import contextlib
import datetime as dt
import functools
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from sdax_hamilton_ir import tables

from ..arrow_types import from_arrow, to_arrow
from ..casts import cast_between
from ..errors import NOT_UNICODE, Failure, TextError, has_surrogate
from ..rules import NoNulls, Rule
from .arrow import ArrowFrame
from .interface import LocalFrame, Part

_UNCONVERTIBLE = (pa.ArrowException, OverflowError, TypeError, ValueError)
_MIXED = tables.Scalar("objects of mixed or unknown types")
# Arrow would convert strays silently, when they come after values of another kind.
_UNMIXED = {"boolean", "bytes", "date", "datetime", "datetime64", "decimal", "empty", "time"}
_UNMIXED |= {"timedelta", "timedelta64", "floating", "integer", "mixed-integer-float"}
_PLAIN = {tables.BINARY, tables.DATE, tables.TIME, *tables.INTEGERS, *tables.FLOATS}
_MASKED = {to_arrow(kind): pd.api.types.pandas_dtype(str(kind)) for kind in tables.INTEGERS}
_MASKED[pa.bool_()] = pd.BooleanDtype()
_MASKED_FLOATS = {pa.float32(): pd.Float32Dtype(), pa.float64(): pd.Float64Dtype()}


class PandasFrame(LocalFrame):
    lenient = True

    def __init__(self, native: Any) -> None:
        super().__init__(native)
        self._series: dict[str, Any] = {}

    def series(self, name: str) -> Any:
        if name not in self._series:
            series = self.native[name]
            is_sparse = isinstance(series.dtype, pd.SparseDtype)
            self._series[name] = series.sparse.to_dense() if is_sparse else series
        return self._series[name]

    def names(self) -> Sequence[str]:
        return list(self.native.columns.tolist())

    def type(self, column: tables.Column) -> tables.ColumnType:
        series = self.series(column.name)
        actual = self._held(series, column)
        if actual == column.type or cast_between(actual, column.type, lenient=True):
            return actual
        if not series.isna().all():
            return actual
        # pandas makes floats of a column that has no values.
        self._converted[column.name] = pa.nulls(len(series))
        return tables.NULL

    def held_type(self, name: str, dtype: Any) -> tables.ColumnType:
        """The type of a column that no schema describes. Only objects have to be looked at."""
        if dtype != np.dtype(object) and not isinstance(dtype, pd.CategoricalDtype):
            return _declared(dtype)
        return self._held(self.series(name), tables.Column(name, tables.NULL))

    def _held(self, series: Any, column: tables.Column) -> tables.ColumnType:
        if isinstance(series.dtype, pd.CategoricalDtype):
            series = series.dtype.categories
        if series.dtype != object:
            return _declared(series.dtype)
        if column.type == tables.ANY:
            return tables.Scalar("object")
        if pd.api.types.infer_dtype(series, skipna=True) == "string":
            return tables.STRING
        try:
            held = from_arrow(self.values(column).type)
        except TextError:
            return tables.Scalar(NOT_UNICODE)
        except _UNCONVERTIBLE:
            return _MIXED
        return _MIXED if _has_strays(series.dropna(), held) else held

    def convert(self, column: tables.Column) -> Any:
        series = self.series(column.name)
        # Left to itself, Arrow would take a map's dicts for structs.
        if isinstance(column.type, tables.Map) and series.dtype == object:
            return arrow_array(series, to_arrow(column.type))
        return arrow_array(series)

    def table(self, schema: tables.Schema, **options: Any) -> Any:
        # pandas can't read back its own note of a nested Arrow dtype, so these go in as objects.
        kinds = tables.List | tables.Map | tables.Struct
        nested = [column for column in schema.columns if isinstance(column.type, kinds)]
        plain = self.native.copy(deep=False)
        for column in nested:
            plain[column.name] = None
        table = _arrow_table(plain, **options)
        for column in nested:
            index = table.schema.get_field_index(column.name)
            table = table.set_column(index, column.name, self.values(column))
        return table

    def count(self, rule: Rule) -> int:
        name = rule.column.name
        if isinstance(rule.test, NoNulls) and not rule.column.constraints:
            return int(self.series(name).array.isna().sum())
        return super().count(rule)

    def failures(self, rules: Sequence[Rule]) -> Iterator[Failure]:
        unreadable = set()
        for rule in rules:
            try:
                yield from super().failures([rule])
            except TextError as error:
                if error.name not in unreadable:
                    unreadable.add(error.name)
                    rows = sum(map(has_surrogate, self.series(error.name)))
                    yield Failure(error.name, f"has {NOT_UNICODE}", rows or None)

    def project(self, schema: tables.Schema, casts: Mapping[str, tables.ColumnType]) -> Any:
        frame, names = self.native, list(schema.by_name)
        if names == self.names() and not casts:
            return frame
        frame = frame[names].copy(deep=False)
        for name, target in casts.items():
            frame[name] = self._cast(schema[name], target)
        return frame

    def _cast(self, column: tables.Column, target: tables.ColumnType) -> Any:
        """The column in its own family of dtypes, unless NumPy's has no room for its nulls."""
        dtype, values = self.series(column.name).dtype, self.values(column).cast(to_arrow(target))
        if isinstance(dtype, pd.ArrowDtype):
            return pd.arrays.ArrowExtensionArray(values)
        masked = dtype in (*_MASKED.values(), *_MASKED_FLOATS.values())
        return _to_array(values, column.nullable or masked, masked)

    @classmethod
    def read(cls, part: Part, scan: tables.Scan, **needs: Any) -> Any:
        return ArrowFrame.read(part, scan)

    @classmethod
    def join(cls, parts: Sequence[Any], schema: tables.Schema) -> Any:
        table = ArrowFrame.join(parts, schema)
        columns = {c.name: _to_array(table[c.name], c.nullable, False) for c in schema.columns}
        return pd.DataFrame(columns, pd.RangeIndex(len(table)), copy=False)


def arrow_array(series: Any, type: Any = None) -> Any:
    with contextlib.suppress(UnicodeEncodeError):
        return pa.array(series.array, type, from_pandas=True)
    if isinstance(series.dtype, pd.CategoricalDtype):  # No row may use the category at fault.
        return arrow_array(series.astype(object), pa.string())
    raise TextError("column", series.name)


def _arrow_table(frame: Any, **options: Any) -> Any:
    with contextlib.suppress(UnicodeEncodeError):
        return pa.Table.from_pandas(frame, **options)
    for _, series in frame.items():
        arrow_array(series)  # To name the column.
    raise ValueError(f"The frame's index, names or categories have {NOT_UNICODE}.")


def _has_strays(objects: Any, held: tables.ColumnType) -> bool:
    """Is any of these not of the kind that Arrow made of them all? None of them is null."""
    if isinstance(held, tables.List | tables.Map | tables.Struct):
        # A string would pass for the list of its letters.
        return any(issubclass(cls, str | bytes) for cls in {*map(type, objects)})
    if (kind := pd.api.types.infer_dtype(objects)) not in _UNMIXED:
        return held in _PLAIN or isinstance(held, tables.Timestamp | tables.Duration)
    if kind == "date":
        return any(issubclass(cls, dt.datetime) for cls in {*map(type, objects)})
    return kind == "datetime" and len({moment.tzinfo is None for moment in objects}) > 1


def _to_array(values: Any, nullable: bool, masked_floats: bool) -> Any:
    if pa.types.is_nested(values.type):  # NumPy would make floats of the integers inside.
        return pd.arrays.ArrowExtensionArray(values)
    if pa.types.is_floating(values.type) and not masked_floats:
        return _writable(values.to_numpy(zero_copy_only=False))
    dtypes = (_MASKED if nullable else {}) | (_MASKED_FLOATS if masked_floats else {})
    series = values.to_pandas(types_mapper=dtypes.get)
    return _writable(series.to_numpy()) if isinstance(series.dtype, np.dtype) else series.array


def _writable(array: Any) -> Any:
    """Arrow's memory is read-only, and the function may assign to its frame."""
    if array.flags.writeable:
        return array
    if array.dtype.hasobject:
        return array.copy()
    # Arrow's pool reuses its pages, where NumPy would have the system clear new ones.
    copy = np.frombuffer(pa.allocate_buffer(array.nbytes), array.dtype)
    copy[:] = array
    return copy


@functools.lru_cache(maxsize=256)
def _declared(dtype: Any) -> tables.ColumnType:
    try:
        return from_arrow(pa.array(pd.Series(dtype=dtype)).type)
    except _UNCONVERTIBLE:
        return tables.Scalar(str(dtype))


ADAPTERS = {pd.DataFrame: PandasFrame}

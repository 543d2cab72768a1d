"""Portable nodes on Arrow tables."""

import functools
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, ClassVar

import narwhals as nw
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from narwhals import Expr

from sdax_hamilton_ir import tables
from sdax_hamilton_ir.transforms import CompilerInfo, EvaluationError, typed

from ..arrow_types import from_arrow, to_arrow
from ..lowering import Lowering, NarwhalsCompiler, Rules
from . import casing, describe, zones

_NESTED = (tables.List, tables.Map, tables.Struct)


class ArrowRules(Rules):
    def native_literal(self, value: Any, type: tables.ColumnType) -> Any:
        return pa.scalar(value, to_arrow(type))

    def make_literal(self, value: Any, type: tables.ColumnType) -> Expr:
        # Narwhals would first let Arrow guess a type, which fails for a large UInt64.
        return nw.lit(self.native_literal(value, type))

    def with_native_columns(self, frame: Any, columns: dict[str, Any]) -> Any:
        return pa.table([*frame.columns, *columns.values()], [*frame.column_names, *columns])

    def require(self, value: Expr, *, unless: Expr, problem: str) -> Expr:
        def check(values: Any, wrong: Any) -> Any:
            if pc.any(wrong).as_py():
                raise EvaluationError(f"In a portable query, {problem}.")
            return values

        return self.native(check, value, unless)

    def checked(self, call: typed.Call, *arguments: Expr) -> Expr:
        if call.function == "floor_divide":
            return super().checked(call, *arguments)

        def compute(*operands: Any) -> Any:
            try:
                return pc.call_function(f"{call.function}_checked", operands)
            except pa.ArrowInvalid:
                problem = f"{call.function} overflowed Int64"
                raise EvaluationError(f"In a portable query, {problem}.") from None

        return self.native(compute, *arguments)

    def of_decimals(self, call: typed.Call, a: Expr, b: Expr) -> Expr:
        return self.native(getattr(pc, call.function), a, b)

    def without_nan(self, value: Expr) -> Expr:
        return self.native(_without_nan, value)

    def key(self, value: Expr, type: tables.ColumnType) -> Expr:
        if type in tables.FLOATS:
            return value + self.literal(0.0, type)
        return self.convert(value, type) if type == tables.STRING else value

    def widened(self, value: Expr) -> Expr:
        return self.native(_summable, value)

    def narrowed(self, total: Expr) -> Expr:
        return self.native(lambda column: column.cast(pa.int64()), total)

    def convert(self, value: Expr, to: tables.ColumnType) -> Expr:
        safe = to not in tables.FLOATS  # Arrow would refuse to round a large integer.
        return self.native(lambda column: column.cast(to_arrow(to), safe=safe), value)

    def is_in(self, call: typed.Call, a: Expr, choices: tuple[Any, ...]) -> Expr:
        type = call.arguments[0].type
        if type in tables.FLOATS:
            choices = tuple(choice + 0.0 for choice in choices)
        listed = pa.array(choices, to_arrow(type))
        return self.native(
            lambda column: pc.if_else(column.is_valid(), pc.is_in(column, listed), None),
            self.key(a, type),
        )

    def on_the_wall(self, instant: Expr, type: tables.Timestamp) -> Expr:
        return self.native(zones.on_the_wall, instant)

    def lower(self, call: typed.Call, a: Expr) -> Expr:
        return self.native(casing.lower, a)

    def upper(self, call: typed.Call, a: Expr) -> Expr:
        return self.native(casing.upper, a)

    def concat(self, call: typed.Call, *arguments: Expr) -> Expr:
        def join(*parts: Any) -> Any:
            alike = (part.cast(pa.large_string()) for part in (*parts, pa.scalar("")))
            return pc.binary_join_element_wise(*alike)

        return self.native(join, *arguments)


def _without_nan(column: Any) -> Any:
    is_nan = pc.is_nan(column)
    return pc.if_else(is_nan, None, column) if pc.any(is_nan).as_py() else column


def _summable(column: Any) -> Any:
    size = max(abs(bound.as_py() or 0) for bound in pc.min_max(column).values())
    return column if size * len(column) < 2**63 else column.cast(pa.decimal128(38))


def canonical(column: Any, type: tables.ColumnType) -> Any:
    """A column in the one encoding that we use for its type, unless that is nested or foreign."""
    if isinstance(type, _NESTED) or is_foreign(type) or column.type == to_arrow(type):
        return column
    if pa.types.is_dictionary(column.type):
        column = column.cast(column.type.value_type)
    return column.cast(to_arrow(type))


def is_foreign(type: tables.ColumnType) -> bool:
    try:
        to_arrow(type)
    except (KeyError, ValueError):
        return True
    return False


def schema_with(columns: Iterable[tuple[Any, tables.ColumnType]]) -> tables.Schema:
    found = tuple(tables.Column(name, type, True) for name, type in columns)
    for name, count in Counter(column.name for column in found).items():
        if count > 1 or not isinstance(name, str):
            raise ValueError(f"A table's columns need distinct strings as names, unlike {name!r}.")
    return tables.Schema("", found)


class ArrowLowering(Lowering):
    rules = ArrowRules
    optimizes = False

    def read(self, frame: Any, columns: Mapping[str, typed.Column]) -> Any:
        return pa.table({name: canonical(frame[c.name], c.type) for name, c in columns.items()})

    def write(self, frame: Any, columns: Sequence[tuple[str, typed.Column]]) -> Any:
        return pa.table({c.name: canonical(frame[name], c.type) for name, c in columns})

    def stack(self, *frames: Any) -> Any:
        parts = [frame.to_native() for frame in frames]
        return nw.from_native(pa.concat_tables(parts, promote_options="permissive"))

    def aggregate(self, frame: Any, keys: list[str], parts: Mapping[str, typed.Measure]) -> Any:
        """Arrow finds the least or greatest of durations only as integers."""
        types = {field.name: field.type for field in frame.to_native().schema}
        extremes = {
            name: part.column
            for name, part in parts.items()
            if part.function in ("min", "max") and pa.types.is_duration(types[part.column])
        }
        if not extremes:
            return super().aggregate(frame, keys, parts)
        table, parts = frame.to_native(), dict(parts)
        for name, column in extremes.items():
            table = table.append_column(f"{name} ticks", table[column].cast(pa.int64()))
            parts[name] = typed.Measure(parts[name].function, f"{name} ticks")
        table = super().aggregate(nw.from_native(table), keys, parts).to_native()
        restored = {name: table[name].cast(types[column]) for name, column in extremes.items()}
        return nw.from_native(pa.table({n: table[n] for n in table.column_names} | restored))

    def join(self, left: Any, right: Any, how: str, left_on: list[str], right_on: list[str]) -> Any:
        """Arrow's join can't carry nested columns, so those are fetched by row number after it."""
        sides, set_aside = [], {}
        for number, side in (("left row", left), ("right row", right)):
            table = side.to_native()
            if names := [f.name for f in table.schema if f.type.num_fields or f.type == pa.null()]:
                set_aside[number] = table.select(names)
                rows = pa.array(np.arange(len(table)))
                side = nw.from_native(table.append_column(number, rows).drop_columns(names))
            sides.append(side)
        joined = super().join(sides[0], sides[1], how, left_on, right_on)
        for number, table in set_aside.items():
            if number in joined.columns:
                native = joined.to_native()
                for name in table.column_names:
                    native = native.append_column(name, table[name].take(native[number]))
                joined = nw.from_native(native.drop_columns(number))
        return joined


class ArrowCompiler(NarwhalsCompiler):
    lowering = ArrowLowering
    frame_class: ClassVar[type] = pa.Table
    value_errors = (pa.ArrowInvalid,)

    @functools.cached_property
    def info(self) -> CompilerInfo:
        return describe("arrow", lazy=False)

    def owns(self, frame: object) -> bool:
        return isinstance(frame, self.frame_class)

    def schema(self, frame: Any) -> tables.Schema:
        return schema_with((field.name, from_arrow(field.type)) for field in frame.schema)

    def problem(self, error: Exception) -> str | None:
        about_values = any(words in str(error) for words in ("to parse", "bounds", "not in range"))
        return super().problem(error) if about_values else None

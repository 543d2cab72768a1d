"""Polars frames, eager and lazy."""

import functools
import os
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import polars as pl
import pyarrow as pa

from sdax_hamilton_ir import tables

from ..arrow_types import from_arrow, to_arrow
from ..counting import are_distinct
from ..errors import SchemaError
from ..rules import NoNulls, Rule
from ..transforms.predicates import keep_rows
from .interface import Frame, LocalFrame, Part


@functools.lru_cache(maxsize=1024)
def to_polars(type: tables.ColumnType) -> pl.DataType:
    return pl.Series(pa.array([], to_arrow(type))).dtype


@functools.lru_cache(maxsize=1024)
def from_polars(dtype: pl.DataType) -> tables.ColumnType:
    if dtype == pl.Object or str(dtype).endswith("Int128"):
        return tables.Scalar(str(dtype))
    return from_arrow(pl.Series(dtype=dtype).to_arrow().type)


def _with_maps(actual: tables.ColumnType, declared: tables.ColumnType) -> tables.ColumnType:
    """Polars 1 holds a map as a list of its entries."""
    match actual, declared:
        case tables.List(tables.Struct((key, value))), tables.Map(value=slot):
            if (key.name, value.name) == ("key", "value"):
                return tables.Map(key.type, _with_maps(value.type, slot), True)
        case tables.List(item), tables.List(slot):
            return tables.List(_with_maps(item, slot), True)
        case tables.Struct(members), tables.Struct(slots) if len(members) == len(slots):
            inner = (_with_maps(a.type, b.type) for a, b in zip(members, slots, strict=True))
            named = zip(members, inner, strict=True)
            return tables.Struct(tuple(tables.Member(m.name, kind, True) for m, kind in named))
    return actual


def column_named(name: str) -> pl.Expr:
    """`pl.col` takes `*` and `^...$` for patterns."""
    if name == "*" or (name.startswith("^") and name.endswith("$")):
        return pl.col(f"^{pl.escape_regex(name)}$")
    return pl.col(name)


def _scan(part: Part) -> pl.LazyFrame:
    files = [os.path.abspath(file) for file in part.files]
    if part.int96 and pl.__version__.startswith("1."):  # It reads INT96 as nanoseconds only.
        from .arrow import dataset_of  # Importing Arrow's datasets loads pandas.

        layout = pa.schema(map(part.layout.field, part.columns))
        plan = pl.scan_pyarrow_dataset(dataset_of(files, layout), allow_pyarrow_filter=False)
    else:
        plan = _native_scan(part, files)
    if not part.constants:
        return plan
    plan = plan.with_columns(
        pl.lit(pl.Series(pa.repeat(value, 1))).first().alias(name)
        for name, value in part.constants.items()
    )
    return plan.select(map(column_named, (*part.columns, *part.constants)))


def _native_scan(part: Part, files: list[str]) -> pl.LazyFrame:
    """Told no schema, Polars would keep a footer, and misread a file that was replaced since."""
    stored = pl.scan_parquet(files[0], glob=False, hive_partitioning=False).collect_schema()
    dtypes = {name: stored[name] for name in part.columns or stored}
    kinds = {name: from_arrow(part.layout.field(name).type) for name in part.columns}
    dtypes |= {name: to_polars(kinds[name]) for name in part.int96}
    plan = pl.scan_parquet(
        files, glob=False, hive_partitioning=False, schema=dtypes, extra_columns="ignore"
    )
    # Polars takes Arrow's 64-bit dates for timestamps.
    if dates := [n for n, kind in kinds.items() if kind == tables.DATE and dtypes[n] != pl.Date]:
        return plan.with_columns(column_named(name).cast(pl.Date) for name in dates)
    return plan


class _Polars(Frame):
    filters = True

    @functools.cached_property
    def dtypes(self) -> Mapping[str, pl.DataType]:
        if self.lazy:
            return dict(self.native.collect_schema())
        return dict(zip(self.native.columns, self.native.dtypes, strict=True))

    def names(self) -> Sequence[str]:
        return list(self.dtypes)

    def type(self, column: tables.Column) -> tables.ColumnType:
        actual = from_polars(self.dtypes[column.name])
        return actual if actual == column.type else _with_maps(actual, column.type)

    def project(self, schema: tables.Schema, casts: Mapping[str, tables.ColumnType]) -> Any:
        dtypes = {name: to_polars(target) for name, target in casts.items()}
        for column in schema.columns:
            # Categories have no `.str` methods.
            if column.type == tables.STRING and self.dtypes[column.name] != pl.String:
                dtypes[column.name] = pl.String()
        dtypes = {name: dtype for name, dtype in dtypes.items() if dtype != self.dtypes[name]}
        if not dtypes and list(schema.by_name) == self.names():
            return self.native
        return self.native.select(
            column_named(name).cast(dtypes[name]) if name in dtypes else column_named(name)
            for name in schema.by_name
        )

    @classmethod
    def read(cls, part: Part, scan: tables.Scan, **needs: Any) -> Any:
        if "polars" not in part.compiled:
            part.compiled["polars"] = _scan(part)
        plan = part.compiled["polars"]
        if scan.filter:
            plan = keep_rows(plan, scan.filter)
        return plan if cls.lazy else plan.collect()

    @classmethod
    def join(cls, parts: Sequence[Any], schema: tables.Schema) -> Any:
        return parts[0] if len(parts) == 1 else pl.concat(parts, rechunk=False)


class PolarsFrame(_Polars, LocalFrame):
    def convert(self, column: tables.Column) -> Any:
        series = self.native.get_column(column.name)
        # One array for each chunk, since making them one would copy them.
        return pa.chunked_array([chunk.to_arrow() for chunk in series.get_chunks()])

    def table(self, schema: tables.Schema, **options: Any) -> Any:
        return self.native.to_arrow()

    def count(self, rule: Rule) -> int:
        if isinstance(rule.test, NoNulls):
            return int(self.native.get_column(rule.column.name).null_count())
        # Arrow can't take Polars' strings without a copy, so look for a quick "none" first.
        if isinstance(rule.test, tables.Constraint) and self.dtypes[rule.column.name] == pl.String:
            series = self.native.get_column(rule.column.name)
            if len(series) > _FEW and _surely_passes(series, rule.test):
                return 0
        return super().count(rule)


_FEW = 2000


def _surely_passes(strings: pl.Series, constraint: tables.Constraint) -> bool:
    if constraint.check == "isin":
        return strings.is_in(constraint.values).all()
    return constraint.check == "unique" and are_distinct(strings.drop_nulls().hash().to_numpy())


class LazyPolarsFrame(_Polars):
    lazy = reusable = True

    def weave(self, rules: Sequence[Rule], error: Callable[..., SchemaError]) -> Any:
        # A filter or a slice that moved ahead of the check would hide rows from it.
        return self._checked(rules, error, pushdown=False)

    def reassure(self, rules: Sequence[Rule], error: Callable[..., SchemaError]) -> Any:
        return self._checked(rules, error, pushdown=True)

    def _checked(
        self, rules: Sequence[Rule], error: Callable[..., SchemaError], *, pushdown: bool
    ) -> Any:
        def check(batch: pl.DataFrame) -> pl.DataFrame:
            frame, read = PolarsFrame(batch), set(batch.columns)
            if broken := [r for r in rules if r.column.name in read and frame.count(r)]:
                raise error(*broken)
            return batch

        # Columns that the query never reads may be left out, and so the output's schema varies.
        return self.native.map_batches(
            check,
            predicate_pushdown=pushdown,
            slice_pushdown=pushdown,
            projection_pushdown=not any(isinstance(r.test, tables.RowCheck) for r in rules),
            validate_output_schema=False,
            streamable=not any(rule.needs_all_rows for rule in rules),
        )


ADAPTERS = {pl.DataFrame: PolarsFrame, pl.LazyFrame: LazyPolarsFrame}

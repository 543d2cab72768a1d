"""Portable nodes on Polars. An eager frame's query is planned lazily too."""

import datetime as dt
import functools
from collections.abc import Callable, Mapping, Sequence
from operator import methodcaller
from typing import Any, ClassVar

import narwhals as nw
import polars as pl
from narwhals import Expr

from sdax_hamilton_ir import tables
from sdax_hamilton_ir.transforms import Compiled, CompilerInfo, typed

from ..frames.polars import column_named, from_polars, to_polars
from ..lowering import TICKS_PER_SECOND, Lowering, NarwhalsCompiler, Rules
from . import describe

# Up to these sizes, of an input and of what joins could make, streaming costs more than it saves.
_FEW_ROWS = 100_000
_FEW_PAIRS = 10_000_000

# Polars knows no summer time after this year. The twelve up to it follow the rules that last.
_LAST_YEAR = 2099
_MARCHES = {day.isoweekday(): day for day in (dt.date(_LAST_YEAR - n, 3, 1) for n in range(12))}


class _Recorder(pl.LazyFrame):
    """Keeps the Polars expressions that Narwhals hands to it."""

    recorded: tuple[Any, ...]

    def with_columns(self, *expressions: Any, **named: Any) -> "_Recorder":
        result = _Recorder()
        result.recorded = expressions
        return result


_RECORDER = nw.from_native(_Recorder())


class PolarsRules(Rules):
    """Narwhals translates each expression once, and takes no part in a run.

    Its frames have Polars' own methods, and making them takes longer than a small query does.
    """

    @staticmethod
    def calling(method: str, expressions: list[Expr]) -> Callable[[Any], Any]:
        translated = _RECORDER.with_columns(expressions).to_native()
        return methodcaller(method, *translated.recorded)

    @staticmethod
    def wrapped(native: Any) -> Any:
        return native

    @staticmethod
    def unwrapped(frame: Any) -> Any:
        return frame

    def native_column(self, frame: Any, name: str) -> Any:
        return pl.col(str(name))

    def native_literal(self, value: Any, type: tables.ColumnType) -> Any:
        return pl.lit(value, to_polars(type))

    def with_native_columns(self, frame: Any, columns: dict[str, Any]) -> Any:
        return frame.with_columns(**columns)

    def make_literal(self, value: Any, type: tables.ColumnType) -> Expr:
        if isinstance(type, tables.Timestamp) and type.zone and type.zone != "UTC":
            in_utc = super().make_literal(value, tables.Timestamp(type.unit, "UTC"))
            return in_utc.dt.convert_time_zone(type.zone)
        made = super().make_literal(value, type)
        return self.convert(made, type) if type in tables.INTEGERS else made

    def of_decimals(self, call: typed.Call, a: Expr, b: Expr) -> Expr:
        """Polars rounds a product to the finer scale of its factors."""
        return super().of_decimals(call, self.convert(a, call.type), b)

    def quotient(self, dividend: Expr, divisor: Expr) -> Expr:
        dividend = self.shared(dividend)
        return dividend / self._varying(divisor, dividend)

    def power(self, call: typed.Call, a: Expr, b: Expr) -> Expr:
        a = self.column(self.name_of(a))
        return super().power(call, a, self._varying(b, a))

    def _varying(self, value: Expr, other: Expr) -> Expr:
        """`value`, wherever `other` isn't null, in a form that Polars can't see to be constant.

        It would divide by multiplying with the reciprocal, which makes 49 / 49 less than 1.
        """
        return value + other.is_null().cast(nw.Float64)

    def is_in(self, call: typed.Call, a: Expr, choices: tuple[Any, ...]) -> Expr:
        type = call.arguments[0].type
        listed = pl.Series(choices).cast(to_polars(type), strict=False).drop_nulls().implode()
        return self.native(lambda column: column.is_in(listed), a)

    def on_the_wall(self, instant: Expr, type: tables.Timestamp) -> Expr:
        """A late instant is read in a year whose weekdays are the same from March on.

        No lasting rule changes the clocks before March, so leap days don't matter.
        """
        if type.zone == "UTC":
            return super().on_the_wall(instant, type)
        naive = to_polars(tables.Timestamp(type.unit))

        def ticks_back(column: Any) -> Any:
            year = column.to_physical().cast(naive).dt.year()
            march = pl.date(pl.when(year > _LAST_YEAR).then(year), 3, 1)
            twin = march.dt.weekday().replace_strict(_MARCHES, default=None, return_dtype=pl.Date)
            return (march - twin).dt.total_seconds().fill_null(0) * TICKS_PER_SECOND[type.unit]

        def reading(column: Any, back: Any) -> Any:
            earlier = (column.to_physical() - back).cast(to_polars(type))
            return (earlier.dt.replace_time_zone(None).to_physical() + back).cast(naive)

        instant = self.shared(instant)
        return self.native(reading, instant, self.native(ticks_back, instant))

    def from_text(self, text: Expr, to: tables.ColumnType) -> Expr:
        return text.str.to_date("%Y-%m-%d") if to == tables.DATE else self.convert(text, to)


class PolarsLowering(Lowering):
    rules = PolarsRules
    library: ClassVar[Any] = pl

    def read(self, frame: Any, columns: Mapping[str, typed.Column]) -> Any:
        return frame.lazy().select(
            # Categories are read as the strings that they stand for.
            (read.cast(pl.String) if column.type == tables.STRING else read).alias(name)
            for name, column in columns.items()
            for read in [column_named(column.name)]
        )

    def write(self, frame: Any, columns: Sequence[tuple[str, typed.Column]]) -> Any:
        return frame.select(pl.col(name).alias(column.name) for name, column in columns)

    def head(self, frame: Any, rows: int) -> Any:
        return frame.head(rows) if rows < 2**32 else frame  # No frame has more.


class PolarsCompiler(NarwhalsCompiler):
    lowering = PolarsLowering
    frame_class = pl.DataFrame
    scan_class = pl.LazyFrame
    value_errors = (pl.exceptions.InvalidOperationError,)

    @functools.cached_property
    def info(self) -> CompilerInfo:
        return describe("polars", lazy=True)

    def owns(self, frame: object) -> bool:
        return isinstance(frame, pl.DataFrame | pl.LazyFrame)

    def schema(self, frame: Any) -> tables.Schema:
        return _schema(tuple(frame.collect_schema().items()))

    def run(
        self, compiled: Compiled, inputs: Mapping[str, Any], parameters: Mapping[str, Any]
    ) -> Mapping[str, Any]:
        plans = super().run(compiled, inputs, parameters)
        if any(isinstance(frame, pl.LazyFrame) for frame in inputs.values()):
            return plans
        rows = max(map(len, inputs.values()))
        joins = sum(isinstance(step, typed.Join) for step in compiled.program.steps)
        small = rows <= _FEW_ROWS and rows ** (1 + joins) <= _FEW_PAIRS
        return self.collect(plans, "in-memory" if small else "auto")

    def collect(self, frames: Mapping[str, Any], engine: Any = "auto") -> Mapping[str, Any]:
        if len(frames) == 1:
            [(name, plan)] = frames.items()
            return {name: self.evaluating(lambda: plan.collect(engine=engine))}
        collected = self.evaluating(lambda: pl.collect_all(frames.values(), engine=engine))
        return dict(zip(frames, collected, strict=True))

    def problem(self, error: Exception) -> str | None:
        return super().problem(error) if "conversion from" in str(error) else None


@functools.lru_cache(maxsize=256)
def _schema(dtypes: tuple[tuple[str, pl.DataType], ...]) -> tables.Schema:
    return tables.Schema("", tuple(tables.Column(n, from_polars(d), True) for n, d in dtypes))

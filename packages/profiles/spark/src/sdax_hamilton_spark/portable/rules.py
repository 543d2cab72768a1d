"""The operators and functions that Spark gets wrong, or that would hang on a session's settings.

Nothing here leans on ANSI mode to fail or not to, and nothing reads the session's time zone.
"""

import datetime as dt
import functools
from collections.abc import Callable
from typing import Any

import narwhals as nw
from narwhals import Expr
from pyspark.sql import Column
from pyspark.sql import functions as F

from sdax_hamilton_dataframe.lowering import FAILURE, Rules
from sdax_hamilton_ir import tables
from sdax_hamilton_ir.tables import (
    BOOL,
    FLOAT32,
    FLOATS,
    INT64,
    INTEGERS,
    STRING,
    ColumnType,
    Timestamp,
)
from sdax_hamilton_ir.transforms.typed import Call

from ..column_types import is_among, literal, to_spark
from ..weaving import failure

_ATTEMPTS: dict[str, Callable[[Column, Column], Column]] = {
    "add": lambda a, b: F.try_add(_grouped(a), _grouped(b)),
    "subtract": F.try_subtract,
    "multiply": lambda a, b: F.try_multiply(_grouped(a), _grouped(b)),
}


class SparkRules(Rules):
    pinned = True
    """Whether Spark must leave each check where it is."""

    def _failure(self, problem: str) -> Column:
        return (failure if self.pinned else F.raise_error)(f"{FAILURE}{problem}.")

    def native_column(self, frame: Any, name: str) -> Column:
        return F.col(str(name))

    def native_literal(self, value: Any, type: ColumnType) -> Column:
        return literal(value, type)

    def with_native_columns(self, frame: Any, columns: dict[str, Any]) -> Any:
        return frame.withColumns(columns)

    def make_literal(self, value: Any, type: ColumnType) -> Expr:
        if type in (BOOL, STRING, *INTEGERS, *FLOATS):
            return super().make_literal(value, type)
        self.at_depth(0)
        return self.native(lambda: literal(value, type))

    def require(self, value: Expr, *, unless: Expr, problem: str) -> Expr:
        def required(broken: Column, kept: Column) -> Column:
            return F.when(broken, self._failure(problem)).otherwise(kept)

        return self.native(required, unless, value)

    def checked(self, call: Call, *arguments: Expr) -> Expr:
        if attempt := _ATTEMPTS.get(call.function):
            return self._attempted(attempt, f"{call.function} overflowed Int64", *arguments)
        return super().checked(call, *arguments)

    def _attempted(self, attempt: Callable[..., Column], problem: str, *arguments: Expr) -> Expr:
        """`attempt` gives null where it fails, and where an argument is null."""

        def strictly(*columns: Column) -> Column:
            given = functools.reduce(lambda a, b: a & b, (c.isNotNull() for c in columns))
            return F.coalesce(attempt(*columns), F.when(given, self._failure(problem)))

        return self.native(strictly, *arguments)

    def widened(self, value: Expr) -> Expr:
        """Spark's wide type is a decimal, which is slow. The lowering checks each sum itself."""
        return value

    def narrowed(self, total: Expr) -> Expr:
        return total

    def apply(self, call: Call, arguments: list[Expr], *, can_fail: bool) -> Expr:
        if call.function in ("floor", "ceil"):
            return self.native(_floor if call.function == "floor" else _ceil, *arguments)
        return super().apply(call, arguments, can_fail=can_fail)

    def quotient(self, dividend: Expr, divisor: Expr) -> Expr:
        return self.native(F.try_divide, dividend, divisor)

    def divide(self, call: Call, a: Expr, b: Expr) -> Expr:
        return self.quotient(a, b)

    def floor_divide(self, call: Call, a: Expr, b: Expr) -> Expr:
        if call.type == INT64:
            return self.native(_whole_quotient, a, b)
        return self.native(_floor, self.quotient(a, b))

    def modulo(self, call: Call, a: Expr, b: Expr) -> Expr:
        return self.native(_remainder, a, b) if call.type == INT64 else super().modulo(call, a, b)

    def power(self, call: Call, a: Expr, b: Expr) -> Expr:
        """To Java, 1 to an infinite power is NaN."""
        a, b = self.column(self.name_of(a)), self.shared(b)
        is_one = (a.abs() == 1) & (b.abs() == float("inf"))
        return nw.when(is_one).then(1.0).otherwise(super().power(call, a, b))

    def round(self, call: Call, a: Expr, places: Expr) -> Expr:
        scale = 10.0 ** self.python(places)
        return self.native(
            lambda x: F.when(F.abs(x * scale) < 2.0**52, F.rint(x * scale) / scale).otherwise(x), a
        )

    def is_in(self, call: Call, a: Expr, choices: tuple[Any, ...]) -> Expr:
        return self.native(lambda value: is_among(value, choices, call.arguments[0].type), a)

    def date_part(self, call: Call, a: Expr) -> Expr:
        if call.function == "weekday":
            return self.native(lambda day: F.weekday(day) + 1, a)
        return super().date_part(call, a)

    def on_the_wall(self, instant: Expr, type: Timestamp) -> Expr:
        def reading(column: Column) -> Column:
            epoch = literal(dt.datetime(1970, 1, 1), Timestamp())
            in_utc = F.timestamp_add("MICROSECOND", F.unix_micros(column), epoch)
            return F.convert_timezone(F.lit("UTC"), F.lit(type.zone), in_utc)

        return self.native(reading, instant)

    def lower(self, call: Call, a: Expr) -> Expr:
        return self.native(lambda text: F.lower(_as_it_is(text)), a)

    def upper(self, call: Call, a: Expr) -> Expr:
        return self.native(lambda text: F.upper(_as_it_is(text)), a)

    def substring(self, call: Call, a: Expr, offset: Expr, length: Expr | None = None) -> Expr:
        def part(text: Column) -> Column:
            start = self.python(offset)
            rest = F.right(text, F.lit(-start)) if start < 0 else F.substr(text, F.lit(start + 1))
            return rest if length is None else F.left(rest, F.lit(self.python(length)))

        return self.native(part, a)

    def replace(self, call: Call, a: Expr, old: Expr, new: Expr) -> Expr:
        return self.native(F.replace, a, old, new)

    def from_text(self, text: Expr, to: ColumnType) -> Expr:
        problem = f"text did not parse as {to}"
        return self._attempted(lambda column: column.try_cast(to_spark(to)), problem, text)

    def cast(self, call: Call, a: Expr) -> Expr:
        given, to = call.arguments[0].type, call.type
        if to == tables.DATE:
            return self.convert(a, to)
        if isinstance(to, Timestamp):
            return a if to.zone else self.convert(a, to)
        problem = f"a cast from {given} overflowed {to}"
        if isinstance(to, tables.Decimal) and not tables.widens(given, to):
            return self._attempted(lambda column: column.try_cast(to_spark(to)), problem, a)
        if given in FLOATS and to in INTEGERS:
            return self._attempted(functools.partial(_truncated, to), problem, a)
        if given in INTEGERS and to == FLOAT32:  # Spark would skip this cast before a wider one.
            return super().cast(call, a) * self.literal(1.0, FLOAT32)
        return super().cast(call, a)


def _grouped(value: Column) -> Column:
    """Spark would turn `(a + 1) + b` into `(a + b) + 1`, which overflows at other values."""
    return value.bitwiseOR(F.lit(0).cast("long"))


def _as_it_is(text: Column) -> Column:
    """Spark would drop the first of two changes of case, though "ß" comes back as "ss"."""
    return F.concat(text, F.lit(""))


def _floor(value: Column) -> Column:
    """Spark's own gives an Int64, and clamps."""
    return F.rint(value) - (F.rint(value) > value).cast("double")


def _ceil(value: Column) -> Column:
    return F.rint(value) + (F.rint(value) < value).cast("double")


def _truncated(to: ColumnType, value: Column) -> Column:
    """Spark would take 2**63 for the greatest Int64."""
    return F.when(value < float(INTEGERS[to][1] + 1), value.try_cast(to_spark(to)))


def _is_rounded_up(a: Column, b: Column) -> Column:
    """Spark's division rounds towards zero."""
    return (F.try_mod(a, b) != 0) & ((a < 0) != (b < 0))


def _whole_quotient(a: Column, b: Column) -> Column:
    return F.call_function("div", a, F.when(b != 0, b)) - _is_rounded_up(a, b).cast("long")


def _remainder(a: Column, b: Column) -> Column:
    return F.try_mod(a, b) + F.when(_is_rounded_up(a, b), b).otherwise(0)

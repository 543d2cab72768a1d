"""The relational steps, where Spark's own calls are exact or faster than Narwhals' are."""

import functools
import operator
from collections.abc import Mapping, Sequence
from typing import Any, cast

import narwhals as nw
from pyspark.sql import Column, Window
from pyspark.sql import functions as F

from sdax_hamilton_dataframe.lowering import FAILURE, Lowering, Rules
from sdax_hamilton_ir.transforms import Program, SortKey, typed

from ..caching import per_session
from ..column_types import quoted
from .pinning import may_be_limited, safe_unpinned
from .pushdown import filtered_early
from .reuse import ReusingRules
from .rules import SparkRules
from .sums import exact_sum

_GREATEST_LIMIT = 2**31 - 1


class _Rules(ReusingRules, SparkRules):
    pass


class SparkLowering(Lowering):
    rules = _Rules
    sums_to_null = True
    joins_whole = True

    def __init__(
        self, program: Program, parameters: Mapping[str, Any], keeps_nan: bool, pinned: bool = False
    ) -> None:
        filtered = filtered_early(program)
        self._unpinned = set() if pinned else safe_unpinned(filtered)
        self._all_pinned = functools.cache(
            lambda: SparkLowering(program, parameters, keeps_nan, pinned=True)
        )
        super().__init__(filtered, parameters, keeps_nan)

    def __call__(self, inputs: Mapping[str, Any]) -> dict[str, Any]:
        if self._unpinned and any(map(may_be_limited, inputs.values())):
            return self._all_pinned()(inputs)
        return super().__call__(inputs)

    def rules_for(self, step: typed.Step) -> Rules:
        rules = cast("SparkRules", super().rules_for(step))
        rules.pinned = step not in self._unpinned
        return rules

    def read(self, frame: Any, columns: Mapping[str, typed.Column]) -> Any:
        have = frame.columns
        if len({name.lower() for name in have}) == len(have):
            return frame.select(_aliased(frame, *((quoted(c.name), n) for n, c in columns.items())))
        # By name, Spark can't tell `a` from `A`.
        numbered = frame.toDF(*(f"_{place}" for place in range(len(have))))
        return numbered.select(
            *(F.col(f"_{have.index(c.name)}").alias(n) for n, c in columns.items())
        )

    def write(self, frame: Any, columns: Sequence[tuple[str, typed.Column]]) -> Any:
        return frame.select(_aliased(frame, *((name, column.name) for name, column in columns)))

    def join(self, left: Any, right: Any, how: str, left_on: list[str], right_on: list[str]) -> Any:
        on = _all_equal(left.to_native(), *zip(left_on, right_on, strict=True))
        return nw.from_native(left.to_native().join(right.to_native(), on, how))

    def sort(self, frame: Any, keys: Sequence[SortKey], nulls_last: bool) -> Any:
        native = frame.to_native()
        return nw.from_native(native.sort(*_order(native, nulls_last, *keys)))

    def first_rows(
        self, frame: Any, keys: list[str], order: Sequence[SortKey], nulls_last: bool
    ) -> Any:
        native = frame.to_native()
        if not order:
            return nw.from_native(native.dropDuplicates(keys))
        window = Window.partitionBy(*keys).orderBy(*_order(native, nulls_last, *order))
        ranked = native.withColumn("rank", F.row_number().over(window))
        return nw.from_native(ranked.where("rank = 1").drop("rank"))

    def aggregate(self, frame: Any, keys: list[str], parts: Mapping[str, typed.Measure]) -> Any:
        if not parts:
            return super().aggregate(frame, keys, parts)
        native = frame.to_native()
        whole = {name for name, type in native.dtypes if type == "bigint"}
        columns = (
            _named_part(native, name, part.function, part.column, part.column in whole)
            for name, part in parts.items()
        )
        return nw.from_native(native.groupBy(*keys).agg(*columns))

    def head(self, frame: Any, rows: int) -> Any:
        if rows <= _GREATEST_LIMIT:
            return frame.head(rows)
        native = frame.to_native()
        refusal = F.raise_error(f"{FAILURE}Spark can't cut a table to over 2**31 - 1 rows.")
        fits = native.select(F.when(F.count(F.lit(1)) > rows, refusal).otherwise(True))
        return nw.from_native(native.where(fits.scalar()))


@per_session
def _aliased(*pairs: tuple[str, str]) -> list[Column]:
    return [F.col(old).alias(new) for old, new in pairs]


@per_session
def _all_equal(*pairs: tuple[str, str]) -> Column | None:
    tests = [F.col(a) == F.col(b) for a, b in pairs]
    return functools.reduce(operator.and_, tests) if tests else None


@per_session
def _order(nulls_last: bool, *keys: SortKey) -> list[Column]:
    up = F.asc_nulls_last if nulls_last else F.asc_nulls_first
    down = F.desc_nulls_last if nulls_last else F.desc_nulls_first
    return [(down if key.descending else up)(key.column) for key in keys]


@per_session
def _named_part(name: str, function: str, column: str | None, is_whole: bool) -> Column:
    return _part(typed.Measure(function, column), is_whole).alias(name)


def _part(part: typed.Measure, is_whole: bool) -> Column:
    if part.column is None:
        return F.count(F.lit(1))
    value = F.col(part.column)
    if part.function == "n_unique":  # The shared lowering expects null to be counted.
        return F.count_distinct(value) + (F.count(value) < F.count(F.lit(1))).cast("long")
    if part.function == "sum" and is_whole:
        return exact_sum(part.column)
    made: Column = getattr(F, part.function)(value)
    return made

"""A schema's data checks, as native expressions in a frame's plan."""

import functools
import operator
import re
from collections.abc import Callable, Sequence

from pyspark.sql import Column, DataFrame, Window
from pyspark.sql import functions as F

from sdax_hamilton_dataframe import Lossless, NoNulls, NoNullsInside, Rule, with_verdict
from sdax_hamilton_ir import tables

from .column_types import is_among, literal, quoted, to_spark

_PLACE = "sdax_hamilton_place"
_VERDICT = "sdax_hamilton_verdict_"

_RE2_PARTS = re.compile(r"\\.|\[:(\^?)([a-z]+):\]|\(\?P<\w+>", re.DOTALL)
_JAVA_CLASSES = {"ascii": "ASCII", "xdigit": "XDigit"}


def failure(message: str) -> Column:
    """Fails the query, at each row that reaches it and at no other.

    The condition always holds. It is not deterministic, so Spark moves no filter across it.
    """
    return F.when(F.spark_partition_id() >= 0, F.raise_error(message))


def weave(frame: DataFrame, rules: Sequence[Rule], message: Callable[[Rule], str]) -> DataFrame:
    """Each check stands in the columns that it reads, so Spark drops it if nothing reads them."""
    shuffled = any(rule.needs_all_rows for rule in rules)
    if shuffled:
        frame = frame.withColumn(_PLACE, F.monotonically_increasing_id())
    checked: dict[str, Column] = {}
    verdicts: list[str] = []
    for rule in reversed(rules):
        verdict, columns = f"{_VERDICT}{len(verdicts)}", [rule.column.name]
        broken: Column | None = ~F.col(verdict)
        if isinstance(rule.test, tables.RowCheck):
            frame = with_verdict(frame, rule.test.predicate, verdict)
            columns = list(rule.test.predicate.columns)
            verdicts.append(verdict)
        elif rule.needs_all_rows:
            frame = frame.withColumn(verdict, _is_alone(rule))
            verdicts.append(verdict)
        elif (broken := _breaks(rule)) is None:
            continue
        assert broken is not None
        for name in columns:
            otherwise = checked[name] if name in checked else F.col(quoted(name))
            checked[name] = F.when(broken, failure(message(rule))).otherwise(otherwise)
    frame = frame.withColumns(checked)
    if shuffled:  # Spark drops this sort where order can't matter.
        return frame.sort(_PLACE).drop(_PLACE, *verdicts)
    return frame.drop(*verdicts) if verdicts else frame


def _is_alone(rule: Rule) -> Column:
    """Each null is a group of its own, or they would all go to one task."""
    value = F.col(quoted(rule.column.name))
    return (
        F.count(value).over(Window.partitionBy(value, F.when(value.isNull(), F.col(_PLACE)))) <= 1
    )


def _breaks(rule: Rule) -> Column | None:
    value, kind = F.col(quoted(rule.column.name)), rule.column.type
    match rule.test:
        case NoNulls():
            return value.isNull()
        case NoNullsInside():
            return _anywhere(value, kind, True, _forbidden_null)
        case Lossless(target):
            return _anywhere(value, target, True, _fraction_of_a_second)
        case tables.Constraint("pattern") as constraint:
            return ~value.rlike(_java_pattern(constraint.values[0]))
        case tables.Constraint("isin") as constraint:
            return ~is_among(value.cast(to_spark(kind)), constraint.values, kind)
        case tables.Constraint(check) as constraint:
            value, bound = value.cast(to_spark(kind)), literal(constraint.values[0], kind)
            broken: Column = ~tables.COMPARISONS[check](value, bound)
            # To Spark, NaN is the greatest number.
            return broken | F.isnan(value) if kind in tables.FLOATS and check != "ne" else broken
    raise TypeError(f"Spark has no check for a column that {rule}.")


_Test = Callable[[Column, tables.ColumnType, bool], Column | None]


def _anywhere(value: Column, kind: tables.ColumnType, nullable: bool, test: _Test) -> Column | None:
    """Whether `test` marks a value or anything in it."""

    def in_any(items: Column, item: tables.ColumnType, allowed: bool) -> Column | None:
        if _anywhere(items, item, allowed, test) is None:
            return None
        return F.exists(items, lambda one: _anywhere(one, item, allowed, test))  # type: ignore[arg-type, return-value]

    inner: list[Column | None] = []
    match kind:
        case tables.List():
            inner = [in_any(value, kind.item, kind.nullable)]
        case tables.Map():
            inner = [
                in_any(F.map_keys(value), kind.key, True),
                in_any(F.map_values(value), kind.value, kind.nullable),
            ]
        case tables.Struct(members):
            inner = [_anywhere(value.getField(m.name), m.type, m.nullable, test) for m in members]
    within = (value.isNotNull() & mark for mark in inner if mark is not None)
    marks = [mark for mark in (test(value, kind, nullable), *within) if mark is not None]
    return functools.reduce(operator.or_, marks) if marks else None


def _forbidden_null(value: Column, kind: tables.ColumnType, nullable: bool) -> Column | None:
    return None if nullable else value.isNull()


def _fraction_of_a_second(value: Column, kind: tables.ColumnType, nullable: bool) -> Column | None:
    """The one lossy cast of Spark's times. To a finer unit, they stay as they are."""
    if isinstance(kind, tables.Timestamp | tables.Duration) and kind.unit == "s":
        return F.date_part(F.lit("SECOND"), value) % 1 != 0
    return None


def _java_pattern(pattern: str) -> str:
    r"""A schema's patterns are RE2's, and Java would misread a few parts of them.

    >>> print(_java_pattern(r"(?P<x>[[:alpha:]])\["))
    (?du)\A(?:(?:[\p{Alpha}])\[)\z
    """

    def respelled(found: re.Match[str]) -> str:
        if name := found[2]:
            if name == "word":
                return r"\W" if found[1] else r"\w"
            return rf"\{'P' if found[1] else 'p'}{{{_JAVA_CLASSES.get(name, name.title())}}}"
        return "(?:" if found[0].startswith("(") else found[0]

    return rf"(?du)\A(?:{_RE2_PARTS.sub(respelled, pattern)})\z"

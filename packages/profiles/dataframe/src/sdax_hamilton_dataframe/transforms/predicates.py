"""Conditions outside portable nodes: a `Source`'s filter, and a schema's row checks."""

import functools
from typing import Any

from attrs import evolve

from sdax_hamilton_ir import Options, tables
from sdax_hamilton_ir.transforms import (
    Apply,
    ColumnRef,
    Expression,
    Filter,
    Input,
    Named,
    Output,
    Query,
    Select,
    Step,
    WithColumns,
)

from .running import Runner


def keep_rows(frame: Any, predicate: Expression) -> Any:
    """The rows where `predicate` is true, with their values as they were, NaN included."""
    return _runner(Filter((0,), predicate))(table=frame)


def with_verdict(frame: Any, predicate: Expression, name: str) -> Any:
    """`frame` and one more column, which holds the value of `predicate`."""
    return _runner(WithColumns((0,), (Named(name, predicate),)))(table=frame)


def count_false(frame: Any, predicate: Expression) -> int:
    """In how many rows of an eager frame `predicate` is false."""
    negated = Expression((*predicate.terms, Apply("not", (len(predicate.terms) - 1,))))
    one_column = Named("", Expression((ColumnRef(predicate.columns[0]),)))
    return len(_runner(Filter((0,), negated), Select((1,), (one_column,)))(table=frame))


@functools.lru_cache(maxsize=256)
def _runner(*steps: Step) -> Runner:
    query = Query((Input((), "table"), *steps), (Output("", len(steps)),))
    return Runner("a condition on a table", None, query, Options(), keeps_nan=True)


def widened_for(schema: tables.Schema, predicate: Expression) -> tables.Schema:
    """`schema`, and the other columns that `predicate` reads, which may have any type."""
    others = (tables.Column(n, tables.ANY, True) for n in predicate.columns if n not in schema)
    return evolve(schema, columns=(*schema.columns, *others))

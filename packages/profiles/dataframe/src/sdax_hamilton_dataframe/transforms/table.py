"""The table that a portable function is traced with. Each method records a step."""

from __future__ import annotations

import functools
import itertools
import operator
import typing
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from attrs import evolve, frozen

from sdax_hamilton_ir import Span, dependency_order, transforms
from sdax_hamilton_ir.tables import Schema
from sdax_hamilton_ir.transforms import Apply, ColumnRef, Named, ParameterRef, Query, SortKey

from .expressions import (
    Expr,
    Tree,
    col,
    column_name,
    column_or_value,
    misuse,
    spread,
    too_large,
)
from .functions import Operands
from .places import caller

Names = str | Iterable[str]
How = typing.Literal["inner", "left", "right", "full", "semi", "anti", "cross"]


@frozen
class Promise:
    """What a called portable function declares of a table. See promises.py."""

    subject: str
    schema: Schema
    span: Span | None


class Table:
    """In an annotation, a frame of any engine. In a portable function, a stand-in with no rows.

    docs/portable-semantics.md says what each method means.
    """

    __slots__ = ("_promise", "_sources", "_step")

    def __init__(self, step: transforms.Step, *sources: Table) -> None:
        self._step = evolve(step, span=caller()) if sources else step
        self._sources = sources
        self._promise: Promise | None = None

    def __bool__(self) -> typing.NoReturn:
        raise misuse(
            "a table has no rows until a run, so Python can't branch on it",
            "Look at its rows in an ordinary node.",
        )

    def filter(self, *predicates: Expr | bool | str, **equal: Any) -> Table:
        tests = [*map(column_or_value, spread(predicates))]
        tests += (col(name) == value for name, value in equal.items())
        if not tests:
            raise misuse("filter needs a condition", "Give one, such as col('qty') > 0.")
        predicate = functools.reduce(operator.and_, tests).tree.flatten()
        return Table(transforms.Filter((), predicate), self)

    def select(self, *columns: Operands, **named: Any) -> Table:
        chosen = _named(columns, named)
        if any(tree.is_aggregate for _, value in chosen for tree in value.walk()):
            return GroupBy(self, []).agg(*(Expr(value, name) for name, value in chosen))
        return Table(transforms.Select((), _flat(chosen)), self)

    def with_columns(self, *columns: Operands, **named: Any) -> Table:
        return Table(transforms.WithColumns((), _flat(_named(columns, named))), self)

    def drop(self, *columns: Names) -> Table:
        return Table(transforms.Drop((), _names(columns)), self)

    def rename(self, mapping: Mapping[str, str]) -> Table:
        return Table(transforms.Rename((), _names(mapping), _names(mapping.values())), self)

    def join(
        self,
        other: Table,
        on: Names = (),
        how: How = "inner",
        *,
        left_on: Names = (),
        right_on: Names = (),
    ) -> Table:
        _one_of("how", how, transforms.JOINS)
        both, left, right = (_names([names]) for names in (on, left_on, right_on))
        if len(left) != len(right) or bool(both) + bool(left) != (how != "cross"):
            raise misuse(
                "a join needs either on, or left_on and right_on of one length",
                "Give one or the other, or neither for a cross join.",
            )
        return Table(transforms.Join((), how, both or left, both or right), self, _table(other))

    def group_by(self, *keys: Operands, **named: Any) -> GroupBy:
        return GroupBy(self, _named(keys, named))

    def sort(
        self, *by: Operands, descending: bool | Sequence[bool] = False, nulls_last: bool = True
    ) -> Table:
        keys = [column_or_value(key).tree for key in spread(by)]
        ways = descending if isinstance(descending, Sequence) else [descending] * len(keys)
        if not keys or len(ways) != len(keys):
            raise misuse("sort needs keys, and a direction for all or for each", "Give them.")
        names = [
            key.term.name if isinstance(key.term, ColumnRef) else f"sort key #{place}"
            for place, key in enumerate(keys)
        ]
        order = tuple(map(SortKey, names, map(bool, ways)))
        made = {n: Expr(k) for n, k in zip(names, keys, strict=True) if isinstance(k.term, Apply)}
        table = self.with_columns(**made) if made else self
        table = Table(transforms.Sort((), order, bool(nulls_last)), table)
        return table.drop(made) if made else table

    def unique(
        self,
        subset: Names | None = None,
        *,
        keep: typing.Literal["any", "first", "last"] = "any",
        maintain_order: bool = False,
    ) -> Table:
        _one_of("keep", keep, ("any", "first", "last"))
        sort = self._step if isinstance(self._step, transforms.Sort) else None
        if sort is None and (maintain_order or (keep != "any" and subset is not None)):
            raise misuse(
                "unique can go only by an order that a sort has just given",
                "Call sort, by columns, directly before it.",
            )
        step: transforms.Step = transforms.Distinct(())
        if subset is not None:
            step = transforms.Deduplicate((), _names([subset]))
            if sort and keep != "any":
                back = keep == "last"
                order = tuple(SortKey(key.column, key.descending != back) for key in sort.keys)
                step = evolve(step, order=order, nulls_last=sort.nulls_last != back)
        table = Table(step, *self._sources if sort else [self])
        return Table(sort, table) if sort and maintain_order else table

    def limit(self, n: int = 5) -> Table:
        count: Any = n
        if isinstance(count, Expr) and isinstance(count.tree.term, ParameterRef):
            return Table(transforms.Limit((), count.tree.term.name), self)
        if type(n) is not int or not 0 <= n < 2**63:
            raise misuse("limit takes an int that is not negative, or a parameter", "Pass one.")
        return Table(transforms.Limit((), n), self)

    head = limit


@frozen(eq=False)
class GroupBy:
    table: Table
    keys: list[tuple[str, Tree]]

    def len(self, name: str = "len") -> Table:
        return self.agg(Expr(Tree(Apply("row_count", ())), name))

    def agg(self, *columns: Operands, **named: Any) -> Table:
        chosen = _named(columns, named)
        if all(value.is_aggregate for _, value in chosen):
            measures = tuple(_measure(name, value) for name, value in chosen)
            return Table(transforms.Aggregate((), _flat(self.keys), measures), self.table)
        # Each aggregate gets a column, from which a second step works out the rest.
        keys = dict(self.keys)
        spare = (f"#{n}" for n in itertools.count() if f"#{n}" not in keys)
        parts: dict[Tree, str] = {}
        results = [Named(name, col(name).tree.flatten()) for name in keys]
        for name, value in chosen:
            for tree in value.walk(into_aggregates=False):
                if isinstance(tree.term, ColumnRef) and tree.term.name not in keys:
                    message = f"the column {tree.term.name!r} is neither a key nor aggregated"
                    raise misuse(message, "Aggregate it, as in col(...).max().")
            flat = value.flatten(lambda tree: parts.setdefault(tree, next(spare)))
            results.append(Named(name, flat))
        table = self.agg(*(Expr(tree, name) for tree, name in parts.items()))
        return Table(transforms.Select((), tuple(results)), table)


def concat(
    tables: Iterable[Table], *, how: typing.Literal["by_name", "by_position"] = "by_name"
) -> Table:
    """The rows of all the tables, with their columns matched by name or by position."""
    _one_of("how", how, ("by_name", "by_position"))
    if not (parts := [_table(table) for table in tables]):
        raise misuse("concat needs a table", "Give at least one.")
    return Table(transforms.Union((), how == "by_name"), *parts)


def query_of(outputs: Mapping[str, Table], parameters: Iterable[transforms.Parameter]) -> Query:
    order, _ = dependency_order(outputs.values(), lambda table: table._sources)
    places = {table: place for place, table in enumerate(order)}
    steps = tuple(evolve(t._step, inputs=tuple(places[s] for s in t._sources)) for t in order)
    named = tuple(transforms.Output(name, places[table]) for name, table in outputs.items())
    try:
        return Query(steps, named, tuple(parameters))
    except ValueError as error:
        raise too_large(error) from None


def _measure(name: str, tree: Tree) -> transforms.Measure:
    assert isinstance(tree.term, Apply)
    argument = tree.arguments[0].flatten() if tree.arguments else None
    return transforms.Measure(name, tree.term.function, argument, tree.term.span)


def _named(columns: Iterable[Operands], named: Mapping[str, Any]) -> list[tuple[str, Tree]]:
    values = [*map(column_or_value, spread(columns))]
    values += (column_or_value(value).alias(name) for name, value in named.items())
    return [("literal" if value.name is None else value.name, value.tree) for value in values]


def _flat(columns: Iterable[tuple[str, Tree]]) -> tuple[Named, ...]:
    return tuple(Named(name, tree.flatten()) for name, tree in columns)


def _names(given: Iterable[Any]) -> tuple[str, ...]:
    return tuple(map(column_name, spread(given)))


def _table(given: object) -> Table:
    if not isinstance(given, Table):
        raise misuse(f"expected a Table, not a {type(given).__name__}", "Take it as a parameter.")
    return given


def _one_of(name: str, given: object, choices: Sequence[str]) -> None:
    if given not in choices:
        raise misuse(f"{name} can't be {given!r}", f"Choose among {list(choices)}.")

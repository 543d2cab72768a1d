"""Expressions as users write them. docs/portable-semantics.md says what each one means."""

from __future__ import annotations

import datetime as dt
import numbers
import typing
from collections.abc import Callable, Iterable
from typing import Any, NoReturn

from attrs import evolve, field, frozen

from sdax_hamilton_ir import GraphError, dependency_order, diagnostic, tables
from sdax_hamilton_ir.transforms import (
    AGGREGATES,
    Apply,
    ColumnRef,
    Expression,
    Literal,
    Literals,
    ParameterRef,
    Term,
)

from ..authoring.column_types import PLAIN
from ..errors import NOT_UNICODE, has_surrogate
from .places import caller

Operand = typing.Union["Expr", bool, int, float, str, dt.date, None]


def misuse(message: str, remedy: str) -> GraphError:
    return GraphError([diagnostic("invalid-portable", message, (caller(), "here"), remedy=remedy)])


@frozen(eq=False)
class Tree:
    """A term with its arguments. An aggregate is an `Apply` too, until a table takes it apart."""

    term: Term
    arguments: tuple[Tree, ...] = field(default=(), repr=False)

    @property
    def is_aggregate(self) -> bool:
        return isinstance(self.term, Apply) and self.term.function in AGGREGATES

    def walk(self, *, into_aggregates: bool = True) -> list[Tree]:
        def below(tree: Tree) -> tuple[Tree, ...]:
            return tree.arguments if into_aggregates or not tree.is_aggregate else ()

        return dependency_order([self], below)[0]

    def flatten(self, aggregate: Callable[[Tree], str] | None = None) -> Expression:
        """`aggregate` names the column that stands for an aggregate, where those are allowed."""
        places: dict[Tree, int] = {}
        terms: list[Term] = []
        for tree in self.walk(into_aggregates=False):
            term = tree.term
            if tree.is_aggregate:
                if aggregate is None:
                    raise misuse(
                        "an aggregate is used where there must be a value for each row",
                        "Aggregate in group_by(...).agg(...) or in a select of its own, then join.",
                    )
                term = ColumnRef(aggregate(tree))
            elif isinstance(term, Apply):
                term = evolve(term, arguments=tuple(places[part] for part in tree.arguments))
            places[tree] = len(terms)
            terms.append(term)
        try:
            return Expression(tuple(terms))
        except ValueError as error:
            raise too_large(error) from None


def too_large(error: ValueError) -> GraphError:
    remedy = "Split it, over several columns or several nodes."
    return GraphError(
        [diagnostic("query-too-large", str(error), (caller(), "here"), remedy=remedy)]
    )


def _operator(function: str, *, reflected: bool = False) -> Callable[[Expr, Operand], Expr]:
    def method(self: Expr, other: Operand) -> Expr:
        return call(function, *((other, self) if reflected else (self, other)))

    return method


def _method(function: str) -> Callable[[Expr], Expr]:
    return lambda self: call(function, self)


class Expr:
    """A value for each row of a table. Its `name` is its alias, or else its leftmost column's."""

    __slots__ = ("name", "tree")
    __array_ufunc__ = None  # So that a NumPy scalar on the left leaves the operator to us.

    def __init__(self, tree: Tree, name: str | None = None) -> None:
        self.tree = tree
        self.name = name

    def __bool__(self) -> NoReturn:
        used = [t.term.name for t in self.tree.walk() if isinstance(t.term, ParameterRef)]
        if used:
            raise symbolic(used[0])
        raise misuse(
            "an expression has a value for each row, so Python can't branch on it",
            "Write & | ~ for and, or, not, with brackets round comparisons; and when(...) for if.",
        )

    __eq__ = _operator("eq")  # type: ignore[assignment]
    __ne__ = _operator("ne")  # type: ignore[assignment]
    __lt__ = _operator("lt")
    __le__ = _operator("le")
    __gt__ = _operator("gt")
    __ge__ = _operator("ge")
    __and__ = _operator("and")
    __or__ = _operator("or")
    __add__ = _operator("add")
    __sub__ = _operator("subtract")
    __mul__ = _operator("multiply")
    __truediv__ = _operator("divide")
    __floordiv__ = _operator("floor_divide")
    __mod__ = _operator("modulo")
    __pow__ = _operator("power")
    __rand__ = _operator("and", reflected=True)
    __ror__ = _operator("or", reflected=True)
    __radd__ = _operator("add", reflected=True)
    __rsub__ = _operator("subtract", reflected=True)
    __rmul__ = _operator("multiply", reflected=True)
    __rtruediv__ = _operator("divide", reflected=True)
    __rfloordiv__ = _operator("floor_divide", reflected=True)
    __rmod__ = _operator("modulo", reflected=True)
    __rpow__ = _operator("power", reflected=True)
    __invert__ = _method("not")
    __neg__ = _method("negate")
    __abs__ = _method("abs")

    eq_missing = _operator("eq_missing")
    fill_null = _operator("coalesce")
    null_if = _operator("null_if")
    pow = _operator("power")
    is_null = _method("is_null")
    abs = _method("abs")
    floor = _method("floor")
    ceil = _method("ceil")
    sqrt = _method("sqrt")

    sum = _method("sum")
    mean = _method("mean")
    min = _method("min")
    max = _method("max")
    count = _method("count")
    n_unique = _method("distinct_count")

    def alias(self, name: str) -> Expr:
        return Expr(self.tree, column_name(name))

    def is_not_null(self) -> Expr:
        return ~self.is_null()

    def ne_missing(self, other: Operand) -> Expr:
        return ~self.eq_missing(other)

    def is_between(self, lower: Operand, upper: Operand) -> Expr:
        """Both ends are included."""
        return (self >= lower) & (self <= upper)

    def is_in(self, values: Iterable[Operand] | Expr) -> Expr:
        if isinstance(values, str):
            raise misuse("is_in takes a list, not a string", "Put the string in a list.")
        if not isinstance(values, Expr):
            items = tuple(_datum(value) for value in values if value is not None)
            # A set's order differs from process to process, and the saved graph must not.
            values = Expr(Tree(Literals(tuple(sorted(items, key=lambda d: (d.type, d.text))))))
        return call("is_in", self, values)

    def round(self, decimals: int = 0) -> Expr:
        return call("round", self, decimals)

    __round__ = round

    def cast(self, dtype: Any) -> Expr:
        """`dtype` is a column type as a schema spells it, such as `Int32` or `float`."""
        found = (*getattr(dtype, "__metadata__", ()), dtype)[0]
        found = PLAIN.get(found, found) if isinstance(found, type) else found
        if not isinstance(found, tables.ColumnType):
            remedy = "Use a type from sdax_hamilton_dataframe, such as Int64."
            raise misuse(f"{dtype!r} is not a column type", remedy)
        return Expr(Tree(Apply("cast", (), found, caller()), (self.tree,)), self.name)

    @property
    def dt(self) -> Dates:
        return Dates(self)

    @property
    def str(self) -> Strings:
        return Strings(self)


def symbolic(name: str) -> GraphError:
    message = (
        f"the parameter {name!r} has no value until a run, so Python can't branch on it or use it"
    )
    remedy = "Use it in expressions, as in when(...).then(...), or choose with @config.when."
    return GraphError(
        [diagnostic("symbolic-parameter", message, (caller(), "here"), remedy=remedy)]
    )


@frozen
class Strings:
    of: Expr

    def to_lowercase(self) -> Expr:
        return call("lower", self.of)

    def to_uppercase(self) -> Expr:
        return call("upper", self.of)

    def len_chars(self) -> Expr:
        return call("length", self.of)

    def slice(self, offset: int, length: int | None = None) -> Expr:
        return call("substring", self.of, offset, *([] if length is None else [length]))

    def replace_all(self, old: str, new: str, *, literal: typing.Literal[True] = True) -> Expr:
        _plain_text(literal)
        return call("replace", self.of, old, new)

    def contains(self, part: str, *, literal: typing.Literal[True] = True) -> Expr:
        _plain_text(literal)
        return call("contains", self.of, part)

    def starts_with(self, prefix: str) -> Expr:
        return call("starts_with", self.of, prefix)

    def ends_with(self, suffix: str) -> Expr:
        return call("ends_with", self.of, suffix)


def _plain_text(literal: bool) -> None:
    if not literal:
        raise misuse(
            "patterns differ between engines", "Match plain text, or use an ordinary node."
        )


def _part(function: str) -> Callable[[Dates], Expr]:
    return lambda self: call(function, self.of)


@frozen
class Dates:
    of: Expr

    year = _part("year")
    month = _part("month")
    day = _part("day")
    ordinal_day = _part("ordinal_day")
    weekday = _part("weekday")
    hour = _part("hour")
    minute = _part("minute")
    second = _part("second")

    def date(self) -> Expr:
        return self.of.cast(tables.DATE)


def col(name: str) -> Expr:
    """The column with exactly this name."""
    return Expr(Tree(ColumnRef(name := column_name(name), caller())), name)


def lit(value: Operand) -> Expr:
    """A constant, or a parameter of the node."""
    if isinstance(value, Expr):
        return value
    return Expr(Tree(Literal(None if value is None else _datum(value))))


def _datum(value: object) -> tables.Datum:
    if isinstance(value, numbers.Real) and not isinstance(value, bool):
        value = int(value) if isinstance(value, numbers.Integral) else float(value)
    if not isinstance(value, int | float | str | dt.date):
        remedy = "Use a bool, int, float, str, date, datetime or None."
        if type(value).__name__ == "Expr":
            remedy = "Import col, lit and when from sdax_hamilton_dataframe, not from an engine."
        raise misuse(f"a {type(value).__name__} can't be a literal", remedy)
    if has_surrogate(value):
        raise misuse(f"{NOT_UNICODE} can't be a literal", "Take out its lone surrogate.")
    return tables.Datum.of(value)


def call(function: str, *operands: Operand) -> Expr:
    arguments = [lit(operand) for operand in operands]
    name = next((argument.name for argument in arguments if argument.name is not None), None)
    return Expr(Tree(Apply(function, (), span=caller()), tuple(a.tree for a in arguments)), name)


def column_name(name: object) -> str:
    if isinstance(name, Expr) and isinstance(name.tree.term, ParameterRef):
        raise symbolic(name.tree.term.name)
    if not isinstance(name, str):
        raise misuse(f"expected a column's name, not a {type(name).__name__}", "Pass a str.")
    return str.__str__(name)


def column_or_value(given: Operand) -> Expr:
    """As in Polars, a string where a column could stand is a column's name."""
    return col(given) if isinstance(given, str) else lit(given)


def spread(items: Iterable[Any]) -> list[Any]:
    """Arguments that may be given one by one, or in lists."""
    nested = (
        item if isinstance(item, Iterable) and not isinstance(item, str | Expr) else [item]
        for item in items
    )
    return [item for part in nested for item in part]

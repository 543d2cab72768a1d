"""The expressions that are not methods. A string among their arguments names a column."""

from __future__ import annotations

from collections.abc import Iterable

from attrs import frozen

from .expressions import Expr, Operand, call, column_or_value, lit, spread

Operands = Operand | Iterable[Operand]


def coalesce(*values: Operands) -> Expr:
    """The first value that is not null."""
    return call("coalesce", *map(column_or_value, spread(values)))


def least(*values: Operands) -> Expr:
    """The least value that is not null."""
    return call("least", *map(column_or_value, spread(values)))


def greatest(*values: Operands) -> Expr:
    """The greatest value that is not null."""
    return call("greatest", *map(column_or_value, spread(values)))


def concat_str(*values: Operands, separator: str = "") -> Expr:
    """Strings end to end, or null if any is."""
    parts = [*map(column_or_value, spread(values))]
    if isinstance(separator, Expr) or separator:
        parts = [part for value in parts for part in (lit(separator), value)][1:]
    return call("concat", *parts)


def row_count() -> Expr:
    """The number of rows in a group or a table. Its name is `len`."""
    return call("row_count").alias("len")


def when(condition: Operand) -> When:
    """Begins `when(a).then(x).when(b).then(y).otherwise(z)`."""
    return When((), column_or_value(condition))


@frozen(eq=False)
class When:
    earlier: tuple[tuple[Expr, Expr], ...]
    condition: Expr

    def then(self, value: Operand) -> Then:
        return Then((*self.earlier, (self.condition, column_or_value(value))))


class Then(Expr):
    """Null in the rows where no condition holds, unless `otherwise` follows."""

    __slots__ = ("_branches",)

    def __init__(self, branches: tuple[tuple[Expr, Expr], ...]) -> None:
        self._branches = branches
        whole = self.otherwise(None)
        super().__init__(whole.tree, whole.name)

    def when(self, condition: Operand) -> When:
        return When(self._branches, column_or_value(condition))

    def otherwise(self, value: Operand) -> Expr:
        result = column_or_value(value)
        for condition, chosen in reversed(self._branches):
            result = Expr(call("when", condition, chosen, result).tree, chosen.name)
        return result

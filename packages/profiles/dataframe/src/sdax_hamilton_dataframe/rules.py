"""The demands that a schema makes of data, one at a time, for an engine to test."""

from collections.abc import Iterator
from typing import Any

from attrs import field, frozen

from sdax_hamilton_ir import tables


@frozen
class NoNulls:
    def __str__(self) -> str:
        return "has nulls"


@frozen
class NoNullsInside:
    """Within a list, map or struct, nulls are only where the column's type allows them."""

    def __str__(self) -> str:
        return "has nulls inside its values"


@frozen
class Lossless:
    """Each value survives a cast to `target`."""

    target: tables.ColumnType

    def __str__(self) -> str:
        return f"has values that {self.target} can't hold"


@frozen
class Rule:
    """`compiled` is where each engine may keep its own form of the rule, from run to run.

    The `column` of a row check is the first that it reads.
    """

    column: tables.Column
    test: NoNulls | NoNullsInside | Lossless | tables.Constraint | tables.RowCheck
    compiled: dict[str, Any] = field(factory=dict, eq=False, repr=False)

    @property
    def needs_all_rows(self) -> bool:
        return isinstance(self.test, tables.Constraint) and self.test.check == "unique"

    def __str__(self) -> str:
        """What is wrong with a column that breaks the rule."""
        if isinstance(self.test, tables.RowCheck):
            return f"fails the row check {self.test.name}"
        return f"fails {self.test}" if isinstance(self.test, tables.Constraint) else str(self.test)


def rules_of(column: tables.Column) -> Iterator[Rule]:
    if not column.nullable:
        yield Rule(column, NoNulls())
    if tables.loosened(column.type) != column.type:
        yield Rule(column, NoNullsInside())
    yield from (Rule(column, constraint) for constraint in column.constraints)

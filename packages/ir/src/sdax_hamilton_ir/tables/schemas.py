"""The columns of a table, where they come from, and where a table is read from."""

from __future__ import annotations

from collections.abc import Mapping

from attrs import Factory, field, frozen

from ..diagnostics import Span
from ..liveness import live
from .column_types import ColumnType, spell
from .constraints import Constraint
from .expressions import Expression, RowCheck


@frozen
class Lineage:
    """A column of the schema with the qualified name `schema`.

    `among` holds that schema's columns, where they are known.
    """

    schema: str
    column: str
    among: tuple[str, ...] | None = live()

    def __str__(self) -> str:
        return f"{self.schema.rpartition('.')[2]}[{self.column!r}]"


@frozen
class Column:
    name: str
    type: ColumnType
    nullable: bool = False
    constraints: tuple[Constraint, ...] = ()
    doc: str = ""
    lineage: tuple[Lineage, ...] = ()
    span: Span | None = None

    @property
    def spelling(self) -> str:
        """The type, with `| None` if it is nullable."""
        return spell(self.type, self.nullable)


@frozen
class Schema:
    """`name` and `bases`, the schemas that this one inherits from, are qualified names."""

    name: str
    columns: tuple[Column, ...]
    doc: str = ""
    bases: tuple[str, ...] = ()
    span: Span | None = None
    checks: tuple[RowCheck, ...] = ()
    by_name: Mapping[str, Column] = field(
        default=Factory(lambda self: {c.name: c for c in self.columns}, takes_self=True),
        init=False,
        eq=False,
        repr=False,
        metadata={"live": True},
    )

    def __getitem__(self, name: str) -> Column:
        return self.by_name[name]

    def __contains__(self, name: object) -> bool:
        return name in self.by_name

    def __str__(self) -> str:
        return self.name.rpartition(".")[2]


@frozen
class Scan:
    """A Parquet file or folder, at `path` or at the input or config value named `path_from`."""

    path: str | None = None
    path_from: str | None = None
    filter: Expression | None = None

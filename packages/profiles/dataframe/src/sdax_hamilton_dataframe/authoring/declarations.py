"""`TableSchema`, `TableField` and `Source`. They only record what was written."""

from __future__ import annotations

import os
import sys
from collections.abc import Iterable
from typing import Any, ClassVar

from attrs import field, frozen

from sdax_hamilton_ir import Span, tables

from ..transforms.expressions import Expr


@frozen
class ColumnOf:
    """What `Schema["column"]` gives."""

    schema: type[TableSchema]
    name: str


class _Subscriptable(type):
    def __getitem__(cls, column: str) -> ColumnOf:
        return ColumnOf(cls, column)  # type: ignore[arg-type]


class TableSchema(metaclass=_Subscriptable):
    """The columns of a table, one for each annotation. The docstring documents the table.

    A subclass has the columns of its bases, and may add more or declare them afresh.
    """

    __span__: ClassVar[Span | None] = None
    __neighbours__: ClassVar[dict[str, Any]] = {}

    def __init_subclass__(cls) -> None:
        caller = sys._getframe(1)
        stem = cls.__module__.replace(".", "/")
        file = f"{stem}/__init__.py" if "__path__" in caller.f_globals else f"{stem}.py"
        cls.__span__ = Span(file, caller.f_lineno, path=caller.f_code.co_filename)
        # Postponed annotations may name schemas that were defined in the same function.
        local = {} if caller.f_locals is caller.f_globals else caller.f_locals
        cls.__neighbours__ = {k: v for k, v in local.items() if isinstance(v, _Subscriptable)}


def _columns(given: ColumnOf | Iterable[ColumnOf]) -> tuple[ColumnOf, ...]:
    columns = tuple(given) if isinstance(given, list | tuple) else (given,)
    if not all(isinstance(column, ColumnOf) for column in columns):
        raise TypeError('lineage takes a column, written Schema["column"], or a list of them.')
    return columns


def _choices(given: Iterable[object] | None) -> tuple[object, ...] | None:
    if isinstance(given, str | bytes):
        raise TypeError("isin takes a collection of values, not one string.")
    return None if given is None else tuple(given)


@frozen(kw_only=True, eq=False)
class TableField:
    """More about one column. Nulls are exempt from the constraints.

    Args:
        name: The column's name, where that can't be an attribute's.
        lineage: The upstream column or columns that this one comes from.
        pattern: A regular expression, in RE2's syntax, that the whole of each value must match.
    """

    name: str | None = None
    doc: str = ""
    lineage: tuple[ColumnOf, ...] = field(default=(), converter=_columns)
    ge: object = None
    gt: object = None
    le: object = None
    lt: object = None
    ne: object = None
    isin: tuple[object, ...] | None = field(default=None, converter=_choices)
    pattern: str | None = None
    unique: bool = False


def _condition(given: object, role: str) -> tables.Expression:
    if not (isinstance(given, Expr) and (flat := given.tree.flatten()).columns):
        raise TypeError(f'{role} takes an expression of columns, such as col("qty") > 0.')
    return flat


class RowCheck:
    """A condition across columns, assigned to a name in a schema. A row fails if it is false."""

    def __init__(self, condition: Expr) -> None:
        self.predicate = _condition(condition, "RowCheck")


class Source:
    """Reads a parameter from a Parquet file, or from a folder of them.

    Args:
        path: Where to read.
        path_from: The input or config key that holds the path, in place of `path`.
        projection_schema: The columns to read. Without it, all are read and none is checked.
        filter: The rows to read, such as `col("year") >= 2020`. It may use any stored column.
    """

    def __init__(
        self,
        path: str | os.PathLike[str] | None = None,
        *,
        path_from: str | None = None,
        projection_schema: type[TableSchema] | None = None,
        filter: Expr | None = None,
    ) -> None:
        if (path is None) == (path_from is None):
            raise TypeError("A Source takes either a path or path_from.")
        if not isinstance(projection_schema, _Subscriptable | None):
            raise TypeError("projection_schema must be a subclass of TableSchema.")
        predicate = None if filter is None else _condition(filter, "filter")
        self.scan = tables.Scan(None if path is None else os.fspath(path), path_from, predicate)
        self.projection_schema = projection_schema

"""The columns that a type stands for."""

from collections.abc import Mapping

from ..tables import Column, Schema
from ..types import Type, tables_in


def schemas_in(term: Type) -> list[Schema]:
    return [table.schema for table in tables_in(term) if table.schema]


def columns_of(*terms: Type) -> Mapping[str, Column]:
    """The columns that any of `terms` names, for each term that holds just one table."""
    columns: dict[str, Column] = {}
    for schemas in map(schemas_in, terms):
        if len(schemas) == 1:
            columns |= {c.name: c for c in schemas[0].columns if c.name not in columns}
    return columns

"""The columns that a type stands for."""

from collections.abc import Iterator, Mapping

from ..tables import Column, Schema
from ..types import Record, Tuple, Type, tables_in


def schemas_in(term: Type) -> dict[str, list[Schema]]:
    """By the prefix of their columns: `left.` for a record's table `left`, `0.` in a tuple."""
    match term:
        case Record(fields=fields):
            parts = {f"{field.name}.": field.type for field in fields}
        case Tuple(items):
            parts = {f"{position}.": item for position, item in enumerate(items)}
        case _:
            parts = {"": term}
    found = ((key, [t.schema for t in tables_in(part) if t.schema]) for key, part in parts.items())
    return {prefix: schemas for prefix, schemas in found if schemas}


def labelled_columns(term: Type) -> Iterator[tuple[str, Schema, Column]]:
    for prefix, schemas in schemas_in(term).items():
        for schema in schemas:
            yield from ((prefix + column.name, schema, column) for column in schema.columns)


def columns_of(*terms: Type) -> Mapping[str, Column]:
    """The columns that any of `terms` names, but for those of tables that are alternatives."""
    columns: dict[str, Column] = {}
    for prefix, (schema, *others) in (x for term in terms for x in schemas_in(term).items()):
        for column in () if others else schema.columns:
            columns.setdefault(prefix + column.name, column)
    return columns

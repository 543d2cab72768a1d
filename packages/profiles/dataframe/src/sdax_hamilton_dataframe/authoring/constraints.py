"""A field's constraints as the IR's terms, once each is known to suit the column's type."""

import enum
from collections.abc import Iterator

import pyarrow as pa
import pyarrow.compute as pc

from sdax_hamilton_ir import tables

from ..arrow_types import to_scalar
from .declarations import TableField


def constraints_of(field: TableField, type: tables.ColumnType) -> tuple[tables.Constraint, ...]:
    """Raises `ValueError` for one that a column of this type could not be held to."""
    found = tuple(_constraints(field, type))
    if found and (type == tables.ANY or isinstance(type, tables.List | tables.Map | tables.Struct)):
        raise ValueError(f"a column of {type} can't have constraints")
    return found


def _constraints(field: TableField, type: tables.ColumnType) -> Iterator[tables.Constraint]:
    for check in tables.COMPARISONS:
        if (bound := getattr(field, check)) is not None:
            yield tables.Constraint(check, (_operand(check, bound, type),))
    if field.isin is not None:
        # Sorted, because the order of a set changes from process to process.
        choices = {_operand("isin", choice, type) for choice in field.isin if choice is not None}
        yield tables.Constraint("isin", tuple(sorted(choices, key=lambda c: (c.value, c.type))))
    if field.pattern is not None:
        if type != tables.STRING:
            raise ValueError(f"a pattern needs a String column, not {type}")
        pc.match_substring_regex(pa.array([""]), field.pattern)  # Raises if it is malformed.
        yield tables.Constraint("pattern", (tables.Datum.of(field.pattern),))
    if field.unique:
        yield tables.Constraint("unique")


def _operand(check: str, value: object, type: tables.ColumnType) -> tables.Datum:
    if isinstance(value, enum.Enum):
        value = value.value
    elif value.__class__.__module__ == "numpy":
        value = value.item()  # type: ignore[attr-defined]
    try:
        to_scalar(value, type)
        return tables.Datum.of(value)
    except (ArithmeticError, NotImplementedError, TypeError, ValueError):
        raise ValueError(f"{check} has {value!r}, which is not a value of {type}") from None

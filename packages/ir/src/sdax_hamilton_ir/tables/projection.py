"""Can a consumer's schema be had from its producer's, and what is left to check if so?"""

import typing
from collections.abc import Iterator

from attrs import evolve, frozen

from .column_types import ANY, loosened, widens
from .schemas import Column, Schema


@frozen
class Misfit:
    """Why the column `wanted` can't be had. `given` is the producer's column of that name."""

    reason: typing.Literal["missing", "type", "nullable"]
    wanted: Column
    given: Column | None = None


def misfits(given: Schema, wanted: Schema) -> Iterator[Misfit]:
    """Nothing, if `wanted` is a projection of `given`."""
    for column in wanted.columns:
        if (found := given.by_name.get(column.name)) is None:
            yield Misfit("missing", column)
        elif not widens(found.type, column.type):
            yield Misfit("type", column, found)
        elif found.nullable and not column.nullable and found.type != ANY:
            yield Misfit("nullable", column, found)


def unproven(known: Schema, wanted: Schema) -> Schema:
    """`wanted`, less the demands on data that a table which fits `known` is sure to meet."""
    columns = tuple(_unproven(known, column) for column in wanted.columns)
    checks = tuple(check for check in wanted.checks if check not in known.checks)
    return evolve(wanted, columns=columns, checks=checks)


def _unproven(known: Schema, column: Column) -> Column:
    if (found := known.by_name.get(column.name)) is None:
        return column
    nested_nulls_proven = found.type != ANY and widens(found.type, column.type)
    return evolve(
        column,
        type=loosened(column.type) if nested_nulls_proven else column.type,
        nullable=column.nullable or not found.nullable,
        constraints=tuple(c for c in column.constraints if c not in found.constraints),
    )

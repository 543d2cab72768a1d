"""The part of a source's filter that Arrow can test against the statistics of row groups."""

import functools
import operator
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from sdax_hamilton_ir import tables
from sdax_hamilton_ir.transforms import filtering, infer, typed

from ..arrow_types import from_arrow, to_arrow
from ..transforms.predicates import widened_for

_EITHER_WAY = {"eq": "eq", "lt": "gt", "le": "ge", "gt": "lt", "ge": "le"}


def coarse_filter(predicate: tables.Expression, layout: Any) -> Any:
    """An Arrow expression that passes at least the rows that `predicate` does, or None."""
    columns = (tables.Column(field.name, from_arrow(field.type), True) for field in layout)
    schemas = {"table": widened_for(tables.Schema("", tuple(columns)), predicate)}
    if not (program := infer(filtering(predicate), schemas).program):
        return None
    [exact] = typed.values_of(program.steps[-1])
    return typed.fold(exact, _coarse)


def _coarse(value: typed.Value, parts: list[Any]) -> Any:
    if not isinstance(value, typed.Call):
        return None
    known = [part for part in parts if part is not None]
    if value.function == "and" or (value.function == "or" and len(known) == 2):
        combine = getattr(operator, f"{value.function}_")
        return functools.reduce(combine, known) if known else None
    match value.arguments:
        case typed.Column() as column, typed.Constant(value=given):
            function = value.function
        case typed.Constant(value=given), typed.Column() as column:
            function = _EITHER_WAY.get(value.function, "")
        case _:
            return None
    if column.type == tables.ANY or given is None:
        return None
    if function == "is_in" and column.type not in tables.FLOATS:
        return pc.field(column.name).isin(pa.array(given, to_arrow(column.type)))
    if function not in _EITHER_WAY:
        return None
    return getattr(operator, function)(
        pc.field(column.name), pa.scalar(given, to_arrow(column.type))
    )

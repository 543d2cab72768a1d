"""Changes to whole queries: holding tables to schemas, and joining queries end to end."""

from collections.abc import Mapping
from typing import Any

from attrs import evolve

from sdax_hamilton_ir import tables, transforms
from sdax_hamilton_ir.transforms import (
    Apply,
    ColumnRef,
    Expression,
    Input,
    Named,
    Output,
    ParameterRef,
    Query,
    Step,
)

_CASTABLE = (*tables.INTEGERS, *tables.FLOATS, tables.BOOL, tables.STRING, tables.DATE)


def is_castable(type: tables.ColumnType) -> bool:
    """Can a query widen a column to this type by itself?"""
    return type in _CASTABLE or isinstance(type, tables.Timestamp)


def _projection(source: int, schema: tables.Schema) -> Step:
    def read(column: tables.Column) -> Named:
        cast = [Apply("cast", (0,), column.type)] if is_castable(column.type) else []
        return Named(column.name, Expression((ColumnRef(column.name), *cast)))

    return transforms.Select((source,), tuple(map(read, schema.columns)))


def projecting(
    query: Query,
    inputs: Mapping[str, tables.Schema | None],
    outputs: Mapping[str, tables.Schema | None],
) -> Query:
    """`query`, with those of its tables that have schemas cut down to them and widened."""
    steps: list[Step] = []
    places: list[int] = []
    for step in query.steps:
        steps.append(evolve(step, inputs=tuple(places[place] for place in step.inputs)))
        if isinstance(step, Input) and (schema := inputs.get(step.name)):
            steps.append(_projection(len(steps) - 1, schema))
        places.append(len(steps) - 1)
    ends = []
    for output in query.outputs:
        if schema := outputs.get(output.name):
            steps.append(_projection(places[output.step], schema))
        ends.append(Output(output.name, len(steps) - 1 if schema else places[output.step]))
    return Query(tuple(steps), tuple(ends), query.parameters)


def chained(queries: Mapping[str, Query], feeds: Mapping[tuple[str, str], str]) -> Query:
    """One query that gives what the last of `queries` does.

    `feeds` says, for a query's name and one of its inputs, which earlier query gives that input.
    The other inputs and the parameters are renamed by `qualified`.
    """
    steps: list[Step] = []
    parameters: list[transforms.Parameter] = []
    ends: dict[str, tuple[Output, ...]] = {}
    for owner, query in queries.items():
        places: list[int] = []
        for step in query.steps:
            if isinstance(step, Input) and (owner, step.name) in feeds:
                places.append(ends[feeds[owner, step.name]][0].step)
            else:
                inputs = tuple(places[place] for place in step.inputs)
                places.append(len(steps))
                steps.append(evolve(_qualify(step, owner), inputs=inputs))
        ends[owner] = tuple(evolve(output, step=places[output.step]) for output in query.outputs)
        parameters += (evolve(p, name=qualified(owner, p.name)) for p in query.parameters)
    return Query(tuple(steps), ends[next(reversed(ends))], tuple(parameters))


def qualified(owner: str, name: str) -> str:
    return f"{owner}.{name}"


def _qualify(part: Any, owner: str) -> Any:
    match part:
        case tuple():
            return tuple(_qualify(item, owner) for item in part)
        case Input() | ParameterRef():
            return evolve(part, name=qualified(owner, part.name))
        case transforms.Limit(count=str(name)):
            return evolve(part, count=qualified(owner, name))
    holders = _HOLDERS.get(type(part), ())
    changed = {name: _qualify(getattr(part, name), owner) for name in holders}
    return evolve(part, **changed) if changed else part


# The fields under which a parameter may be found.
_HOLDERS: dict[type, tuple[str, ...]] = {
    Expression: ("terms",),
    Named: ("expression",),
    transforms.Measure: ("argument",),
    transforms.Filter: ("predicate",),
    transforms.Select: ("columns",),
    transforms.WithColumns: ("columns",),
    transforms.Aggregate: ("keys", "measures"),
}

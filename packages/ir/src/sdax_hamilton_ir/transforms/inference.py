"""What can be known of a query from its inputs' schemas, with no data."""

from collections.abc import Mapping

from attrs import frozen

from ..diagnostics import Diagnostic
from ..errors import raise_if_any
from ..tables import Column, Expression, Schema
from . import queries
from .lineage import Derivation, lineage
from .pruning import prune
from .resolution import Resolver
from .typed import Nulls, Program

ACTIONS: Mapping[type, str] = {
    queries.Filter: "filter",
    queries.Select: "select",
    queries.WithColumns: "with_columns",
    queries.Drop: "drop",
    queries.Rename: "rename",
    queries.Join: "join",
    queries.Union: "union",
    queries.Aggregate: "aggregate",
    queries.Sort: "sort",
    queries.Distinct: "distinct",
    queries.Deduplicate: "deduplicate",
    queries.Limit: "limit",
}


@frozen
class Inference:
    """`program` is None if there is a fault, or if an output needs an input that has no schema."""

    diagnostics: tuple[Diagnostic, ...]
    program: Program | None

    @property
    def lineage(self) -> tuple[Derivation, ...]:
        return lineage(self.program) if self.program else ()


def infer(query: queries.Query, schemas: Mapping[str, Schema | None]) -> Inference:
    resolver = Resolver(query, schemas)
    places = {o.name: p for o in query.outputs if (p := resolver.places[o.step]) is not None}
    if resolver.faults or len(places) < len(query.outputs):
        return Inference(tuple(dict.fromkeys(resolver.faults)), None)
    actions = frozenset(ACTIONS[type(step)] for step in query.steps if type(step) in ACTIONS)
    return Inference((), prune(Program(tuple(resolver.steps), places, actions)))


def resolve(query: queries.Query, schemas: Mapping[str, Schema]) -> Program:
    """The program for a compiler. Raises `GraphError` with every fault."""
    inference = infer(query, {name: schemas[name] for name in query.inputs})
    raise_if_any(inference.diagnostics)
    assert inference.program
    return inference.program


def output_schema(program: Program, output: str = "", *, finite: bool = False) -> Schema:
    """The inferred schema. With `finite`, it is the one that holds if no float is infinite."""
    tolerated = Nulls.FOR_NAN if finite else Nulls.NEVER
    columns = program.steps[program.outputs[output]].columns.values()
    return Schema(
        output, tuple(Column(c.name, c.type, c.nulls > tolerated, c.constraints) for c in columns)
    )


def filtering(predicate: Expression) -> queries.Query:
    """The query that keeps the rows of the input `table` where `predicate` is true."""
    steps = (queries.Input((), "table"), queries.Filter((0,), predicate))
    return queries.Query(steps, (queries.Output("", 1),))


def check_predicate(predicate: Expression, schema: Schema) -> tuple[Diagnostic, ...]:
    return infer(filtering(predicate), {"table": schema}).diagnostics

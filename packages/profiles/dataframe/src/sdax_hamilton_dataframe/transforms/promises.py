"""The schemas of the portable functions that another one calls.

Their steps become part of the caller's query, in which nothing can check rows. So each schema must
follow from what is checked: the caller's own arguments and result.
"""

from collections.abc import Iterable, Iterator, Mapping

from attrs import evolve, frozen

from sdax_hamilton_ir import GraphError, dependency_order, diagnostic, tables, transforms
from sdax_hamilton_ir.transforms import ColumnRef, Parameter, Query, infer, output_schema

from ..rules import rules_of
from .table import Promise, Table, query_of

Schemas = Mapping[str, tables.Schema | None]

_KEEP_ROWS_WHOLE = (
    *(transforms.Filter, transforms.Sort, transforms.Limit),
    *(transforms.Distinct, transforms.Deduplicate, transforms.Drop),
)


@frozen
class Claim:
    """`query` gives the table that `promise` is made of. The caller returns it as `outputs`."""

    promise: Promise
    query: Query
    outputs: tuple[str, ...]


def promised(table: Table, subject: str, schema: tables.Schema | None) -> Table:
    """The columns of `table` that `schema` declares, with a note that they are to fit it."""
    if schema is None:
        return table
    chosen = table.select(schema.by_name)
    chosen._promise = Promise(subject, schema, chosen._step.span)
    return chosen


def claims_of(outputs: Mapping[str, Table], parameters: Iterable[Parameter]) -> tuple[Claim, ...]:
    returned: dict[Table, tuple[str, ...]] = {}
    for name, table in outputs.items():
        while table._promise:
            returned[table] = (*returned.get(table, ()), name)
            [table] = table._sources
    order, _ = dependency_order(outputs.values(), lambda table: table._sources)
    return tuple(
        Claim(
            table._promise, query_of({"": table._sources[0]}, parameters), returned.get(table, ())
        )
        for table in order
        if table._promise
    )


def adopted(outputs: Mapping[str, Table], argument: Table) -> tables.Schema | None:
    """The schema for an argument that is only ever passed to functions that declare that one."""
    order, _ = dependency_order(outputs.values(), lambda table: table._sources)
    asked = [t._promise.schema if t._promise else None for t in order if argument in t._sources]
    return asked[0] if len(set(asked)) == 1 and argument not in outputs.values() else None


def prove(caller: str, claims: Iterable[Claim], arguments: Schemas, results: Schemas) -> None:
    """Raises `GraphError` for the first claim that the caller's schemas leave in doubt."""
    for claim in claims:
        promise, inference = claim.promise, infer(claim.query, arguments)
        if inference.diagnostics:
            raise GraphError(inference.diagnostics)
        left = promise.schema
        doubts: list[str] = []
        if inference.program:
            # A portable function can't tell NaN from null.
            given = output_schema(inference.program, finite=True)
            doubts += _misfits(given, left)
            left = tables.unproven(evolve(given, checks=_kept_checks(claim.query, arguments)), left)
        for checked in filter(None, map(results.get, claim.outputs)):
            left = tables.unproven(checked, left)
        if doubts := doubts or list(_demands(left)):
            fault = diagnostic(
                "unchecked-call",
                f"inside {caller!r}, nothing holds {promise.subject} to {promise.schema}: "
                + "; ".join(doubts),
                (promise.span, "called here"),
                (promise.schema.span, "declared here"),
                remedy=f"Make the called function a node of its own, or declare the same on the "
                f"table that {caller!r} passes to it or returns from it.",
            )
            raise GraphError([fault])


def _misfits(given: tables.Schema, wanted: tables.Schema) -> Iterator[str]:
    for misfit in tables.misfits(given, wanted):
        if misfit.given is None:
            yield f"{misfit.wanted.name!r} is missing"
        elif misfit.reason == "type":
            yield f"{misfit.wanted.name!r} is {misfit.given.type}, not {misfit.wanted.type}"


def _demands(schema: tables.Schema) -> Iterator[str]:
    for column in schema.columns:
        for rule in rules_of(column):
            is_constraint = isinstance(rule.test, tables.Constraint)
            yield f"{column.name!r} may {f'fail {rule.test}' if is_constraint else 'have nulls'}"
    yield from (f"a row may fail {check.name}" for check in schema.checks)


def _kept_checks(query: Query, arguments: Schemas) -> tuple[tables.RowCheck, ...]:
    """The row checks of an argument that still hold, since the query only passes its rows on."""
    step, changed = query.steps[query.outputs[0].step], set[str]()
    while not isinstance(step, transforms.Input):
        if isinstance(step, transforms.Select | transforms.WithColumns):
            changed |= {c.name for c in step.columns if not _is_unchanged(c)}
        elif not isinstance(step, _KEEP_ROWS_WHOLE):
            return ()
        step = query.steps[step.inputs[0]]
    checks = schema.checks if (schema := arguments.get(step.name)) else ()
    return tuple(check for check in checks if changed.isdisjoint(check.predicate.columns))


def _is_unchanged(column: transforms.Named) -> bool:
    last = column.expression.terms[-1]
    return isinstance(last, ColumnRef) and last.name == column.name

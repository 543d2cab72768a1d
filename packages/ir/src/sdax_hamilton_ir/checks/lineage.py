"""Does each column's lineage name a real column upstream?"""

from collections.abc import Iterator

from ..diagnostics import Diagnostic, diagnostic, suggestion
from ..graph import Graph, Node
from ..plan import Plan
from ..tables import Column, Lineage, Schema
from ..types import Instance, Table, Type, Union, Unknown, tables_in
from ..walks import dependency_order

_FRAMES = ("DataFrame", "LazyFrame", "Table")
_EVERYTHING = -1


def check_lineage(plan: Plan, whole: Graph) -> Iterator[Diagnostic]:
    claims = [
        (node, column, lineage)
        for node in plan.graph.nodes
        for table in tables_in(node.type)
        if table.schema and not table.scan
        for column in table.schema.columns
        for lineage in column.lineage
    ]
    if not claims:
        return
    bits = {lineage: 1 << n for n, lineage in enumerate({claim[2] for claim in claims})}
    upstream = _upstream(whole, bits)
    for node, column, lineage in claims:
        if lineage.among is not None and lineage.column not in lineage.among:
            remedy = suggestion(lineage.column, lineage.among, "Name one of its columns.")
            yield _fault(node, column, lineage, "that schema has no such column", remedy)
        elif not upstream[node.name] & bits[lineage]:
            remedy = "Name a column of a schema that this node, or one before it, takes."
            yield _fault(node, column, lineage, "no table upstream has that column", remedy)


def _upstream(graph: Graph, bits: dict[Lineage, int]) -> dict[str, int]:
    """For each node, the bits of the columns that may reach it."""

    def offered(term: Type) -> int:
        schemas = (table.schema for table in tables_in(term) if table.schema)
        return sum({bits.get(name, 0) for schema in schemas for name in _names(schema)})

    order, _ = dependency_order(
        graph.by_name, lambda name: graph[name].dependencies if name in graph else ()
    )
    reaching: dict[str, int] = {}
    leaving: dict[str, int] = {}
    for node in (graph[name] for name in order if name in graph):
        found = 0
        for binding in node.bindings:
            found |= offered(binding.type)
            if _is_untyped_frame(binding.type) and not any(
                any(table.schema for table in tables_in(graph[name].type))
                for leaf in binding.leaves()
                if (name := getattr(leaf, "name", "")) in graph
            ):
                found = _EVERYTHING
        for name in node.dependencies:
            found |= leaving.get(name, 0)
        reaching[node.name], leaving[node.name] = found, found | offered(node.type)
    return reaching


def _names(schema: Schema) -> Iterator[Lineage]:
    """Every way to refer to the columns of `schema`."""
    for column in schema.columns:
        yield from column.lineage
        yield from (Lineage(name, column.name) for name in (schema.name, *schema.bases))


def _is_untyped_frame(term: Type) -> bool:
    match term:
        case Union(members):
            return any(map(_is_untyped_frame, members))
        case Instance(name, args):
            return name.endswith(_FRAMES) or any(map(_is_untyped_frame, args))
        case Table(schema=schema):
            return schema is None
    return isinstance(term, Unknown)


def _fault(node: Node, column: Column, lineage: Lineage, problem: str, remedy: str) -> Diagnostic:
    return diagnostic(
        "unknown-lineage",
        f"the column {column.name!r} of {node.name!r} is said to come from {lineage}, "
        f"but {problem}",
        (column.span, f"names {lineage}"),
        (node.type_span or node.span, "given here"),
        remedy=remedy,
    )

"""Which columns each column is made from."""

from collections.abc import Iterator, Mapping

from attrs import frozen

from ..diagnostics import diagnostic, suggestion
from ..errors import GraphError
from ..graph import Node, Ref, Value
from ..operations import Projection, Transform
from ..tables import Column, Lineage, Schema
from ..walks import dependency_order, typed_leaves
from .columns import labelled_columns
from .queries import Document, require_known, running_nodes


@frozen(order=True)
class ColumnRef:
    """A column of the table that a node gives, or that an input is.

    Where it is a record or tuple of tables, `column` starts with the table's key and a dot.
    """

    name: str
    column: str

    def __str__(self) -> str:
        return f"{self.name}[{self.column!r}]"


def column_lineage(document: Document) -> dict[ColumnRef, tuple[ColumnRef, ...]]:
    """Each declared column, with those that it is made from directly.

    A column comes from those that its `lineage` names, in the nearest tables upstream that have
    them. One that a node takes and gives under the same schema, or an inherited one, comes from
    itself. A portable node's lineage is inferred from its query. Nothing is guessed from names
    alone.
    """
    nodes = running_nodes(document)
    tracer = _Tracer(nodes)
    found: dict[ColumnRef, tuple[ColumnRef, ...]] = {}
    for node in nodes.values():
        for taken in tracer.taken[node.name].values():
            for reference, _ in taken:
                found.setdefault(reference, ())
        made = _inferred(node, nodes) or [
            (label, tracer.parents(node, schema, column))
            for label, schema, column in labelled_columns(node.type)
        ]
        for name, parents in made:
            child = ColumnRef(node.name, name)
            found.update({parent: () for parent in parents if parent not in found})
            found[child] = tuple(dict.fromkeys((*found.get(child, ()), *parents)))
    return found


def upstream_columns(document: Document, name: str, column: str) -> tuple[ColumnRef, ...]:
    """Every column that this one is made from, each after its own sources.

    Raises:
        GraphError: If there is no such column.
    """
    parents = _lineage_with(document, start := ColumnRef(name, column))
    return tuple(dependency_order(parents[start], parents.__getitem__)[0])


def downstream_columns(document: Document, name: str, column: str) -> tuple[ColumnRef, ...]:
    """Every column that is made from this one, each after its own sources.

    Raises:
        GraphError: If there is no such column.
    """
    parents = _lineage_with(document, start := ColumnRef(name, column))
    children: dict[ColumnRef, list[ColumnRef]] = {child: [] for child in parents}
    for child, sources in parents.items():
        for source in sources:
            children[source].append(child)
    return tuple(reversed(dependency_order(children[start], children.__getitem__)[0]))


def _lineage_with(document: Document, wanted: ColumnRef) -> dict[ColumnRef, tuple[ColumnRef, ...]]:
    require_known(document, [wanted.name])
    if wanted not in (parents := column_lineage(document)):
        known = (other.column for other in parents if other.name == wanted.name)
        remedy = suggestion(wanted.column, known, "Name a column that its schema declares.")
        message = f"{wanted.name!r} has no column {wanted.column!r}"
        raise GraphError([diagnostic("unknown-name", message, remedy=remedy)])
    return parents


def _inferred(node: Node, nodes: Mapping[str, Node]) -> list[tuple[str, tuple[ColumnRef, ...]]]:
    """The lineage of a portable node, or of one table that is taken from its several."""
    maker, output = node, None
    if isinstance(node.operation, Projection) and node.dependencies:
        maker, output = nodes.get(node.dependencies[0], node), node.operation.key
    if not isinstance(maker.operation, Transform) or (maker is not node and output is None):
        return []
    sources = {b.parameter: b.argument.name for b in maker.bindings if isinstance(b.argument, Ref)}
    made = {
        f"{x.output}.{x.column}" if x.output and output is None else x.column: x.origins
        for x in maker.operation.lineage
        if output in (None, x.output)
    }
    # A plan drops the columns that nothing reads.
    kept = [label for label, *_ in labelled_columns(node.type) if label in made] or made
    return [
        (
            label,
            tuple(ColumnRef(sources[x.input], x.column) for x in made[label] if x.input in sources),
        )
        for label in kept
    ]


def _identities(schema: Schema, column: Column) -> Iterator[Lineage]:
    return (Lineage(name, column.name) for name in (schema.name, *schema.bases))


class _Tracer:
    def __init__(self, nodes: Mapping[str, Node]) -> None:
        self._nodes = nodes
        self._nearest: dict[Lineage, dict[str, tuple[ColumnRef, ...]]] = {}
        self.taken = {name: self._taken_by(node) for name, node in nodes.items()}

    def parents(self, node: Node, schema: Schema, column: Column) -> tuple[ColumnRef, ...]:
        taken = self.taken[node.name]
        found = [
            reference
            for identity in _identities(schema, column)
            for reference, source in taken.get(identity, ())
            if source.lineage == column.lineage
        ]
        found = found or [x for claim in column.lineage for x in self._find(claim, node.name)]
        return tuple(dict.fromkeys(found))

    def _taken_by(self, node: Node) -> dict[Lineage, list[tuple[ColumnRef, Column]]]:
        """The columns that reach a node, under the schemas of both ends of each edge."""
        taken: dict[Lineage, list[tuple[ColumnRef, Column]]] = {}
        for leaf, wanted in (pair for binding in node.bindings for pair in typed_leaves(binding)):
            if isinstance(leaf, Value):
                continue
            producer = self._nodes.get(leaf.name)
            for term in (wanted, producer.type) if producer else (wanted,):
                for label, schema, column in labelled_columns(term):
                    entry = ColumnRef(leaf.name, label), column
                    for identity in _identities(schema, column):
                        taken.setdefault(identity, []).append(entry)
        return taken

    def _find(self, claim: Lineage, start: str) -> tuple[ColumnRef, ...]:
        nearest = self._nearest.setdefault(claim, {})

        def further(name: str) -> list[str]:
            if name in nearest or claim in self.taken[name]:
                return []
            return [other for other in self._nodes[name].dependencies if other in self._nodes]

        for name in dependency_order([start], further)[0]:
            if name not in nearest:
                found = [reference for reference, _ in self.taken[name].get(claim, ())]
                found += (x for other in further(name) for x in nearest.get(other, ()))
                nearest[name] = tuple(dict.fromkeys(found))
        return nearest[start]

"""What a graph or plan takes and gives, and what depends on what."""

from collections.abc import Iterable, Mapping, Sequence

from ..diagnostics import diagnostic, suggestion
from ..errors import raise_if_any
from ..graph import Graph, Node
from ..plan import Input, Plan
from ..selection import _demands
from ..walks import dependency_order

Document = Graph | Plan


def graph_of(document: Document) -> Graph:
    return document.graph if isinstance(document, Plan) else document


def running_nodes(document: Document) -> dict[str, Node]:
    """The nodes that the config does not replace, each after its dependencies."""
    graph = graph_of(document)
    nodes = {node.name: node for node in graph.nodes if node.name not in graph.config}
    order, _ = dependency_order(
        nodes, lambda name: nodes[name].dependencies if name in nodes else ()
    )
    return {name: nodes[name] for name in order if name in nodes}


def outputs(document: Document) -> tuple[str, ...]:
    """A plan's outputs, or each node of a graph that can be selected."""
    if isinstance(document, Plan):
        return document.outputs
    return tuple(node.name for node in document.nodes if not node.internal)


def inputs(document: Document) -> tuple[Input, ...]:
    """A plan's inputs, or those that some node of a graph takes."""
    if isinstance(document, Plan):
        return document.inputs
    demands, required = _demands(running_nodes(document).values())
    return tuple(
        Input(name, tuple(demands[name]), name in required)
        for name in sorted(demands)
        if name not in document and name not in document.config
    )


def upstream(document: Document, *names: str) -> tuple[str, ...]:
    """The nodes, inputs and config keys that `names` depend on, each after its own dependencies.

    Raises:
        GraphError: If a name is unknown.
    """
    edges = {name: node.dependencies for name, node in running_nodes(document).items()}
    return tuple(_reached(document, names, edges))


def downstream(document: Document, *names: str) -> tuple[str, ...]:
    """The nodes that depend on `names`, each after its own dependencies.

    Raises:
        GraphError: If a name is unknown.
    """
    edges: dict[str, list[str]] = {}
    for node in running_nodes(document).values():
        for dependency in node.dependencies:
            edges.setdefault(dependency, []).append(node.name)
    return tuple(reversed(_reached(document, names, edges)))


def require_known(document: Document, names: Iterable[str]) -> None:
    graph = graph_of(document)
    referred_to = (name for node in graph.nodes for name in node.dependencies)
    known = {*graph.by_name, *graph.config, *referred_to, *outputs(document)}
    raise_if_any(
        diagnostic(
            "unknown-name",
            f"there is no node, input or config key {name!r}",
            remedy=suggestion(name, known, "Check the name, and the config."),
        )
        for name in names
        if name not in known
    )


def _reached(
    document: Document, names: Sequence[str], edges: Mapping[str, Sequence[str]]
) -> list[str]:
    require_known(document, names)
    first = (neighbour for name in names for neighbour in edges.get(name, ()))
    return dependency_order(first, lambda name: edges.get(name, ()))[0]

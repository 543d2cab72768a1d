"""Finding the nodes that act on our validators' results."""

from collections.abc import Iterator

from sdax_hamilton_ir import Gate, Graph, Node, Validation


def gates_of(graph: Graph, validator: str) -> Iterator[Node]:
    """The nodes that act on the result of a validator of this name."""
    for node in graph.nodes:
        if isinstance(node.operation, Gate):
            inputs = (graph[name].operation for name in node.dependencies if name in graph)
            if any(isinstance(each, Validation) and each.validator == validator for each in inputs):
                yield node

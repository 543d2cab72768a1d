"""Config keys that take the place of nodes."""

from collections.abc import Iterator

from ..diagnostics import Diagnostic, diagnostic
from ..graph import Graph
from ..liveness import MISSING
from ..operations import Gate
from ..plan import Plan
from ..types import mismatch


def check_replacements(graph: Graph) -> Iterator[Diagnostic]:
    """Config may replace any node but a resource or part of a validation."""
    for node in (graph[name] for name in graph.config if name in graph):
        if node.ownership:
            yield diagnostic(
                "config-replaces-resource",
                f"the config key {node.name!r} would replace a resource",
                (node.span, "acquired here"),
                remedy="To pass in your own, name it in override_nodes.",
            )
        elif node.internal or isinstance(node.operation, Gate):
            yield diagnostic(
                "gate-bypass",
                f"the config key {node.name!r} would bypass a validation",
                (node.span, "validated here"),
                remedy="Remove the key, or replace one of the node's inputs.",
            )


def check_replaced_types(plan: Plan, whole: Graph) -> Iterator[Diagnostic]:
    """An output has no consumer to hold it to a type, so the replaced node does."""
    for name in plan.outputs:
        if name in whole and (fixed := plan.graph.config.get(name)) and fixed.value is not MISSING:
            node = whole[name]
            if found := mismatch(fixed.value, node.type):
                yield diagnostic(
                    "config-mismatch",
                    f"the config value {name!r} does not fit the node that it replaces: {found}",
                    (node.type_span or node.span, f"declared as {node.type}"),
                    remedy="Change the config value, or the annotation.",
                )

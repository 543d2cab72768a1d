"""The frontend's passes, in order: discover, expand, lift, target, relay and extend."""

from collections.abc import Mapping, Sequence
from types import ModuleType
from typing import Any

from sdax_hamilton_ir import (
    Diagnostic,
    Graph,
    GraphError,
    Node,
    Profiles,
    Value,
    check_replacements,
    diagnostic,
)

from .discovery import declarations, shutdown_functions
from .expansion import Expander
from .lifting import lift
from .relaying import mark_borrowers, mark_internal, relay_types, without_spare_inputs
from .signatures import Signatures
from .steps import Step
from .targeting import Targeting


def build(modules: Sequence[ModuleType], config: Mapping[str, Any], profiles: Profiles) -> Graph:
    for module in modules:
        if not isinstance(module, ModuleType):
            raise TypeError(f"Expected modules, but got a {type(module).__name__}.")
    signatures = Signatures(profiles)
    expander = Expander(signatures, profiles)
    nodes: dict[str, Node] = {}
    steps: dict[str, Step] = {}
    duplicates = []
    for function in declarations(modules):
        for generated in expander.expand(function, config):
            step = expander.ledger.step_of(generated)
            node = lift(generated, step, signatures)
            if node.name not in nodes:
                nodes[node.name], steps[node.name] = node, step
            elif node.name not in config:
                duplicates.append(_duplicate(node, nodes[node.name]))

    targeting = Targeting(nodes, steps, signatures)
    targeting.apply_policies()
    targeting.check_resources()
    for function in shutdown_functions(modules, targeting.callers, expander.shutdowns):
        targeting.apply_shutdown(function)
    relay_types(nodes)
    mark_internal(nodes)
    mark_borrowers(nodes, steps)

    fixed = {name: Value.of(value) for name, value in config.items()}
    graph = Graph(tuple(nodes.values()), fixed, tuple(dict.fromkeys(expander.inactive)))
    if faults := [*expander.faults, *duplicates, *targeting.faults, *check_replacements(graph)]:
        raise GraphError(faults) from expander.cause
    for profile in profiles:
        graph = profile.extend(graph)
    return without_spare_inputs(graph, steps)


def _duplicate(node: Node, earlier: Node) -> Diagnostic:
    return diagnostic(
        "duplicate-node",
        f"{node.name!r} is defined more than once",
        (node.span, "defined here"),
        (earlier.span, "and here"),
        remedy="Rename one, or choose between them with @config.when.",
    )

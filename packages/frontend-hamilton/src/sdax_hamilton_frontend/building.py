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

from .delegation import helper_faults
from .discovery import declarations, may_be_a_helper, shutdown_functions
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
    functions = declarations(modules)
    declared = {f.__name__.partition("__")[0] for f in functions if not may_be_a_helper(f)}
    expander = Expander(signatures, profiles, declared)
    nodes: dict[str, Node] = {}
    steps: dict[str, Step] = {}
    faults: list[Diagnostic] = []
    for function in functions:
        for generated in expander.expand(function, config):
            step = expander.ledger.step_of(generated)
            node = lift(generated, step, signatures)
            faults += helper_faults(step, signatures)
            if node.name not in nodes:
                nodes[node.name], steps[node.name] = node, step
            elif node.name not in config and not may_be_a_helper(function):
                faults.append(_duplicate(node, nodes[node.name]))

    targeting = Targeting(nodes, steps, signatures)
    targeting.apply_policies()
    targeting.check_resources()
    shutdowns = shutdown_functions(modules, targeting.callers, expander.shutdowns)
    for function in shutdowns:
        targeting.apply_shutdown(function)
    for function in shutdowns:
        targeting.check_reached(function)
    relay_types(nodes)
    mark_internal(nodes)
    mark_borrowers(nodes, steps)

    fixed = {name: Value.of(value) for name, value in config.items()}
    graph = Graph(tuple(nodes.values()), fixed, tuple(dict.fromkeys(expander.inactive)))
    if faults := [*expander.faults, *faults, *targeting.faults, *check_replacements(graph)]:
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

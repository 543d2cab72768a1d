"""Nodes that only pass a value on: gates, and the inputs and constants of subdags.

Hamilton guesses their types. Here they take on those of their neighbours, so that a mismatch is
reported between the two functions that the user wrote.
"""

from collections import Counter
from collections.abc import Mapping
from typing import NamedTuple

from attrs import evolve

from sdax_hamilton_ir import (
    Binding,
    Constant,
    Gate,
    Graph,
    Node,
    Projection,
    Ref,
    Validation,
    Value,
    dependency_order,
    typed_leaves,
    types,
)

from .judging import Judge
from .steps import Step, same


class _Use(NamedTuple):
    user: str
    binding: Binding
    wanted: types.Type


_Uses = list[_Use]


def relay_types(nodes: dict[str, Node]) -> None:
    relays = {name: node.dependencies[:1] for name, node in nodes.items() if _is_relay(node)}
    if not relays:
        return
    order = [n for n in dependency_order(relays, lambda n: relays.get(n, ()))[0] if n in relays]
    uses: dict[str, _Uses] = {name: [] for name in relays}
    for node in nodes.values():
        if node.name not in relays:
            _note_uses(node, uses)
    fed = set()
    for name in order:
        for source in relays[name]:
            if source in fed or (source in nodes and source not in relays):
                fed.add(name)
                nodes[name] = _like_its_source(nodes[name], nodes[source])
    for name in reversed(order):
        if name not in fed and (uses[name] or isinstance(nodes[name].operation, Gate)):
            nodes[name] = _as_it_is_used(nodes[name], uses[name])
            if _has_rival_defaults(nodes[name], uses[name]):
                _bypass(nodes[name], nodes, uses)
            else:
                _note_uses(nodes[name], uses)


def _is_relay(node: Node) -> bool:
    passes_on = node.function.target is same or isinstance(node.function.target, Judge)
    return passes_on and isinstance(node.operation, Projection | Constant | Gate)


def _note_uses(node: Node, uses: Mapping[str, _Uses]) -> None:
    for binding in node.bindings:
        for leaf, wanted in typed_leaves(binding):
            if not isinstance(leaf, Value) and leaf.name in uses:
                uses[leaf.name].append(_Use(node.name, binding, wanted))


def _like_its_source(relay: Node, source: Node) -> Node:
    return evolve(relay, type=source.type, type_span=source.type_span or source.span)


def _as_it_is_used(relay: Node, uses: _Uses) -> Node:
    """An input is optional if all its users have the same default, as they would see no relay."""
    if not uses:
        return relay
    _, first, wanted = next((u for u in uses if not isinstance(u.wanted, types.Unknown)), uses[0])
    binding = evolve(relay.bindings[0], type=wanted, span=first.span)
    if isinstance(binding.argument, Ref) and all(_same_default(u.binding, first) for u in uses):
        binding = evolve(binding, optional=True, default=first.default)
    agreed = all(use.wanted == wanted for use in uses)
    return evolve(relay, type=wanted if agreed else types.Within(wanted), bindings=(binding,))


def _has_rival_defaults(relay: Node, uses: _Uses) -> bool:
    """Could each user do without the input, though no one default would serve them all?"""
    if not (isinstance(relay.operation, Projection) and relay.dependencies):
        return False
    optional = all(u.binding.optional and isinstance(u.binding.argument, Ref) for u in uses)
    return optional and not relay.bindings[0].optional


def _bypass(relay: Node, nodes: dict[str, Node], uses: Mapping[str, _Uses]) -> None:
    """Its users read its source directly, so that each can fall back on its own default."""
    (source,) = relay.dependencies
    for use in uses[relay.name]:
        user, direct = nodes[use.user], evolve(use.binding, argument=Ref(source))
        bindings = (direct if b.parameter == direct.parameter else b for b in user.bindings)
        nodes[use.user] = evolve(user, bindings=tuple(bindings))
        if source in uses:
            uses[source].append(use._replace(binding=direct))


def _same_default(one: Binding, other: Binding) -> bool:
    if not (one.default and other.default and isinstance(one.argument, Ref)):
        return False
    a, b = one.default.value, other.default.value
    return a is b or (type(a) is type(b) and isinstance(a, str | int | float) and a == b)


def without_spare_inputs(graph: Graph, steps: Mapping[str, Step]) -> Graph:
    """As in Hamilton, a subdag's input is a node only if something uses it."""
    optional = {name for name, step in steps.items() if step.only_if_used and name in graph}
    if not optional:
        return graph
    uses = Counter(name for node in graph.nodes for name in node.dependencies)
    spare = [name for name in optional if not uses[name]]
    for name in spare:
        uses.subtract(sources := graph[name].dependencies)
        spare += (source for source in sources if source in optional and not uses[source])
    dropped = set(spare)
    return evolve(graph, nodes=tuple(node for node in graph.nodes if node.name not in dropped))


def mark_internal(nodes: dict[str, Node]) -> None:
    """A gate's evidence, and the value before it has been let through."""
    for node in [node for node in nodes.values() if isinstance(node.operation, Validation | Gate)]:
        unvalidated = node.dependencies[:1]
        for name in unvalidated if isinstance(node.operation, Gate) else (node.name, *unvalidated):
            if name in nodes and not nodes[name].internal:
                nodes[name] = evolve(nodes[name], internal=True)


def mark_borrowers(nodes: dict[str, Node], steps: Mapping[str, Step]) -> None:
    """What a decorator makes of its own function's resource may be that resource in disguise."""
    if not any(node.ownership for node in nodes.values()):
        return
    held = set()
    order, _ = dependency_order(nodes, lambda n: nodes[n].dependencies if n in nodes else ())
    for node in (nodes[name] for name in order if name in nodes):
        step, lenders = steps[node.name], [name for name in node.dependencies if name in held]
        if step.borrows is None and any(steps[name].origin is step.origin for name in lenders):
            node = nodes[node.name] = evolve(node, borrows=True)
        if node.ownership or (node.borrows and lenders):
            held.add(node.name)

"""What changed between two graphs or plans, and whether it could break their users."""

from collections.abc import Callable, Iterator, Mapping

from attrs import evolve

from ..graph import Graph, Node, Ref, Value
from ..operations import Transform
from ..plan import Plan
from ..types import Type, tables_in
from ..walks import fan_out_scopes, lenders
from .changes import Change, differ, given_type_changes, taken_type_changes
from .queries import Document, graph_of, inputs, outputs, running_nodes, upstream


def diff(old: Document, new: Document) -> tuple[Change, ...]:
    """Every change from `old` to `new`, the breaking ones first.

    A change is breaking unless it can be shown that each run of `old` still works, and gives
    values of the old types. Each public node of a graph counts as an output. Moved source lines
    are no change, and the IR does not hold the bodies of functions.

    Raises:
        TypeError: If one is a graph and the other a plan.
    """
    if isinstance(old, Plan) != isinstance(new, Plan):
        raise TypeError("Compare two graphs or two plans. `select` makes a plan from a graph.")
    if old == new:
        return ()
    before, after = _Side(old), _Side(new)
    changes = (change for compare in _PASSES for change in compare(before, after))
    return tuple(sorted(dict.fromkeys(changes), key=lambda c: (not c.breaking, c.name)))


class _Side:
    def __init__(self, document: Document) -> None:
        self.document = document
        self.graph = graph_of(document)
        self.nodes = running_nodes(document)
        self.outputs = dict.fromkeys(outputs(document))
        self.inputs = {given.name: given for given in inputs(document)}
        overrides = document.overrides if isinstance(document, Plan) else ()
        self.overrides = {given.name: given for given in overrides}
        ordered = Graph(tuple(self.nodes.values()))
        self.held = lenders(Plan(ordered, ()))
        self.scopes = fan_out_scopes(ordered.nodes)

    def type_of(self, name: str) -> Type | None:
        if name in self.nodes:
            return self.nodes[name].type
        return self.graph.config[name].type if name in self.graph.config else None

    def demands(self, wanted: list[str]) -> dict[str, list[Type]]:
        """The types that each input must have, in a run that gives the `wanted` outputs."""
        taken = tuple(self.inputs.values())
        if isinstance(graph := self.document, Graph) and len(wanted) < len(self.outputs):
            needed = {*wanted, *upstream(graph, *wanted)}
            taken = inputs(evolve(graph, nodes=tuple(n for n in graph.nodes if n.name in needed)))
        return {given.name: [demand.type for demand in given.demands] for given in taken}

    def needs(self, bits: Mapping[str, int]) -> dict[str, tuple[int, int]]:
        """For each output, the inputs that its plan takes and requires, as sums of their bits."""
        if isinstance(self.document, Plan):
            taken = sum(bits[name] for name in self.inputs)
            required = sum(bits[name] for name, given in self.inputs.items() if given.required)
            return dict.fromkeys(self.outputs, (taken, required))
        found = {name: (bits[name], bits[name]) for name in self.inputs}
        for node in self.nodes.values():
            taken = required = 0
            for binding in node.bindings:
                is_optional = binding.optional and isinstance(binding.argument, Ref)
                for leaf in binding.leaves():
                    if not isinstance(leaf, Value) and leaf.name in found:
                        taken |= found[leaf.name][0]
                        if not (is_optional and leaf.name in self.inputs):
                            required |= found[leaf.name][1]
            found[node.name] = taken, required
        return {name: found.get(name, (0, 0)) for name in self.outputs}


def _outputs(old: _Side, new: _Side) -> Iterator[Change]:
    for name in new.outputs:
        if name not in old.outputs:
            yield Change("output-added", name, "is a new output")
    for name in old.outputs:
        if name not in new.outputs:
            yield Change("output-removed", name, "is no longer an output", breaking=True)
            continue
        if (before := old.type_of(name)) and (after := new.type_of(name)):
            yield from given_type_changes(name, before, after)
        if name in new.held and name not in old.held:
            message = "is now a resource, or borrows from one, so only open() can give it"
            yield Change("output-held", name, message, breaking=True)
        if name in new.scopes and name not in old.scopes:
            message = "now has a value for each item of a fan-out, so it can't be selected"
            yield Change("output-fanned-out", name, message, breaking=True)


def _inputs(old: _Side, new: _Side) -> Iterator[Change]:
    """An input matters through the outputs that both sides have, and that need it."""
    names = list(old.inputs | new.inputs)
    bits = {name: 1 << position for position, name in enumerate(names)}
    before, after = old.needs(bits), new.needs(bits)
    required = dropped = kept = 0
    common = [output for output in before if output in after]
    for output in common:
        (took, needed), (takes, needs) = before[output], after[output]
        kept |= took & takes
        for name in _named(needs & ~needed & ~required, names):
            message = f"is now a required input of {output!r}"
            yield Change("input-required", name, message, breaking=True)
        for name in _named(took & ~takes & ~dropped, names):
            message = f"is no longer an input of {output!r}, so a run that passes it is refused"
            yield Change("input-removed", name, message, breaking=True)
        required |= needs & ~needed
        dropped |= took & ~takes
    for name, bit in bits.items():
        if name not in old.inputs and not bit & required:
            yield Change("input-added", name, "is a new input, which no old output requires")
        elif name not in new.inputs and not bit & dropped:
            yield Change("input-removed", name, "is no longer an input")
        elif bit & kept and old.inputs[name].required > new.inputs[name].required:
            yield Change("input-optional", name, "is now an optional input")
    was, now = old.demands(common), new.demands(common)
    for name in _named(kept, names):
        yield from taken_type_changes(name, was.get(name, []), now.get(name, []))


def _named(bits: int, names: list[str]) -> Iterator[str]:
    while bits:
        position = bits.bit_length() - 1
        bits ^= 1 << position
        yield names[position]


def _overrides(old: _Side, new: _Side) -> Iterator[Change]:
    for name in old.overrides | new.overrides:
        before, after = old.overrides.get(name), new.overrides.get(name)
        if after is None:
            yield Change("override-removed", name, "can no longer be overridden", breaking=True)
        elif after.required and not (before and before.required):
            yield Change("override-required", name, "must now be overridden", breaking=True)
        elif before:
            was, now = ([demand.type for demand in given.demands] for given in (before, after))
            yield from taken_type_changes(name, was, now)


def _nodes(old: _Side, new: _Side) -> Iterator[Change]:
    operations = (node.operation for side in (old, new) for node in side.nodes.values())
    fused = {name for x in operations if isinstance(x, Transform) for name in x.fused}
    for name in old.nodes | new.nodes:
        before, after = old.nodes.get(name), new.nodes.get(name)
        if before == after or name in fused:
            continue
        if before and after:
            shown = name in old.outputs and name in new.outputs
            if aspects := list(_differing(before, after, with_type=not shown)):
                yield Change("node-changed", name, f"has changed its {', '.join(aspects)}")
        elif after and not after.internal and name not in new.outputs:
            yield Change("node-added", name, "is a new node")
        elif before and not before.internal and name not in old.outputs:
            yield Change("node-removed", name, "is no longer a node")


def _differing(old: Node, new: Node, *, with_type: bool) -> Iterator[str]:
    for aspect, read in _ASPECTS.items():
        if (with_type or aspect != "type") and differ(read(old), read(new)):
            yield aspect


def _config(old: _Side, new: _Side) -> Iterator[Change]:
    for name in {**old.graph.config, **new.graph.config}:
        was, now = (side.graph.config.get(name) for side in (old, new))
        if not (was and now):
            yield Change(
                "config-changed", name, f"is {'now' if now else 'no longer'} in the config"
            )
        elif was.type != now.type:
            yield Change("config-changed", name, f"is now {now.type} in the config, not {was.type}")


def _parameters(node: Node) -> list[tuple[object, ...]]:
    return [
        (
            *(binding.parameter, binding.type, binding.optional, binding.guards),
            *(leaf.type if isinstance(leaf, Value) else leaf for leaf in binding.leaves()),
        )
        for binding in node.bindings
    ]


def _release(node: Node) -> object:
    shutdown = node.ownership and node.ownership.shutdown
    return node.ownership is None, node.borrows, shutdown and shutdown.policy


_ASPECTS: Mapping[str, Callable[[Node], object]] = {
    "type": lambda node: node.type,
    "parameters": _parameters,
    "operation": lambda node: (node.operation, node.function.mode, node.guards),
    "source": lambda node: [table.scan for table in tables_in(node.type) if table.scan],
    "policy": lambda node: node.policy,
    "ownership": _release,
    "tags": lambda node: {key: tag for key, tag in node.tags.items() if key != "module"},
    "docs": lambda node: node.doc,
}
_PASSES = (_outputs, _inputs, _overrides, _nodes, _config)

"""From a graph and the wanted outputs to a checked plan."""

from collections.abc import Callable, Collection, Iterable, Iterator

from .checks import check_plan
from .checks.names import cycle, unknown_name
from .diagnostics import Diagnostic, diagnostic, suggestion
from .errors import raise_if_any
from .graph import Graph, Node, Ref, Value
from .operations import Gate
from .plan import Demand, Input, Plan
from .walks import dependency_order, near_resources, typed_leaves

Checks = Iterable[Callable[[Plan], Iterable[Diagnostic]]]


def select(
    graph: Graph,
    outputs: Iterable[str],
    *,
    optional_inputs: Iterable[str] = (),
    override_nodes: Iterable[str] = (),
    check_outputs: bool = True,
    checks: Checks = (),
) -> Plan:
    """The plan that computes `outputs`. Raises `GraphError` with every fault in it.

    `checks` run after the IR's own, unless there is a cycle.
    """
    outputs, overridden = tuple(dict.fromkeys(outputs)), dict.fromkeys(override_nodes)
    promised = dict.fromkeys(optional_inputs)
    plan, faults = _draft(graph, outputs, promised, overridden, check_outputs, checks)
    raise_if_any([*_misnamed(graph, plan, promised, overridden), *faults])
    return plan


def check(graph: Graph, checks: Checks = ()) -> tuple[Diagnostic, ...]:
    """Every fault that some selection from `graph` would have, apart from its choice of names."""
    everything = tuple(node.name for node in graph.nodes)
    faults = _draft(graph, everything, (), (), True, checks)[1]
    return tuple(fault for fault in dict.fromkeys(faults) if fault.code != "uncollected-output")


def _draft(
    graph: Graph,
    outputs: tuple[str, ...],
    promised: Collection[str],
    overridden: Collection[str],
    check_outputs: bool,
    checks: Checks,
) -> tuple[Plan, list[Diagnostic]]:
    def runs(name: str) -> bool:
        return name in graph and name not in overridden and name not in graph.config

    order, cycles = dependency_order(
        outputs, lambda name: graph[name].dependencies if runs(name) else ()
    )
    nodes = tuple(graph[name] for name in order if runs(name))
    needed = set(order)
    demands, required = _demands(nodes)
    required.update(outputs, promised)
    inputs = tuple(
        Input(name, tuple(demands.get(name, ())), name in required)
        for name in sorted(needed)
        if name not in graph and name not in graph.config and name not in overridden
    )
    held = near_resources(_ordered_nodes(graph)) if overridden else set()
    overrides = tuple(
        Input(
            name,
            (Demand(graph[name].type, graph[name].type_span), *demands.get(name, ())),
            required=name in needed,
            resource=name in held,
        )
        for name in sorted(overridden)
        if name in graph
    )
    config = {k: v for k, v in graph.config.items() if k in needed and k not in overridden}
    inactive = tuple(i for i in graph.inactive if i.name in needed and i.name not in graph)
    plan = Plan(Graph(nodes, config, inactive), outputs, inputs, overrides, check_outputs)
    faults = [*(cycle(graph, path) for path in cycles), *check_plan(plan, graph)]
    return plan, faults if cycles else [*faults, *(f for check in checks for f in check(plan))]


def _demands(nodes: Iterable[Node]) -> tuple[dict[str, list[Demand]], set[str]]:
    """What `nodes` ask of each name that they refer to, and the names that they require."""
    demands: dict[str, dict[int, Demand]] = {}
    required = set()
    for node in nodes:
        for binding in node.bindings:
            for leaf, wanted in typed_leaves(binding):
                if isinstance(leaf, Value):
                    continue
                known = demands.setdefault(leaf.name, {})
                if id(wanted) not in known:
                    known[id(wanted)] = Demand(wanted, binding.span)
                if not (binding.optional and isinstance(binding.argument, Ref)):
                    required.add(leaf.name)
    return {name: list(known.values()) for name, known in demands.items()}, required


def _ordered_nodes(graph: Graph) -> Iterator[Node]:
    order, _ = dependency_order(
        graph.by_name, lambda n: graph[n].dependencies if n in graph else ()
    )
    return (graph[name] for name in order if name in graph)


def _misnamed(
    graph: Graph, plan: Plan, promised: Iterable[str], overridden: Iterable[str]
) -> Iterator[Diagnostic]:
    public = [node.name for node in graph.nodes if not node.internal]
    known = {*graph.config, *(name for node in graph.nodes for name in node.dependencies)}
    for name in plan.outputs:
        if name not in graph and name not in known:
            yield unknown_name("unknown-output", "output", name, public, graph)
        elif name in graph and graph[name].internal:
            yield diagnostic(
                "internal-node",
                f"{name!r} is internal to a validation, so it can't be an output",
                (graph[name].span, "validated here"),
                remedy="Select the validated node.",
            )
    for name in overridden:
        if name not in graph:
            yield unknown_name("unknown-override", "node to override", name, public, graph)
        elif graph[name].internal or isinstance(graph[name].operation, Gate):
            yield diagnostic(
                "gate-bypass",
                f"overriding {name!r} would bypass its validation",
                (graph[name].span, "validated here"),
                remedy="Override one of its inputs, or a node that depends on it.",
            )
    inputs = [supplied.name for supplied in plan.inputs]
    for name in promised:
        if name not in inputs:
            yield diagnostic(
                "unknown-input",
                f"optional_inputs names {name!r}, which is not an input of this plan",
                remedy=suggestion(name, inputs, "Remove it."),
            )

"""Does each fan-out have one body, which is collected before its values leave it?"""

from collections.abc import Iterator

from ..diagnostics import Diagnostic, diagnostic
from ..graph import Collect, Node
from ..plan import Plan
from ..walks import argument_scopes, dependency_order, fan_out_scopes, lenders

_Scopes = dict[str, tuple[str, ...]]


def check_fan_outs(plan: Plan) -> Iterator[Diagnostic]:
    graph, scopes, held = plan.graph, fan_out_scopes(plan.graph.nodes), lenders(plan)
    for node in graph.nodes:
        yield from _collects(plan, node, scopes, held)
        own = scopes.get(node.name, ())
        for other in argument_scopes(node, scopes) if own else ():
            if own[: len(other)] != other:
                yield diagnostic(
                    "crossed-fan-outs",
                    f"{node.name!r} mixes items of the fan-outs {own[-1]!r} and {other[-1]!r}",
                    (node.span, "takes both"),
                    (graph[other[-1]].span, "fans out here"),
                    remedy="Collect one of them first, or make one fan-out take the other's items.",
                )
    for name in plan.outputs:
        if name in scopes:
            yield diagnostic(
                "uncollected-output",
                f"the output {name!r} has a value for each item of {scopes[name][-1]!r}",
                (graph[name].span, "runs for each item"),
                remedy=f"Select a node that takes `{name}: Collect[...]`.",
            )
    if scopes:
        yield from _waits_for_itself(plan, scopes)


def _collects(
    plan: Plan, node: Node, scopes: _Scopes, held: dict[str, str]
) -> Iterator[Diagnostic]:
    for binding in node.bindings:
        for name in (leaf.name for leaf in binding.leaves() if isinstance(leaf, Collect)):
            if name not in scopes:
                yield diagnostic(
                    "nothing-to-collect",
                    f"{node.name!r} collects {name!r}, which no fan-out in this plan leads to",
                    (binding.span, "collected here"),
                    remedy="Give the parameter a plain type, or return Parallelizable upstream.",
                )
            elif name in held and scopes.get(held[name]) == scopes[name]:
                yield diagnostic(
                    "resource-escapes",
                    f"{node.name!r} collects {name!r}, which is released when its item ends",
                    (binding.span, "collected here"),
                    (plan.graph[held[name]].span, "acquired for each item"),
                    remedy="Collect a value that is computed from the resource.",
                )


def _waits_for_itself(plan: Plan, scopes: _Scopes) -> Iterator[Diagnostic]:
    """A fan-out runs as one step, so its body can't need what is collected from it."""
    needs: dict[tuple[str, bool], list[tuple[str, bool]]] = {}
    for node in plan.graph.nodes:
        own = scopes.get(node.name, ())
        for name in node.dependencies:
            theirs = scopes.get(name, ())
            shared = sum(1 for a, b in zip(own, theirs, strict=False) if a == b)
            user = (own[shared], True) if len(own) > shared else (node.name, False)
            used = (theirs[shared], True) if len(theirs) > shared else (name, False)
            needs.setdefault(user, []).append(used)
    for path in dependency_order(needs, lambda step: needs.get(step, ()))[1]:
        for name in [name for name, is_fan_out in path if is_fan_out][:1]:
            yield diagnostic(
                "fan-out-cycle",
                f"the items of {name!r} need a value that is collected from those same items",
                *((plan.graph[step].span, "part of the cycle") for step, _ in path),
                remedy="Fan out a second time, from the collected values.",
            )

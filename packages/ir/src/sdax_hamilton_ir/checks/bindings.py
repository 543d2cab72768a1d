"""Does each parameter get the type that it asks for?"""

import itertools
from collections.abc import Iterator

from ..diagnostics import Diagnostic, diagnostic
from ..graph import Binding, Node, Ref, Value
from ..liveness import MISSING
from ..plan import Plan
from ..types import Type, Verdict, assignable, mismatch, overlap
from ..walks import typed_leaves
from .columns import column_faults


def check_bindings(plan: Plan) -> Iterator[Diagnostic]:
    graph = plan.graph
    omissible = {supplied.name for supplied in plan.inputs if not supplied.required}
    for node in graph.nodes:
        for binding in node.bindings:
            for leaf, wanted in typed_leaves(binding):
                if isinstance(leaf, Value):
                    yield from _fixed("literal", "the bound value", leaf, wanted, node, binding)
                elif leaf.name in graph:
                    yield from _edge(graph[leaf.name], wanted, node, binding)
                elif (value := graph.config.get(leaf.name)) and isinstance(leaf, Ref):
                    what = f"the config value {leaf.name!r}"
                    yield from _fixed("config", what, value, wanted, node, binding)
                elif leaf.name in omissible and binding.default:
                    yield from _fixed(
                        "default", "the default", binding.default, wanted, node, binding
                    )


def _edge(producer: Node, wanted: Type, node: Node, binding: Binding) -> Iterator[Diagnostic]:
    if assignable(producer.type, wanted) is not Verdict.NO:
        return
    if columns := list(column_faults(producer, wanted, node, binding)):
        yield from columns
    else:
        yield diagnostic(
            "edge-mismatch",
            f"{node.name!r} needs {wanted} for {binding.parameter!r}, "
            f"but {producer.name!r} gives {producer.type}",
            (binding.span or node.span, f"needs {wanted}"),
            (producer.type_span or producer.span, f"gives {producer.type}"),
            remedy="Change one of the annotations, or convert the value in a node between them.",
        )


def _fixed(
    kind: str, what: str, fixed: Value, wanted: Type, node: Node, binding: Binding
) -> Iterator[Diagnostic]:
    if fixed.value is not MISSING and (found := mismatch(fixed.value, wanted)):
        yield diagnostic(
            f"{kind}-mismatch",
            f"{what} does not fit {binding.parameter!r} of {node.name!r}: {found}",
            (binding.span or node.span, f"needs {wanted}"),
            (fixed.span, f"gives {fixed.type}"),
            remedy=f"Change {what}, or the annotation. Values are never converted.",
        )


def check_inputs(plan: Plan) -> Iterator[Diagnostic]:
    for supplied in plan.inputs:
        for first, second in itertools.combinations(supplied.demands, 2):
            if not overlap(first.type, second.type):
                yield diagnostic(
                    "input-conflict",
                    f"the input {supplied.name!r} can't be both {first.type} and {second.type}",
                    (first.span, f"needs {first.type}"),
                    (second.span, f"needs {second.type}"),
                    remedy="Make the annotations agree, or rename one of the parameters.",
                )
                break

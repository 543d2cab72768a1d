"""Tables that are good only during a run, as a Spark frame is while its session is open."""

from collections.abc import Collection

from attrs import evolve

from sdax_hamilton_ir import (
    Binding,
    Function,
    Group,
    Node,
    Plan,
    Ref,
    check_escapes,
    lenders,
    raise_if_any,
    types,
)

from . import frames

OUTPUTS = "(the outputs)"


def collecting(plan: Plan, whole: Collection[str]) -> Plan | None:
    """`plan` with a last node, `OUTPUTS`, that reads such tables and gives every output by name.

    A table that is not in `whole` is read only as far as it is shown. None if there are none.
    """
    held = lenders(plan)
    tables = {x for x in plan.outputs if x in held and frames.is_frame(plan.graph[x].type)}
    if not tables:
        return None
    others = tuple(name for name in plan.outputs if name not in tables)
    raise_if_any(check_escapes(evolve(plan, outputs=others)))

    def collect(values: dict[str, object]) -> dict[str, object]:
        return values | {name: frames.detached(values[name], name in whole) for name in tables}

    everything = Binding("values", Group(tuple(map(Ref, plan.outputs)), plan.outputs))
    last = Node(OUTPUTS, types.ANY, Function.of(collect), (everything,))
    graph = evolve(plan.graph, nodes=(*plan.graph.nodes, last))
    return evolve(plan, graph=graph, outputs=(OUTPUTS,))

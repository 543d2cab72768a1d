"""Runs consecutive portable nodes as one query.

A node joins its consumers when they are all in one group and nobody could tell: it is no output,
neither side has a policy, and no check stands between them.
"""

from typing import cast

from attrs import evolve

from sdax_hamilton_ir import (
    NO_POLICY,
    Binding,
    Node,
    Plan,
    Ref,
    Transform,
    fan_out_scopes,
    tables,
    types,
)
from sdax_hamilton_ir.transforms import MAX_STEPS, Query, infer

from .nodes import table_of
from .proofs import consumers_of, is_seen, program_of, proofs_of, tested_columns
from .rewriting import chained, is_castable, qualified
from .running import Runner


def fuse(plan: Plan) -> Plan:
    consumers, scopes = consumers_of(plan), fan_out_scopes(plan.graph.nodes)
    last: dict[str, str] = {}
    sizes: dict[str, int] = {}
    for node in reversed(plan.graph.nodes):
        if not (isinstance(node.operation, Transform) and node.policy == NO_POLICY):
            continue
        ends = {last.get(consumer.name) for consumer, _ in consumers[node.name]}
        end = ends.pop() if len(ends) == 1 else None
        size = len(node.operation.query.steps)
        if not (
            end
            and sizes[end] + size <= _GROUP_STEPS
            and scopes.get(node.name) == scopes.get(end)
            and _is_unobserved(node, plan)
            and all(_needs_no_guard(node, binding) for _, binding in consumers[node.name])
        ):
            end = node.name
        last[node.name], sizes[end] = end, sizes.get(end, 0) + size
    groups: dict[str, list[Node]] = {}
    for node in plan.graph.nodes:
        groups.setdefault(last.get(node.name, node.name), []).append(node)
    nodes = (n for node in plan.graph.nodes for n in _fused(groups.get(node.name, [])))
    return evolve(plan, graph=evolve(plan.graph, nodes=tuple(nodes)))


# Engines' planners are slower than linear, so a group stays well short of the limit.
_GROUP_STEPS = MAX_STEPS // 4


def _is_unobserved(node: Node, plan: Plan) -> bool:
    if is_seen(node, plan) or node.ownership or not isinstance(node.type, types.Table):
        return False
    if node.type.schema is None or not plan.check_outputs:
        return True
    proven = proofs_of(program_of(node)).get("")
    return proven is not None and not tested_columns(proven, node.type.schema)


def _needs_no_guard(producer: Node, binding: Binding) -> bool:
    given, wanted = table_of(producer.type).schema, table_of(binding.type).schema
    if binding.guards or not isinstance(binding.argument, Ref):
        return False
    if given is None or wanted is None:
        return wanted is None
    changed = [c for c in wanted.columns if given[c.name].type != c.type != tables.ANY]
    widened = all(is_castable(c.type) and given[c.name].type != tables.ANY for c in changed)
    return widened and not tested_columns(given, wanted)


def _fused(group: list[Node]) -> list[Node]:
    if len(group) < 2:
        return group
    queries: dict[str, Query] = {}
    feeds, bindings, schemas = {}, [], {}
    for node in group:
        runner = cast(Runner, node.function.target)
        for binding in node.bindings:
            if isinstance(binding.argument, Ref) and binding.argument.name in queries:
                feeds[node.name, binding.parameter] = binding.argument.name
            else:
                bindings.append(evolve(binding, parameter=qualified(node.name, binding.parameter)))
                schemas[bindings[-1].parameter] = runner.schemas.get(binding.parameter)
        queries[node.name] = runner.query
    try:
        query = chained(queries, feeds)
    except ValueError:  # Together they pass a limit.
        return group
    lineage, fused = infer(query, schemas).lineage, tuple(queries)[:-1]
    runner = evolve(runner, query=query, schemas=schemas, fused=fused)
    engine = next(filter(None, (getattr(n.operation, "engine", None) for n in group)), None)
    return [
        evolve(
            node,
            function=evolve(node.function, target=runner),
            bindings=tuple(bindings),
            operation=Transform(query, lineage, engine=engine, fused=fused),
            borrows=any(member.borrows for member in group),
        )
    ]

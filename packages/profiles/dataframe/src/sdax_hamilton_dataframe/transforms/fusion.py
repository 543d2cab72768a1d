"""Runs consecutive portable nodes as one query.

A node joins its consumers when they are all in one group and nobody could tell: it is no output,
neither side has a policy, and no check stands between them.
"""

from collections.abc import Mapping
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
from sdax_hamilton_ir.transforms import MAX_STEPS, Query

from ..rules import rules_of
from .nodes import table_of
from .rewriting import chained, is_castable, qualified
from .running import Runner


def consumers_of(plan: Plan) -> dict[str, list[tuple[Node, Binding]]]:
    found: dict[str, list[tuple[Node, Binding]]] = {node.name: [] for node in plan.graph.nodes}
    for node in plan.graph.nodes:
        for binding in node.bindings:
            for leaf in binding.leaves():
                found.get(getattr(leaf, "name", ""), []).append((node, binding))
    return found


def tested_columns(known: tables.Schema | None, wanted: tables.Schema | None) -> set[str]:
    """The columns whose data must be looked at, to hold a table that fits `known` to `wanted`."""
    if wanted is None:
        return set()
    left = tables.unproven(known, wanted) if known else wanted
    checked = {name for check in left.checks for name in check.predicate.columns}
    return checked | {column.name for column in left.columns if any(rules_of(column))}


def fuse(plan: Plan, proven: Mapping[str, tables.Schema]) -> Plan:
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
            and _is_unobserved(node, plan, proven)
            and all(_needs_no_guard(node, binding, proven) for _, binding in consumers[node.name])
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


def _is_unobserved(node: Node, plan: Plan, proven: Mapping[str, tables.Schema]) -> bool:
    if node.name in plan.outputs or node.guards or node.repairs or node.ownership:
        return False
    if not isinstance(node.type, types.Table):
        return False
    if node.type.schema is None or _is_inferred(node) or not plan.check_outputs:
        return True
    return node.name in proven and not tested_columns(proven[node.name], node.type.schema)


def _is_inferred(node: Node) -> bool:
    return bool((schema := table_of(node.type).schema) and schema.name == node.name)


def _needs_no_guard(producer: Node, binding: Binding, proven: Mapping[str, tables.Schema]) -> bool:
    given, wanted = table_of(producer.type).schema, table_of(binding.type).schema
    if binding.guards or not isinstance(binding.argument, Ref):
        return False
    if given is None or wanted is None:
        return wanted is None
    if _is_inferred(producer) and wanted != given:
        given = proven[producer.name]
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
    engine = next(filter(None, (getattr(n.operation, "engine", None) for n in group)), None)
    return [
        evolve(
            node,
            function=evolve(node.function, target=evolve(runner, query=query, schemas=schemas)),
            bindings=tuple(bindings),
            operation=Transform(query, engine=engine, fused=tuple(queries)[:-1]),
            borrows=any(member.borrows for member in group),
        )
    ]

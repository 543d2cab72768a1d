"""Marks the nodes that may start Spark jobs, and those whose results live in their inputs."""

import functools

from attrs import evolve

from sdax_hamilton_ir import (
    Collect,
    Constant,
    Function,
    Gate,
    Graph,
    Mode,
    Node,
    Plan,
    Projection,
    Ref,
    Transform,
    Value,
    dependency_order,
    qualified_name,
    typed_leaves,
    types,
)

from ..handles import holds_handle
from ..udfs import UdfStep
from .calls import Call, MovedCall, Planning, Run

_PASSING_ON = Constant | Gate | Projection


def mark(graph: Graph, engine: str | None) -> Graph:
    """A node that takes or gives a handle gets a job, and one that gives a handle borrows."""
    handles = {name for name, value in graph.config.items() if holds_handle(value.type)}
    marked = {}
    order, _ = dependency_order(
        graph.by_name, lambda name: graph[name].dependencies if name in graph else ()
    )
    for node in (graph[name] for name in order if name in graph):
        takes = not handles.isdisjoint(node.dependencies) or any(
            # The driver's engine says what a table is, if no node makes it.
            holds_handle(wanted, tables_are_spark=engine == "spark" and not _is_made(leaf, graph))
            for binding in node.bindings
            for leaf, wanted in typed_leaves(binding)
        )
        # A table that doesn't name its engine has that of its inputs.
        gives = holds_handle(node.type, tables_are_spark=takes) or (
            takes and isinstance(node.operation, _PASSING_ON) and node.type == types.ANY
        )
        if gives:
            handles.add(node.name)
        if takes or gives:
            marked[node.name] = evolve(node, job=_job(node), borrows=node.borrows or gives)
    return evolve(graph, nodes=tuple(marked.get(node.name, node) for node in graph.nodes))


def with_run_job(plan: Plan) -> Plan:
    uses_spark = any(node.job for node in plan.graph.nodes)
    return evolve(plan, jobs=(*plan.jobs, Run)) if uses_spark else plan


def _is_made(leaf: Ref | Collect | Value, graph: Graph) -> bool:
    return not isinstance(leaf, Value) and leaf.name in graph


def _job(node: Node) -> Function | None:
    if isinstance(node.operation, _PASSING_ON):
        return None
    if isinstance(node.operation, Transform) or isinstance(node.function.target, UdfStep):
        return Function.of(Planning)
    kind = MovedCall if node.function.mode is Mode.SYNC else Call
    lasting = node.ownership is not None
    return Function(qualified_name(kind), target=functools.partial(kind, lasting=lasting))

"""What a portable node's tables are sure to be, whatever the data, and which checks that leaves.

A required float column may hold NaN, which a query makes null. So a graph's schemas can be more
hopeful than a run, and a plan's are loosened to what is certain.
"""

from collections.abc import Collection, Mapping

from attrs import evolve

from sdax_hamilton_ir import Binding, Node, Plan, Ref, tables
from sdax_hamilton_ir.transforms import Program, infer, output_schema

from ..rules import rules_of
from .nodes import is_inferred, outputs_of, table_of, taken_schema, with_schemas
from .running import Runner

Consumers = dict[str, list[tuple[Node, Binding]]]


def consumers_of(plan: Plan) -> Consumers:
    found: Consumers = {node.name: [] for node in plan.graph.nodes}
    for node in plan.graph.nodes:
        for binding in node.bindings:
            for leaf in binding.leaves():
                found.get(getattr(leaf, "name", ""), []).append((node, binding))
    return found


def runner_of(node: Node) -> Runner | None:
    return node.function.target if isinstance(node.function.target, Runner) else None


def run_by(node: Node, runner: Runner) -> Node:
    return evolve(node, function=evolve(node.function, target=runner))


def program_of(node: Node) -> Program | None:
    """A portable node's program, if its inputs have schemas. Any float in them may be NaN."""
    if not (runner := runner_of(node)):
        return None
    schemas = {name: s and _nullable(s, _floats(s)) for name, s in runner.schemas.items()}
    return infer(runner.query, schemas).program


def proofs_of(program: Program | None) -> dict[str, tables.Schema]:
    return {name: output_schema(program, name) for name in program.outputs} if program else {}


def is_seen(node: Node, plan: Plan) -> bool:
    """Does anything but its consumers look at a node's result?"""
    return bool(node.name in plan.outputs or node.guards or node.repairs)


def tested_columns(known: tables.Schema | None, wanted: tables.Schema | None) -> set[str]:
    """The columns whose data must be looked at, to hold a table that fits `known` to `wanted`."""
    if wanted is None:
        return set()
    left = tables.unproven(known, wanted) if known else wanted
    checked = {name for check in left.checks for name in check.predicate.columns}
    return checked | {column.name for column in left.columns if any(rules_of(column))}


def allow_for_nan(plan: Plan) -> Plan:
    """Allow the nulls that NaN causes, wherever they break no promise.

    An inferred schema is no promise. A declared one is kept if only portable nodes get the table:
    it lets a float be NaN, and they can't tell NaN from null.
    """
    consumers, before, nodes = consumers_of(plan), plan.graph.by_name, dict(plan.graph.by_name)
    for node in plan.graph.nodes:
        if runner := runner_of(node):
            bindings = tuple(_following(binding, before, nodes) for binding in node.bindings)
            given = {b.parameter: table_of(b.type).schema for b in bindings}
            runner = evolve(runner, schemas={name: given[name] for name in runner.schemas})
            node = run_by(evolve(node, bindings=bindings), runner)
            hidden = not is_seen(node, plan) and all(runner_of(c) for c, _ in consumers[node.name])
            nodes[node.name] = _loosened(node, hidden)
        elif (schema := taken_schema(node, before)) and schema == table_of(node.type).schema:
            nodes[node.name] = with_schemas(node, {"": taken_schema(node, nodes)})
    return evolve(plan, graph=evolve(plan.graph, nodes=tuple(nodes.values())))


def _loosened(node: Node, hidden: bool) -> Node:
    schemas = {}
    for name, proven in proofs_of(program_of(node)).items():
        if schema := table_of(outputs_of(node.type)[name]).schema:
            if is_inferred(schema, node):
                schemas[name] = _nullable(schema, _nulls(proven))
            elif hidden:
                schemas[name] = _nullable(schema, _nulls(proven) & _floats(schema))
    return with_schemas(node, schemas)


def _following(binding: Binding, before: Mapping[str, Node], now: Mapping[str, Node]) -> Binding:
    """A portable node's argument, loosened as its producer was."""
    name = binding.argument.name if isinstance(binding.argument, Ref) else ""
    if name not in before or not (wanted := table_of(binding.type).schema):
        return binding
    old, new = (table_of(nodes[name].type).schema for nodes in (before, now))
    if not old or not new or old == new:
        return binding
    if wanted != old:
        new = _nullable(wanted, (_nulls(new) - _nulls(old)) & _floats(wanted))
    return evolve(binding, type=evolve(table_of(binding.type), schema=new))


def _floats(schema: tables.Schema) -> set[str]:
    return {column.name for column in schema.columns if column.type in tables.FLOATS}


def _nulls(schema: tables.Schema) -> set[str]:
    return {column.name for column in schema.columns if column.nullable}


def _nullable(schema: tables.Schema, names: Collection[str]) -> tables.Schema:
    columns = (evolve(c, nullable=True) if c.name in names else c for c in schema.columns)
    return evolve(schema, columns=tuple(columns))

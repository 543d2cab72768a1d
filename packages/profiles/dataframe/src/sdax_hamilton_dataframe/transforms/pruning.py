"""Has each source and portable node give only the tables and columns that are read or checked."""

from collections.abc import Collection, Iterator, Mapping

from attrs import evolve

from sdax_hamilton_ir import Node, Plan, Ref, tables, types
from sdax_hamilton_ir.transforms import Program, prune, typed

from .nodes import key_of, outputs_of, table_of, taken_schema, whole_of, with_schemas
from .placement import is_source
from .proofs import consumers_of, is_seen, program_of, proofs_of, run_by, runner_of, tested_columns

Columns = Mapping[str, Collection[str]]
"""Names of columns by table. The sole table of a result has the empty name."""


def prune_plan(plan: Plan) -> Plan:
    consumers, nodes = consumers_of(plan), plan.graph.by_name
    reads: dict[tuple[str, str], Columns] = {}
    kept: dict[str, Columns] = {}
    for node in reversed(plan.graph.nodes):
        program = program_of(node)
        uses = [(consumer.name, binding.parameter) for consumer, binding in consumers[node.name]]
        known = proofs_of(program) or _passed_on(node, nodes)
        if known and not is_seen(node, plan) and all(use in reads for use in uses):
            kept[node.name] = _needed(node, known, [reads[use] for use in uses])
            program = program and prune(program, kept[node.name])
        if whole_of(node, nodes) and known:
            columns = kept[node.name][""] if node.name in kept else known[""].by_name
            reads[node.name, node.bindings[0].parameter] = {key_of(node): columns}
        for parameter, names in _arguments_read(node, program, nodes):
            reads[node.name, parameter] = {"": names}
    # A table that is taken from a node is narrower only if that node's result is.
    for node in plan.graph.nodes:
        if (whole := whole_of(node, nodes)) and node.name in kept:
            if whole.name in kept:
                kept[node.name] = {"": kept[whole.name][key_of(node)]}
            else:
                del kept[node.name]
    narrowed = tuple(_narrowed(node, kept, reads) for node in plan.graph.nodes)
    return evolve(plan, graph=evolve(plan.graph, nodes=narrowed))


def _passed_on(node: Node, nodes: Mapping[str, Node]) -> dict[str, tables.Schema]:
    """What needs no test in a table that is read from a source, or taken from a portable node."""
    schema = table_of(node.type).schema
    if schema and (is_source(node) or schema == taken_schema(node, nodes)):
        return {"": evolve(schema, checks=())}
    return {}


def _needed(node: Node, known: Mapping[str, tables.Schema], demands: list[Columns]) -> Columns:
    found = {}
    for name, term in outputs_of(node.type).items():
        table = table_of(term)
        assert table.schema
        needed = {column for demand in demands for column in demand.get(name, ())}
        if table.scan and table.scan.filter:
            needed |= table.schema.by_name.keys() & table.scan.filter.columns
        if needed := needed | tested_columns(known[name], table.schema):
            found[name] = needed
    return found


def _arguments_read(
    node: Node, program: Program | None, nodes: Mapping[str, Node]
) -> Iterator[tuple[str, Collection[str]]]:
    steps = program.steps if program else ()
    inputs = {step.name: step.columns for step in steps if isinstance(step, typed.Input)}
    for binding in node.bindings:
        wanted, argument = table_of(binding.type).schema, binding.argument
        if wanted and isinstance(argument, Ref) and argument.name in nodes:
            sees_all = not program or binding.guards
            used = wanted.by_name if sees_all else inputs.get(binding.parameter, ())
            tested = tested_columns(table_of(nodes[argument.name].type).schema, wanted)
            tested |= tested_columns(evolve(wanted, checks=()), wanted)
            yield binding.parameter, {*used, *tested} or {wanted.columns[0].name}


def _narrowed(
    node: Node, kept: Mapping[str, Columns], reads: Mapping[tuple[str, str], Columns]
) -> Node:
    bindings = []
    for binding in node.bindings:
        table = table_of(binding.type)
        if table.schema and isinstance(binding.argument, Ref) and binding.argument.name in kept:
            schema = _keeping(table, reads[node.name, binding.parameter][""])
            binding = evolve(binding, type=evolve(table, schema=schema))
        bindings.append(binding)
    node = evolve(node, bindings=tuple(bindings))
    if not (wanted := kept.get(node.name)):
        return node
    if runner := runner_of(node):
        node = run_by(node, evolve(runner, wanted=wanted))
    if isinstance(node.type, types.Record):
        fields = tuple(field for field in node.type.fields if field.name in wanted)
        node = evolve(node, type=evolve(node.type, fields=fields))
    given = outputs_of(node.type)
    return with_schemas(node, {n: _keeping(table_of(given[n]), wanted[n]) for n in wanted})


def _keeping(table: types.Table, names: Collection[str]) -> tables.Schema:
    assert table.schema
    return evolve(table.schema, columns=tuple(c for c in table.schema.columns if c.name in names))

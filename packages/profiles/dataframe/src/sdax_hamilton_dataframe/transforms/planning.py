"""Lowers a plan's portable nodes: proves checks, fuses, prunes columns, and scans lazily."""

from collections.abc import Collection, Mapping

from attrs import evolve

from sdax_hamilton_ir import NO_POLICY, Binding, Node, Options, Plan, Ref, Transform, tables, types
from sdax_hamilton_ir.transforms import Program, infer, load_compiler, output_schema, prune, typed

from .fusion import consumers_of, fuse, tested_columns
from .nodes import ANY_FRAME, outputs_of, table_of
from .placement import is_source
from .running import Runner

Proven = dict[str, tables.Schema]


def lower_transforms(plan: Plan, options: Options) -> tuple[Plan, Proven]:
    """The plan to guard and run and, by node, a schema that its result is sure to fit."""
    if not any(isinstance(node.operation, Transform) for node in plan.graph.nodes):
        return plan, {}
    plan = fuse(plan, _proofs(plan))
    proven = _proofs(plan)  # Again, as a fused node has other inputs.
    return _scan_lazily(_prune(plan, proven), options), proven


def _proofs(plan: Plan) -> Proven:
    return {node.name: found for node in plan.graph.nodes if (found := _proven(node))}


def _runner(node: Node) -> Runner | None:
    return node.function.target if isinstance(node.function.target, Runner) else None


def _program(node: Node) -> Program | None:
    return infer(runner.query, runner.schemas).program if (runner := _runner(node)) else None


def _proven(node: Node) -> tables.Schema | None:
    runner = _runner(node)
    if not (runner and "" in outputs_of(node.type)):
        return None
    schemas = {name: schema and _with_nan(schema) for name, schema in runner.schemas.items()}
    if not (program := infer(runner.query, schemas).program):
        return None
    return output_schema(program)


def _with_nan(schema: tables.Schema) -> tables.Schema:
    """On Polars and Arrow, a required float column may hold NaN, which a query makes null."""
    columns = (evolve(c, nullable=c.nullable or c.type in tables.FLOATS) for c in schema.columns)
    return evolve(schema, columns=tuple(columns))


def _prune(plan: Plan, proven: Proven) -> Plan:
    """Each source and portable node gives only the columns that something reads or checks."""
    consumers = consumers_of(plan)
    reads: dict[tuple[str, str], Collection[str]] = {}
    kept: dict[str, Collection[str]] = {}
    for node in reversed(plan.graph.nodes):
        schema, program = table_of(node.type).schema, _program(node)
        demands = [reads.get((c.name, b.parameter)) for c, b in consumers[node.name]]
        unseen = node.name not in plan.outputs and not (node.guards or node.repairs)
        if schema and (program or is_source(node)) and unseen and None not in demands:
            needed = {name for demand in demands for name in demand or ()}
            if (scan := table_of(node.type).scan) and scan.filter:
                needed |= schema.by_name.keys() & scan.filter.columns
            known = proven.get(node.name) if program else evolve(schema, checks=())
            kept[node.name] = needed | tested_columns(known, schema) or {schema.columns[0].name}
        if program:
            program = prune(program, {"": kept[node.name]}) if node.name in kept else program
            inputs = {s.name: s.columns for s in program.steps if isinstance(s, typed.Input)}
        for binding in node.bindings:
            wanted = table_of(binding.type).schema
            source = plan.graph.by_name.get(getattr(binding.argument, "name", ""))
            if wanted and source and isinstance(binding.argument, Ref):
                used = (
                    wanted.by_name
                    if not program or binding.guards
                    else inputs.get(binding.parameter, ())
                )
                tested = tested_columns(table_of(source.type).schema, wanted)
                tested |= tested_columns(evolve(wanted, checks=()), wanted)
                reads[node.name, binding.parameter] = {*used, *tested} or {wanted.columns[0].name}
    nodes = tuple(_narrowed(node, kept, reads) for node in plan.graph.nodes)
    return evolve(plan, graph=evolve(plan.graph, nodes=nodes))


def _narrowed(
    node: Node,
    kept: Mapping[str, Collection[str]],
    reads: Mapping[tuple[str, str], Collection[str]],
) -> Node:
    bindings = tuple(
        evolve(binding, type=_keeping(binding.type, reads[node.name, binding.parameter]))
        if isinstance(binding.argument, Ref) and binding.argument.name in kept
        else binding
        for binding in node.bindings
    )
    node = evolve(node, bindings=bindings)
    if node.name not in kept:
        return node
    if runner := _runner(node):
        node = _run_by(node, evolve(runner, wanted=kept[node.name]))
    return evolve(node, type=_keeping(node.type, kept[node.name]))


def _keeping(term: types.Type, names: Collection[str]) -> types.Type:
    assert isinstance(term, types.Table) and term.schema
    columns = tuple(column for column in term.schema.columns if column.name in names)
    return evolve(term, schema=evolve(term.schema, columns=columns))


def _run_by(node: Node, runner: Runner) -> Node:
    return evolve(node, function=evolve(node.function, target=runner))


def _scan_lazily(plan: Plan, options: Options) -> Plan:
    """A source that one portable node alone reads becomes part of that node's query."""
    nodes = dict(plan.graph.by_name)
    for name, uses in consumers_of(plan).items():
        source = nodes[name]
        if (
            not is_source(source)
            or name in plan.outputs
            or len(uses) != 1
            or source.policy != NO_POLICY
        ):
            continue
        node, parameter = nodes[uses[0][0].name], uses[0][1].parameter
        if not ((runner := _runner(node)) and (engine := getattr(node.operation, "engine", None))):
            continue
        lazy = getattr(load_compiler(engine, options.plugin_allowlist), "scan_class", None)
        table = table_of(source.type)
        if lazy and getattr(table.frame, "cls", None) is not lazy:
            nodes[name] = evolve(source, type=evolve(table, frame=types.instance(lazy)))
            bindings = tuple(
                _any_frame(b) if b.parameter == parameter else b for b in node.bindings
            )
            runner = evolve(runner, scanned={*runner.scanned, parameter})
            nodes[node.name] = _run_by(evolve(node, bindings=bindings), runner)
    return evolve(plan, graph=evolve(plan.graph, nodes=tuple(nodes.values())))


def _any_frame(binding: Binding) -> Binding:
    return evolve(binding, type=evolve(table_of(binding.type), frame=ANY_FRAME))

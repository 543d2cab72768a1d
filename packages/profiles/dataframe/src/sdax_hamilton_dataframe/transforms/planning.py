"""Lowers a plan's portable nodes: proves checks, fuses, prunes columns, and scans lazily."""

from attrs import evolve

from sdax_hamilton_ir import NO_POLICY, Binding, Options, Plan, Transform, tables, types
from sdax_hamilton_ir.transforms import Limit, load_compiler

from .fusion import fuse
from .nodes import ANY_FRAME, outputs_of, table_of, taken_schema, with_schemas
from .placement import is_source
from .proofs import allow_for_nan, consumers_of, program_of, proofs_of, run_by, runner_of
from .pruning import prune_plan
from .running import Runner

Proven = dict[str, tables.Schema]


def lower_transforms(plan: Plan, options: Options) -> tuple[Plan, Proven]:
    """The plan to guard and run and, by node, a schema that its result is sure to fit."""
    if not any(isinstance(node.operation, Transform) for node in plan.graph.nodes):
        return plan, {}
    return _prove(_scan_lazily(prune_plan(fuse(allow_for_nan(plan))), options))


def _prove(plan: Plan) -> tuple[Plan, Proven]:
    """A result of several tables has no one schema, so its type keeps just what is unproved."""
    proven, nodes = {}, []
    for node in plan.graph.nodes:
        proofs, given = proofs_of(program_of(node)), outputs_of(node.type)
        if "" in proofs:
            proven[node.name] = proofs[""]
        elif proofs:
            schemas = {name: table_of(term).schema for name, term in given.items()}
            node = with_schemas(
                node, {n: tables.unproven(proofs[n], s) for n, s in schemas.items() if s}
            )
        elif schema := taken_schema(node, plan.graph.by_name):
            proven[node.name] = schema
        nodes.append(node)
    return evolve(plan, graph=evolve(plan.graph, nodes=tuple(nodes))), proven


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
        if not (
            (runner := runner_of(node)) and (engine := getattr(node.operation, "engine", None))
        ):
            continue
        lazy = getattr(load_compiler(engine, options.plugin_allowlist), "scan_class", None)
        table = table_of(source.type)
        if lazy and getattr(table.frame, "cls", None) is not lazy and not _may_skip(runner, table):
            nodes[name] = evolve(source, type=evolve(table, frame=types.instance(lazy)))
            bindings = tuple(
                _any_frame(b) if b.parameter == parameter else b for b in node.bindings
            )
            runner = evolve(runner, scanned={*runner.scanned, parameter})
            nodes[node.name] = run_by(evolve(node, bindings=bindings), runner)
    return evolve(plan, graph=evolve(plan.graph, nodes=tuple(nodes.values())))


def _may_skip(runner: Runner, table: types.Table) -> bool:
    """A limit stops a scan early, which would leave the later rows unchecked."""
    schema = table.schema
    checked = schema and (schema.checks or any(column.constraints for column in schema.columns))
    return bool(checked) and any(isinstance(step, Limit) for step in runner.query.steps)


def _any_frame(binding: Binding) -> Binding:
    return evolve(binding, type=evolve(table_of(binding.type), frame=ANY_FRAME))

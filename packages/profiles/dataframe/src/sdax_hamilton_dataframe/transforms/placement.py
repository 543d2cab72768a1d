"""Settles the engine of each portable node, as far as it can be known before a run."""

from collections.abc import Iterator, Mapping

from attrs import evolve

from sdax_hamilton_ir import (
    Binding,
    Diagnostic,
    Graph,
    GraphError,
    Load,
    Node,
    Options,
    Plan,
    Ref,
    Transform,
    Value,
    dependency_order,
    types,
)
from sdax_hamilton_ir.transforms import infer, load_compiler

from ..frames import adapter_for
from .engines import engine_of_class, is_lazy, mixed_engines, unsupported
from .nodes import outputs_of, table_of, whole_of


def place_nodes(graph: Graph, options: Options) -> Graph:
    """Give classes to the frames of sources and of results. `check_engines` reports conflicts."""
    if not any(isinstance(node.operation, Transform) for node in graph.nodes):
        return graph
    if options.engine:
        load_compiler(options.engine, options.plugin_allowlist)
    nodes = dict(graph.by_name)
    order, _ = dependency_order(nodes, lambda n: nodes[n].dependencies if n in nodes else ())
    engines = _engines(graph)
    for node in (nodes[name] for name in order if name in nodes):
        if isinstance(node.operation, Transform):
            engine = engines.get(node.name) or options.engine
            nodes[node.name] = _placed(node, engine, nodes, graph.config, options)
        elif (whole := whole_of(node, nodes)) and isinstance(whole.type, types.Record):
            nodes[node.name] = evolve(
                node, type=_framed(node.type, _class(whole.type.fields[0].type))
            )
    return evolve(graph, nodes=tuple(nodes.values()))


def table_bindings(node: Node) -> list[Binding]:
    assert isinstance(node.operation, Transform)
    inputs = node.operation.query.inputs
    return [binding for binding in node.bindings if binding.parameter in inputs]


def _class(term: types.Type) -> type | None:
    cls: type | None = getattr(table_of(term).frame, "cls", None)
    return cls if engine_of_class(cls) else None


def _given_class(
    binding: Binding, nodes: Mapping[str, Node], config: Mapping[str, Value]
) -> type | None:
    argument, given = None if table_of(binding.type).scan else binding.argument, None
    if isinstance(argument, Value):
        given = argument.type
    elif isinstance(argument, Ref) and (
        source := config.get(argument.name) or nodes.get(argument.name)
    ):
        given = source.type
    return _class(binding.type) or (_class(given) if given else None)


def _engines(graph: Graph) -> dict[str, str]:
    """Portable nodes that feed each other share an engine: that of the frames they get."""
    neighbours: dict[str, list[str]] = {}
    seeds = {}
    for node in graph.nodes:
        if isinstance(node.operation, Transform):
            classes = (_given_class(b, graph.by_name, graph.config) for b in table_bindings(node))
            if engine := next(filter(None, map(engine_of_class, classes)), None):
                seeds[node.name] = engine
        elif not whole_of(node, graph.by_name):
            continue
        neighbours.setdefault(node.name, [])
    for name in list(neighbours):
        for source in filter(neighbours.__contains__, graph[name].dependencies):
            neighbours[name].append(source)
            neighbours[source].append(name)
    pending = list(seeds)
    for name in pending:
        for other in neighbours[name]:
            if other not in seeds:
                seeds[other] = seeds[name]
                pending.append(other)
    return seeds


def _placed(
    node: Node,
    engine: str | None,
    nodes: Mapping[str, Node],
    config: Mapping[str, Value],
    options: Options,
) -> Node:
    bindings = []
    for binding in node.bindings:
        if engine and table_of(binding.type).scan and not _class(binding.type):
            compiler = load_compiler(engine, options.plugin_allowlist)
            binding = evolve(binding, type=_framed(binding.type, compiler.frame_class))
        bindings.append(binding)
    node = evolve(node, bindings=tuple(bindings))
    classes = [_given_class(binding, nodes, config) for binding in table_bindings(node)]
    known = [cls for cls in classes if cls and adapter_for(cls)]
    if len(set(map(engine_of_class, known))) != 1:
        return node
    assert isinstance(node.operation, Transform)
    engine = engine_of_class(known[0])
    if options.engine:  # It wins where it takes the same frames as another.
        taken = load_compiler(options.engine, options.plugin_allowlist).frame_class
        if taken is None:
            return node
        engine = options.engine if issubclass(known[0], taken) else engine
    node = evolve(node, operation=evolve(node.operation, engine=engine))
    cls = max(known, key=is_lazy)
    if not is_lazy(cls) and len(known) < len(classes):
        return node  # One of the others may be lazy.
    cls = [base for base in cls.__mro__ if adapter_for(base) is adapter_for(cls)][-1]
    return evolve(node, type=_framed(node.type, cls), borrows=is_lazy(cls))


def _framed(term: types.Type, cls: type | None) -> types.Type:
    if isinstance(term, types.Record):
        return evolve(term, fields=tuple(evolve(f, type=_framed(f.type, cls)) for f in term.fields))
    return evolve(table_of(term), frame=types.instance(cls)) if cls and not _class(term) else term


def check_engines(plan: Plan, options: Options) -> Iterator[Diagnostic]:
    graph = plan.graph
    for node in graph.nodes:
        if not isinstance(operation := node.operation, Transform):
            continue
        engines, labels = {}, []
        for binding in table_bindings(node):
            if engine := engine_of_class(_given_class(binding, graph.by_name, graph.config)):
                engines[binding.parameter] = engine
                labels.append((binding.span, f"on {engine}"))
        for declared in outputs_of(node.type).values():
            if engines and (engine := engine_of_class(_class(declared))):
                engines.setdefault("return", engine)
        if len(set(engines.values())) > 1:
            yield mixed_engines(node.name, engines, labels)
        elif operation.engine:
            schemas = {b.parameter: table_of(b.type).schema for b in table_bindings(node)}
            try:
                compiler = load_compiler(operation.engine, options.plugin_allowlist)
            except GraphError as error:
                yield from error.diagnostics
                continue
            if program := infer(operation.query, schemas).program:
                yield from unsupported(node.name, node.span, compiler, program)


def is_source(node: Node | None) -> bool:
    return bool(node and isinstance(node.operation, Load) and table_of(node.type).scan)

"""Corrections and additions to Hamilton's dataframe decorators."""

import typing
from typing import Any

from hamilton import node as hamilton_node
from hamilton.function_modifiers import adapters, expanders, recursive

from ..authoring.reading import marks_of
from ..sources.nodes import READS_INTO
from ..transforms.decorator import portable_of
from ..transforms.table import Table
from ..writing import INFERS_SCHEMA
from .polars_loaders import corrected
from .saving import stores_schemas, typed_savers


def adapt(modifier: Any) -> None:
    """Change our private copy of a decorator."""
    if isinstance(modifier, adapters.LoadFromDecorator):
        _adapt_load(modifier)
    elif isinstance(modifier, adapters.SaveToDecorator):
        _adapt_save(modifier)
    elif isinstance(modifier, recursive.with_columns_base):
        _adapt_with_columns(modifier)
    elif isinstance(modifier, expanders.extract_columns | expanders.parameterize_extract_columns):
        _adapt_extraction(modifier)


def _bare(annotation: Any) -> Any:
    """A parameter's schema says what its function gets, and not what a decorator must supply."""
    return typing.get_args(annotation)[0] if any(marks_of(annotation)) else annotation


def _adapt_load(modifier: Any) -> None:
    modifier.loader_classes = [corrected(loader) for loader in modifier.loader_classes]
    nodes_for = modifier.get_loader_nodes
    modifier.get_loader_nodes = lambda name, type, *rest: nodes_for(name, _bare(type), *rest)


def _adapt_save(modifier: Any) -> None:
    node_for = modifier.create_saver_node

    def create_saver_node(node_: Any, config: Any, fn: Any) -> Any:
        schema, _ = marks_of(node_.type)
        bare, savers = _bare(node_.type), modifier.saver_classes  # Other profiles add theirs.
        ours = schema or bare is Table or portable_of(fn)
        modifier.saver_classes = typed_savers(savers, bare, schema) if ours else savers
        try:
            made = node_for(node_.copy_with(typ=bare), config, fn)
            if not schema and stores_schemas(modifier.saver_classes):
                made.add_tag(INFERS_SCHEMA, True)
            return made
        finally:
            modifier.saver_classes = savers

    modifier.create_saver_node = create_saver_node


def _adapt_with_columns(modifier: Any) -> None:
    inject_nodes, chain_nodes = modifier.inject_nodes, modifier.chain_subdag_nodes
    declared: dict[str, Any] = {}

    def inject(params: dict[str, Any], config: Any, fn: Any) -> Any:
        declared.update(params)
        return inject_nodes({name: _bare(type) for name, type in params.items()}, config, fn)

    def chain(fn: Any, inject_parameter: str, generated_nodes: Any) -> Any:
        nodes, last = chain_nodes(
            fn=fn, inject_parameter=inject_parameter, generated_nodes=generated_nodes
        )
        _, scan = marks_of(hint := declared[inject_parameter])
        if scan:  # Hamilton wires the other nodes to this one, which later becomes the load node.
            tags = {READS_INTO: inject_parameter}
            nodes = [*nodes, hamilton_node.Node(inject_parameter, hint, "", _unread, tags=tags)]
        return nodes, last

    modifier.inject_nodes, modifier.chain_subdag_nodes = inject, chain


def _unread() -> Any:
    raise AssertionError("A load node replaces this.")


def _adapt_extraction(modifier: Any) -> None:
    """Hamilton looks up the class of a column by the frame's annotation, which must be bare."""
    transform_dag = modifier.transform_dag

    def extract(nodes: Any, config: Any, fn: Any) -> list[Any]:
        marked = {node.name: node.type for node in nodes if any(marks_of(node.type))}
        bare = [n.copy_with(typ=_bare(n.type)) if n.name in marked else n for n in nodes]
        made = []
        for node in transform_dag(bare, config, fn):
            # The frames of a parameterized extraction are named `function__0` and so on.
            hint = marked.get(node.name) or marked.get(node.name.rpartition("__")[0])
            made.append(node.copy_with(typ=hint) if hint and node.type is _bare(hint) else node)
        return made

    modifier.transform_dag = extract

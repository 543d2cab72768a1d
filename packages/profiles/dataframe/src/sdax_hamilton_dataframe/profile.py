"""The profile: how schemas and sources reach the frontend and the backend."""

import functools
import typing
from collections.abc import Callable, Iterable
from typing import Any

from attrs import evolve

from sdax_hamilton_ir import (
    Call,
    Demand,
    Diagnostic,
    Graph,
    GraphError,
    Leaf,
    Load,
    Node,
    Options,
    Plan,
    Profile,
    diagnostic,
    types,
)

from .authoring.reading import marks_of
from .frames import adapter_for
from .guarding import Guarding, Preflight, all_at_once
from .sources.nodes import add_load_nodes, reading_adapter
from .sources.reading import SourceReader
from .transforms.nodes import ANY_FRAME, trace_nodes
from .transforms.placement import check_engines, place_nodes
from .transforms.planning import lower_transforms
from .transforms.table import Table


class DataFrameProfile(Profile):
    # The last step of `with_columns` shares the columns of the frame that it adds to.
    wrappers = dict.fromkeys(
        (
            f"hamilton.plugins.{plugin}.with_columns.chain_subdag_nodes.new_callable"
            for plugin in ("h_pandas", "h_polars", "h_polars_lazyframe")
        ),
        lambda closure, arguments: Leaf(Call(), borrows=True),
    )

    def __init__(self, options: Options) -> None:
        super().__init__(options)
        self._declared: dict[str, Demand] = {}

    def read_type(self, annotation: Any, read: Callable[[Any], types.Type]) -> types.Type | None:
        if annotation is Table:
            return types.Table(ANY_FRAME)
        schema, scan = marks_of(annotation)
        if not (schema or scan):
            return None
        term = read(typing.get_args(annotation)[0])
        members = term.members if isinstance(term, types.Union) else (term,)
        return types.union(
            member
            if member == types.NONE
            else types.Table(getattr(member, "frame", member), schema, scan)
            for member in members
        )

    def adapt(self, modifier: Any, function: Callable[..., Any]) -> Any:
        from .decorators import adapt  # Only a frontend that has Hamilton calls this.

        adapt(modifier)
        return modifier

    def extend(self, graph: Graph) -> Graph:
        graph = place_nodes(trace_nodes(graph, self.options), self.options)
        graph = add_load_nodes(graph, self.options.engine)
        self._declared = {n.name: Demand(n.type, n.type_span or n.span) for n in graph.nodes}
        return graph

    def check(self, plan: Plan) -> Iterable[Diagnostic]:
        yield from check_engines(plan, self.options)
        for node in plan.graph.nodes:
            places = [(node.type, node.type_span), *((b.type, b.span) for b in node.bindings)]
            for term, span in places:
                for table in types.tables_in(term):
                    if (cls := getattr(table.frame, "cls", None)) and not adapter_for(cls):
                        yield diagnostic(
                            "not-a-frame",
                            f"{node.name!r} has a table schema or Source on {table.frame}, "
                            "which is not a frame that we can check",
                            (span or node.span, "declared here"),
                            remedy="Put it on a frame: list[Annotated[pl.DataFrame, Schema]], say. "
                            "pandas, Polars and Arrow have frames, and profiles add more.",
                        )

    def lower(self, plan: Plan) -> Plan:
        plan, proven = lower_transforms(plan, self.options)
        checks: list[Preflight] = []
        nodes = tuple(self._with_reader(node, checks) for node in plan.graph.nodes)
        if checks:
            surveys: Preflight = functools.partial(all_at_once, checks)
            preflight = (*plan.preflight, surveys)
            plan = evolve(plan, graph=evolve(plan.graph, nodes=nodes), preflight=preflight)
        return Guarding(plan, self._declared, proven).apply()

    def _with_reader(self, node: Node, checks: list[Preflight]) -> Node:
        table = node.type
        if not (isinstance(node.operation, Load) and isinstance(table, types.Table) and table.scan):
            return node
        if (adapter := reading_adapter(table, self.options.engine)) is None:
            fault = diagnostic(
                "source-engine",
                f"nothing says which engine should read {node.name!r}",
                (node.span, "read here"),
                remedy="Annotate it with a frame's class, or name one with Driver(engine=...).",
            )
            raise GraphError([fault])
        reader = SourceReader(node, table, adapter)
        checks.append(reader.preflight)
        return evolve(node, function=evolve(node.function, target=reader))

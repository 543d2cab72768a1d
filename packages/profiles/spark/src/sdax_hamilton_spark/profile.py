"""The profile: how Spark reaches the frontend and the backend."""

from collections.abc import Callable, Mapping
from typing import Any

from hamilton.function_modifiers.adapters import SaveToDecorator

from sdax_hamilton_ir import Graph, Peel, Plan, Profile, raise_if_any, types

from . import udfs
from .handles import SESSION, is_session_class
from .jobs.marking import mark, with_run_job
from .saving import savers_to_add

_WRAPPERS = {"hamilton.plugins.h_spark.sparkify_node_with_udf.new_callable": udfs.peel}


class SparkProfile(Profile):
    wrappers: Mapping[str, Peel] = _WRAPPERS

    def read_type(self, annotation: Any, read: Callable[[Any], types.Type]) -> types.Type | None:
        return SESSION if is_session_class(annotation) else None

    def adapt(self, modifier: Any, function: Callable[..., Any]) -> Any:
        if isinstance(modifier, SaveToDecorator):
            savers = modifier.saver_classes
            modifier.saver_classes = (*savers, *savers_to_add(savers))
        return modifier

    def extend(self, graph: Graph) -> Graph:
        raise_if_any(fault for node in graph.nodes for fault in udfs.udf_faults(node))
        return mark(graph, self.options.engine)

    def lower(self, plan: Plan) -> Plan:
        return with_run_job(plan)

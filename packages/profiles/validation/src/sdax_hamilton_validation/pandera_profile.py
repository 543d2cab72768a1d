"""`check_output` with a Pandera schema, and annotations like `DataFrame[Schema]`."""

import functools
import typing
from collections.abc import Callable
from typing import Any

from attrs import evolve
from hamilton.data_quality.base import DataValidationError
from hamilton.data_quality.pandera_validators import PANDERA_VALIDATORS
from hamilton.function_modifiers import InvalidDecoratorException
from hamilton.plugins import h_pandera

from sdax_hamilton_ir import Binding, Function, Graph, Node, Plan, Profile, Ref, types

from .findings import Report
from .gates import gates_of
from .pandera_validator import SchemaValidator


class PanderaProfile(Profile):
    def read_type(self, annotation: Any, read: Callable[[Any], types.Type]) -> types.Type | None:
        """Pandera's classes are for annotations. The values are of the classes under them."""
        origin = typing.get_origin(annotation) or annotation
        if not (concrete := _concrete(origin)):
            return None
        return types.instance(concrete, *map(types.instance, _models(annotation)))

    def adapt(self, modifier: Any, function: Callable[..., Any]) -> Any:
        if type(modifier) is h_pandera.check_output:
            modifier.get_validators = functools.partial(_from_annotation, modifier.importance)
        elif type(modifier) in PANDERA_VALIDATORS:
            return SchemaValidator(modifier.schema, modifier.importance)
        return modifier

    def extend(self, graph: Graph) -> Graph:
        """A gate hands on the copy that Pandera has parsed."""
        nodes = dict(graph.by_name)
        for gate in gates_of(graph, SchemaValidator.name()):
            target = functools.partial(_hand_on, gate.function.target)
            nodes[gate.name] = evolve(gate, function=evolve(gate.function, target=target))
        return evolve(graph, nodes=tuple(nodes.values()))

    def lower(self, plan: Plan) -> Plan:
        """Validate a frame on its way to a consumer, unless its producer declares the schema."""
        nodes = []
        for node in plan.graph.nodes:
            bindings = tuple(_guarded(binding, node, plan.graph) for binding in node.bindings)
            nodes.append(node if bindings == node.bindings else evolve(node, bindings=bindings))
        return evolve(plan, graph=evolve(plan.graph, nodes=tuple(nodes)))


def _concrete(origin: object) -> type | None:
    if not (isinstance(origin, type) and origin.__module__.startswith("pandera.typing")):
        return None
    own = ("pandera", "typing", "builtins")
    return next((cls for cls in origin.__mro__ if _library(cls) not in own), None)


def _library(cls: type) -> str:
    return cls.__module__.partition(".")[0]


def _models(annotation: Any) -> list[type]:
    arguments = typing.get_args(annotation)
    return [each for each in arguments if isinstance(each, type) and hasattr(each, "to_schema")]


def _from_annotation(importance: str, node: Any) -> list[SchemaValidator]:
    """Hamilton's own takes neither `pandera.pandas` nor `pandera.polars` models."""
    returns = node.type.__origin__ if hasattr(node.type, "__metadata__") else node.type
    models: list[Any] = _models(returns)
    frame = _concrete(typing.get_origin(returns))
    if len(models) != 1 or not (_is_frame(frame) or SchemaValidator.applies_to(returns)):
        raise InvalidDecoratorException(
            f"h_pandera.check_output needs {node.name!r} to return DataFrame[Model] or "
            "LazyFrame[Model], from pandera.typing. Otherwise use check_output(schema=...)."
        )
    return [SchemaValidator(models[0].to_schema(), importance)]


def _hand_on(gate: Callable[..., Any], value: Any, *results: Any) -> Any:
    parsed = (r.value for r in reversed(results) if isinstance(r, Report) and r.value is not None)
    return next(parsed, gate(value, *results))


def _guarded(binding: Binding, node: Node, graph: Graph) -> Binding:
    source, wanted = binding.argument, binding.type
    if isinstance(source, Ref) and source.name in graph:
        given = graph[source.name].type
        if types.assignable(given, wanted) is types.Verdict.YES:
            return binding
    members = wanted.members if isinstance(wanted, types.Union) else (wanted,)
    bare = (m.frame if isinstance(m, types.Table) else m for m in members)
    frames = [m for m in bare if isinstance(m, types.Instance) and _is_frame(m.cls)]
    guards = []
    for frame in frames:
        is_alone = sum(other.cls is frame.cls for other in frames) == 1
        model: Any = getattr(frame.args[0], "cls", None) if frame.args else None
        if is_alone and hasattr(model, "to_schema"):
            subject = f"The argument {binding.parameter!r} of {node.name!r}"
            validator = SchemaValidator(model.to_schema(), "fail")
            target = functools.partial(_validated, subject, frame.cls, validator)
            guards.append(evolve(Function.of(_validated), target=target))
    # Ours come first, as a table schema's guard drops columns.
    return evolve(binding, guards=(*guards, *binding.guards)) if guards else binding


def _is_frame(cls: type | None) -> bool:
    return cls is not None and _library(cls) in ("pandas", "polars")


def _validated(subject: str, cls: Any, validator: SchemaValidator, value: Any) -> Any:
    if not isinstance(value, cls):  # It is another member of a union.
        return value
    report = validator.validate(value)
    if not report.passes:
        name = validator.name()
        error = DataValidationError(f"{subject} failed validation: {name} ({report.summary})")
        error.results = {name: report}
        raise error
    return report.value

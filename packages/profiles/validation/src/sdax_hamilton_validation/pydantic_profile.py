"""`check_output` with a Pydantic model."""

from collections import Counter
from collections.abc import Callable
from typing import Any

import pydantic
from attrs import evolve
from hamilton.plugins.pydantic_extensions import PydanticModelValidator

from sdax_hamilton_ir import Gate, Graph, Profile, Projection, dependency_order, types

from .findings import Finding, Report
from .gates import gates_of

_FIELDS = types.instance(dict, types.instance(str), types.ANY)


class PydanticProfile(Profile):
    def adapt(self, modifier: Any, function: Callable[..., Any]) -> Any:
        if type(modifier) is PydanticModelValidator:
            return ModelValidator(modifier.model, modifier.importance)
        return modifier

    def extend(self, graph: Graph) -> Graph:
        """The validator passes a dict of the model's fields too, and converts nothing."""
        if not (gates := list(gates_of(graph, ModelValidator.name()))):
            return graph
        makers = _makers(graph)
        validated = {makers[gate.name] for gate in gates}
        nodes = (
            evolve(node, type=_or_fields(node.type)) if makers[node.name] in validated else node
            for node in graph.nodes
        )
        return evolve(graph, nodes=tuple(nodes))


def _makers(graph: Graph) -> dict[str, str]:
    """For each node, the one that made its value. Gates and a subdag's inputs only pass one on."""
    sources = {
        node.name: node.dependencies[:1]
        for node in graph.nodes
        if isinstance(node.operation, Gate) or node.operation == Projection()
    }
    makers: dict[str, str] = {}
    for name in dependency_order(graph.by_name, lambda name: sources.get(name, ()))[0]:
        source = next(iter(sources.get(name, ())), name)
        is_same = source in graph and graph[source].type == graph[name].type
        makers[name] = makers.get(source, name) if is_same else name
    return makers


def _or_fields(declared: types.Type) -> types.Type:
    if types.assignable(declared, types.instance(dict)) is not types.Verdict.NO:
        return declared
    has_dict = types.overlap(declared, _FIELDS)
    return types.Within(declared if has_dict else types.union([declared, _FIELDS]))


class ModelValidator(PydanticModelValidator):
    """As strict as Hamilton's, whose message shows the data."""

    def __init__(self, model: Any, importance: Any) -> None:
        super().__init__(model, importance)
        self._adapter = pydantic.TypeAdapter(model)

    def validate(self, data: Any) -> Report:
        try:
            self._adapter.validate_python(data, strict=True)
        except pydantic.ValidationError as error:
            names, errors = _field_names(self._adapter.core_schema), error.errors()
            counts = Counter((_path(each["loc"], names), each["type"]) for each in errors)
            findings = [Finding(field, check, count) for (field, check), count in counts.items()]
            return Report.of(findings, error=error, model_errors=errors)
        return Report.of([])


def _path(location: tuple[int | str, ...], names: set[str]) -> str | None:
    """Keys are data, and positions would split one finding into many.

    >>> _path(("scores", "ada@example.org", 3, "points"), {"scores", "points"})
    'scores.*.*.points'
    """
    return ".".join(str(part) if part in names else "*" for part in location) or None


def _field_names(core_schema: object) -> set[str]:
    """The names and aliases of the fields of a model, and of all the models inside it."""
    names: list[object] = []
    pending, seen = [core_schema], set()
    while pending:
        if id(part := pending.pop()) in seen:
            continue
        seen.add(id(part))
        if isinstance(part, dict):
            fields = part.get("fields")
            names += fields if isinstance(fields, dict) else ()
            names += [part.get("name"), part.get("validation_alias")]
            pending += part.values()
        elif isinstance(part, list | tuple):
            pending += part
    return {name for name in names if isinstance(name, str)}

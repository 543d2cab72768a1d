"""Hamilton's own wrappers, recognised by their code, and what each one amounts to."""

from collections.abc import Mapping
from typing import Any

from hamilton.function_modifiers import dependencies

from sdax_hamilton_ir import Argument, Group, Layer, Peel, Value

Arguments = Mapping[str, Argument]


def _bound(dependency: Any, arguments: Arguments) -> Argument:
    match dependency:
        case dependencies.UpstreamDependency():
            return arguments[dependency.source]
        case dependencies.GroupedListDependency():
            return Group(tuple(_bound(part, arguments) for part in dependency.sources))
        case dependencies.GroupedDictDependency():
            parts = (_bound(part, arguments) for part in dependency.sources.values())
            return Group(tuple(parts), tuple(dependency.sources))
    return Value.of(dependency.value)


def _parameterized(closure: Mapping[str, Any], arguments: Arguments) -> Layer:
    kinds = ("upstream", "literal", "grouped_list", "grouped_dict")
    bound = {name: d for kind in kinds for name, d in closure[f"{kind}_dependencies"].items()}
    passed = {
        name: _bound(bound[name], arguments) if name in bound else arguments[name]
        for name in closure["former_inputs"]
    }
    return Layer(closure["node_"].callable, passed)


WRAPPERS: dict[str, Peel] = {
    "hamilton.function_modifiers.expanders.parameterize.expand_node.replacement_function": (
        _parameterized
    ),
}

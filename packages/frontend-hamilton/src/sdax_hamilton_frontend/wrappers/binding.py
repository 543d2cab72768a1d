"""Wrappers that rename, bind or forward the arguments of another function."""

import inspect
from collections.abc import Callable, Mapping
from typing import Any

from hamilton.function_modifiers import dependencies

from sdax_hamilton_ir import Argument, Call, Group, Layer, Leaf, Peel, Value

from ..steps import Arguments, Step

Closure = Mapping[str, Any]


def bound(dependency: Any, arguments: Arguments) -> Argument:
    """The argument for a `source`, a `group`, a `value` or a bare value."""
    match dependency:
        case dependencies.UpstreamDependency():
            return arguments[dependency.source]
        case dependencies.GroupedListDependency():
            return Group(tuple(bound(part, arguments) for part in dependency.sources))
        case dependencies.GroupedDictDependency():
            parts = (bound(part, arguments) for part in dependency.sources.values())
            return Group(tuple(parts), tuple(dependency.sources))
        case dependencies.LiteralDependency():
            return Value.of(dependency.value)
    return Value.of(dependency)


def forwarded_to(inner: str) -> Peel:
    return lambda closure, arguments: Layer(closure[inner], arguments)


def parameterized(closure: Closure, arguments: Arguments) -> Layer:
    kinds = ("upstream", "literal", "grouped_list", "grouped_dict")
    given = {name: d for kind in kinds for name, d in closure[f"{kind}_dependencies"].items()}
    passed = {
        name: bound(given[name], arguments) if name in given else arguments[name]
        for name in closure["former_inputs"]
    }
    return Layer(closure["node_"].callable, passed)


def reassigned(closure: Closure, arguments: Arguments) -> Layer:
    node, names, values = closure["self"], closure["input_names"], closure["input_values"]
    passed = {name: Value.of(value) for name, value in values.items()}
    rest = {
        name: arguments[names.get(name, name)] for name in node.input_types if name not in values
    }
    return Layer(node.callable, {**rest, **passed})


def mounted(closure: Closure, arguments: Arguments) -> Layer:
    return _renamed(closure["_callabl"], closure["_kwarg_mapping"], arguments)


def mounting(closure: Closure, arguments: Arguments) -> Layer:
    return _renamed(closure["fn"], closure["namespaced_input_map"], arguments)


def _renamed(inner: Callable[..., Any], names: Mapping[str, str], arguments: Arguments) -> Layer:
    return Layer(inner, {names[outer]: argument for outer, argument in arguments.items()})


def delegated(closure: Closure, arguments: Arguments) -> Step:
    does, placeholder = closure["self"], closure["fn"]
    spelled = does.map_kwargs({name: name for name in arguments}, does.argument_mapping)
    passed = {name: arguments[own] for name, own in spelled.items()}
    return Step(does.replacing_function, passed, declared=placeholder, spelled=spelled)


def transformed(closure: Closure, arguments: Arguments) -> Leaf:
    """The transform sees the inputs too, so this stays opaque. But it must not get a coroutine."""
    inner, transform = closure["self"].callable, closure["_Node__transform"]

    async def transform_awaited(**inputs: Any) -> Any:
        return transform(await inner(**inputs), inputs)

    return Leaf(
        Call(opaque=True), transform_awaited if inspect.iscoroutinefunction(inner) else None
    )

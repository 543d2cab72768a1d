"""The functions of a module that declare nodes or shutdowns."""

import functools
import inspect
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from types import FunctionType, ModuleType
from typing import Any

from .decorators import local_shutdowns_for, shutdowns_of

Function = Callable[..., Any]

STAGES = ("dynamic", "resolve", "generate", "inject", "expand", "transform", "decorate_nodes")
"""The attributes in which Hamilton's decorators leave themselves on a function."""

_CACHED = type(functools.cache(len))


def declarations(modules: Iterable[ModuleType]) -> list[Function]:
    """The public functions that each module, or a submodule of it, defines."""
    found = (
        function
        for module in modules
        for function in _functions(vars(module))
        if f"{function.__module__}.".startswith(f"{module.__name__}.")
        and not function.__name__.startswith("_")
        and (type(function) is FunctionType or _could_be_a_node(function))
    )
    distinct = sorted(dict.fromkeys(found), key=may_be_a_helper)
    uses = Counter(function.__name__ for function in distinct)
    return [f for f in distinct if uses[f.__name__] == 1 or not may_be_a_helper(f)]


def may_be_a_helper(function: Function) -> bool:
    """Hamilton overlooks cached functions, so a bare one comes last and takes no used name."""
    return type(function) is _CACHED and vars(function).keys().isdisjoint(STAGES)


def _could_be_a_node(function: Function) -> bool:
    """A cached function that Hamilton would refuse is a helper, and no fault."""
    parameters = inspect.signature(function).parameters
    named = all(p.kind not in (p.VAR_POSITIONAL, p.VAR_KEYWORD) for p in parameters.values())
    return named and {"return", *parameters} <= function.__annotations__.keys()


def shutdown_functions(
    modules: Iterable[ModuleType], called: Collection[Function], listed: Iterable[Function]
) -> list[Function]:
    """Those `listed`, in `modules`, or beside a `called` function.

    Private and imported ones count too: to overlook one would be to leak.
    """
    homes = (*map(vars, modules), *(getattr(function, "__globals__", {}) for function in called))
    members = (f for home in {id(home): home for home in homes}.values() for f in _functions(home))
    found = dict.fromkeys(filter(shutdowns_of, (*listed, *members)))
    served = {declared.of for function in found for declared in shutdowns_of(function)}
    for function in called:
        if (local := local_shutdowns_for(function)) and served.isdisjoint(wrapped_by(function)):
            found |= dict.fromkeys(local)
    return list(found)


def is_never_a_node(function: Function) -> bool:
    """Private or excluded. By name, since Hamilton's decorators are slow to import."""
    resolvers = (type(resolver).__name__ for resolver in getattr(function, "resolve", ()))
    return getattr(function, "__name__", "").startswith("_") or "hamilton_exclude" in resolvers


def mentions(function: Function, other: Function) -> bool:
    """Does the body of `function` use a global that is `other`?"""
    names = function.__code__.co_names if type(function) is FunctionType else ()
    return any(function.__globals__.get(name) is other for name in names)


def wrapped_by(function: Function) -> list[Function]:
    """`function`, and each one that it wraps."""
    chain = [function]
    while (inner := getattr(chain[-1], "__wrapped__", None)) and inner not in chain:
        chain.append(inner)
    return chain


def _functions(namespace: Mapping[str, Any]) -> Iterator[Function]:
    for _, member in sorted(namespace.items()):
        if type(member) is FunctionType or type(member) is _CACHED:
            yield member

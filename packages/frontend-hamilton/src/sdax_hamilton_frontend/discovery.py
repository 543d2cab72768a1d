"""The functions of a module that declare nodes or shutdowns."""

import inspect
from collections.abc import Callable, Iterable, Iterator, Mapping
from types import ModuleType
from typing import Any

from .decorators import shutdowns_of


def declarations(modules: Iterable[ModuleType]) -> list[Callable[..., Any]]:
    """The public functions that each module, or a submodule of it, defines."""
    found = (
        function
        for module in modules
        for function in _functions(vars(module))
        if f"{function.__module__}.".startswith(f"{module.__name__}.")
        and not function.__name__.startswith("_")
        and not shutdowns_of(function)
    )
    return list(dict.fromkeys(found))


def shutdown_functions(namespaces: Iterable[Mapping[str, Any]]) -> list[Callable[..., Any]]:
    """Private and imported ones count too: to overlook one would be to leak."""
    found = (function for namespace in namespaces for function in _functions(namespace))
    return list(dict.fromkeys(filter(shutdowns_of, found)))


def _functions(namespace: Mapping[str, Any]) -> Iterator[Callable[..., Any]]:
    for _, member in sorted(namespace.items()):
        if inspect.isfunction(member):
            yield member

"""Brings the functions that a decorator mounts back to our own expansion."""

from collections.abc import Callable, Iterable
from inspect import ismodule
from typing import Any

from hamilton.function_modifiers import base, recursive

from .copies import copy_function
from .discovery import STAGES, declarations

Expand = Callable[[Callable[..., Any], dict[str, Any]], list[Any]]


def mount_through(expand: Expand, modifier: Any) -> None:
    """Swap the functions in a private `modifier` for stubs, whose nodes come from `expand`."""
    if isinstance(modifier, recursive.parameterized_subdag):
        # A plain `subdag` has already swapped its modules for the functions that Hamilton finds.
        found = declarations(filter(ismodule, modifier.load_from))
        modifier.load_from = _stubs([*filter(callable, modifier.load_from), *found], expand)
    elif hasattr(modifier, "subdag_functions"):
        modifier.subdag_functions = _stubs(modifier.subdag_functions, expand)


def _stubs(functions: Iterable[Callable[..., Any]], expand: Expand) -> list[Callable[..., Any]]:
    stubs = []
    for function in dict.fromkeys(functions):
        stubs.append(stub := copy_function(function))
        for stage in STAGES:
            vars(stub).pop(stage, None)
        vars(stub).update(generate=[_Expanding(function, expand)], decorate_nodes=[_Unchanged(...)])
    return stubs


class _Expanding(base.DefaultNodeCreator):
    def __init__(self, function: Callable[..., Any], expand: Expand) -> None:
        self._function = function
        self._expand = expand

    def required_config(self) -> None:
        """All of it."""

    def generate_nodes(self, fn: Callable[..., Any], config: dict[str, Any]) -> list[Any]:
        return self._expand(self._function, config)


class _Unchanged(base.NodeDecorator):
    """In place of Hamilton's default, which takes quadratic time to do nothing."""

    def decorate_node(self, node_: Any) -> Any:
        return node_

    def transform_dag(self, nodes: Any, config: Any, fn: Any) -> Any:
        return nodes

"""Brings the functions that a decorator mounts back to our own expansion."""

import functools
from collections.abc import Callable, Collection, Iterable
from inspect import ismodule
from types import ModuleType
from typing import Any

from hamilton.function_modifiers import base, recursive

from .copies import copy_function
from .corrections.modules import modules_given
from .discovery import STAGES, declarations, may_be_a_helper
from .expansion import Expander
from .steps import Origin

Function = Callable[..., Any]
Generate = Callable[[dict[str, Any]], list[Any]]


def mount_through(expander: Expander, origin: Origin, modifier: Any) -> None:
    """Swap the functions in a private `modifier` for stubs, whose nodes come from `expander`."""
    stubs = functools.partial(_stubs, expander, origin)
    if isinstance(modifier, recursive.parameterized_subdag):
        given = modifier.load_from
        supplied = _supplied(vars(modifier), *modifier.parameterization.values())
        modifier.load_from = stubs(filter(callable, given), filter(ismodule, given), supplied)
    elif isinstance(modifier, recursive.subdag):
        place = expander.signatures(origin.function).place
        modules = modules_given(modifier, origin.function, place)
        supplied = _supplied(vars(modifier))
        modifier.subdag_functions = stubs(modifier.subdag_functions, modules, supplied)
    elif hasattr(modifier, "subdag_functions"):
        modifier.subdag_functions = stubs(modifier.subdag_functions, (), ())


def _supplied(*options: dict[str, Any]) -> set[str]:
    keys = ("inputs", "external_inputs")
    return {name for given in options for key in keys for name in given.get(key, ())}


def _stubs(
    expander: Expander,
    origin: Origin,
    functions: Iterable[Function],
    modules: Iterable[ModuleType],
    supplied: Collection[str],
) -> list[Function]:
    listed, taken = dict.fromkeys(functions), set(supplied)

    def generate(function: Function, config: dict[str, Any]) -> list[Any]:
        if function not in listed and may_be_a_helper(function):  # These come last.
            is_used = any(function.__name__ in used for used in (taken, config, expander.declared))
            return [] if is_used else expander.expand(function, config, origin)
        nodes = expander.expand(function, config, origin)
        taken.update(node.name for node in nodes)
        return nodes

    stubs = []
    for function in listed | dict.fromkeys(declarations(modules)):
        stubs.append(stub := copy_function(function))
        for stage in STAGES:
            vars(stub).pop(stage, None)
        creator = _Expanding(functools.partial(generate, function))
        vars(stub).update(generate=[creator], decorate_nodes=[_Unchanged(...)])
    return stubs


class _Expanding(base.DefaultNodeCreator):
    def __init__(self, generate: Generate) -> None:
        self._generate = generate

    def required_config(self) -> None:
        """All of it."""

    def generate_nodes(self, fn: Function, config: dict[str, Any]) -> list[Any]:
        return self._generate(config)


class _Unchanged(base.NodeDecorator):
    """In place of Hamilton's default, which takes quadratic time to do nothing."""

    def decorate_node(self, node_: Any) -> Any:
        return node_

    def transform_dag(self, nodes: Any, config: Any, fn: Any) -> Any:
        return nodes

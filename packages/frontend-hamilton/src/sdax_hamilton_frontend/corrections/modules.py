"""The modules that a `subdag` was given. It keeps only the functions that it finds in them."""

import ast
import inspect
import sys
from collections.abc import Callable, Iterator, Mapping
from types import ModuleType
from typing import Any

from hamilton.function_modifiers import recursive

from ..discovery import declarations, may_be_a_helper
from ..refusals import Refusal
from ..spans import Place

Function = Callable[..., Any]


def modules_given(mount: Any, function: Function, place: Place) -> list[ModuleType]:
    """From the decorator's source, if what that names still gives the same functions."""
    namespace = getattr(inspect.unwrap(function), "__globals__", {})
    for call in place.decorator_calls():
        given = [item for argument in call.args for item in _named(argument, namespace)]
        is_known = given and all(inspect.ismodule(item) or callable(item) for item in given)
        if is_known and recursive.subdag.collect_functions(given) == mount.subdag_functions:
            return list(filter(inspect.ismodule, given))
    _refuse_to_guess(mount, function)
    return []


def _named(tree: ast.expr, namespace: Mapping[str, Any]) -> Iterator[object]:
    """What an argument passes, or None for what only running it could tell."""
    if isinstance(tree, ast.Name):
        yield namespace.get(tree.id)
    elif isinstance(tree, ast.Attribute):
        yield inspect.getattr_static(next(_named(tree.value, namespace)), tree.attr, None)
    elif isinstance(tree, ast.Starred):
        items = next(_named(tree.value, namespace))
        yield from items if isinstance(items, list | tuple) else [None]
    else:
        yield None


def _refuse_to_guess(mount: Any, function: Function) -> None:
    """A module and a list of all its plain functions look alike, but for the cached ones."""
    mounted = set(mount.subdag_functions)
    homes = {f.__module__ for f in mounted} - {function.__module__}
    for module in filter(None, map(sys.modules.get, sorted(homes))):
        lost = [f for f in declarations([module]) if f not in mounted]
        if not lost or any(map(inspect.isfunction, lost)):
            continue
        wanted = {name for f in (function, *mounted) for name in inspect.signature(f).parameters}
        wanted -= {*mount.inputs, *mount.config, *mount.external_inputs}
        wanted -= {f.__name__ for f in mounted}
        if missed := [f for f in lost if f.__name__ in wanted or not may_be_a_helper(f)]:
            names = ", ".join(f"{f.__module__}.{f.__name__}" for f in missed)
            raise Refusal(
                "unmounted-function",
                f"can't tell whether the subdag of {function.__name__!r} takes in {names}: "
                "Hamilton overlooks cached functions",
                "Pass subdag its modules and functions by global names, or add these to them.",
            )

"""Takes the wrappers off a generated callable, down to one call and its arguments."""

import contextlib
import functools
from collections.abc import Callable, Iterable, Mapping
from types import FunctionType
from typing import Any

from attrs import frozen

from sdax_hamilton_ir import Argument, Function, Leaf, Peel, Profiles, Ref

from .wrappers import WRAPPERS


@frozen
class Peeled:
    function: Callable[..., Any]
    arguments: Mapping[str, Argument]
    repairs: tuple[Function, ...]
    leaf: Leaf | None


def peel(function: Callable[..., Any], inputs: Iterable[str], profiles: Profiles) -> Peeled:
    arguments: Mapping[str, Argument] = {name: Ref(name) for name in inputs}
    repairs: tuple[Function, ...] = ()
    while True:
        wrapper = function.func if type(function) is functools.partial else function
        if type(wrapper) is not FunctionType or not (entry := _entry(wrapper, profiles)):
            break
        try:
            found = entry(_closure(wrapper), arguments)
        except KeyError:  # Someone else's modifier changed the inputs, so this stays opaque.
            break
        if isinstance(found, Leaf):
            return Peeled(found.function or function, arguments, repairs, found)
        function, arguments, repairs = found.inner, found.arguments, (*found.repairs, *repairs)
    return Peeled(function, arguments, repairs, None)


def _entry(wrapper: FunctionType, profiles: Profiles) -> Peel | None:
    """By its code, because `functools.wraps` gives a wrapper another function's names."""
    name = wrapper.__code__.co_qualname.replace(".<locals>", "")
    key = f"{wrapper.__globals__.get('__name__')}.{name}"
    return next((p.wrappers[key] for p in profiles if key in p.wrappers), WRAPPERS.get(key))


def _closure(wrapper: FunctionType) -> dict[str, Any]:
    code, found = wrapper.__code__, dict(wrapper.__kwdefaults__ or {})
    defaults = wrapper.__defaults__ or ()
    found.update(zip(code.co_varnames[code.co_argcount - len(defaults) :], defaults, strict=False))
    for name, cell in zip(code.co_freevars, wrapper.__closure__ or (), strict=True):
        with contextlib.suppress(ValueError):  # The cell is empty.
            found[name] = cell.cell_contents
    return found

"""Private copies of the user's objects, for Hamilton to rename and change."""

import copy
import functools
from collections.abc import Callable
from types import FunctionType
from typing import Any


def copy_function(function: Callable[..., Any]) -> Callable[..., Any]:
    if type(function) is not FunctionType:
        return forwarder(function)
    private = FunctionType(
        function.__code__,
        function.__globals__,
        function.__name__,
        function.__defaults__,
        function.__closure__,
    )
    private.__module__ = function.__module__
    private.__qualname__ = function.__qualname__
    private.__doc__ = function.__doc__
    private.__kwdefaults__ = function.__kwdefaults__
    private.__annotations__ = dict(function.__annotations__)
    private.__dict__.update(function.__dict__)
    return private


def forwarder(function: Callable[..., Any]) -> Callable[..., Any]:
    """A plain sync function that looks like `function`, and calls it."""

    @functools.wraps(function)
    def forward(*args: Any, **kwargs: Any) -> Any:
        return function(*args, **kwargs)

    return forward


def copy_modifier(modifier: Any) -> Any:
    """Its lists and dicts are copied too, since a generated function may read them as it runs."""
    private = copy.copy(modifier)
    for name, value in vars(private).items():
        if type(value) in (list, dict, set):
            vars(private)[name] = value.copy()
    return private

"""What a user's function says of itself: its parameters, its types and how it gives its result."""

import collections.abc as abc
import contextlib
import inspect
import typing
from collections.abc import Callable, Mapping
from types import FunctionType, SimpleNamespace
from typing import Any

from attrs import frozen
from hamilton import htypes

from sdax_hamilton_ir import Mode, Profiles, types

from .spans import Place, Places

_YIELDING = (
    *(abc.Iterable, abc.Iterator, abc.Generator, contextlib.AbstractContextManager),
    *(abc.AsyncIterable, abc.AsyncIterator, abc.AsyncGenerator),
    contextlib.AbstractAsyncContextManager,
)


@frozen
class Signature:
    """`hints` are evaluated annotations, with `Any` for those that can't be evaluated."""

    parameters: Mapping[str, inspect.Parameter]
    hints: Mapping[str, Any]
    read: types.TypeReader
    place: Place


class Signatures:
    """Reads each function once."""

    def __init__(self, profiles: Profiles) -> None:
        self._profiles = profiles
        self._places = Places()
        self._readers: dict[int, types.TypeReader] = {}
        self._known: dict[int, tuple[object, Signature]] = {}

    def __call__(self, function: Callable[..., Any]) -> Signature:
        if id(function) not in self._known:
            namespace = getattr(inspect.unwrap(function), "__globals__", None)
            if id(namespace) not in self._readers:
                hooks = [self._profiles.read_type]
                self._readers[id(namespace)] = types.TypeReader(namespace, hooks)
            signature = Signature(
                inspect.signature(function).parameters,
                _hints(function, namespace or {}),
                self._readers[id(namespace)],
                self._places(function),
            )
            self._known[id(function)] = function, signature
        return self._known[id(function)][1]


def _hints(function: Callable[..., Any], namespace: dict[str, Any]) -> dict[str, Any]:
    local = {variable.__name__: variable for variable in getattr(function, "__type_params__", ())}
    hints = {}
    for name, annotation in getattr(function, "__annotations__", {}).items():
        if type(annotation) is not type:
            alone = SimpleNamespace(__annotations__={name: annotation})
            try:
                annotation = typing.get_type_hints(alone, namespace, local, include_extras=True)[
                    name
                ]
            except Exception:
                annotation = Any if isinstance(annotation, str) else annotation
        hints[name] = annotation
    return hints


def mode_of(function: Callable[..., Any]) -> Mode:
    if inspect.iscoroutinefunction(function) or inspect.iscoroutinefunction(
        type(function).__call__
    ):
        return Mode.ASYNC
    return Mode.WRAPPED if inspect.iscoroutinefunction(inspect.unwrap(function)) else Mode.SYNC


def iteration_mode_of(function: Callable[..., Any]) -> Mode:
    """The mode of a resource or a fan-out, whose items may be what is async."""
    return Mode.ASYNC if inspect.isasyncgenfunction(inspect.unwrap(function)) else mode_of(function)


def takes_positions(function: Callable[..., Any]) -> bool:
    """Is the signature the code's own? A wrapper might look for its arguments by keyword."""
    plain = type(function) is FunctionType
    return plain and not hasattr(function, "__wrapped__") and not hasattr(function, "__signature__")


def fanned_out(annotation: Any) -> Any:
    """`T` for `Parallelizable[T]`, and None for any other annotation."""
    return _argument_of(htypes.Parallelizable, annotation)


def collected(annotation: Any) -> Any:
    """`T` for `Collect[T]`, and None for any other annotation."""
    return _argument_of(htypes.Collect, annotation)


def unannotated(annotation: Any) -> Any:
    return annotation.__origin__ if hasattr(annotation, "__metadata__") else annotation


def _argument_of(generic: type, annotation: Any) -> Any:
    annotation = unannotated(annotation)
    if getattr(annotation, "__origin__", annotation) is generic:
        return (*typing.get_args(annotation), Any)[0]
    return None


def yielded(annotation: Any) -> Any:
    """`T`, for a generator that is annotated `Iterator[T]` or the like, or simply `T`."""
    if (typing.get_origin(annotation) or annotation) not in _YIELDING:
        return annotation
    return (*typing.get_args(annotation), Any)[0]

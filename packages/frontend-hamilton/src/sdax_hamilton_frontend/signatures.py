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
# By the code of contextlib's wrappers, which show the annotations of the generator inside.
_MANAGERS: dict[object, Any] = {
    contextlib.contextmanager(iter).__code__: contextlib.AbstractContextManager,
    contextlib.asynccontextmanager(aiter).__code__: contextlib.AbstractAsyncContextManager,
}


@frozen
class Signature:
    """`hints` are evaluated annotations."""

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
        self._hints: dict[object, Any] = {}
        self._known: dict[int, tuple[object, Signature]] = {}

    def __call__(self, function: Callable[..., Any]) -> Signature:
        if id(function) not in self._known:
            self._known[id(function)] = function, self._read(function)
        return self._known[id(function)][1]

    def _read(self, function: Callable[..., Any]) -> Signature:
        inner = _unwrapped(function)
        namespace = getattr(inner, "__globals__", None)
        if id(namespace) not in self._readers:
            self._readers[id(namespace)] = types.TypeReader(namespace, [self._profiles.read_type])
        variables = {v.__name__: v for v in getattr(inner, "__type_params__", ())}
        hints = dict(getattr(function, "__annotations__", ()))
        for name, annotation in hints.items():
            if type(annotation) is not type:
                hints[name] = self._hint(annotation, namespace or {}, variables)
        if "return" in hints and (manager := _MANAGERS.get(getattr(function, "__code__", None))):
            hints["return"] = manager[yielded(hints["return"])]
        parameters = inspect.signature(function).parameters
        return Signature(parameters, hints, self._readers[id(namespace)], self._places(inner))

    def _hint(self, annotation: Any, namespace: dict[str, Any], variables: dict[str, Any]) -> Any:
        """Most annotations come up again and again, and evaluating one is slow."""
        key = (annotation, id(namespace), *variables.values())
        try:
            if key not in self._hints:
                self._hints[key] = _evaluated(annotation, namespace, variables)
            return self._hints[key]
        except TypeError:  # `Annotated` metadata need not be hashable.
            return _evaluated(annotation, namespace, variables)


def _evaluated(annotation: Any, namespace: dict[str, Any], variables: dict[str, Any]) -> Any:
    if isinstance(annotation, str):
        annotation = types.evaluate(annotation, variables, namespace)
    alone = SimpleNamespace(__annotations__={"it": annotation})
    try:
        return typing.get_type_hints(alone, namespace, variables, include_extras=True)["it"]
    except Exception:  # The type reader makes what it can of the names inside.
        return annotation


def _unwrapped(function: Callable[..., Any]) -> Callable[..., Any]:
    return inspect.unwrap(function) if hasattr(function, "__wrapped__") else function


def mode_of(function: Callable[..., Any]) -> Mode:
    if inspect.iscoroutinefunction(function):
        return Mode.ASYNC
    if type(function) is not FunctionType and inspect.iscoroutinefunction(type(function).__call__):
        return Mode.ASYNC
    inner = _unwrapped(function)
    is_wrapped = inner is not function and inspect.iscoroutinefunction(inner)
    return Mode.WRAPPED if is_wrapped else Mode.SYNC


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
    if type(annotation) is type:
        return None
    annotation = unannotated(annotation)
    if getattr(annotation, "__origin__", annotation) is generic:
        item = (*typing.get_args(annotation), Any)[0]
        return type(None) if item is None else item
    return None


def yielded(annotation: Any) -> Any:
    """`T`, for a generator that is annotated `Iterator[T]` or the like, or simply `T`."""
    if (typing.get_origin(annotation) or annotation) not in _YIELDING:
        return annotation
    return (*typing.get_args(annotation), Any)[0]

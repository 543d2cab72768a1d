"""What Python's classes mean as types. Edges and values both follow these rules."""

import builtins
import collections
import collections.abc as abc
import functools
import typing
from types import MappingProxyType, NoneType

from ..liveness import qualified_name
from .terms import ANY, Instance, Type, instance

# By name, so that NumPy is never imported.
_STAND_INS: dict[type, set[str]] = {
    bool: {"numpy.bool", "numpy.bool_"},
    int: {"numpy.integer", "numpy.bool", "numpy.bool_"},
}
_STAND_INS[float] = _STAND_INS[int] | {"int", "numpy.floating"}
_STAND_INS[complex] = _STAND_INS[float] | {"float", "numpy.complexfloating"}

# Iterating anything else could consume it, or do I/O.
_STORED: tuple[type[typing.Any], ...] = (
    *(list, tuple, set, frozenset, dict, MappingProxyType),
    *(collections.deque, collections.UserList, collections.UserDict, collections.ChainMap),
    *(type({}.keys()), type({}.values()), type({}.items())),
)
_UNIFORM: dict[type, type] = {str: str, bytes: int, bytearray: int, range: int}
_STANDARD_MODULES = {"builtins", "collections", "collections.abc"}
_STANDARD = {
    qualified_name(cls): cls
    for module in (builtins, collections, abc)
    for cls in (*vars(module).values(), NoneType)
    if isinstance(cls, type)
}
_PROTOCOL_PLUMBING = {
    *dir(type("Plain", (), {})),
    *dir(typing.SupportsAbs),
    *("__annotations__", "__static_attributes__", "__firstlineno__"),
} - {"__abs__", "__lt__", "__le__", "__gt__", "__ge__"}


def class_of(term: Instance) -> type | None:
    """The live class, which a term loaded from JSON has only if it is a standard one."""
    return term.cls or _STANDARD.get(term.name)


@functools.lru_cache(maxsize=1024)
def protocol_members(cls: type) -> frozenset[str] | None:
    """The attributes that a protocol asks for, or None if `cls` is not a protocol."""
    if not getattr(cls, "_is_protocol", False):
        return None
    declared = (
        name
        for base in cls.__mro__[:-1]
        for name in (*vars(base), *getattr(base, "__annotations__", ()))
    )
    return frozenset(declared) - _PROTOCOL_PLUMBING


@functools.lru_cache(maxsize=4096)
def _stands_in(bases: tuple[type, ...], expected: type) -> bool:
    names = set(map(qualified_name, bases))
    return "numpy.timedelta64" not in names and not names.isdisjoint(_STAND_INS[expected])


def serves_as(actual: type, expected: type) -> bool:
    """Is every instance of `actual` acceptable as an `expected`?"""
    if (members := protocol_members(expected)) is not None:
        return expected in actual.__mro__ or members <= set(dir(actual))
    if issubclass(actual, expected):
        return True
    return expected in _STAND_INS and _stands_in(actual.__mro__, expected)


def is_instance(value: object, expected: type) -> bool:
    """`serves_as` for one value, which may also be a proxy or have attributes of its own."""
    if (members := protocol_members(expected)) is not None:
        return all(hasattr(type(value), name) or hasattr(value, name) for name in members)
    return isinstance(value, expected) or serves_as(type(value), expected)


def is_container(cls: type) -> bool:
    """Is this a standard class whose type arguments describe what it holds?"""
    holds = issubclass(cls, abc.Iterable | abc.Container | abc.AsyncIterable)
    return holds and cls.__module__ in _STANDARD_MODULES and not issubclass(cls, abc.ItemsView)


def has_wrong_arity(cls: type, count: int) -> bool:
    """Python accepts `list[int, str]` and `dict[str]`, whose arguments mean nothing certain."""
    if not is_container(cls) or issubclass(cls, abc.Generator | abc.AsyncGenerator):
        return False
    return count != (2 if issubclass(cls, abc.Mapping) and cls is not collections.Counter else 1)


def contents(term: Instance) -> tuple[Type, Type]:
    """The types of what iterating gives and, for a mapping, of its values."""
    cls = class_of(term)
    if cls in _UNIFORM:
        return instance(_UNIFORM[cls]), ANY
    if cls is None or not term.args or not is_container(cls):
        return ANY, ANY
    if cls is collections.Counter:
        return term.args[0], instance(int)
    return term.args[0], term.args[-1] if issubclass(cls, abc.Mapping) else ANY


def elements(value: typing.Any) -> abc.Iterable[typing.Any]:
    """The elements that can be looked at without changing anything."""
    if type(value) in _UNIFORM:
        return list(value[:1])
    return value if isinstance(value, _STORED) else ()


def entries(value: typing.Any) -> abc.Iterable[tuple[typing.Any, typing.Any]]:
    """`elements`, for a mapping's items."""
    return value.items() if isinstance(value, _STORED) else ()


def inner_class(term: Instance) -> tuple[abc.Callable[[typing.Any], type], Type] | None:
    """For `type[T]` and `NDArray[T]`: how to get a value's inner class, and `T`."""
    if term.name == "type" and term.args:
        return _itself, term.args[0]
    match term:
        case Instance("numpy.ndarray", (_, Instance("numpy.dtype", (scalar,)))):
            return _scalar_class, scalar
    return None


def _itself(cls: type) -> type:
    return cls


def _scalar_class(array: typing.Any) -> type:
    return typing.cast(type, array.dtype.type)

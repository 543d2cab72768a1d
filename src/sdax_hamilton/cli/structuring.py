"""A cattrs converter that never guesses: by default, "false" would be True, and 2.5 would be 2."""

import contextlib
import datetime as dt
import enum
import functools
import pathlib
import sys
import types
import typing
from collections import abc, deque
from collections.abc import Callable
from decimal import Decimal
from typing import Any

import cattrs
import cattrs.cols
import cattrs.v

from .reading import LongNumber

_TRUTHS = {"true": True, "yes": True, "1": True, "false": False, "no": False, "0": False}
_COLLECTIONS: dict[object, type] = {
    **dict.fromkeys((list, abc.Sequence, abc.MutableSequence, abc.Collection, abc.Iterable), list),
    **dict.fromkeys((set, abc.Set, abc.MutableSet), set),
    **{cls: cls for cls in (frozenset, tuple, deque)},
}
_MADE_FROM_TEXT = (
    "pathlib",
    "uuid",
    "ipaddress",
    "zoneinfo",
    "fractions",
    "Timestamp",
    "Timedelta",
)


class _Unfit(ValueError):
    """Says what was expected, and never what was given."""


def problem(error: BaseException, annotation: Any) -> str:
    if isinstance(error, _Unfit):
        return str(error)
    return cattrs.v.format_exception(error, annotation)


def _expect(value: Any, kinds: tuple[type, ...], noun: str) -> Any:
    if type(value) not in kinds:
        raise _Unfit(f"expected {noun}")
    return value


def _decimal(value: Any) -> Decimal:
    _expect(value, (int, float, LongNumber, str), "a number")
    return Decimal(getattr(value, "text", str(value)))


def _integer(value: Any) -> int:
    if isinstance(value, float) and (
        not value.is_integer() or int(_decimal(value)) != _decimal(value)
    ):
        raise ValueError
    return int(_decimal(value) if isinstance(value, float) else _expect(value, (int, str), ""))


def _moment(cls: Any, value: Any) -> Any:
    return (
        value
        if type(value) is cls
        else cls.fromisoformat(str(_expect(value, (str, dt.date), "text")))
    )


_SCALARS: dict[type, tuple[str, Callable[[Any], Any]]] = {
    str: ("text in quotes", lambda value: _expect(value, (str,), "")),
    bytes: ("text in quotes", lambda value: value.encode()),
    bool: ("true or false", lambda value: _TRUTHS[str(value).lower()]),
    int: ("a whole number", _integer),
    float: ("a number", lambda value: float(_decimal(value))),
    complex: ("a number", lambda value: complex(str(value))),
    Decimal: ("a number", _decimal),
    dt.date: ("a date like 2024-01-31", functools.partial(_moment, dt.date)),
    dt.datetime: ("a time like 2024-01-31T09:30:00", functools.partial(_moment, dt.datetime)),
    dt.time: ("a time like 09:30:00", functools.partial(_moment, dt.time)),
    dt.timedelta: ("a number of seconds", lambda v: dt.timedelta(seconds=float(_decimal(v)))),
    types.NoneType: ("null", lambda value: _expect(value, (types.NoneType,), "")),
}


def _instance(value: Any, cls: type) -> Any:
    if issubclass(cls, enum.Enum):
        return _choice(value, cls)
    if cls not in _SCALARS:
        return _other(value, cls)
    noun, read = _SCALARS[cls]
    try:
        return read(value)
    except (ValueError, ArithmeticError, KeyError, AttributeError):
        raise _Unfit(f"expected {noun}") from None


def spelled_as(value: object, choices: abc.Iterable[Any]) -> list[Any]:
    """The choices that `value` can stand for, with one of its very class first."""
    found = []
    for choice in choices:
        plain = choice.value if isinstance(choice, enum.Enum) else choice
        with contextlib.suppress(Exception):
            named = isinstance(choice, enum.Enum) and value == choice.name
            if named or converter().structure(value, type(plain)) == plain:
                found.append(choice)
    return sorted(
        found, key=lambda choice: type(getattr(choice, "value", choice)) is not type(value)
    )


def _choice(value: Any, annotation: Any) -> Any:
    choices = typing.get_args(annotation) or list(annotation)
    if found := spelled_as(value, choices):
        return found[0]
    raise _Unfit(f"expected one of {', '.join(repr(getattr(c, 'value', c)) for c in choices)}")


def _union(value: Any, annotation: Any) -> Any:
    members = typing.get_args(annotation)
    if type(value) in members and type(value) in _SCALARS:
        return value
    errors = []
    for member in sorted(members, key=lambda member: member is types.NoneType):
        try:
            return converter().structure(value, member)
        except Exception as error:
            errors.append(error)
    raise errors[0]


def _collection(value: Any, annotation: Any) -> Any:
    _expect(value, (list,), 'a list like [1, 2] or ["a", "b"]')
    cls, args = _COLLECTIONS[_origin(annotation)], typing.get_args(annotation)
    if cls is tuple and args and args[-1] is not ...:
        if len(value) != len(args):
            raise _Unfit(f"expected {len(args)} items")
        return tuple(map(converter().structure, value, args))
    items: Any = types.GenericAlias(list, args[:1] or (Any,))
    return cls(cattrs.cols.list_structure_factory(items, converter())(value, items))


def _other(value: Any, annotation: Any) -> Any:
    cls = _origin(annotation)
    if hasattr(cls, "model_validate"):
        try:
            return cls.model_validate(value)
        except sys.modules["pydantic"].ValidationError as error:
            faults = (
                f"{x['msg']} at {'.'.join(map(str, x['loc'])) or '$'}" for x in error.errors()
            )
            raise _Unfit("; ".join(faults)) from None
    if cls.__module__.partition(".")[0] in _MADE_FROM_TEXT or cls.__name__ in _MADE_FROM_TEXT:
        return cls(_expect(value, (str,), "text in quotes"))
    if cls.__name__ == "ndarray":
        return sys.modules["numpy"].array(_expect(value, (list,), "a list like [1, 2]"))
    if isinstance(value, cls):
        return value
    raise _Unfit(f"only Python can make a {cls.__name__}. Add a node that makes it.")


def _origin(annotation: Any) -> Any:
    return typing.get_origin(annotation) or annotation


@functools.cache
def converter() -> cattrs.Converter:
    made = cattrs.Converter(forbid_extra_keys=True, structure_fallback_factory=lambda _: _other)

    def from_object(make: Callable[[Any], Any]) -> Callable[[Any], Any]:
        def factory(annotation: Any) -> Callable[[Any, Any], Any]:
            read = make(annotation)
            return lambda value, _: read(
                _expect(value, (dict,), 'an object like {"a": 1}'), annotation
            )

        return factory

    made.register_structure_hook_factory(
        cattrs.cols.is_mapping, from_object(made.gen_structure_mapping)
    )
    made.register_structure_hook_factory(
        typing.is_typeddict, from_object(made.gen_structure_typeddict)
    )
    made.register_structure_hook_func(lambda t: _origin(t) in _COLLECTIONS, _collection)
    made.register_structure_hook_func(
        lambda t: _origin(t) in (typing.Union, types.UnionType), _union
    )
    made.register_structure_hook_func(lambda t: _origin(t) is typing.Literal, _choice)
    # Hooks for classes outrank the rest, and cattrs comes with some. They get subclasses too.
    for cls in (*_SCALARS, enum.Enum, pathlib.Path):
        made.register_structure_hook(cls, _instance)
    return made

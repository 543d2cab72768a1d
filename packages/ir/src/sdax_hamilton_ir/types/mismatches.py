"""Says where a value departs from its type."""

import typing
from collections.abc import Callable, Iterator, Mapping

from attrs import evolve, frozen

from .assignability import assignable
from .classes import class_of, contents, elements, entries, inner_class, is_instance
from .conformance import conforms, predicate
from .terms import (
    Distinct,
    Instance,
    Literal,
    Record,
    Recursive,
    Table,
    Tuple,
    Type,
    Union,
    Within,
    instance,
)


@frozen
class Mismatch:
    """Where a value departs from its type. It holds no part of the value, dict keys included."""

    path: str
    expected: str
    actual: str

    def __str__(self) -> str:
        return f"expected {self.expected}, got {self.actual}" + (self.path and f" at {self.path}")


def mismatch(value: object, term: Type) -> Mismatch | None:
    """The innermost part of `value` that does not conform, or None if all of it does.

    >>> print(mismatch([[1], [2, "3"]], instance(list, instance(list, instance(int)))))
    expected int, got str at [1][1]
    """
    if conforms(value, term):
        return None
    predicates: dict[int, Callable[[object], bool]] = {}
    path = ""
    visited = set()
    while True:
        visited.add((id(value), id(term)))
        for step, part, part_term in _parts(value, term):
            if (id(part), id(part_term)) in visited:
                continue
            if id(part_term) not in predicates:
                predicates[id(part_term)] = predicate(part_term)
            if not predicates[id(part_term)](part):
                path, value, term = path + step, part, part_term
                break
        else:
            return Mismatch(path, *_describe(value, term))


def _parts(value: typing.Any, term: Type) -> Iterator[tuple[str, object, Type]]:
    match term:
        case Distinct(base=inner) | Within(bound=inner) | Recursive(target=inner):
            yield from _parts(value, inner)
        case Table(frame):
            yield "", value, frame
        case Union(members):
            kind = instance(type(value))
            likely = [member for member in members if assignable(kind, member)]
            if len(likely) == 1:
                yield "", value, likely[0]
        case Tuple(items) if isinstance(value, tuple) and len(value) == len(items):
            yield from ((f"[{i}]", value[i], item) for i, item in enumerate(items))
        case Record(fields=fields) if isinstance(value, dict):
            yield from ((f"[{f.name!r}]", value[f.name], f.type) for f in fields if f.name in value)
        case Instance() if term.args and (cls := class_of(term)) and is_instance(value, cls):
            first, second = contents(term)
            if not issubclass(cls, Mapping):
                yield from ((f"[{i}]", item, first) for i, item in enumerate(elements(value)))
                return
            for index, (key, item) in enumerate(entries(value)):
                yield f".keys()[{index}]", key, first
                yield f".values()[{index}]", item, second


def _describe(value: typing.Any, term: Type) -> tuple[str, str]:
    actual = str(instance(type(value)))
    match term:
        case Record(fields=fields) if isinstance(value, dict):
            absent = [repr(f.name) for f in fields if f.required and f.name not in value]
            actual += f" without {', '.join(absent)}"
        case Tuple() if isinstance(value, tuple):
            actual += f" of length {len(value)}"
        case Literal(choices) if any(choice.of.cls is type(value) for choice in choices):
            actual = f"another {actual}"
        case Instance() if (inner := inner_class(term)) and conforms(value, evolve(term, args=())):
            actual += f" of {inner[0](value).__name__}"
        case Instance(name) if actual == str(term):
            return name, instance(type(value)).name
    return str(term), actual

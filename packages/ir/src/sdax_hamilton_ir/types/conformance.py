"""Does a value have a type? Each test is generated as code, which a backend can inline."""

import threading
import typing
from collections.abc import Callable, Iterator, Mapping

from ..source import Source
from .assignability import Verdict, assignable
from .classes import class_of, contents, elements, entries, inner_class, is_instance
from .terms import (
    Choice,
    Distinct,
    Instance,
    Literal,
    Record,
    Recursive,
    Table,
    Tuple,
    Type,
    Union,
    Unknown,
    Within,
    instance,
)

_ALWAYS = "True"
_INLINE_DEPTH = 8  # Python allows 20 nested blocks.


class Checks:
    """Writes type tests into a `Source`."""

    def __init__(self, source: Source) -> None:
        self._source = source
        self._functions: dict[int, tuple[Type, str]] = {}  # Holding the term keeps its id unique.

    def test(self, term: Type, value: str) -> str | None:
        """An expression that is true if the variable `value` conforms. None if all values do."""
        test = self._test(term, value)
        return None if test == _ALWAYS else test

    def _test(self, term: Type, value: str) -> str:
        name = self._source.name
        match term:
            case Unknown() | Instance(name="object"):
                return _ALWAYS
            case Distinct(base=inner) | Within(bound=inner) | Table(frame=inner):
                return self._test(inner, value)
            case Recursive():
                return f"{name(_once_each)}({self._function(term.target)}, {value})"
            case Union(members):
                # `None` sorts last, and is the cheapest to rule out.
                tests = [self._test(member, value) for member in reversed(members)]
                return _ALWAYS if _ALWAYS in tests else f"({' or '.join(tests) or 'False'})"
            case Literal(choices):
                return f"({' or '.join(self._choice_test(choice, value) for choice in choices)})"
            case Instance() if not _holds_types(term):
                return self._class_test(term, value)
        return f"{self._function(term)}({value})"

    def _choice_test(self, choice: Choice, value: str) -> str:
        test = (
            f"{self._class_test(choice.of, value)} and {value} == {self._source.name(choice.value)}"
        )
        return f"{test} and type({value}) is not bool" if choice.of.name == "int" else test

    def _class_test(self, term: Instance, value: str) -> str:
        name, cls = self._source.name, class_of(term)
        if cls is None:
            return _ALWAYS
        if term.name == "NoneType":
            return f"{value} is None"
        kind = name(cls, "t")
        usual = f"type({value}) is {kind}" + (f" or type({value}) is int" if cls is float else "")
        return f"({usual} or {name(is_instance, 'is_instance')}({value}, {kind}))"

    def _function(self, term: Type) -> str:
        if id(term) not in self._functions:
            name = f"conforms{len(self._functions)}"
            self._functions[id(term)] = (term, name)
            body = [*_indent(self._statements(term, "x", 0))]
            self._source.add([f"def {name}(x):", *body, "    return True", ""])
        return self._functions[id(term)][1]

    def _statements(self, term: Type, value: str, depth: int) -> Iterator[str]:
        """Lines that return False unless `value` conforms. Nested loops cost less than calls."""
        name, item = self._source.name, f"x{depth}"
        match term:
            case Tuple(items) if depth < _INLINE_DEPTH:
                yield f"if not isinstance({value}, tuple) or len({value}) != {len(items)}:"
                yield "    return False"
                for index, slot in enumerate(items):
                    yield f"{item} = {value}[{index}]"
                    yield from self._statements(slot, item, depth + 1)
            case Record(fields=fields) if depth < _INLINE_DEPTH:
                yield f"if not isinstance({value}, dict): return False"
                for field in fields:
                    yield f"if {name(field.name)} in {value}:"
                    yield f"    {item} = {value}[{name(field.name)}]"
                    yield from _indent(self._statements(field.type, item, depth + 1))
                    if field.required:
                        yield "else: return False"
            case Instance() if _holds_types(term) and depth < _INLINE_DEPTH:
                yield f"if not {self._class_test(term, value)}: return False"
                yield from self._contents(term, value, depth)
            case _ if (test := self._test(term, value)) != _ALWAYS:
                yield f"if not ({test}): return False"

    def _contents(self, term: Instance, value: str, depth: int) -> Iterator[str]:
        name, cls = self._source.name, typing.cast(type, class_of(term))
        if inner := inner_class(term):
            found = f"{name(inner[0])}({value})"
            yield f"if not {name(_class_fits)}({found}, {name(inner[1])}): return False"
            return
        first, second = contents(term)
        key, item = f"key{depth}", f"x{depth}"
        if issubclass(cls, Mapping):
            pairs = f"{value}.items()" if cls is dict else f"{name(entries, 'entries')}({value})"
            yield f"for {key}, {item} in {pairs}:"
            body = [*self._statements(first, key, depth + 1)]
            body += self._statements(second, item, depth + 1)
        else:
            plain = cls in (list, tuple, set, frozenset)
            items = value if plain else f"{name(elements, 'elements')}({value})"
            yield f"for {item} in {items}:"
            body = [*self._statements(first, item, depth + 1)]
        yield from _indent(iter(body or ["break"]))


def _indent(lines: Iterator[str]) -> Iterator[str]:
    return (f"    {line}" for line in lines)


def _holds_types(term: Instance) -> bool:
    if not term.args or class_of(term) is None:
        return False
    return bool(inner_class(term)) or not all(isinstance(t, Unknown) for t in contents(term))


_visits = threading.local()


def _once_each(check: Callable[[object], bool], value: object) -> bool:
    """Follow a recursive type, stopping where the data contains itself or outgrows the stack."""
    open_visits: set[tuple[object, int]] = vars(_visits).setdefault("open", set())
    visit = (check, id(value))
    if visit in open_visits:
        return True
    open_visits.add(visit)
    try:
        return check(value)
    except RecursionError:
        return True
    finally:
        open_visits.discard(visit)


def _class_fits(cls: type, term: Type) -> bool:
    return assignable(instance(cls), term) is not Verdict.NO


def predicate(term: Type) -> Callable[[object], bool]:
    """A function that tells whether a value has the type, down to every element."""
    source = Source("check")
    test = Checks(source).test(term, "value") or _ALWAYS
    source.add([f"def check(value): return {test}"])
    return typing.cast(Callable[[object], bool], source.load()["check"])


def conforms(value: object, term: Type) -> bool:
    """`predicate(term)(value)`, with no code generated for the commonest cases."""
    if isinstance(term, Instance) and not term.args and (cls := class_of(term)):
        return is_instance(value, cls)
    return predicate(term)(value)

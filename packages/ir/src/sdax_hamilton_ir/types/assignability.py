"""Can what one type describes flow into another?"""

import enum
import inspect
from collections.abc import Iterable, Mapping
from types import NoneType

from ..tables import misfits
from .classes import class_of, contents, is_container, protocol_members, serves_as
from .terms import (
    ANY,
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
    union,
)


class Verdict(enum.IntEnum):
    """Ordered so that `min` means "and" and `max` means "or"."""

    NO = 0
    MAYBE = 1
    YES = 2


NO, MAYBE, YES = Verdict


def assignable(given: Type, wanted: Type) -> Verdict:
    """YES if every `given` is a `wanted`, NO if the two conflict, MAYBE if only a value can tell.

    >>> assignable(instance(list, instance(int)), instance(list, instance(float))).name
    'YES'
    >>> assignable(instance(list), instance(list, instance(int))).name
    'MAYBE'
    """
    return YES if given is wanted else _Comparison().flows(given, wanted)


def overlap(first: Type, second: Type) -> bool:
    """Could one value have both types?"""
    return any(
        max(assignable(a, b), assignable(b, a)) > NO or _is_interface(a) or _is_interface(b)
        for a in _alternatives(first)
        for b in _alternatives(second)
    )


def _alternatives(term: Type) -> list[Type]:
    match term:
        case Union(members):
            return [part for member in members for part in _alternatives(member)]
        case Literal(choices):
            return [Literal((choice,)) for choice in choices]
        case Distinct(base=base) | Table(frame=base):
            return _alternatives(base)
    return [term]


def _is_interface(term: Type) -> bool:
    if not isinstance(term, Instance) or (cls := class_of(term)) is None:
        return isinstance(term, Record)
    return inspect.isabstract(cls) or protocol_members(cls) is not None


def _all(verdicts: Iterable[Verdict]) -> Verdict:
    return min(verdicts, default=YES)


def _listed(term: Instance) -> list[object] | None:
    """Every value of a class that has only a few."""
    cls = class_of(term)
    if cls is not None and issubclass(cls, enum.Enum) and not issubclass(cls, enum.Flag):
        return list(cls) or None
    return [False, True] if cls is bool else [None] if cls is NoneType else None


def _choices(members: Iterable[Type]) -> tuple[Choice, ...]:
    return tuple(c for member in members if isinstance(member, Literal) for c in member.choices)


class _Comparison:
    def __init__(self) -> None:
        self._assumed: set[tuple[Type, Type]] = set()

    def flows(self, given: Type, wanted: Type) -> Verdict:
        match given, wanted:
            case _, Unknown() | Instance(name="object"):
                return YES
            case Unknown(), _:
                return MAYBE
            case (Recursive(), _) | (_, Recursive()):
                return self._unrolled(given, wanted)
            case Union(members), _:
                return _all(self.flows(member, wanted) for member in members)
            case Within(bound), _:
                return self.flows(bound, wanted) or (MAYBE if overlap(bound, wanted) else NO)
            case _, Within(bound):
                return self.flows(given, bound)
            case Literal(choices), _ if len(choices) > 1:
                return _all(self.flows(part, wanted) for part in _alternatives(given))
            case Table(frame, schema), Table(slot, columns):
                if schema and columns and any(misfits(schema, columns)):
                    return NO
                return min(self.flows(frame, slot), YES if schema or not columns else MAYBE)
            case _, Table(slot):
                return min(self.flows(given, slot), MAYBE)
            case Instance(), Union(members) if len(_choices(members)) > 1:
                merged = self.flows(given, Literal(_choices(members)))
                return max(merged, self._into_any(given, members))
            case Distinct(base=base), Union(members):
                return max(self.flows(base, wanted), self._into_any(given, members))
            case _, Union(members):
                return self._into_any(given, members)
            case Table(frame), _:
                return self.flows(frame, wanted)
            case Distinct(name, base), _:
                same = isinstance(wanted, Distinct) and wanted.name == name
                return YES if same else self.flows(base, wanted)
            case Literal((choice,)), Literal(choices):
                return YES if choice in choices else NO
            case Literal((choice,)), _:
                return self.flows(choice.of, wanted)
            case Instance() as given, Literal(choices):
                listed = _listed(given) or ()
                held = [choice.value for choice in choices if choice.of == given]
                return YES if listed and all(value in held for value in listed) else NO
            case Tuple(items), Tuple(slots):
                return _all(map(self.flows, items, slots)) if len(items) == len(slots) else NO
            case Tuple(items), _:
                return self.flows(instance(tuple, union(items)), wanted)
            case Instance() as given, Tuple(slots):
                return self._loosely(given, tuple, (contents(given)[0], slots))
            case Record() as given, Record() as wanted:
                return self._records(given, wanted)
            case Record(fields=fields), _:
                values = Within(union([ANY, *(field.type for field in fields)]))
                return self.flows(instance(dict, instance(str), values), wanted)
            case Instance() as given, Record(fields=fields):
                keys, values_ = contents(given)
                wanted_values = [field.type for field in fields if field.required]
                return self._loosely(given, dict, (keys, [instance(str)]), (values_, wanted_values))
            case Instance() as given, Instance() as wanted:
                verdict = self._classes(given, wanted)
                return verdict and min(verdict, self._arguments(given, wanted))
        return NO

    def _into_any(self, given: Type, members: Iterable[Type]) -> Verdict:
        return max((self.flows(given, member) for member in members), default=NO)

    def _unrolled(self, given: Type, wanted: Type) -> Verdict:
        if isinstance(given, Recursive) and given.cell is None and given == wanted:
            return YES
        given, wanted = (t.target if isinstance(t, Recursive) else t for t in (given, wanted))
        pair = (given, wanted)
        if pair in self._assumed:
            return YES
        self._assumed.add(pair)
        verdict = self.flows(given, wanted)
        self._assumed.remove(pair)
        return verdict

    def _loosely(self, given: Instance, cls: type, *parts: tuple[Type, Iterable[Type]]) -> Verdict:
        """A plain tuple or dict may have the wanted shape, unless what it holds rules that out."""
        possible = all(overlap(held, slot) for held, slots in parts for slot in slots)
        return min(MAYBE if possible else NO, self._classes(given, instance(cls)))

    def _records(self, given: Record, wanted: Record) -> Verdict:
        offered = {field.name: field for field in given.fields}
        verdicts = []
        for field in wanted.fields:
            if (found := offered.get(field.name)) is None:
                verdicts.append(NO if field.required else MAYBE)
                continue
            verdicts.append(self.flows(found.type, field.type))
            if field.required and not found.required:
                verdicts.append(MAYBE)
        return _all(verdicts)

    def _classes(self, given: Instance, wanted: Instance) -> Verdict:
        actual, expected = class_of(given), class_of(wanted)
        if actual is None or expected is None:
            return YES if given.name == wanted.name else MAYBE
        if serves_as(actual, expected):
            return YES
        if (members := protocol_members(expected)) is None:
            return NO
        # Data attributes appear only on instances, but a missing method is missing for good.
        absent = members - set(dir(actual))
        lacks_method = any(callable(getattr(expected, name, None)) for name in absent)
        return NO if lacks_method and not hasattr(actual, "__getattr__") else MAYBE

    def _arguments(self, given: Instance, wanted: Instance) -> Verdict:
        if not wanted.args:
            return YES
        expected = class_of(wanted)
        if expected is not None and is_container(expected):
            count = 2 if issubclass(expected, Mapping) else 1
            return _all(map(self.flows, contents(given)[:count], contents(wanted)))
        if given.name != wanted.name or len(given.args) != len(wanted.args):
            return MAYBE
        # We don't know the variance, so only arguments that fit in neither direction conflict.
        return _all(
            self.flows(a, b) or min(MAYBE, self.flows(b, a))
            for a, b in zip(given.args, wanted.args, strict=True)
        )

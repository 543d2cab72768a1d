"""The vocabulary of types. `str(term)` spells a term as a programmer would."""

from __future__ import annotations

import enum
from collections.abc import Callable, Iterable, Iterator
from types import NoneType

from attrs import frozen

from ..liveness import MISSING, live, qualified_name
from ..tables import Scan, Schema


@frozen
class Unknown:
    """`Any`, or an annotation that says nothing we can check."""

    label: str = "Any"

    def __str__(self) -> str:
        return self.label


@frozen
class Instance:
    """An instance of a class, with its type arguments. `tuple[T, ...]` has the one argument `T`."""

    name: str
    args: tuple[Type, ...] = ()
    cls: type | None = live()

    def __str__(self) -> str:
        name = "None" if self.name == "NoneType" else self.name.rpartition(".")[2]
        args = [str(arg) for arg in self.args]
        if not args:
            return name
        if self.name == "tuple":
            args.append("...")
        elif self.name == qualified_name(Callable) and isinstance(self.args[0], Tuple):
            args[0] = f"[{', '.join(map(str, self.args[0].items))}]"
        return f"{name}[{', '.join(args)}]"


@frozen
class Tuple:
    """A tuple of fixed length."""

    items: tuple[Type, ...]

    def __str__(self) -> str:
        return f"tuple[{', '.join(map(str, self.items)) or '()'}]"


@frozen
class Union:
    """Any of `members`. Build one with `union`."""

    members: tuple[Type, ...]

    def __str__(self) -> str:
        return " | ".join(map(str, self.members)) or "Never"


@frozen
class Choice:
    """One value of a `Literal`, as its class and its spelling."""

    of: Instance
    text: str
    value: object = live(MISSING)

    @classmethod
    def from_value(cls, value: object) -> Choice:
        named = isinstance(value, enum.Enum)
        text = f"{type(value).__name__}.{value.name}" if named else repr(value)  # type: ignore[attr-defined]
        return cls(instance(type(value)), text, value)


@frozen
class Literal:
    choices: tuple[Choice, ...]

    def __str__(self) -> str:
        return f"Literal[{', '.join(choice.text for choice in self.choices)}]"


@frozen
class Field:
    name: str
    type: Type
    required: bool = True


@frozen
class Record:
    """A `TypedDict`. Values may have more keys than `fields`."""

    name: str
    fields: tuple[Field, ...]

    def __str__(self) -> str:
        return self.name.rpartition(".")[2]


@frozen
class Distinct:
    """A `NewType`: its own type on an edge, and `base` at run time."""

    name: str
    base: Type

    def __str__(self) -> str:
        return self.name.rpartition(".")[2]


@frozen
class Within:
    """Some unstated part of `bound`, such as a bounded `TypeVar`.

    A consumer may ask for any part, and the value is then checked on that edge.
    """

    bound: Type

    def __str__(self) -> str:
        return str(self.bound)


@frozen
class Recursive:
    """An alias or `TypedDict` met again inside itself. `cell` is filled once it has been read."""

    name: str
    cell: list[Type] | None = live()

    @property
    def target(self) -> Type:
        return self.cell[0] if self.cell else Unknown(self.name)

    def __str__(self) -> str:
        return self.name


@frozen
class Table:
    """A `frame` with the columns of `schema`. An `Unknown` frame is one of any engine.

    Type tests look at the frame's class alone. The columns are for a profile's guards to check.
    `scan` says where the table is read from, if no other node makes it.
    """

    frame: Type
    schema: Schema | None = None
    scan: Scan | None = None

    def __str__(self) -> str:
        return f"{self.frame}[{self.schema}]" if self.schema else str(self.frame)


Type = Unknown | Instance | Tuple | Union | Literal | Record | Distinct | Within | Recursive | Table


def instance(cls: type, *args: Type) -> Instance:
    return Instance(qualified_name(cls), args, cls)


def union(members: Iterable[Type]) -> Type:
    """Flatten and sort, because `typing` caches unions in whichever order it met first."""
    flat: dict[object, Type] = {}
    for member in members:
        for part in member.members if isinstance(member, Union) else (member,):
            flat[part, getattr(part, "cls", None)] = part
    ordered = sorted(flat.values(), key=lambda part: (part == NONE, str(part), repr(part)))
    return ordered[0] if len(ordered) == 1 else Union(tuple(ordered))


def tables_in(term: Type) -> Iterator[Table]:
    """The tables in a term, however deep."""
    pending = [term]
    while pending:
        match pending.pop():
            case Table() as table:
                yield table
            case Instance(args=parts) | Tuple(items=parts) | Union(members=parts):
                pending += reversed(parts)
            case Record(fields=fields):
                pending += (field.type for field in reversed(fields))
            case Distinct(base=inner) | Within(bound=inner):
                pending.append(inner)


ANY = Unknown()
NONE = instance(NoneType)

"""What a compiler gets: a query resolved against its inputs' schemas, in a normal form.

Every cast is explicit, so the arguments of an operator have one type, but for a product of
decimals. Every name exists. Each step gives exactly its `columns`, in that order; those that
nothing needs have been left out.
"""

from __future__ import annotations

import enum
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any, TypeVar

from attrs import field, frozen

from ..diagnostics import Span
from ..tables import ColumnType, Constraint
from .queries import SortKey

T = TypeVar("T")


class Nulls(enum.IntEnum):
    """Whether a value can be null."""

    NEVER = 0
    FOR_NAN = 1
    """Only in place of a NaN, as from arithmetic on infinities."""
    MAYBE = 2


@frozen(eq=False)
class _Value:
    type: ColumnType
    nulls: Nulls


@frozen(eq=False)
class Column(_Value):
    """A column of the step's input. Its values are known to meet `constraints`."""

    name: str
    constraints: tuple[Constraint, ...] = ()


@frozen(eq=False)
class Constant(_Value):
    """A Python value or None. As the second argument of `is_in`, a tuple without nulls."""

    value: Any


@frozen(eq=False)
class Parameter(_Value):
    """A value of the run. If `many`, it is the second argument of `is_in`: a tuple, no nulls."""

    name: str
    many: bool = False


@frozen(eq=False)
class Call(_Value):
    """One of the operators or functions. A `cast`, `format` or `parse` converts to `type`."""

    function: str
    arguments: tuple[Value, ...] = field(repr=False)
    span: Span | None = None


Value = Column | Constant | Parameter | Call


def arguments_of(value: Value) -> tuple[Value, ...]:
    return value.arguments if isinstance(value, Call) else ()


def walk(roots: Iterable[Value]) -> list[Value]:
    """Every value under `roots`, once, after its arguments. Values hash by identity."""
    done: dict[Value, None] = {}
    pending = [(root, False) for root in reversed(list(roots))]
    while pending:
        value, ready = pending.pop()
        if ready:
            done[value] = None
        elif value not in done:
            pending += [(value, True), *((a, False) for a in reversed(arguments_of(value)))]
    return list(done)


def fold(root: Value, visit: Callable[[Value, list[T]], T]) -> T:
    """Call `visit` once for each value, with the results for its arguments. It never recurses."""
    results: dict[Value, T] = {}
    for value in walk([root]):
        results[value] = visit(value, [results[argument] for argument in arguments_of(value)])
    return results[root]


@frozen(eq=False)
class _Step:
    """`inputs` are the places of earlier steps."""

    inputs: tuple[int, ...]
    columns: Mapping[str, Column]


@frozen(eq=False)
class Input(_Step):
    """Some columns of the frame called `name`, with NaN read as null."""

    name: str


@frozen(eq=False)
class Filter(_Step):
    predicate: Value


@frozen(eq=False)
class Select(_Step):
    """Stands for `with_columns`, `drop` and `rename` too. `values` has the keys of `columns`."""

    values: Mapping[str, Value]


@frozen(eq=False)
class Join(_Step):
    """The two inputs have no column name in common, and paired keys have one type."""

    how: str
    left_on: tuple[str, ...]
    right_on: tuple[str, ...]


@frozen(eq=False)
class Union(_Step):
    """Every input has `columns`, with their types, and maybe others."""


@frozen
class Measure:
    """`column` is None for `row_count`. For `sum` and `mean`, it has the result's type."""

    function: str
    column: str | None = None


@frozen(eq=False)
class Aggregate(_Step):
    """`columns` are all of `keys` and then all of `measures`, whose names the input lacks."""

    keys: tuple[str, ...]
    measures: Mapping[str, Measure]


@frozen(eq=False)
class Sort(_Step):
    keys: tuple[SortKey, ...]
    nulls_last: bool


@frozen(eq=False)
class Deduplicate(_Step):
    """For each value of `keys`, the first row by `order`, or any. Stands for `distinct` too."""

    keys: tuple[str, ...]
    order: tuple[SortKey, ...] = ()
    nulls_last: bool = True


@frozen(eq=False)
class Limit(_Step):
    count: Constant | Parameter


Step = Input | Filter | Select | Join | Union | Aggregate | Sort | Deduplicate | Limit


@frozen(eq=False)
class Program:
    """`outputs` gives places in `steps`. `actions` are those that the query was written with."""

    steps: tuple[Step, ...]
    outputs: Mapping[str, int]
    actions: frozenset[str]

    def values(self) -> list[Value]:
        """Every value in every step, each after its arguments."""
        return walk(value for step in self.steps for value in values_of(step))

    def __str__(self) -> str:
        """A listing that is the same for the same query and schemas."""
        lines = [line for place, step in enumerate(self.steps) for line in _listing(place, step)]
        return "\n".join([*lines, f"return {dict(self.outputs)}"])


def values_of(step: Step) -> Iterable[Value]:
    match step:
        case Filter():
            return [step.predicate]
        case Select():
            return step.values.values()
        case Limit():
            return [step.count]
    return ()


def _listing(place: int, step: Step) -> Iterator[str]:
    names: dict[Value, str] = {}
    for value in walk(values_of(step)):
        match value:
            case Column() | Parameter():
                names[value] = f"{type(value).__name__.lower()}({value.name!r})"
            case Constant():
                names[value] = repr(value.value)
            case Call():
                names[value] = f"v{len(names)}"
                arguments = ", ".join(names[argument] for argument in value.arguments)
                yield f"  {names[value]}: {value.type} = {value.function}({arguments})"
    details = [names[value] for value in values_of(step)]
    if not details:
        details = [repr(getattr(step, name)) for name in step.__match_args__[2:]]
    columns = ", ".join(f"{name!r}: {column.type}" for name, column in step.columns.items())
    parts = ", ".join([*(f"t{i}" for i in step.inputs), *details])
    yield f"t{place} = {type(step).__name__}({parts}) -> {columns}"

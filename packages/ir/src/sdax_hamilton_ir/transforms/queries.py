"""A portable transformation as it was written: a flat list of steps, each using earlier ones."""

from __future__ import annotations

from collections.abc import Iterator

from attrs import field, frozen, validators

from ..diagnostics import Span
from ..tables import ColumnType, Expression

MAX_STEPS = 1_000
MAX_UNFOLDED_STEPS = 10_000
MAX_TERMS = 100_000

JOINS = ("inner", "left", "right", "full", "semi", "anti", "cross")
AGGREGATES = ("sum", "mean", "min", "max", "count", "distinct_count", "row_count")


@frozen
class Named:
    name: str
    expression: Expression


@frozen
class Measure:
    """An aggregate of `argument`, which only `row_count` lacks."""

    name: str
    function: str = field(validator=validators.in_(AGGREGATES))
    argument: Expression | None = None
    span: Span | None = None


@frozen
class SortKey:
    column: str
    descending: bool = False


@frozen
class _Step:
    """`inputs` are the places of earlier steps."""

    inputs: tuple[int, ...]
    span: Span | None = field(default=None, kw_only=True)


@frozen
class Input(_Step):
    name: str


@frozen
class Filter(_Step):
    predicate: Expression


@frozen
class Select(_Step):
    columns: tuple[Named, ...]


@frozen
class WithColumns(_Step):
    columns: tuple[Named, ...]


@frozen
class Drop(_Step):
    columns: tuple[str, ...]


@frozen
class Rename(_Step):
    old: tuple[str, ...]
    new: tuple[str, ...]


@frozen
class Join(_Step):
    how: str = field(validator=validators.in_(JOINS))
    left_on: tuple[str, ...] = ()
    right_on: tuple[str, ...] = ()


@frozen
class Union(_Step):
    by_name: bool = True


@frozen
class Aggregate(_Step):
    keys: tuple[Named, ...] = ()
    measures: tuple[Measure, ...] = ()


@frozen
class Sort(_Step):
    keys: tuple[SortKey, ...]
    nulls_last: bool = True


@frozen
class Distinct(_Step):
    pass


@frozen
class Deduplicate(_Step):
    """Keeps, for each value of `keys`, the row that `order` puts first."""

    keys: tuple[str, ...]
    order: tuple[SortKey, ...] = ()
    nulls_last: bool = True


@frozen
class Limit(_Step):
    """`count` is a number, or the name of a parameter."""

    count: int | str


Step = (
    Input
    | Filter
    | Select
    | WithColumns
    | Drop
    | Rename
    | Join
    | Union
    | Aggregate
    | Sort
    | Distinct
    | Deduplicate
    | Limit
)


@frozen
class Parameter:
    """A value that each run supplies or, if `many`, a list of them."""

    name: str
    type: ColumnType
    nullable: bool = False
    many: bool = False


@frozen
class Output:
    """The sole table of a query that gives just one has the empty name."""

    name: str
    step: int


@frozen
class Query:
    """Raises `ValueError` if it is malformed or past a limit, so no such query exists."""

    steps: tuple[Step, ...]
    outputs: tuple[Output, ...]
    parameters: tuple[Parameter, ...] = ()

    def __attrs_post_init__(self) -> None:
        if len(self.steps) > MAX_STEPS:
            raise ValueError(f"a query has more steps than the limit of {MAX_STEPS:,}")
        if sum(len(e.terms) for step in self.steps for e in expressions_of(step)) > MAX_TERMS:
            raise ValueError(f"a query has more terms than the limit of {MAX_TERMS:,}")
        paths: list[int] = []
        for step in self.steps:
            if not (_is_complete(step) and all(0 <= place < len(paths) for place in step.inputs)):
                raise ValueError(f"step {len(paths)}, a {type(step).__name__}, is malformed")
            paths.append(1 + sum(paths[place] for place in step.inputs))
            # Engines plan a shared step once for each use, so sharing can be exponential there.
            if paths[-1] > MAX_UNFOLDED_STEPS:
                raise ValueError(
                    "a query, with each shared step counted once for each use, "
                    f"has more steps than the limit of {MAX_UNFOLDED_STEPS:,}"
                )
        names = {output.name for output in self.outputs if 0 <= output.step < len(paths)}
        if not names or len(names) != len(self.outputs):
            raise ValueError("a query needs outputs that have distinct names and are its steps")

    @property
    def inputs(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(step.name for step in self.steps if isinstance(step, Input)))


def expressions_of(step: Step) -> Iterator[Expression]:
    match step:
        case Filter():
            yield step.predicate
        case Select() | WithColumns():
            yield from (column.expression for column in step.columns)
        case Aggregate():
            yield from (key.expression for key in step.keys)
            yield from (measure.argument for measure in step.measures if measure.argument)


def _is_complete(step: Step) -> bool:
    count = len(step.inputs)
    match step:
        case Input():
            return count == 0
        case Union():
            return count >= 1
        case Join():
            keyed = bool(step.left_on) != (step.how == "cross")
            return count == 2 and keyed and len(step.left_on) == len(step.right_on)
        case Rename():
            return count == 1 and len(step.old) == len(step.new)
        case Sort() | Deduplicate():
            return count == 1 and bool(step.keys)
        case Limit():
            return count == 1 and (isinstance(step.count, str) or 0 <= step.count < 2**63)
        case Aggregate():
            bare = ((m.function == "row_count") == (m.argument is None) for m in step.measures)
            return count == 1 and all(bare)
    return count == 1

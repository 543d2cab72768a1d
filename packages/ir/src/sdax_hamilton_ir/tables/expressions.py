"""Expressions over the columns of one table. They are flat, so JSON never nests with them."""

from __future__ import annotations

from attrs import field, frozen

from ..diagnostics import Span
from .column_types import ColumnType
from .constraints import Datum

MAX_DEPTH = 256


@frozen
class ColumnRef:
    name: str
    span: Span | None = None


@frozen
class Literal:
    value: Datum | None = None


@frozen
class Literals:
    """The values of an `is_in`."""

    values: tuple[Datum, ...] = ()


@frozen
class ParameterRef:
    name: str


@frozen
class Apply:
    """A function of earlier terms, given by their places. `to` is the target of a cast."""

    function: str
    arguments: tuple[int, ...]
    to: ColumnType | None = None
    span: Span | None = None


Term = ColumnRef | Literal | Literals | ParameterRef | Apply


@frozen
class Expression:
    """The value of the last of `terms`. A term that is used many times is listed once."""

    terms: tuple[Term, ...] = field()

    @terms.validator
    def _is_well_formed(self, _: object, terms: tuple[Term, ...]) -> None:
        depths: list[int] = []
        for term in terms:
            arguments = term.arguments if isinstance(term, Apply) else ()
            if not all(0 <= place < len(depths) for place in arguments):
                raise ValueError("a term may refer only to earlier terms")
            depths.append(1 + max((depths[place] for place in arguments), default=0))
        if not depths:
            raise ValueError("an expression needs a term")
        if max(depths) > MAX_DEPTH:
            raise ValueError(f"an expression is nested deeper than the limit of {MAX_DEPTH}")

    @property
    def columns(self) -> tuple[str, ...]:
        """The names of the columns that it reads."""
        return tuple(dict.fromkeys(t.name for t in self.terms if isinstance(t, ColumnRef)))


@frozen
class RowCheck:
    """A row fails if `predicate` is false. Null passes, as it does every constraint."""

    name: str
    predicate: Expression

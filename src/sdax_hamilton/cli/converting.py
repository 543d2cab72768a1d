"""Converts what users give to the types that their code declares."""

import contextlib
import typing
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import cattrs

from sdax_hamilton_ir import Input, Options, types
from sdax_hamilton_ir.types import Type

from .errors import Misuse
from .reading import Text
from .structuring import converter, problem
from .tables import frame_in, read_table


def convert_all(
    given: Mapping[str, object], expected: Iterable[Input], role: str, options: Options
) -> dict[str, object]:
    """An unknown name is passed on, for the plan to refuse."""
    demanded = {wanted.name: [demand.type for demand in wanted.demands] for wanted in expected}
    return {
        name: convert(value, demanded.get(name, []), f"the {role} {name!r}", options)
        for name, value in given.items()
    }


def convert(value: object, terms: Sequence[Type], subject: str, options: Options) -> Any:
    """`value` as the first of `terms` that gives something which fits them all."""
    specific: list[Type] = [term for term in terms if not isinstance(term, types.Unknown)]
    results = []
    for term in specific or [types.ANY]:
        try:
            results.append(_converted(value, term, terms, options))
        except Misuse as error:
            refusal = Misuse(f"{subject} can't be read as {term}: {error}")
            continue
        if all(types.conforms(results[-1], other) for other in terms):
            return results[-1]
    if not results:
        raise refusal
    return results[0]


def _converted(value: object, term: Type, terms: Sequence[Type], options: Options) -> object:
    readings = value.readings() if isinstance(value, Text) else [value]
    if isinstance(value, Text) and _annotation(term) is str:
        return str(value)
    if (frame := frame_in(term)) and readings[0] is not None:
        return read_table(readings[0], frame, terms, options)
    failures = []
    for reading in readings:
        try:
            return converter().structure(reading, _annotation(term))
        except Exception as error:
            failures.append(error)
    problems = cattrs.transform_error(failures[0], format_exception=problem)
    raise Misuse("; ".join(text.removesuffix(" @ $") for text in problems[:5]))


def _annotation(term: Type) -> Any:
    """What cattrs needs to know of a term. The plan checks the result against the term itself."""
    special: Any = typing
    match term:
        case types.Instance(args=args, cls=type() as cls):
            parts = tuple(map(_annotation, args))
            with contextlib.suppress(TypeError):
                return cls[(*parts, ...) if cls is tuple else parts] if parts else cls  # type: ignore[index]
            return cls
        case types.Tuple(items):
            return special.Tuple[tuple(map(_annotation, items))]
        case types.Union(members) if members:
            return special.Union[tuple(map(_annotation, members))]
        case types.Literal(choices):
            return special.Literal[tuple(choice.value for choice in choices)]
        case types.Record(name, fields):
            marks = {True: special.Required, False: special.NotRequired}
            keys = {field.name: marks[field.required][_annotation(field.type)] for field in fields}
            return special.TypedDict(name.rpartition(".")[2], keys)
        case types.Distinct(base=inner) | types.Within(bound=inner):
            return _annotation(inner)
    return Any

"""Nodes that take one part of a value, and the repairs that make sure the part is there.

Their errors name the missing part alone, where Hamilton's show what the value does hold.
"""

import operator
from collections.abc import Callable, Sequence
from typing import Any

from attrs import evolve
from hamilton import registry
from hamilton.function_modifiers.base import InvalidDecoratorException

from sdax_hamilton_ir import Constant, Function, Layer, Projection, Value

from ..steps import Arguments, Step, same
from .binding import Closure


def _projection(key: str | int | None, take: Callable[[Any], Any], arguments: Arguments) -> Step:
    (whole,) = arguments.values()
    return Step(
        take, {"value": whole}, Projection(key), positional=True, hints={"value": Any}, borrows=True
    )


def alias(closure: Closure, arguments: Arguments) -> Step:
    return _projection(None, same, arguments)


def mounted_input(closure: Closure, arguments: Arguments) -> Step:
    return evolve(alias(closure, arguments), only_if_used=True)


def constant(closure: Closure, arguments: Arguments) -> Step:
    return Step(same, {"value": Value.of(closure["_value"])}, Constant(), positional=True)


def loaded_data(closure: Closure, arguments: Arguments) -> Step:
    return _projection(0, operator.itemgetter(0), arguments)


def field(closure: Closure, arguments: Arguments) -> Step:
    key, source = closure["field_to_extract"], closure["node_"].name

    def take_field(fields: Any) -> Any:
        if key not in fields:
            raise InvalidDecoratorException(f"The result of {source!r} has no field {key!r}.")
        return fields[key]

    return _projection(key, take_field, arguments)


def column(closure: Closure, arguments: Arguments) -> Step:
    key, source = closure["column_to_extract"], closure["node_"].name

    def take_column(frame: Any) -> Any:
        if key not in frame:
            raise InvalidDecoratorException(f"The result of {source!r} has no column {key!r}.")
        return registry.get_column(frame, key)

    return _projection(key, take_column, arguments)


def position(closure: Closure, arguments: Arguments) -> Step:
    index, source = closure["field_index"], closure["node_"].name

    def take_position(items: Any) -> Any:
        if index >= len(items):
            raise InvalidDecoratorException(f"The result of {source!r} has no item {index}.")
        return items[index]

    return _projection(index, take_position, arguments)


def filled_dict(closure: Closure, arguments: Arguments) -> Layer:
    keys, filler = tuple(closure["self"].resolved_fields), closure["self"].fill_with

    def fill_fields(fields: Any) -> Any:
        for key in keys:
            if key not in fields:
                fields[key] = filler
        return fields

    return Layer(closure["fn"], arguments, () if filler is None else (Function.of(fill_fields),))


def filled_frame(closure: Closure, arguments: Arguments) -> Layer:
    columns, filler = closure["self"].columns, closure["self"].fill_with
    keys = [key[0] if isinstance(key, tuple) else key for key in columns]

    def fill_columns(frame: Any) -> Any:
        for key in keys:
            if key not in frame:
                registry.fill_with_scalar(frame, key, filler)
        return frame

    return Layer(closure["fn"], arguments, () if filler is None else (Function.of(fill_columns),))


def relabelling(inner: Callable[..., Any], labels: Sequence[str]) -> Callable[..., Any]:
    """Our own wrapper, which gives the columns of a frame new names."""

    def relabel(frame: Any) -> Any:
        frame.columns = labels
        return frame

    def relabelled(**inputs: Any) -> Any:
        return relabel(inner(**inputs))

    return relabelled


def relabelled_frame(closure: Closure, arguments: Arguments) -> Layer:
    return Layer(closure["inner"], arguments, (Function.of(closure["relabel"]),))

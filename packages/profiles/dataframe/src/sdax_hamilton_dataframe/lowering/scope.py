"""Temporary columns, through which a value is computed once however often it is used."""

import functools
from collections.abc import Callable, Iterator
from operator import methodcaller
from typing import Any

import narwhals as nw
import pyarrow as pa

from sdax_hamilton_ir import tables

from ..arrow_types import to_arrow

Operation = Callable[..., Any]
"""From Narwhals frames to a Narwhals frame."""


@functools.lru_cache(maxsize=256)
def to_narwhals(type: tables.ColumnType) -> Any:
    return nw.Schema.from_arrow(pa.schema([("", to_arrow(type))]))[""]


class Scope:
    """Collects the temporary columns of one step, in layers that each take one pass.

    An engine overrides the last three methods if its rules use `native`.
    """

    def __init__(self, names: Iterator[str]) -> None:
        self._names = names
        self._layers: dict[tuple[int, int], dict[str, Any]] = {}
        self._layer = (0, 0)
        # By identity, since `==` on an expression makes another. Each entry keeps its key alive.
        self._columns: dict[int, tuple[nw.Expr, str]] = {}
        self._literals: dict[int, tuple[nw.Expr, Any, tables.ColumnType]] = {}

    def at_depth(self, depth: int) -> None:
        """What is made from now on may use all that was made at lesser depths."""
        self._layer = (depth, 0)

    def column(self, name: str) -> nw.Expr:
        made = nw.col(name)
        self._columns[id(made)] = made, name
        return made

    def literal(self, value: Any, type: tables.ColumnType) -> nw.Expr:
        made = self.make_literal(value, type)
        self._literals[id(made)] = made, value, type
        return made

    def make_literal(self, value: Any, type: tables.ColumnType) -> nw.Expr:
        return nw.lit(value, to_narwhals(type))

    def is_literal(self, value: nw.Expr) -> bool:
        return id(value) in self._literals

    def python(self, literal: nw.Expr) -> Any:
        """The value of a constant or a parameter."""
        return self._literals[id(literal)][1]

    def shared(self, value: nw.Expr) -> nw.Expr:
        """The same value, in a form that costs nothing to repeat."""
        return value if self.is_literal(value) else self.column(self.name_of(value))

    def name_of(self, value: nw.Expr) -> str:
        """The column that holds a value, which is made if there is none."""
        return self._columns[id(value)][1] if id(value) in self._columns else self._add(value)

    def native(self, function: Callable[..., Any], *arguments: nw.Expr) -> nw.Expr:
        """What `function` makes of the engine's own columns and literals, as `arguments` are."""
        operands = [
            self.native_literal(*self._literals[id(argument)][1:])
            if self.is_literal(argument) and place
            else _Named(self.name_of(argument))
            for place, argument in enumerate(arguments)
        ]

        def compute(frame: Any) -> Any:
            read = self.native_column
            return function(*(read(frame, o) if type(o) is _Named else o for o in operands))

        return self.column(self._add(compute))

    def _add(self, computation: Any) -> str:
        self._layers.setdefault(self._layer, {})[name := next(self._names)] = computation
        self._layer = (self._layer[0], self._layer[1] + 1)
        return name

    def operations(self) -> Iterator[Operation]:
        """What adds the temporary columns to a frame, in order."""
        for _, layer in sorted(self._layers.items()):
            if plain := [v.alias(name) for name, v in layer.items() if isinstance(v, nw.Expr)]:
                yield self.calling("with_columns", plain)
            if natives := {name: v for name, v in layer.items() if not isinstance(v, nw.Expr)}:
                yield functools.partial(self._with_natives, natives)

    @staticmethod
    def calling(method: str, expressions: list[nw.Expr]) -> Operation:
        """What calls a frame's `with_columns`, `select` or `filter`, in every run."""
        return methodcaller(method, *expressions)

    @staticmethod
    def wrapped(native: Any) -> Any:
        """The frame that operations pass to each other."""
        return nw.from_native(native)

    @staticmethod
    def unwrapped(frame: Any) -> Any:
        return frame.to_native()

    def _with_natives(self, natives: dict[str, Any], frame: Any) -> Any:
        native = self.unwrapped(frame)
        columns = {name: compute(native) for name, compute in natives.items()}
        return self.wrapped(self.with_native_columns(native, columns))

    def native_column(self, frame: Any, name: str) -> Any:
        return frame[str(name)]

    def native_literal(self, value: Any, type: tables.ColumnType) -> Any:
        raise NotImplementedError

    def with_native_columns(self, frame: Any, columns: dict[str, Any]) -> Any:
        raise NotImplementedError


class _Named(str):
    """A column's name, among operands that may be any native value."""

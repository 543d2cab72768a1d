"""What the values of one column must satisfy. A null satisfies every constraint."""

from __future__ import annotations

import datetime as dt
import decimal
import operator
from collections.abc import Callable
from typing import Any

from attrs import field, frozen, validators

_MICROSECOND = dt.timedelta(microseconds=1)

# Subclasses come before their bases.
_CODECS: dict[str, tuple[type, Callable[[Any], str], Callable[[str], Any]]] = {
    "bool": (bool, str, "True".__eq__),
    "int": (int, int.__repr__, int),
    "float": (float, float.__repr__, float),
    "str": (str, str.__str__, str),
    "bytes": (bytes, bytes.hex, bytes.fromhex),
    "decimal": (decimal.Decimal, str, decimal.Decimal),
    "datetime": (dt.datetime, dt.datetime.isoformat, dt.datetime.fromisoformat),
    "date": (dt.date, dt.date.isoformat, dt.date.fromisoformat),
    "time": (dt.time, dt.time.isoformat, dt.time.fromisoformat),
    "timedelta": (dt.timedelta, lambda v: str(v // _MICROSECOND), lambda t: int(t) * _MICROSECOND),
}

COMPARISONS: dict[str, Callable[[Any, Any], Any]] = {
    "ge": operator.ge,
    "gt": operator.gt,
    "le": operator.le,
    "lt": operator.lt,
    "ne": operator.ne,
}


@frozen
class Datum:
    """A constant that is part of a declaration, in a form that JSON holds exactly.

    >>> Datum.of(dt.date(2013, 1, 1))
    Datum(type='date', text='2013-01-01')
    """

    type: str = field(validator=validators.in_(tuple(_CODECS)))
    text: str = field()

    @text.validator
    def _is_readable(self, _: object, text: str) -> None:
        _CODECS[self.type][2](text)

    @classmethod
    def of(cls, value: object) -> Datum:
        for name, (kind, write, _) in _CODECS.items():
            if isinstance(value, kind):
                return cls(name, write(value))
        raise TypeError(f"A {type(value).__name__} can't be a constant in a table.")

    @property
    def value(self) -> Any:
        return _CODECS[self.type][2](self.text)

    def __str__(self) -> str:
        return repr(self.value) if self.type in ("str", "bytes") else str(self.value)


@frozen
class Constraint:
    """`isin` has any number of `operands`, `unique` has none, and the rest have one.

    A `pattern` must match the whole of a value.
    """

    check: str = field(validator=validators.in_((*COMPARISONS, "isin", "pattern", "unique")))
    operands: tuple[Datum, ...] = ()

    @property
    def values(self) -> list[Any]:
        return [operand.value for operand in self.operands]

    def __str__(self) -> str:
        if self.check == "isin":
            shown = [*map(str, self.operands[:8]), *(["..."] if self.operands[8:] else [])]
            return f"isin=[{', '.join(shown)}]"
        return "=".join([self.check, *map(str, self.operands)])

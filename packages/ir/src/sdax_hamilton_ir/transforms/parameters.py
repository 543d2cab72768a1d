"""Checks a run's parameters and puts them in the plain form that compilers are promised."""

import datetime as dt
import math
import numbers
from collections.abc import Collection, Mapping
from typing import Any

from ..tables import BOOL, DATE, FLOAT64, INTEGERS, STRING, Timestamp
from . import typed


class Binder:
    """Called with parameters by name, gives those that a program uses. No error shows a value."""

    def __init__(self, program: typed.Program) -> None:
        values = program.values()
        used = (value for value in values if isinstance(value, typed.Parameter))
        # A list of ints may meet both kinds of column. Bound last as ints, it serves both.
        self._parameters = sorted(used, key=lambda parameter: parameter.type != FLOAT64)
        self._counts = {step.count for step in program.steps if isinstance(step, typed.Limit)}
        calls = (value for value in values if isinstance(value, typed.Call))
        self._needles = {call.arguments[1] for call in calls if call.function == "replace"}

    def __call__(self, given: Mapping[str, Any]) -> dict[str, Any]:
        bound = {}
        for parameter in self._parameters:
            value = given[parameter.name]
            if not parameter.many:
                value = _plain(value, parameter)
            elif isinstance(value, Collection) and not isinstance(value, str):
                items = (_plain(item, parameter) for item in value)
                value = tuple(item for item in items if item is not None)
            else:
                raise TypeError(f"The parameter {parameter.name!r} must be a list.")
            if parameter in self._counts and value < 0:
                raise ValueError(f"The limit {parameter.name!r} is negative.")
            if parameter in self._needles and not value:
                raise ValueError(f"The text to replace, {parameter.name!r}, is empty.")
            bound[parameter.name] = value
        return bound


def _plain(value: Any, parameter: typed.Parameter) -> Any:
    wanted, subject = parameter.type, f"The parameter {parameter.name!r}"
    if value is None and (parameter.nulls or parameter.many):
        return None
    if wanted in INTEGERS and isinstance(value, numbers.Integral):
        if not INTEGERS[wanted][0] <= int(value) <= INTEGERS[wanted][1]:
            raise OverflowError(f"{subject} does not fit in {wanted}.")
        return int(value)
    if wanted == FLOAT64 and isinstance(value, numbers.Real):
        return None if math.isnan(value) else float(value)
    if wanted == BOOL and type(value).__name__ == "bool":  # NumPy's has this name too.
        return bool(value)
    if wanted == STRING and isinstance(value, str):
        return str.__str__(value)
    if isinstance(value, dt.datetime):
        if isinstance(wanted, Timestamp):
            if bool(value.tzinfo) != bool(wanted.zone):
                raise TypeError(f"{subject} must {'' if wanted.zone else 'not '}have a time zone.")
            return value.astimezone(dt.UTC) if wanted.zone else value
    elif wanted == DATE and isinstance(value, dt.date):
        return value
    raise TypeError(f"{subject} must be a {wanted}, not {type(value).__name__}.")

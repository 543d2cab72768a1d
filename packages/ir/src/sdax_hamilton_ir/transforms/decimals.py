"""The types of decimal arithmetic, with room for every result: only a cast can overflow."""

from collections.abc import Sequence

from ..diagnostics import Span
from ..tables import INTEGERS, Decimal
from .coercion import MAX_DIGITS, Mistyped, cast, decimal_for, holding
from .typed import Constant, Value

_SUMMED_DIGITS = MAX_DIGITS - 10


def operands(
    function: str, values: Sequence[Value], span: Span | None
) -> tuple[Decimal, list[Value]]:
    """The type of a sum, difference or product of decimals and integers, and what it is made of."""
    a, b = types = [_as_decimal(value) for value in values]
    if function == "multiply":
        result = Decimal(a.precision + b.precision + 1, a.scale + b.scale)
    else:
        shared = holding(types, MAX_DIGITS - 1)
        result, types = Decimal(shared.precision + 1, shared.scale), [shared, shared]
    if result.precision > MAX_DIGITS:
        raise Mistyped(
            f"the product of {a} and {b} needs {result.precision} digits, over {MAX_DIGITS}",
            "Cast an argument to a type with fewer digits.",
        )
    return result, [cast(value, type, span) for value, type in zip(values, types, strict=True)]


def summand(value: Value, span: Span | None) -> Value:
    """`value` in the type of its sum, with digits to spare: engines don't check a running total."""
    bounded = holding([_as_decimal(value)], _SUMMED_DIGITS)
    return cast(cast(value, bounded, span), Decimal(MAX_DIGITS, bounded.scale), span)


def _as_decimal(value: Value) -> Decimal:
    if isinstance(value.type, Decimal):
        return value.type
    if isinstance(value, Constant) or value.type not in INTEGERS:
        return Decimal(len(str(abs(getattr(value, "value", None) or 0))))
    return decimal_for(value.type)

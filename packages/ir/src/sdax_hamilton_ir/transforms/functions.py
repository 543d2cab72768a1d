"""The operators and functions: what each takes, and the type and nullability of what it gives."""

import math
from collections.abc import Callable, Sequence

from attrs import evolve, frozen

from ..diagnostics import Span
from ..tables import (
    ANY,
    BOOL,
    DATE,
    FLOAT64,
    INT32,
    INT64,
    INTEGERS,
    NULL,
    STRING,
    ColumnType,
    Decimal,
    Timestamp,
)
from . import decimals
from .coercion import Mistyped, cast, is_number, is_ordered, unify
from .typed import Call, Constant, Nulls, Parameter, Value

COMPARISONS = ("eq", "ne", "lt", "le", "gt", "ge")
DATE_PARTS = ("year", "month", "day", "ordinal_day", "weekday")
TIME_PARTS = ("hour", "minute", "second")

OPERATORS = frozenset(
    {*COMPARISONS, "eq_missing", "and", "or", "not", "is_null", "is_in", "when", "cast"}
    | {"add", "subtract", "multiply", "divide", "floor_divide", "modulo", "negate"}
)
"""What a compiler takes on by claiming a profile."""


@frozen
class _Use:
    function: str
    arguments: Sequence[Value]
    span: Span | None

    def gives(
        self, type: ColumnType, arguments: Sequence[Value], nulls: Nulls = Nulls.NEVER
    ) -> Call:
        """A call that is null where an argument is, and also as `nulls` says."""
        nulls = max(nulls, *(argument.nulls for argument in arguments))
        return Call(type, nulls, self.function, tuple(arguments), self.span)

    def expect(self, fits: Callable[[ColumnType], bool], noun: str, *values: Value) -> None:
        for value in values or self.arguments:
            if value.type not in (ANY, NULL) and not fits(value.type):
                raise Mistyped(f"it takes {noun}, not {value.type}", "Cast the argument first.")

    def all_of(self, type: ColumnType) -> list[Value]:
        self.expect(lambda given: given == type, str(type))
        return [cast(argument, type, self.span) for argument in self.arguments]

    def numbers(self, type: ColumnType | None = None) -> list[Value]:
        self.expect(is_number, "integers and floats")
        type = type or number_type(self.arguments)
        return [cast(argument, type, self.span) for argument in self.arguments]

    def alike(self, values: Sequence[Value]) -> list[Value]:
        self.expect(is_ordered, "values that can be compared", *values)
        unified = unify(values, self.span)
        return [cast(value, BOOL) for value in unified] if unified[0].type == NULL else unified

    def whole_literal(self, place: int, least: int, greatest: int) -> None:
        given = self.arguments[place]
        number = given.value if isinstance(given, Constant) else None
        if type(number) is not int or not least <= number <= greatest:
            raise Mistyped(
                f"it takes a literal integer from {least} to {greatest}", "Write such a number."
            )


def number_type(values: Sequence[Value]) -> ColumnType:
    types = {value.type for value in values} - {NULL}
    return ANY if ANY in types else INT64 if types <= INTEGERS.keys() else FLOAT64


def _compare(use: _Use) -> Value:
    call = use.gives(BOOL, use.alike(use.arguments))
    return evolve(call, nulls=Nulls.NEVER) if use.function == "eq_missing" else call


def _is_null(use: _Use) -> Value:
    return evolve(use.gives(BOOL, use.arguments), nulls=Nulls.NEVER)


def _is_in(use: _Use) -> Value:
    value, choices = use.arguments
    if not is_list(choices) or is_list(value):
        raise Mistyped("it takes a list of literals or a list parameter", "Pass a list.")
    value, unified = use.alike([value, choices])
    # Python's values compare exactly as they are, so a list needs a type but no conversion.
    kept = unified if isinstance(unified, Constant) and unified.value else choices
    if isinstance(unified, Call):
        kept = unified.arguments[0]
    return use.gives(BOOL, [value, evolve(kept, type=value.type, nulls=Nulls.NEVER)])


def _when(use: _Use) -> Value:
    condition, *branches = use.arguments
    use.expect(lambda type: type == BOOL, "a Bool condition", condition)
    branches = use.alike(branches)
    call = use.gives(_shared(branches), branches)
    return evolve(call, arguments=(cast(condition, BOOL), *branches))


def _choose(use: _Use) -> Value:
    arguments = use.alike(use.arguments)
    nulls = min(argument.nulls for argument in arguments)
    return evolve(use.gives(_shared(arguments), arguments), nulls=nulls)


def _null_if(use: _Use) -> Value:
    arguments = use.alike(use.arguments)
    return use.gives(_shared(arguments), arguments, Nulls.MAYBE)


def _shared(values: Sequence[Value]) -> ColumnType:
    return ANY if any(value.type == ANY for value in values) else values[0].type


def _arithmetic(use: _Use) -> Value:
    types = [argument.type for argument in use.arguments]
    if len(types) == 2 and any(isinstance(type, Decimal) for type in types):
        use.expect(lambda t: isinstance(t, Decimal) or t in INTEGERS, "decimals with integers")
        if ANY in types:
            return use.gives(ANY, use.arguments)
        return use.gives(*decimals.operands(use.function, use.arguments, use.span))
    arguments = use.numbers()
    type = _shared(arguments)
    may_be_nan = type == FLOAT64 and len(arguments) == 2
    return use.gives(type, arguments, Nulls.FOR_NAN if may_be_nan else Nulls.NEVER)


def _division(use: _Use) -> Value:
    arguments = use.numbers(FLOAT64 if use.function == "divide" else None)
    divisor = arguments[1].value if isinstance(arguments[1], Constant) else None
    if not divisor or not math.isfinite(divisor):
        nulls = Nulls.MAYBE
    else:
        nulls = Nulls.NEVER if number_type(use.arguments) == INT64 else Nulls.FOR_NAN
    return use.gives(_shared(arguments), arguments, nulls)


def _partial(use: _Use) -> Value:
    return use.gives(FLOAT64, use.numbers(FLOAT64), Nulls.MAYBE)


def _rounding(use: _Use) -> Value:
    if use.function == "round":
        use.whole_literal(1, 0, 15)
    [value] = evolve(use, arguments=use.arguments[:1]).numbers()
    return value if value.type == INT64 else use.gives(value.type, [value, *use.arguments[1:]])


def _part(use: _Use) -> Value:
    of_dates = use.function in DATE_PARTS
    noun = "a date or a timestamp" if of_dates else "a timestamp"
    use.expect(lambda type: isinstance(type, Timestamp) or (of_dates and type == DATE), noun)
    if use.arguments[0].type == NULL:
        return Constant(INT32, Nulls.MAYBE, None)
    return use.gives(INT32, use.arguments)


def _substring(use: _Use) -> Value:
    for place, least in zip(range(1, len(use.arguments)), (-(2**30), 0), strict=False):
        use.whole_literal(place, least, 2**30)
    text = evolve(use, arguments=use.arguments[:1]).all_of(STRING)
    return use.gives(STRING, [*text, *use.arguments[1:]])


def _search(use: _Use) -> Value:
    arguments = use.all_of(STRING)
    for needle in arguments[1:]:
        if not isinstance(needle, Constant | Parameter) or needle.nulls:
            raise Mistyped("it takes a literal or a parameter that can't be None", "Pass a str.")
    if use.function != "replace":
        return use.gives(BOOL, arguments)
    if isinstance(arguments[1], Constant) and not arguments[1].value:
        raise Mistyped("the text to replace is empty", "Give at least one character.")
    return use.gives(STRING, arguments)


_MANY = range(1, 2**31)
_RULES: list[tuple[Sequence[str], Sequence[int], Callable[[_Use], Value]]] = [
    ([*COMPARISONS, "eq_missing"], [2], _compare),
    (["and", "or"], [2], lambda use: use.gives(BOOL, use.all_of(BOOL))),
    (["not"], [1], lambda use: use.gives(BOOL, use.all_of(BOOL))),
    (["is_null"], [1], _is_null),
    (["is_in"], [2], _is_in),
    (["when"], [3], _when),
    (["coalesce", "least", "greatest"], _MANY, _choose),
    (["null_if"], [2], _null_if),
    (["add", "subtract", "multiply"], [2], _arithmetic),
    (["negate", "abs"], [1], _arithmetic),
    (["divide", "floor_divide", "modulo"], [2], _division),
    (["power"], [2], _partial),
    (["sqrt"], [1], _partial),
    (["floor", "ceil"], [1], _rounding),
    (["round"], [2], _rounding),
    ([*DATE_PARTS, *TIME_PARTS], [1], _part),
    (["lower", "upper"], [1], lambda use: use.gives(STRING, use.all_of(STRING))),
    (["concat"], _MANY, lambda use: use.gives(STRING, use.all_of(STRING))),
    (["length"], [1], lambda use: use.gives(INT64, use.all_of(STRING))),
    (["substring"], [2, 3], _substring),
    (["contains", "starts_with", "ends_with"], [2], _search),
    (["replace"], [3], _search),
]
_BY_NAME = {name: (counts, rule) for names, counts, rule in _RULES for name in names}

SCALAR_FUNCTIONS = frozenset({*_BY_NAME, "format", "parse"} - OPERATORS)


def is_list(value: Value) -> bool:
    if isinstance(value, Constant):
        return isinstance(value.value, tuple)
    return isinstance(value, Parameter) and value.many


def apply(
    function: str, arguments: Sequence[Value], to: ColumnType | None, span: Span | None
) -> Value:
    """The typed call. Raises `Mistyped`."""
    if function != "is_in" and any(map(is_list, arguments)):
        raise Mistyped("it can't take a list", "Use the list in is_in.")
    if function == "cast" and to and len(arguments) == 1:
        return cast(arguments[0], to, span)
    counts, rule = _BY_NAME.get(function, ((), _compare))
    if len(arguments) not in counts:
        raise Mistyped(f"no such function takes {len(arguments)} arguments", "Check the call.")
    return rule(_Use(function, arguments, span))

"""The values of one step as Narwhals expressions, with NaN made null as late as it can be."""

from collections import Counter
from collections.abc import Mapping
from typing import Any

import narwhals as nw
from attrs import frozen

from sdax_hamilton_ir.tables import FLOATS, ColumnType
from sdax_hamilton_ir.transforms import typed

from .failures import fallible, masked
from .rules import Rules

# NaN passes through these just as null does, so a run of them needs one correction, at its end.
_CARRY_NAN = ("add", "subtract", "multiply", "divide", "negate", "abs", "floor", "ceil")
_MAKE_NAN = ("add", "subtract", "multiply", "divide", "floor_divide", "modulo", "power")

_MAX_NESTING = 16


@frozen(eq=False)
class Held:
    """A column of a Narwhals frame. If `raw`, it may have NaN where null is meant."""

    name: str
    type: ColumnType
    raw: bool = False


@frozen(eq=False)
class Lowered:
    expression: nw.Expr
    raw: bool
    depth: int

    def exact(self, rules: Rules) -> nw.Expr:
        return rules.without_nan(self.expression) if self.raw else self.expression


def lower_values(
    roots: list[typed.Value], held: Mapping[str, Held], parameters: Mapping[str, Any], rules: Rules
) -> list[Lowered]:
    """Afterwards, `rules` is at a depth from which it may use all of them."""
    roots = masked(roots)
    values = typed.walk(roots)
    failing = fallible(values)
    uses = Counter([*roots, *(a for value in values for a in typed.arguments_of(value))])
    made: dict[typed.Value, Any] = {}
    for value in values:
        if isinstance(value, typed.Column):
            made[value] = Lowered(rules.column(held[value.name].name), held[value.name].raw, 0)
        elif isinstance(value, typed.Call):
            arguments = [made[argument] for argument in value.arguments]
            made[value] = _call(value, arguments, rules, value in failing, uses[value] > 1)
        else:
            given = value.value if isinstance(value, typed.Constant) else parameters[value.name]
            is_list = isinstance(given, tuple)
            made[value] = Lowered(given if is_list else rules.literal(given, value.type), False, 0)
    rules.at_depth(1 + max((made[root].depth for root in roots), default=0))
    return [made[root] for root in roots]


def _call(
    call: typed.Call, arguments: list[Lowered], rules: Rules, can_fail: bool, reused: bool
) -> Lowered:
    rules.at_depth(depth := 1 + max(argument.depth for argument in arguments))
    carries = call.function in _CARRY_NAN
    operands = [a.expression if carries else a.exact(rules) for a in arguments]
    if all(isinstance(o, tuple) or rules.is_literal(o) for o in operands):
        # Engines fold constants in their own ways, and fail on them even for no rows.
        operands[0] = rules.column(rules.name_of(operands[0]))
    result = rules.apply(call, operands, can_fail=can_fail)
    if reused or depth % _MAX_NESTING == 0:
        result = rules.shared(result)
    raw = call.function in _MAKE_NAN or (carries and any(a.raw for a in arguments))
    return Lowered(result, raw and call.type in FLOATS, depth)

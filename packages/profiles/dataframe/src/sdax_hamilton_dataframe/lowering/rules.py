"""Each operator and function in Narwhals, corrected to mean what the semantics say."""

import decimal
import operator
from collections.abc import Callable
from typing import Any

import narwhals as nw
from narwhals import Expr

from sdax_hamilton_ir import tables
from sdax_hamilton_ir.tables import BOOL, FLOAT32, FLOAT64, INT64, INTEGERS, ColumnType
from sdax_hamilton_ir.transforms import DATE_PARTS, TIME_PARTS
from sdax_hamilton_ir.transforms.typed import Call

from .scope import Scope, to_narwhals

FAILURE = "portable failure: "
"""Begins the text of each error that `require` has an engine raise."""

TICKS_PER_SECOND = {"s": 1, "ms": 10**3, "us": 10**6, "ns": 10**9}

_PLAIN: dict[str, Callable[..., Any]] = {
    **{name: getattr(operator, name) for name in ("eq", "ne", "lt", "le", "gt", "ge")},
    "and": operator.and_,
    "or": operator.or_,
    "not": operator.invert,
    "add": operator.add,
    "subtract": operator.sub,
    "multiply": operator.mul,
    "negate": lambda value: value * -1,
    "abs": Expr.abs,
    "floor": Expr.floor,
    "ceil": Expr.ceil,
    "is_null": Expr.is_null,
    "coalesce": nw.coalesce,
}
_SPELLINGS = {
    FLOAT64: r"[+-]?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][+-]?[0-9]+)?",
    tables.DATE: r"[0-9]{4}-[0-9]{2}-[0-9]{2}",
    **dict.fromkeys(INTEGERS, r"[+-]?[0-9]+"),
}


class Rules(Scope):
    """A function's rule is the method of its name, which takes the call and its arguments.

    An engine overrides those that are wrong or slow on it. A rule that uses an argument twice
    takes it from `shared`. A float result may be NaN, which is made null later.
    """

    def apply(self, call: Call, arguments: list[Expr], *, can_fail: bool) -> Expr:
        name = call.function
        if can_fail and name not in ("cast", "parse"):
            return self.checked(call, *arguments)
        if name in ("add", "subtract", "multiply") and isinstance(call.type, tables.Decimal):
            return self.of_decimals(call, *arguments)
        if name in (*DATE_PARTS, *TIME_PARTS) or (name, call.type) == ("cast", tables.DATE):
            given = call.arguments[0].type
            if isinstance(given, tables.Timestamp) and given.zone:
                arguments = [self.on_the_wall(arguments[0], given)]
        if name in (*DATE_PARTS, *TIME_PARTS):
            return self.date_part(call, *arguments)
        made: Expr = (
            _PLAIN[name](*arguments) if name in _PLAIN else getattr(self, name)(call, *arguments)
        )
        return made

    def require(self, value: Expr, *, unless: Expr, problem: str) -> Expr:
        """`value`, in a plan that fails if `unless` is true in any row.

        What fails is a cast of our own text, so the engine's message shows none of the data.
        """
        alarm = nw.when(unless).then(nw.lit(f"{FAILURE}{problem}.")).cast(nw.Int8)
        return nw.when(alarm.is_null()).then(value)

    def without_nan(self, value: Expr) -> Expr:
        return self.shared(value).fill_nan(None)

    def key(self, value: Expr, type: ColumnType) -> Expr:
        """A value as it is hashed for a join or a group, where -0.0 must meet 0.0."""
        return value

    def widened(self, value: Expr) -> Expr:
        """An Int64 in a type whose sum can't overflow."""
        return value.cast(nw.Int128)

    def narrowed(self, total: Expr) -> Expr:
        """The sum of `widened` values as an Int64."""
        total, (least, greatest) = self.shared(total), INTEGERS[INT64]
        outside = (total < least) | (total > greatest)
        return self.require(total, unless=outside, problem="sum overflowed Int64").cast(nw.Int64)

    def checked(self, call: Call, *arguments: Expr) -> Expr:
        """Int64 arithmetic that may overflow, on an engine where it wraps."""
        a, b = (*map(self.shared, arguments), None)[:2]
        assert a is not None
        problem = f"{call.function} overflowed Int64"
        if b is None or call.function == "floor_divide":
            lowest = a == self.literal(INTEGERS[INT64][0], INT64)
            safe = self.require(
                a, unless=lowest if b is None else lowest & (b == -1), problem=problem
            )
            return self.apply(call, [safe] if b is None else [safe, b], can_fail=False)
        result = _PLAIN[call.function](a, b)
        if call.function == "multiply":
            # A wrapped product is at least 2**64 from the true one. Floats are off by far less.
            drift = a.cast(nw.Float64) * b.cast(nw.Float64) - result.cast(nw.Float64)
            wrapped = drift.abs() > 2.0**63
        else:
            wrapped = (result < a if call.function == "add" else result > a) != (b < 0)
        return self.require(result, unless=wrapped, problem=problem)

    def of_decimals(self, call: Call, a: Expr, b: Expr) -> Expr:
        """A sum, difference or product, whose type has room for it."""
        return self.convert(_PLAIN[call.function](a, b), call.type)

    def quotient(self, dividend: Expr, divisor: Expr) -> Expr:
        """The correctly rounded quotient of floats. The divisor is not zero."""
        return dividend / divisor

    def nonzero(self, value: Expr) -> Expr:
        if self.is_literal(value) and self.python(value):
            return value
        value = self.column(self.name_of(value))
        return nw.when(value != 0).then(value)

    def divide(self, call: Call, a: Expr, b: Expr) -> Expr:
        return self.quotient(a, self.nonzero(b))

    def floor_divide(self, call: Call, a: Expr, b: Expr) -> Expr:
        return a // self.nonzero(b) if call.type == INT64 else self.divide(call, a, b).floor()

    def modulo(self, call: Call, a: Expr, b: Expr) -> Expr:
        if call.type == FLOAT64:
            a, b = self.shared(a), self.shared(b)
            return a - b * self.floor_divide(call, a, b)
        if self.is_literal(b) and self.python(b) not in (None, 0, -1):
            return a % b
        b = self.column(self.name_of(b))
        # The least Int64 over -1 overflows, though its remainder doesn't.
        return a % self.nonzero(nw.when(b == -1).then(self.literal(1, INT64)).otherwise(b))

    def power(self, call: Call, a: Expr, b: Expr) -> Expr:
        a, b = self.column(self.name_of(a)), self.shared(b)
        return nw.when((a != 0) | (b >= 0)).then(a**b)

    def sqrt(self, call: Call, a: Expr) -> Expr:
        a = self.shared(a)
        return nw.when(a >= 0).then(a).sqrt()

    def round(self, call: Call, a: Expr, places: Expr) -> Expr:
        a, scale = self.shared(a), self.literal(10.0 ** self.python(places), FLOAT64)
        scaled = self.shared(a * scale)
        below = scaled.floor()
        odd = (below * 0.5).floor() * 2.0 != below
        up = (scaled - below > 0.5) | ((scaled - below == 0.5) & odd)
        rounded = self.quotient(below + up.cast(nw.Float64), scale)
        return nw.when(scaled.abs() < 2.0**52).then(rounded).otherwise(a)

    def eq_missing(self, call: Call, a: Expr, b: Expr) -> Expr:
        a, b = self.shared(a), self.shared(b)
        return nw.coalesce(a == b, a.is_null() & b.is_null())

    def is_in(self, call: Call, a: Expr, choices: tuple[Any, ...]) -> Expr:
        a = self.shared(a)
        return nw.when(~a.is_null()).then(a.is_in(list(choices)))

    def when(self, call: Call, condition: Expr, a: Expr, b: Expr) -> Expr:
        if self.is_literal(condition):
            condition = self.column(self.name_of(condition))
        return nw.when(condition).then(a).otherwise(b)

    def null_if(self, call: Call, a: Expr, b: Expr) -> Expr:
        a = self.shared(a)
        return nw.when((a != b).fill_null(True)).then(a)

    def least(self, call: Call, *arguments: Expr) -> Expr:
        return self._extreme(operator.le, arguments)

    def greatest(self, call: Call, *arguments: Expr) -> Expr:
        return self._extreme(operator.ge, arguments)

    def _extreme(self, beats: Callable[[Expr, Expr], Expr], arguments: tuple[Expr, ...]) -> Expr:
        best, *others = sorted(arguments, key=self.is_literal)
        for other in map(self.shared, others):
            best = self.shared(best)
            best = nw.when(beats(best, other) | other.is_null()).then(best).otherwise(other)
        return best

    def on_the_wall(self, instant: Expr, type: tables.Timestamp) -> Expr:
        """What a clock reads in a timestamp's own zone, to the second at least, with no zone."""
        return instant.dt.replace_time_zone(None)

    def date_part(self, call: Call, a: Expr) -> Expr:
        part: Expr = getattr(a.dt, call.function)()
        return part.cast(nw.Int32)

    def lower(self, call: Call, a: Expr) -> Expr:
        return a.str.to_lowercase()

    def upper(self, call: Call, a: Expr) -> Expr:
        return a.str.to_uppercase()

    def concat(self, call: Call, *arguments: Expr) -> Expr:
        return nw.concat_str(arguments)

    def length(self, call: Call, a: Expr) -> Expr:
        return a.str.len_chars().cast(nw.Int64)

    def substring(self, call: Call, a: Expr, offset: Expr, length: Expr | None = None) -> Expr:
        rest = a.str.slice(self.python(offset))
        return rest if length is None else rest.str.slice(0, self.python(length))

    def replace(self, call: Call, a: Expr, old: Expr, new: Expr) -> Expr:
        return a.str.replace_all(self.python(old), self.python(new), literal=True)

    def contains(self, call: Call, a: Expr, part: Expr) -> Expr:
        return a.str.contains(self.python(part), literal=True)

    def starts_with(self, call: Call, a: Expr, part: Expr) -> Expr:
        return a.str.starts_with(self.python(part))

    def ends_with(self, call: Call, a: Expr, part: Expr) -> Expr:
        return a.str.ends_with(text) if (text := self.python(part)) else a.str.starts_with("")

    def convert(self, value: Expr, to: ColumnType) -> Expr:
        """The engine's own cast, for values that are known to fit or that it refuses itself."""
        return value.cast(to_narwhals(to))

    def format(self, call: Call, a: Expr) -> Expr:
        return self.convert(a, tables.STRING)

    def parse(self, call: Call, a: Expr) -> Expr:
        a, to = self.shared(a), call.type
        misspelt = ~a.str.contains(rf"\A{_SPELLINGS[to]}\z")
        if to == tables.DATE:
            misspelt |= a.str.starts_with("0000")
        text = self.require(a, unless=misspelt, problem=f"text did not parse as {to}")
        if to in INTEGERS:  # Some engines take no sign on a value that is not negative.
            text = text.str.replace_all(r"\A\+", "").str.replace_all(r"\A-0+\z", "0")
        return self.from_text(text, to)

    def from_text(self, text: Expr, to: ColumnType) -> Expr:
        return self.convert(text, to)

    def cast(self, call: Call, a: Expr) -> Expr:
        given, to = call.arguments[0].type, call.type
        problem = f"a cast from {given} overflowed {to}"
        if to == BOOL:
            return a != self.literal(0.0 if given in tables.FLOATS else 0, given)
        if to == tables.DATE:
            return a.dt.date()
        if isinstance(to, tables.Timestamp):
            a = self.shared(a)
            result = self.shared(self.convert(a, to))
            lost = ~a.is_null() & (self.convert(result, given) != a).fill_null(True)
            return self.require(result, unless=lost, problem=problem)
        if (given, to) == (FLOAT64, FLOAT32):
            a = self.shared(a)
            # Halfway from the greatest Float32 to the next, which would be infinity.
            lost = a.is_finite() & (a.abs() >= 2.0**128 - 2.0**103)
            return self.convert(self.require(a, unless=lost, problem=problem), to)
        if isinstance(to, tables.Decimal) and not tables.widens(given, to):
            a, bound = self.shared(a), 10 ** (to.precision - to.scale)
            low, high = (self.literal(decimal.Decimal(n), given) for n in (-bound, bound))
            a = self.require(a, unless=(a <= low) | (a >= high), problem=problem)
        if to not in INTEGERS or given == BOOL or tables.widens(given, to):
            return self.convert(a, to)
        least, greatest = INTEGERS[to]
        if given in INTEGERS:
            a = self.shared(a)
            low = self.literal(max(least, INTEGERS[given][0]), given)
            outside = (a < low) | (a > self.literal(min(greatest, INTEGERS[given][1]), given))
        else:
            a = self.shared(self.convert(a, FLOAT64))
            a = self.shared(nw.when(a < 0).then(a.ceil()).otherwise(a.floor()))
            outside = (a < float(least)) | (a >= float(greatest + 1))
        return self.convert(self.require(a, unless=outside, problem=problem), to)

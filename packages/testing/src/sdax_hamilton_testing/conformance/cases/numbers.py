"""Logic, comparisons, arithmetic, numeric casts and aggregates."""

from collections.abc import Iterator
from decimal import Decimal
from math import inf, nan

from sdax_hamilton_ir import tables
from sdax_hamilton_ir.tables import BOOL, FLOAT32, FLOAT64, INT8, INT16, INT32, INT64

from .notation import Case, Pack, arrow, each, every_pair, numbered, table

LEAST, MOST = tables.INTEGERS[INT64]
COMPARISONS = each("a {} b", ["==", "!=", "<", "<=", ">", ">="]) + each("eq_missing(a, b)")
CHOICES = each("coalesce(a, b); null_if(a, b); least(a, b); greatest(a, b); when(a < b, a, b)")
EXTREMES = each("min(a); max(a)")
COUNTS = each("count(a); distinct_count(a); row_count()")

_ARITHMETIC = each("a + b; a - b; a * b; a // b; a % b; -a; abs(a)")
_FLOATS = [None, nan, inf, -inf, 0.0, -0.0, 0.1, 1.0, -7.5, 2.0, 1e308, 5e-324]
_WIDE = [None, LEAST, LEAST + 1, MOST, MOST - 1, 2**53, 2**53 + 1, -(2**53) - 1, 3, -7, 0]


def cases() -> Iterator[Case | Pack]:
    yield from _operators()
    yield from _functions()
    yield from _aggregates()
    yield from _optional_types()


def _operators() -> Iterator[Case | Pack]:
    truths = every_pair((BOOL, [True, False, None]))
    logic = each("a & b; a | b; ~a; ~(a & b); is_null(a); a in [True]; when(a, b, None)")
    logic += each("a & {0}; {0} | a; when({0}, a, b)", [True, False, None])
    choices = each("when(a, 1, 2); when(a, id, None); when(a, 1, when(b, 2, 3)); cast(a, Int64)")
    yield Pack(
        "three-valued logic",
        truths,
        {BOOL: logic + COMPARISONS + CHOICES, INT64: choices, FLOAT32: ["cast(a, Float32)"]},
    )
    members = each("a in []; a in [2, -7]; ~(a in [2]); a in [2.0, 0.5]; a in [1000]; a == None")
    yield Pack(
        "integer arithmetic",
        every_pair((INT64, [None, 0, 1, -1, 2, -2, 7, -7])),
        {
            BOOL: COMPARISONS + members + each("eq_missing(a, None); cast(a, Bool); a < 1.5"),
            INT64: _ARITHMETIC + CHOICES + each("a // {0}; a % {0}; {0} // a; {0} % a", [0, 2, -2]),
            FLOAT64: each("a / b; a / 0; a / 2; 1 / a; a + 0.5; a // 0.5; coalesce(a, 0.5)"),
        },
    )
    for type in (INT8, INT32):
        least, most = tables.INTEGERS[type]
        yield Pack(
            f"{type} arithmetic widens",
            every_pair((type, [None, least, most, -1, 0])),
            {
                BOOL: each("a < {0}; a == {0}; a in [{0}, -1]", [most, most + 1]),
                type: CHOICES + each("coalesce(a, 5); least(a, 5); when(a > 0, 5, a)"),
                INT64: _ARITHMETIC + each(f"a + 1; floor(a); round(a, 1); coalesce(a, {2**40})"),
                FLOAT64: ["a / b"],
            },
        )
    yield Pack(
        "integers beyond 2^53 stay exact",
        every_pair((INT64, _WIDE)),
        {
            BOOL: [*COMPARISONS, f"a in [{2**53}, {MOST}]", f"a == {2**53 + 1}", "a == 2.0 * b"],
            INT64: CHOICES
            + each(f"a // b; a % b; a % -1; a + 0; a * 1; a - a; a % {MOST}; a // {LEAST}")
            + each("ceil(a); round(a, 2); when(b == 3, a // -7, a // 3); coalesce(a, None)"),
            FLOAT64: each("a / b; cast(a, Float64)"),
            FLOAT32: ["cast(a, Float32)"],
        },
    )
    yield Pack(
        "results at the edge of Int64",
        numbered(a=(INT64, [MOST - 1, None]), b=(INT64, [LEAST + 1]), c=(INT64, [2**31])),
        {
            INT64: each("a + 1; b - 1; -b; abs(b); a + b; -1 - (a + 1); b * -1; b // -1")
            + each("c * c * -2; (c + 1) * (c * 2 - 2); (b - 1) * 0; (b - 1) * 1; (a // 7) * 7")
        },
    )
    yield Pack(
        "float arithmetic, where NaN is null",
        every_pair((FLOAT64, _FLOATS)),
        {
            BOOL: COMPARISONS
            + each("is_null(a); is_null(a - b); a - b > 0; a == nan; cast(a, Bool)")
            + each("a in [0.0, inf, nan]; a in [-0.0]; a in [1, 2]"),
            FLOAT64: _ARITHMETIC
            + CHOICES
            + each("a / b; a / 0.0; a / 10; a / inf; a * 0; a + nan; coalesce(a * b, 9); a % 2"),
        },
    )
    yield Pack(
        "mixed numeric types",
        numbered(
            a=(FLOAT32, [0.1, 3e38, nan, None, 2.0**24, -2.5]),
            b=(INT32, [1, 2**24 + 1, None, 0, 2**24 + 1]),
            c=(INT8, [None, -128, 127]),
            d=(INT16, [300, None, -300, 127]),
        ),
        {
            BOOL: each("a == b; a == 0.1; a in [0.1]; is_null(a); c == d; c < b"),
            FLOAT64: each("a + a; a * b; -a; abs(a); floor(a); round(a, 1); sqrt(a); least(a, b)"),
            FLOAT32: each("coalesce(a, a); greatest(a, a); when(b > 0, a, None)"),
            INT16: each("coalesce(c, d); greatest(c, d); null_if(c, d); cast(c, Int16)"),
            INT32: each("least(b, c, d); coalesce(c, d, b)"),
        },
    )
    yield Pack(
        "literals and parameters fill every row",
        numbered(a=(INT32, [1, None, 3])),
        {
            BOOL: each("True; 1 < 2; is_null(1); given.yes & (a > 1); is_null(given.nan)")
            + each("a in given.some; a in given.none; 3 in given.some; eq_missing(a, given.null)"),
            INT64: each(f"1; {LEAST}; {2**31 - 1} + 1; -7 // 2; -7 % 2; 1 // 0; cast(None, Int64)")
            + each("given.n; given.n * given.n; given.null; a + given.null; when(given.yes, 1, id)")
            + each("coalesce(given.null, a); least(1, 2); greatest(given.null, 2); null_if(1, 1)"),
            FLOAT64: each("0.1; 0.1 + 0.2; inf; nan; 1 / 3; 1 / 0; inf - inf; a * given.half"),
            INT8: ["cast(5, Int8)"],
        },
        parameters={
            "n": (INT64, 2**31 - 1),
            "null": (INT64, None),
            "half": (FLOAT64, 0.5),
            "nan": (FLOAT64, nan),
            "yes": (BOOL, True),
            "some": (INT64, [3, None, 2**40]),
            "none": (INT64, []),
        },
    )


def _functions() -> Iterator[Case | Pack]:
    halves = [0.5, 1.5, 2.5, -0.5, -2.5, 0.125, 0.375, 2.675, 1.005, 0.285, 0.49999999999999994]
    large = [2.0**51 + 0.5, 2.0**52 + 1, 1e19, -1e300, 123456.789012345678, -3.7]
    yield Pack(
        "rounding is half-even",
        numbered(a=(FLOAT64, [*halves, *large, *_FLOATS])),
        {FLOAT64: each("round(a, {})", [0, 1, 2, 15]) + each("floor(a); ceil(a); sqrt(a)")},
    )
    yield Pack(
        "powers",
        every_pair((FLOAT64, [None, nan, inf, -inf, 0.0, 1.0, -1.0, 0.5, -8.0, 3.0, 1025.0])),
        {FLOAT64: each("a ** b; a ** 2; a ** 0.5; a ** 0; 2 ** a; id ** -1; id ** 20; sqrt(-id)")},
    )
    yield Pack(
        "casts truncate",
        numbered(
            a=(FLOAT64, [None, nan, 0.5, 1.5, 2.7, -2.7, -0.9, 127.9, -128.9]),
            b=(FLOAT64, [-(2.0**63), 2.0**63 - 1024, 2.0**53 + 2, None]),
            c=(INT64, [None, -128, 127]),
            d=(FLOAT64, [inf, -inf, 0.1, 1e-60, 3.4028234663852886e38, nan]),
        ),
        {
            INT8: each("cast(a, Int8); cast(c, Int8); cast(cast(a, Float32), Int8)"),
            INT32: each("cast(a, Int32); cast(c, Int32)"),
            INT64: each("cast(a, Int64); cast(b, Int64)"),
            FLOAT32: ["cast(d, Float32)"],
            FLOAT64: ["cast(cast(d, Float32), Float64)"],
        },
    )


def _aggregates() -> Iterator[Case | Pack]:
    rows = [
        (1, 1, 2**31 - 1, 0.5, True),
        (1, 1, 2**31 - 1, nan, True),
        (1, None, 5, 0.25, False),
        (2, None, None, nan, None),
        (2, None, None, None, None),
        (None, 2**53 + 1, 1, inf, False),
        (None, 2, None, -inf, None),
        (3, -4, -1, 0.0, None),
        (3, -4, 0, -0.0, True),
    ]
    k, a, b, x, p = zip(*rows, strict=True)
    source = table(k=(INT32, k), a=(INT64, a), b=(INT32, b), x=(FLOAT64, x), p=(BOOL, p))
    source = source.with_columns(y="cast(x, Float32)")
    measures: dict[tables.ColumnType, list[str]] = {
        INT64: each("sum({})", ["a", "b", "p", "1", "b * 2"])
        + each("count({0}); distinct_count({0})", [*"axp", "1", "a / 0"])
        + [*EXTREMES, "row_count()"],
        INT32: each("min(b); max(b)"),
        FLOAT64: each("sum(x); sum(y); min(x); max(x)") + each("mean({})", "abxyp"),
        FLOAT32: ["max(y)"],
        BOOL: each("min(p); max(p)"),
    }
    yield Pack("aggregates by key", source, measures, ["k"])
    yield Pack("aggregates of a whole table", source, measures, [])
    yield Pack("aggregates of nulls alone", source.filter("k == 2"), measures, [])
    yield Pack("aggregates of no rows", source.filter("k > 3"), measures, [])
    yield Pack("no rows give no groups", source.filter("k > 3"), measures, ["k"])
    wide = table(k=(INT64, [1, 1, 1, 2, 2]), a=(INT64, [MOST, MOST, -MOST, LEAST + 1, -1]))
    yield Case(
        "a sum overflows only if its total does",
        wide.aggregate("k", total="sum(a)"),
        arrow(k=(INT64, [1, 2]), total=(INT64, [MOST, LEAST])),
    )
    yield Pack(
        "large integers in aggregates",
        table(a=(INT64, [MOST, MOST - 1, -MOST, None, -5])),
        {INT64: ["sum(a)", *EXTREMES, *COUNTS], FLOAT64: ["mean(when(a > 0, a, None))"]},
        [],
    )


def _optional_types() -> Iterator[Case | Pack]:
    yield Pack(
        "unsigned integers",
        every_pair((tables.UINT8, [None, 0, 1, 255]), (INT8, [None, -128, 1])),
        {BOOL: [*COMPARISONS, "a > -1"], INT16: CHOICES, INT64: [*_ARITHMETIC, "a - a - a"]},
        optional=True,
    )
    yield Pack(
        "UInt64",
        every_pair((tables.UINT64, [None, 0, 2**63, 2**64 - 1, 2**64 - 2])),
        {
            BOOL: [*COMPARISONS, f"a in [{2**64 - 1}]", "a > 5"],
            tables.UINT64: CHOICES,
            FLOAT64: ["a / b"],
        },
        optional=True,
    )
    money = tables.Decimal(20, 2)
    amounts = [None, *map(Decimal, ["-0.01", "2", "12345678901234567.01", "12345678901234567.02"])]
    yield Pack(
        "decimals",
        every_pair((money, amounts)),
        {
            BOOL: [*COMPARISONS, "a > 1", "a in [2]"],
            money: [*CHOICES, "coalesce(a, 0)"],
            FLOAT64: ["cast(a, Float64)"],
        },
        optional=True,
    )

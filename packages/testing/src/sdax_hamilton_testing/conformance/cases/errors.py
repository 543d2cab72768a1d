"""What must raise, each in an execution of its own, and what must not."""

import datetime as dt
from collections.abc import Iterator
from math import inf
from typing import Any

from sdax_hamilton_ir import tables
from sdax_hamilton_ir.tables import BOOL, DATE, FLOAT64, INT8, INT64, STRING, ColumnType

from .notation import Case, Pack, each, numbered, table
from .numbers import LEAST, MOST

_ERRORS: list[tuple[str, ColumnType, Any]] = [
    ("a + 1", INT64, MOST),
    ("a - 1", INT64, LEAST),
    ("a * a", INT64, 2**32),
    ("a * -1", INT64, LEAST),
    ("a * 3", INT64, MOST // 3 + 1),
    ("-a", INT64, LEAST),
    ("abs(a)", INT64, LEAST),
    ("a // -1", INT64, LEAST),
    ("when(a > 0, a + a, 0)", INT64, MOST),
    ("cast(a, Int8)", INT64, 128),
    ("cast(a, Int32)", FLOAT64, -(2.0**31) - 1),
    ("cast(a, Int64)", FLOAT64, 2.0**63),
    ("cast(a, Int64)", FLOAT64, inf),
    ("cast(a, Float32)", FLOAT64, 1e39),
    ("cast(a, Int8)", STRING, "128"),
    *(("cast(a, Int64)", STRING, t) for t in ("", " 1", "1\n", "1.0", "\u0663", str(2**63))),
    *(("cast(a, Float64)", STRING, text) for text in ("nan", "inf", "1d")),
    ("cast(a, Date)", STRING, "0000-01-01"),
    *(("cast(a, Date)", STRING, text) for text in ("2023-02-29", "2024-1-5", "2024-01-05 00:00")),
]
_OPTIONAL_ERRORS: list[tuple[str, ColumnType, Any]] = [
    ("cast(a, UInt8)", INT64, -1),
    ("a + 0", tables.UINT64, 2**63),
    ("cast(a, Timestamp('ns'))", DATE, dt.date(2263, 1, 1)),
]


def cases() -> Iterator[Case | Pack]:
    for errors, optional in ((_ERRORS, False), (_OPTIONAL_ERRORS, True)):
        for text, type, value in errors:
            query = table(a=(type, [None, value])).select(b=text)
            yield Case(f"{text} fails for {value!r}", query, fails=True, optional=optional)
    large = numbered(k=(INT64, [1, 1, 2]), a=(INT64, [MOST, 1, 0]), s=(STRING, ["x", "2", None]))
    yield Case("a sum that overflows fails", large.aggregate(b="sum(a)"), fails=True)
    yield Case("a group's sum that overflows fails", large.aggregate("k", b="sum(a)"), fails=True)
    yield Case("overflow in a filter fails", large.filter("a * 2 > 0"), fails=True)
    risks: dict[ColumnType, list[str]] = {
        INT64: each("a + 1; a * 2; cast(s, Int64); abs(-a - 1); (-a - 1) // -1"),
        INT8: ["cast(a, Int8)"],
        BOOL: ["a * a > 0"],
    }
    yield Pack("a removed row raises nothing", large.filter("id > 0"), risks)
    yield Case("a later filter sees no removed row", large.filter("id > 0").filter("a + 1 > 1"))
    grouped = large.filter("id > 0").aggregate("a", n="row_count()")
    yield Case("a row removed before grouping raises nothing", grouped.filter("a + 1 > 1"))
    matched = large.join(table("r", id=(INT64, [1, 2])), "inner", id="id")
    yield Case("a row that a join removed raises nothing", matched.filter("a + 1 > 1"))
    guards = "when(id > 0, {0}, None); when(id == 0, None, {0});"
    guards += "when(a < 9, when(k > 0, {0}, {0}), None)"
    guarded = {type: each(guards, texts) for type, texts in risks.items()}
    yield Pack("a branch that is not taken raises nothing", large, guarded)

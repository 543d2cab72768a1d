"""The steps. Where resolution rewrites one, its result is written out, to check that too."""

from collections.abc import Iterator
from math import inf, nan
from typing import Any

from sdax_hamilton_ir.tables import BOOL, DATE, FLOAT64, INT8, INT32, INT64, STRING, Timestamp

from .notation import Case, Pack, arrow, each, every_pair, numbered, table
from .times import DAYS, MOMENTS

_SMALL = table(a=(INT64, [3, None, 1, 2]), b=(STRING, ["x", "y", None, "x"]))
_EVERY_TYPE = numbered(
    p=(BOOL, [True, None, False]),
    i=(INT8, [None, -1, 5, 5]),
    n=(INT64, [2**53 + 1, None]),
    x=(FLOAT64, [nan, -inf, None, 0.0, -0.0, inf]),
    s=(STRING, ["", None, "a"]),
    d=(DATE, DAYS[:3]),
    m=(Timestamp(), MOMENTS[:3]),
)
_EMPTY = table(a=(INT64, []), b=(STRING, []))


def cases() -> Iterator[Case | Pack]:
    yield from _kernel()
    yield from _joins()
    yield from _sets()
    yield from _orders()


def _kernel() -> Iterator[Case | Pack]:
    yield Case("every type passes through", _EVERY_TYPE.select(*"mdsxnip"))
    yield Case(
        "a filter drops false and null",
        _SMALL.filter("~(a < 2)"),
        arrow(a=(INT64, [3, 2]), b=(STRING, ["x", "x"])),
    )
    yield Case("a filter may leave no rows", _EVERY_TYPE.filter("None"))
    yield Case("a filter may be a literal", _SMALL.filter("True").filter("1 < 2"))
    yield Case(
        "a select of literals keeps the rows",
        _SMALL.filter("a > 1").select(one="1", text="'a'"),
        arrow(one=(INT64, [1, 1]), text=(STRING, ["a", "a"])),
    )
    yield Case(
        "with_columns reads its input and replaces in place",
        _SMALL.with_columns(c="a + 1", a="b", b="a").rename(a="b", b="a").drop("b"),
        arrow(a=(INT64, [3, None, 1, 2]), c=(INT64, [4, None, 2, 3])),
    )
    yield Case(
        "several outputs",
        {"kept": _SMALL.filter("a > 1"), "rejected": _SMALL.filter("is_null(a)").drop("a")},
    )
    yield Pack(
        "expressions over no rows",
        _EMPTY,
        {
            INT64: each("1; a + a; a * a; a // a; a % a; length(b); cast(b, Int64); least(a, 1)"),
            FLOAT64: each("a / a; sqrt(a); round(a / 2, 1); a ** a"),
            STRING: each("upper(b); lower(b); concat(b, 'a'); substring(b, -1); cast(a, String)"),
            BOOL: each("a in [1]; contains(b, 'a'); eq_missing(a, a)"),
            INT8: ["cast(a, Int8)"],
        },
    )


def _joins() -> Iterator[Case]:
    left = table("l", k=(INT32, [1, 1, 2, None]), a=(INT64, [10, 11, 2**53 + 1, 13]))
    right = table("r", b=(BOOL, [True, False, True, False]), k=(INT64, [1, 1, 2**40, None]))
    both = [(1, 10, True), (1, 10, False), (1, 11, True), (1, 11, False)]
    ours = [(2, 2**53 + 1, None), (None, 13, None)]
    theirs = [(2**40, None, True), (None, None, False)]
    kept: dict[str, list[Any]] = {"inner": [], "left": ours, "right": theirs, "full": ours + theirs}
    for how, unmatched in kept.items():
        k, a, b = zip(*both, *unmatched, strict=True)
        expected = arrow(k=(INT64, k), a=(INT64, a), b=(BOOL, b))
        yield Case(f"{how} join", left.join(right, how, k="k"), expected)
    yield Case("semi join", left.join(right, "semi", k="k"), left.data.slice(0, 2))
    yield Case("anti join", left.join(right, "anti", k="k"), left.data.slice(2))
    renamed = right.rename(k="j")
    yield Case("cross join", left.join(renamed, "cross"))
    yield Case("join keys of different names both stay", left.join(renamed, "full", k="j"))
    pairs = every_pair((FLOAT64, [None, nan, 0.0, -0.0, inf]), (STRING, [None, "", "a", "A"]))
    again = pairs.rename(id="other")
    yield Case("a join on several keys", pairs.join(again, "left", a="a", b="b"))
    yield Case("an anti join on several keys", pairs.join(again, "anti", a="a", b="b"))
    nothing = _EMPTY.rename(a="k", b="c")
    yield Case("a join with no rows", left.join(nothing, "full", k="k"))
    yield Case("an anti join with no rows", left.join(nothing, "anti", k="k"))
    yield Case("a cross join with no rows", left.drop("k").join(nothing, "cross"))
    padded = left.filter("k == 2").join(_EVERY_TYPE, "left", a="id")
    yield Case("a missing side keeps its types", padded)
    counted = left.join(right, "inner", k="k").aggregate(n="row_count()")
    yield Case("rows are counted when no column is read", counted, arrow(n=(INT64, [4])))


def _sets() -> Iterator[Case]:
    first = table("l", a=(INT8, [1, None]), b=(INT64, [5, 5]))
    second = table("r", b=(FLOAT64, [0.5, nan]), a=(INT32, [300, 1]))
    yield Case(
        "union by name",
        first.union(second, first.filter("a == 1"), first.filter("False")),
        arrow(a=(INT32, [1, None, 300, 1, 1]), b=(FLOAT64, [5, 5, 0.5, None, 5])),
    )
    yield Case(
        "union by position",
        first.union(second, by_name=False),
        arrow(a=(FLOAT64, [1, None, 0.5, None]), b=(INT64, [5, 5, 300, 1])),
    )
    repeats = every_pair((FLOAT64, [None, nan, 0.0, -0.0, 1.5]), (STRING, [None, "", "a", None]))
    yield Case("distinct takes null to equal null", repeats.drop("id").distinct())
    yield Case("null is a key like any other", repeats.aggregate("a", "b", n="row_count()"))
    yield Case("keys with no aggregate", _EVERY_TYPE.aggregate("p", "n"))
    yield Case("deduplication keeps any row", repeats.deduplicate("a").select("a"))
    ranked = numbered(
        k=(INT64, [1, 1, 1, None, None, 2]),
        rank=(INT64, [None, 2, 1, 5, 6, None]),
        note=(STRING, ["a", "b", None, None, "c", "d"]),
    )
    yield Case("deduplication keeps a whole row", ranked.deduplicate("k", order=["rank"]))
    last = ranked.deduplicate("k", order=["-rank"], nulls_last=False)
    yield Case("deduplication goes by its order", last)
    idle = _EMPTY.union(_EMPTY).distinct().deduplicate("a", order=["b"]).sort("a").limit(1)
    yield Case("steps over no rows", idle)


def _orders() -> Iterator[Case]:
    values = table(a=(FLOAT64, [1.0, None, -inf, nan, inf, -2.0]))
    for key, nulls_last, expected in (
        ("a", True, [-inf, -2.0, 1.0, inf, None, None]),
        ("-a", True, [inf, 1.0, -2.0, -inf, None, None]),
        ("-a", False, [None, None, inf, 1.0, -2.0, -inf]),
    ):
        name = f"a sort by {key} with nulls {'last' if nulls_last else 'first'}"
        yield Case(name, values.sort(key, nulls_last=nulls_last), arrow(a=(FLOAT64, expected)))
    pairs = every_pair((FLOAT64, [0.0, None, -0.0, 1.0]), (BOOL, [True, None, False]))
    yield Case("a sort by several keys", pairs.sort("a", "-b", "-id", nulls_last=False))
    many = numbered(a=(INT64, [place * 37 % 101 for place in range(101)]))
    kept = many.sort("-a").drop("a").filter("id % 3 > 0").with_columns(id="id * 2")
    yield Case("order outlives its keys", kept.limit(40).filter("id > 20").rename(id="a"))
    yield Case("a limit comes before a later sort", many.sort("a").limit(9).sort("-id").limit(4))
    yield Case("a limit of nothing", _EVERY_TYPE.limit(0))
    yield Case("a limit past the end", _SMALL.sort("a").limit(2**40))
    yield Case("a limit as a parameter", _SMALL.sort("a").limit("n"), parameters={"n": (INT64, 2)})

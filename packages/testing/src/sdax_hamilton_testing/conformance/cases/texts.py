"""Strings, and columns with awkward names."""

from collections.abc import Iterator

from sdax_hamilton_ir import tables
from sdax_hamilton_ir.tables import BINARY, BOOL, DATE, FLOAT64, INT8, INT64, STRING

from .notation import Case, Pack, each, every_pair, numbered, table
from .numbers import CHOICES, COMPARISONS, COUNTS, EXTREMES, LEAST, MOST

# UTF-16 orders the last two the other way round. The two before them look alike.
WORDS = [None, "", "a", "a ", "B", "10", "9", "\xe9", "e\u0301", "\uffee", "\U0001f600"]
CASED = ["Stra\xdfe", "\u0130I\u0131", "\u039f\u0394\u039f\u03a3 \u03a3", "\ufb01\u01c5", "\u0149"]
SYNTAX = [".", "a.c", "%", "_", "\\", "'", '"', "$1", "\\1", "[a", "\\d", "^a", "?", "{0}", "${x}"]
_EXTREME_FLOATS = ["1e-400", "-1e999", str(2**53 + 1)]
QUOTING = "'); DROP TABLE t; --"
NAMES = [
    "a b",
    "a.b",
    'q"q',
    "t`t",
    "it's",
    "*",
    "^a.*$",
    "select",
    "1",
    "\xe9\n",
    "$1",
    "_0",
    "_7",
]


def cases() -> Iterator[Case | Pack]:
    yield from _functions()
    yield from _conversions()
    yield from _names()


def _functions() -> Iterator[Case | Pack]:
    words = every_pair((STRING, WORDS))
    yield Pack(
        "strings compare by code point",
        words,
        {
            BOOL: COMPARISONS + each("is_null(a); a in ['a', '']; a in []; a < 'a'"),
            STRING: CHOICES
            + each("concat(a, b); concat(a); concat('<', a, '-', b); concat(a, None)"),
        },
    )
    yield Pack("aggregates of strings", words, {STRING: EXTREMES, INT64: COUNTS}, ["b"])
    yield Case("strings sort by code point", words.sort("-a", "b"))
    spaces = ["\u2003x\xa0", "a\nb\n", "a\0b", "abcdef", "\U0001f600x\U0001f600"]
    yield Pack(
        "string functions work on code points",
        numbered(a=(STRING, [*WORDS, *CASED, *spaces])),
        {
            INT64: each("length(a); length('\xe9'); length(upper(a))"),
            STRING: each("lower(a); upper(a); upper('\xdf'); concat('a', 'b'); substring('abc', 1)")
            + each("substring(a, {})", [0, 1, 9, -1, -4, -(2**30)])
            + each("substring(a, {}, {})", [0, 2, -2, -4], [0, 1, 3, 2**30]),
        },
    )
    needles = [repr(text) for text in (*SYNTAX, "aa", "\U0001f600")]
    searches = "contains(a, {0}); starts_with(a, {0}); ends_with(a, {0})"
    yield Pack(
        "needles are text, never patterns",
        numbered(a=(STRING, [None, "", "abc", "aaaaa", "AA", "7", "aa\n", "x\U0001f600", *SYNTAX])),
        {
            BOOL: each(searches, [*needles, "''", "given.dot", "given.empty"]),
            STRING: each("replace(a, {0}, '-'); replace(a, 'a', {0})", [*needles, "given.dot"])
            + each("replace(a, 'a', ''); replace('a.a', given.dot, given.empty)"),
        },
        parameters={"dot": (STRING, "."), "empty": (STRING, "")},
    )
    texts = [*SYNTAX, QUOTING, "a\0b", "a"]
    yield Pack(
        "literals and parameters stay text",
        numbered(a=(STRING, [None, *texts])),
        {
            BOOL: [f"a in {texts!r}", *each("a in given.texts; a == given.text; a == given.null")],
            STRING: [*map(repr, texts), *each("given.text; given.null; coalesce(a, given.text)")],
        },
        parameters={"text": (STRING, QUOTING), "texts": (STRING, texts), "null": (STRING, None)},
    )
    yield Pack(
        "binary",
        every_pair((BINARY, [None, b"", b"\0", b"a", b"\xff"])),
        {BOOL: COMPARISONS, BINARY: CHOICES},
        optional=True,
    )


def _conversions() -> Iterator[Case | Pack]:
    yield Pack(
        "formatting and parsing",
        numbered(
            a=(INT64, [None, 0, -12, LEAST, MOST]),
            p=(BOOL, [True, False, None]),
            i=(STRING, [None, "0", "+5", "-0", "0" * 30 + "7", str(LEAST), str(MOST)]),
            j=(STRING, ["-128", "+127", None]),
            x=(STRING, [None, "1", "1.", ".5", "-.5e1", "+1E+2", "0.1", *_EXTREME_FLOATS]),
            d=(STRING, [None, "2024-02-29", "0001-01-01", "9999-12-31", "1582-10-10"]),
        ),
        {
            STRING: each("cast({}, String)", ["a", "p", "1", "True", "cast(d, Date)"]),
            INT64: each("cast(i, Int64); cast('12', Int64)"),
            INT8: ["cast(j, Int8)"],
            FLOAT64: ["cast(x, Float64)"],
            DATE: ["cast(d, Date)"],
        },
    )


def _names() -> Iterator[Case]:
    odd = table(**{name: (INT64, [place, place, None]) for place, name in enumerate(NAMES)})
    doubled = {name: f"col({name!r}) * 2" for name in NAMES}
    moved = dict(zip(NAMES, [*NAMES[1:], QUOTING], strict=True))
    yield Case(
        "column names stay text",
        odd.filter("col('*') > 0").with_columns(**doubled).rename(**moved).drop("^a.*$"),
    )
    keyed = odd.join(odd.distinct(), "full", **{name: name for name in NAMES})
    grouped = keyed.aggregate(*NAMES[1:], **{NAMES[0]: "count(col('^a.*$'))"})
    yield Case("keys' names stay text", grouped.union(odd).deduplicate(*NAMES).sort(*NAMES))
    cased = numbered(a=(INT64, [1, 2])).with_columns(A="a + 10").with_columns(b="A - a")
    yield Case("names may differ by case alone", cased.filter("A > 11"), optional=True)
    yield Case("a rename may change case alone", numbered(a=(INT64, [1])).rename(a="A"))
    untyped = numbered(a=(INT64, [1, 2])).with_columns(b="None", c="is_null(None)")
    yield Case("a column may be of nulls with no type", untyped, optional=True)
    lists = numbered(a=(tables.List(INT64, True), [[1, None], None, []]))
    carried = lists.filter("id < 9").with_columns(b="is_null(a)").sort("-id")
    yield Case("other types are carried along", carried, optional=True)

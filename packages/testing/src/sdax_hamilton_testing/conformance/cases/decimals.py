"""Decimal arithmetic, casts and sums, which are exact."""

import decimal
from collections.abc import Iterator

from sdax_hamilton_ir.tables import BOOL, FLOAT64, INT8, INT64, ColumnType, Decimal

from .notation import Case, Pack, Values, each, numbered
from .numbers import LEAST, MOST


def _column(precision: int, scale: int, *texts: str | None) -> Values:
    return Decimal(precision, scale), [text and decimal.Decimal(text) for text in texts]


def cases() -> Iterator[Case | Pack]:
    most = "9" * 16 + ".99"
    source = numbered(
        k=(INT8, [1, 1, 1, 2, 2, 3]),
        price=_column(18, 2, most, f"-{most}", "0.05", "19.99", "-0.01", None),
        rate=_column(18, 9, "999999999.999999999", "0.000000001", "-1.5", None),
        qty=(INT64, [MOST, LEAST, 3, 7, None, 0]),
        wide=_column(38, 2, "9" * 35 + ".99", "9" * 26 + ".99", "-0.01", "9" * 26, "5", None),
    )
    yield Pack(
        "decimal arithmetic is exact",
        source,
        {
            Decimal(19, 2): each("price + price; price - 1; 0 - price; price + k; price + None"),
            Decimal(26, 9): each("price + rate; rate - price"),
            Decimal(22, 2): each("price - qty; given.n + price; price * 100; k * price"),
            Decimal(37, 11): each("price * rate; rate * price"),
            Decimal(38, 2): each("price * qty; given.n * price; wide + wide; price - wide"),
            Decimal(25, 9): ["coalesce(rate, price)"],
            Decimal(4, 1): ["cast(k, Decimal(4, 1))"],
            Decimal(5, 3): ["when(id > 1, cast(price, Decimal(5, 3)), None)"],
            BOOL: each("price < rate; price * k > 20; price + price == price * 2"),
        },
        parameters={"n": (INT64, -3)},
        optional=True,
    )
    sums: dict[ColumnType, list[str]] = {
        Decimal(38, 2): each("sum(price); sum(price * k); sum(when(id > 0, wide, None))")
        + each("sum(when(id > 1, price * qty, None))"),
        Decimal(38, 9): ["sum(rate)"],
        FLOAT64: ["mean(rate)"],
    }
    yield Pack("decimal sums by key", source, sums, ["k"], optional=True)
    yield Pack("decimal sums of a whole table", source, sums, [], optional=True)
    too_large = numbered(a=_column(38, 0, "9" * 38, "9" * 38, "9" * 38, "9" * 38, None))
    for name, query in (("sum", too_large.aggregate(b="sum(a)")), ("+", too_large.select(b="a+a"))):
        yield Case(f"a decimal {name} that overflows fails", query, fails=True, optional=True)

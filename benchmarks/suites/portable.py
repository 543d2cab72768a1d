"""Portable nodes beside hand-written Polars and pandas, and beside eager nodes on stock Hamilton.

"checked" contenders refuse an overflow as we do, each in its engine's cheapest exact way that we
know. No contender but ours turns NaN into null.
"""

import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated

import numpy as np
import pandas as pd
import polars as pl
from hamilton import ad_hoc_utils, driver

from benchmarks.timing import Result, race, timer
from sdax_hamilton import Driver
from sdax_hamilton_dataframe import Source, Table, TableSchema, col, portable

module_of = ad_hoc_utils.create_temporary_module


class Sales(TableSchema):
    shop: int
    qty: int
    cents: int
    weight: float


class Shops(TableSchema):
    shop: int
    region: str
    rate: float


@portable
def filtered(sales: Annotated[Table, Sales], least: int) -> Table:
    return sales.filter(col("qty") >= least).with_columns(net=col("cents") * col("qty"))


@portable
def joined(sales: Annotated[Table, Sales], shops: Annotated[Table, Shops]) -> Table:
    return sales.join(shops, on="shop").select("region", "qty", fee=col("weight") * col("rate"))


@portable
def aggregated(sales: Annotated[Table, Sales], least: int) -> Table:
    return (
        sales.filter(col("qty") >= least)
        .group_by("shop")
        .agg(net=(col("cents") * col("qty")).sum(), weight=col("weight").mean())
        .sort("shop")
    )


def on_polars(query, sales, shops, checked):
    sales, cents, qty = sales.lazy(), pl.col("cents"), pl.col("qty")
    if query == "joined":
        fee = pl.col("weight") * pl.col("rate")
        return sales.join(shops.lazy(), on="shop").select("region", "qty", fee=fee).collect()
    net = (cents.cast(pl.Int128) * qty).cast(pl.Int64) if checked else cents * qty
    sales = sales.filter(qty >= 20)
    if query == "filtered":
        return sales.with_columns(net=net).collect()
    total = net.cast(pl.Int128).sum().cast(pl.Int64) if checked else net.sum()
    return sales.group_by("shop").agg(pl.col("weight").mean(), net=total).sort("shop").collect()


def on_pandas(query, sales, shops, checked):
    if query == "joined":
        both = sales[["shop", "qty", "weight"]].merge(shops, on="shop")
        return both[["region", "qty"]].assign(fee=both["weight"] * both["rate"])
    sales = sales[sales["qty"] >= 20]
    if checked and _size(sales["cents"]) * _size(sales["qty"]) >= 2**63:
        raise OverflowError
    sales = sales.assign(net=sales["cents"] * sales["qty"])
    if query == "filtered":
        return sales
    if checked and _size(sales["net"]) * len(sales) >= 2**63:
        raise OverflowError
    return sales.groupby("shop", as_index=False).agg(net=("net", "sum"), weight=("weight", "mean"))


def _size(column):
    values = column.to_numpy()
    return max(int(values.max()), -int(values.min()))


def _sales(rows):
    random = np.random.default_rng(0)
    whole = {"shop": 1000, "qty": 50, "cents": 10_000}
    columns = {name: random.integers(0, top, rows) for name, top in whole.items()}
    return columns | {"weight": random.random(rows)}


def _agree(results):
    def digest(frame):
        numbers = sorted(name for name in frame.columns if name != "region")
        return [len(frame), *(float(frame[name].sum()) for name in numbers)]

    first, *others = map(digest, results)
    assert all(np.allclose(first, other) for other in others)


def _race(calls):
    _agree(call() for call in calls.values())
    return race({name: timer(call) for name, call in calls.items()}, rounds=7)


def _queries(rows) -> Iterator[Result]:
    regions = [f"region {number % 7}" for number in range(1000)]
    shops = {"shop": np.arange(1000), "region": regions, "rate": np.linspace(0, 1, 1000)}
    for make, by_hand in ((pl.DataFrame, on_polars), (pd.DataFrame, on_pandas)):
        frames = {"sales": make(_sales(rows)), "shops": make(shops)}
        for query in ("filtered", "joined", "aggregated"):
            costs = _race(_contenders(query, frames, by_hand))
            engine = by_hand.__name__.removeprefix("on_")
            target = "within 1.25x of checked" if rows > 100 else ""
            yield Result(f"portable: {query}, {rows:,} rows, {engine}", costs, target)


def _contenders(query, frames, by_hand):
    plan = Driver(module_of(filtered, joined, aggregated)).prepare(query)
    inputs = {name: (frames | {"least": 20})[name] for name in plan.required_inputs}
    return {
        "ours": lambda: plan.run(inputs=inputs)[query],
        "hand-written, checked": lambda: by_hand(query, **frames, checked=True),
        "hand-written, unchecked": lambda: by_hand(query, **frames, checked=False),
    }


_EXTRAS = [f"extra{number}" for number in range(26)]
Wide = type("Wide", (Sales,), {"__annotations__": dict.fromkeys(_EXTRAS, float)})


def _portable_pipeline():
    @portable
    def large(sales: Annotated[Table, Wide, Source(path_from="path")]) -> Table:
        return sales.filter(col("qty") >= 20)

    @portable
    def priced(large: Table) -> Table:
        return large.with_columns(net=col("cents") * col("qty"))

    @portable
    def totals(priced: Table) -> Table:
        return priced.group_by("shop").agg(col("net").sum()).sort("shop")

    return module_of(large, priced, totals)


def _eager_pipeline():
    def sales(path: str) -> pl.DataFrame:
        return pl.read_parquet(path)

    def large(sales: pl.DataFrame) -> pl.DataFrame:
        return sales.filter(pl.col("qty") >= 20)

    def priced(large: pl.DataFrame) -> pl.DataFrame:
        return large.with_columns(net=pl.col("cents") * pl.col("qty"))

    def totals(priced: pl.DataFrame) -> pl.DataFrame:
        return priced.group_by("shop").agg(pl.col("net").sum()).sort("shop")

    return module_of(sales, large, priced, totals)


def _pipeline(rows) -> Result:
    random = np.random.default_rng(1)
    plan = Driver(_portable_pipeline(), engine="polars").prepare("totals")
    stock = driver.Builder().with_modules(_eager_pipeline()).build()
    with tempfile.TemporaryDirectory() as folder:
        inputs = {"path": str(Path(folder, "wide.parquet"))}
        extras = {name: random.random(rows) for name in _EXTRAS}
        pl.DataFrame(_sales(rows) | extras).write_parquet(inputs["path"])
        calls = {
            "ours": lambda: plan.run(inputs=inputs)["totals"],
            "stock Hamilton": lambda: stock.execute(["totals"], inputs=inputs)["totals"],
        }
        target = "2x faster" if rows > 100 else ""
        return Result(f"portable: 3 nodes over {rows:,} x 30 in Parquet", _race(calls), target)


def measure() -> Iterator[Result]:
    for rows in (100, 5_000_000):
        yield from _queries(rows)
    for rows in (100, 1_000_000):
        yield _pipeline(rows)

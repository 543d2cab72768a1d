"""Spark: portable pipelines, woven checks, building UDF plans, and cancellation."""

import asyncio
import itertools
import multiprocessing
import os
import re
import statistics
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from types import ModuleType
from typing import Annotated, Any

from hamilton import driver as stock
from hamilton.plugins import h_spark
from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import functions as F

from sdax_hamilton import Driver
from sdax_hamilton_dataframe import (
    Float64,
    Int64,
    Table,
    TableField,
    TableSchema,
    col,
    portable,
    row_count,
)

from ..timing import Result, race, timer

ROWS = 40_000_000
UNIQUE_ROWS = 2_000_000
JVMS = 5


def _module(*functions: Callable[..., Any]) -> ModuleType:
    name = f"{__name__}.{functions[-1].__name__}"
    module = sys.modules[name] = ModuleType(name)
    for function in functions:
        function.__module__ = name
        setattr(module, function.__name__, function)
    return module


def _sales(spark: SparkSession, rows: int) -> DataFrame:
    return spark.range(0, rows, 1, 2).selectExpr(
        "id",
        "pmod(xxhash64(id), 1000) as shop",
        "pmod(xxhash64(id, 1), 20) as qty",
        "pmod(xxhash64(id, 2), 10000) as cents",
        "pmod(xxhash64(id, 3), 100) / 1e2 as share",
    )


@portable
def priced(sales: Table, least: int) -> Table:
    return sales.filter(col("qty") >= least).with_columns(net=col("cents") * col("qty"))


@portable
def revenue(priced: Table, shops: Table) -> Table:
    by_region = priced.join(shops, on="shop").group_by("region")
    return by_region.agg(net=col("net").sum(), share=col("share").max()).sort("region")


def _revenue_by_hand(sales: DataFrame, shops: DataFrame, least: int, skips_nan: bool) -> DataFrame:
    """In ANSI mode it fails on overflow, as ours does, and also if just a partial sum overflows."""
    share = F.nanvl("share", F.lit(None)) if skips_nan else F.col("share")
    priced = sales.where(F.col("qty") >= least).withColumn("net", F.col("cents") * F.col("qty"))
    by_region = priced.join(shops, "shop").groupBy("region")
    return by_region.agg(F.sum("net").alias("net"), F.max(share).alias("share")).sort("region")


def _work(frame: DataFrame) -> tuple[list[Any], int, int]:
    """The rows, and how many jobs and shuffles they took."""
    scheduler = frame.sparkSession.sparkContext._jsc.sc().dagScheduler()
    before, rows = scheduler.numTotalJobs(), frame.collect()
    plan = frame._jdf.queryExecution().executedPlan().toString()
    return rows, scheduler.numTotalJobs() - before, len(re.findall(r"\bExchange ", plan))


@portable
def amounts(sales: Table) -> Table:
    return sales.with_columns(net=col("cents") * col("qty") + col("id"))


@portable
def latest(amounts: Table, first: int) -> Table:
    by_shop = amounts.filter(col("id") >= first, col("net") > 1000).group_by("shop")
    return by_shop.agg(net=col("net").sum(), qty=col("qty").mean(), n=row_count()).sort("shop")


def _latest_by_hand(sales: DataFrame, first: int) -> DataFrame:
    amounts = sales.withColumn("net", F.col("cents") * F.col("qty") + F.col("id"))
    by_shop = amounts.where((F.col("id") >= first) & (F.col("net") > 1000)).groupBy("shop")
    return by_shop.agg(F.sum("net"), F.mean("qty"), F.count("*")).sort("shop")


def _pipeline(workload: str, ways: dict[str, Callable[[], DataFrame]], rounds: int = 15) -> Result:
    ours, *others = (_work(way()) for way in ways.values())
    assert others == [ours] * len(others)
    timers = {name: timer(lambda way=way: way().collect()) for name, way in ways.items()}
    return Result(workload, race(timers, rounds), "within 1.1x of hand-written")


def _inputs(spark: SparkSession, rows: int) -> dict[str, Any]:
    shops = spark.range(1000).selectExpr("id as shop", "id % 7 as region")
    return {"sales": _sales(spark, rows), "shops": shops, "least": 3}


def _joining_pipeline(spark: SparkSession, rows: int, rounds: int) -> Result:
    """The unchecked contender wraps on overflow, and takes NaN for the greatest share."""
    lax = spark.newSession()
    lax.conf.set("spark.sql.ansi.enabled", False)
    inputs, lax_inputs = _inputs(spark, rows), _inputs(lax, rows)
    plan = Driver(_module(priced, revenue), engine="spark").prepare("revenue")
    ways = {
        "ours": lambda: plan.run(inputs=inputs)["revenue"],
        "hand-written": lambda: _revenue_by_hand(**inputs, skips_nan=True),
        "unchecked": lambda: _revenue_by_hand(**lax_inputs, skips_nan=False),
    }
    return _pipeline(f"Portable filter, join and aggregate, {rows:,} rows", ways, rounds)


def _parquet_pipeline(spark: SparkSession) -> Result:
    """Its filter follows its arithmetic, and its values are large enough to need two sums."""
    plan = Driver(_module(amounts, latest), engine="spark").prepare("latest")
    with tempfile.TemporaryDirectory() as folder:
        _sales(spark, ROWS).write.parquet(folder, mode="overwrite")
        inputs = {"sales": spark.read.parquet(folder), "first": ROWS // 2}
        ways = {
            "ours": lambda: plan.run(inputs=inputs)["latest"],
            "hand-written": lambda: _latest_by_hand(**inputs),
        }
        return _pipeline(f"Portable aggregate over half of {ROWS:,} Parquet rows", ways)


class Ranged(TableSchema):
    id: Int64
    shop: Int64
    qty: Annotated[Int64, TableField(isin=range(20))]
    cents: Annotated[Int64, TableField(ge=0)]
    share: Annotated[Float64, TableField(ge=0, le=1)]


class Keyed(Ranged):
    id: Annotated[Int64, TableField(unique=True)]


def _checks(sales: DataFrame, schema: type, workload: str) -> Result:
    def checked(sales: DataFrame) -> Annotated[DataFrame, schema]:
        return sales

    def totals(frame: DataFrame) -> list[Any]:
        return frame.select(*map(F.max, frame.columns)).collect()

    plan = Driver(_module(checked)).prepare("checked")
    ways = {
        "ours": lambda: totals(plan.run(inputs={"sales": sales})["checked"]),
        "unchecked": lambda: totals(sales),
    }
    assert ways["ours"]() == ways["unchecked"]()
    return Result(workload, race({name: timer(way) for name, way in ways.items()}, rounds=3))


def _udf_plan(spark: SparkSession, count: int, *, changing: bool) -> Result:
    """Each UDF takes the input `step`. If that is `changing`, no run can reuse another's work."""
    steps: dict[str, Any] = {"__name__": __name__}
    for n in range(1, count + 1):
        exec(f"def c{n}(c{n - 1}: int, step: int) -> int: return c{n - 1} + step", steps)

    @h_spark.with_columns(*(steps[f"c{n + 1}"] for n in range(count)), columns_to_pass=["c0"])
    def wide(rows: DataFrame) -> DataFrame:
        return rows

    module, rows = _module(wide), spark.range(2).toDF("c0")
    plan, theirs = Driver(module).prepare("wide"), stock.Builder().with_modules(module).build()
    ways = {
        "ours": lambda step: plan.run(inputs={"rows": rows, "step": step})["wide"],
        "Hamilton": lambda step: theirs.execute(["wide"], inputs={"rows": rows, "step": step})[
            "wide"
        ],
    }
    assert ways["ours"](2).collect() == ways["Hamilton"](2).collect()
    values = itertools.count() if changing else itertools.repeat(1)
    timers = {name: timer(lambda way=way: way(next(values))) for name, way in ways.items()}
    workload = (
        f"Building a with_columns plan, UDFs: {count}, {'new' if changing else 'same'} inputs"
    )
    return Result(workload, race(timers, rounds=31, seconds=0.1), "1x Hamilton")


def endless(spark: SparkSession) -> list[Any]:
    return spark.range(0, 10**15, 1, 2).selectExpr("max(hash(id))").collect()


async def _seconds_to_stop(spark: SparkSession) -> float:
    plan = Driver(_module(endless)).prepare("endless")
    run = asyncio.create_task(plan.execute(inputs={"spark": spark}))
    scheduler = spark.sparkContext._jsc.sc().taskScheduler()
    await asyncio.sleep(1)
    assert scheduler.runningTasksByExecutors().apply("driver") == 2
    start = time.perf_counter()
    run.cancel()
    await asyncio.wait([run])
    seconds = time.perf_counter() - start
    assert scheduler.runningTasksByExecutors().apply("driver") == 0
    return seconds


def _session() -> SparkSession:
    os.environ.update(SPARK_LOCAL_IP="127.0.0.1", PYSPARK_PYTHON=sys.executable)
    settings = {
        "spark.driver.host": "127.0.0.1",
        "spark.driver.bindAddress": "127.0.0.1",
        "spark.ui.enabled": "false",
        "spark.ui.showConsoleProgress": "false",
        "spark.log.level": "OFF",
        "spark.sql.shuffle.partitions": "2",
    }
    return SparkSession.builder.master("local[2]").config(map=settings).getOrCreate()


def _pipelines() -> list[Result]:
    with _session() as spark:
        return [
            _joining_pipeline(spark, ROWS, 15),
            _parquet_pipeline(spark),
            _joining_pipeline(spark, 4 * ROWS, 5),
        ]


def measure() -> Iterator[Result]:
    # A JVM compiles each query once, and how well it does so varies by more than the target.
    for _ in range(JVMS):
        with multiprocessing.get_context("spawn").Pool(1) as process:
            yield from process.apply(_pipelines)
    with _session() as spark:
        for count, changing in itertools.product((1, 20), (False, True)):
            yield _udf_plan(spark, count, changing=changing)
        rows = ROWS // 2
        yield _checks(_sales(spark, rows), Ranged, f"Woven nulls, ranges and isin, {rows:,} rows")
        yield _checks(
            _sales(spark, UNIQUE_ROWS), Keyed, f"The same and unique, {UNIQUE_ROWS:,} rows"
        )
        stops = [asyncio.run(_seconds_to_stop(spark)) for _ in range(3)]
        yield Result("Stopping a cancelled job", {"ours": statistics.median(stops)}, "under 2 s")

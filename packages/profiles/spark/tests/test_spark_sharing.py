"""Cancelling one action among those that share a frame, a cache or a stage."""

import asyncio
import re

import pytest
from pyspark.sql import DataFrame, SparkSession

from sdax_hamilton import Driver

pytestmark = pytest.mark.xdist_group("spark")


@pytest.fixture
def nap(spark):
    """Sets the seconds for which each later task of `slow_counts` sleeps."""
    return lambda seconds: spark._jvm.System.setProperty("test.nap", str(seconds * 1000))


@pytest.fixture
def slow_counts(spark):
    millis = "bigint(reflect('java.lang.System', 'getProperty', 'test.nap'))"
    rows = spark.range(0, 2, 1, 2)
    slow = rows.selectExpr(f"reflect('java.lang.Thread', 'sleep', id + {millis}) n")
    yield slow.groupBy("n").count()
    spark.catalog.clearCache()


@pytest.mark.parametrize(
    "action",
    [
        lambda frame: frame.collect(),
        lambda frame: frame.toArrow(),
        lambda frame: list(frame.toLocalIterator()),
        lambda frame: frame.localCheckpoint().collect(),
        lambda frame: range(frame.rdd.getNumPartitions()),
    ],
    ids=["collect", "toArrow", "toLocalIterator", "localCheckpoint", "rdd"],
)
async def test_a_frame_whose_shuffle_was_cancelled_serves_other_runs_and_its_owner(
    spark, jobs, module_of, slow_counts, nap, action
):
    def size(frame: DataFrame) -> int:
        return len(action(frame))

    plan, inputs = Driver(module_of(size)).prepare("size"), {"frame": slow_counts}
    nap(60)
    run = asyncio.create_task(plan.execute(inputs=inputs))
    await jobs.until(lambda: jobs.tasks or run.done())
    await jobs.cancel(run)
    nap(0)
    assert await plan.execute(inputs=inputs) == {"size": 1}
    assert len(inputs["frame"].collect()) == 1


def _written(frame, folder):
    frame.write.parquet(folder)
    return frame.sparkSession.read.parquet(folder).count()


@pytest.mark.parametrize("in_a_run", [True, False])
@pytest.mark.parametrize(
    "action",
    [
        lambda frame, _: len(frame.collect()),
        lambda frame, _: len(frame.toArrow()),
        lambda frame, _: frame.count(),
        _written,
    ],
    ids=["collect", "toArrow", "count", "write"],
)
async def test_an_action_that_waits_for_a_cache_outlives_the_one_that_was_filling_it(
    spark, jobs, module_of, slow_counts, nap, tmp_path, action, in_a_run
):
    def rows(frame: DataFrame) -> list:
        return frame.collect()

    def size(frame: DataFrame) -> int:
        return action(frame, str(tmp_path / "counts"))

    async def other():
        if in_a_run:
            return (await driver.prepare("size").execute(inputs=inputs))["size"]
        return await asyncio.to_thread(size, **inputs)

    def a_thread_is_at(pattern):
        threads = spark._jvm.java.lang.management.ManagementFactory.getThreadMXBean()
        return any(re.search(pattern, str(each)) for each in threads.dumpAllThreads(False, False))

    driver, inputs = Driver(module_of(rows, size)), {"frame": slow_counts.cache()}
    nap(60)
    filling = asyncio.create_task(driver.prepare("rows").execute(inputs=inputs))
    await jobs.until(lambda: a_thread_is_at(r"(?s)\.sleep.*CallMethodViaReflection"))
    waiting = asyncio.create_task(other())
    await jobs.until(lambda: a_thread_is_at("BLOCKED on .*CachedRDDBuilder"))
    nap(0)
    await jobs.cancel(filling)
    assert await waiting == 1


async def test_the_last_run_to_leave_a_shared_stage_waits_for_its_tasks(spark, jobs, module_of):
    shuffled = jobs.slow_to_stop(spark)._jdf.javaRDD().repartition(2)

    def size(spark: SparkSession) -> int:
        return shuffled.count()

    plan, runs = Driver(module_of(size)).prepare("size"), []
    for _ in range(2):
        runs.append(asyncio.create_task(plan.execute(inputs={"spark": spark})))
        await jobs.until(lambda: jobs.tasks and jobs.active == len(runs))
    for run, left in zip(runs, (1, 0), strict=True):
        await jobs.cancel(run)
        assert (jobs.active, jobs.tasks) == (left, left)

import asyncio
import contextlib
import os
import subprocess
import sys
import threading

import pytest
from hamilton.htypes import Collect, Parallelizable
from pyspark import InheritableThread
from pyspark.sql import DataFrame, SparkSession

from sdax_hamilton import Acquisition, Driver, GraphError, execution, resource, shutdown
from sdax_hamilton_spark import JavaError, require_java

pytestmark = pytest.mark.xdist_group("spark")


def _endless(spark):
    return spark.range(0, 10**15, 1, 1).selectExpr("max(hash(id))").collect()


def endless(spark: SparkSession) -> list:
    return _endless(spark)


async def test_actions_overlap_and_cancellation_stops_only_the_jobs_of_its_own_run(
    session, jobs, settled, module_of
):
    def other(spark: SparkSession) -> list:
        return _endless(spark)

    driver, inputs = Driver(module_of(endless, other)), {"spark": session}
    first = asyncio.create_task(driver.prepare(["endless", "other"]).execute(inputs=inputs))
    second = asyncio.create_task(driver.prepare("endless").execute(inputs=inputs))
    await jobs.until(lambda: jobs.tasks == 3)
    for run, left in [(first, 1), (second, 0)]:
        assert not run.done()
        await jobs.cancel(run)
        await settled(left)


async def test_a_timeout_stops_the_job_before_the_retry(spark, jobs, module_of):
    seen = []

    @execution(timeout=1.5, retries=1, initial_delay=0)
    def slow(frame: DataFrame) -> int:
        seen.append((jobs.active, jobs.tasks))
        return len(_endless(frame.sparkSession)) if len(seen) == 1 else 7

    plan = Driver(module_of(slow)).prepare("slow")
    assert await plan.execute(inputs={"frame": spark.range(1)}) == {"slow": 7}
    assert seen == [(0, 0), (0, 0)]
    assert jobs.started == 1


async def test_a_siblings_failure_stops_the_job_before_the_release(spark, jobs, module_of):
    at_release = []

    @resource
    def cached(spark: SparkSession) -> DataFrame:
        frame = spark.range(3).cache()
        try:
            yield frame
        finally:
            at_release.append((jobs.active, jobs.tasks, frame.is_cached))
            frame.unpersist()

    def action(cached: DataFrame) -> list:
        return _endless(cached.sparkSession)

    async def sibling() -> int:
        await jobs.until(lambda: jobs.tasks)
        raise KeyError

    plan = Driver(module_of(cached, action, sibling)).prepare(["action", "sibling"])
    with pytest.raises(KeyError):
        await plan.execute(inputs={"spark": spark})
    assert at_release == [(0, 0, True)]


async def test_jobs_submitted_after_the_cancellation_are_stopped(session, jobs, module_of):
    waiting, cancelled, errors = threading.Event(), threading.Event(), []

    def stubborn(spark: SparkSession) -> int:
        waiting.set()
        cancelled.wait()
        for _ in range(2):
            try:
                _endless(spark)
            except Exception as error:
                errors.append(error)
        return 0

    plan = Driver(module_of(stubborn)).prepare("stubborn")
    run = asyncio.create_task(plan.execute(inputs={"spark": session}))
    await jobs.until(waiting.is_set)
    run.cancel()
    asyncio.get_running_loop().call_later(0.1, cancelled.set)
    with pytest.raises(asyncio.CancelledError):
        await run
    assert len(errors) == 2
    await jobs.until(lambda: jobs.tasks == jobs.active == 0)


async def test_a_job_left_in_the_background_ends_with_its_node(spark, jobs, module_of):
    def background():
        with contextlib.suppress(Exception):
            _endless(spark)

    def careless(spark: SparkSession) -> int:
        InheritableThread(background, session=spark).start()
        asyncio.run(jobs.until(lambda: jobs.tasks))
        return 1

    await Driver(module_of(careless)).prepare("careless").execute(inputs={"spark": spark})
    assert (jobs.active, jobs.tasks) == (0, 0)


async def test_a_releases_timeout_stops_its_job(spark, jobs, module_of):
    def frame(spark: SparkSession) -> DataFrame:
        return spark.range(1)

    @shutdown(of=frame, timeout=0.5)
    def flush(acquired: Acquisition[DataFrame]) -> None:
        _endless(spark)

    def width(frame: DataFrame) -> int:
        return len(frame.columns)

    plan = Driver(module_of(frame, flush, width)).prepare("width")
    with pytest.raises(TimeoutError):
        await plan.execute(inputs={"spark": spark})
    assert (jobs.active, jobs.tasks) == (0, 0)


async def test_background_jobs_of_a_resource_and_its_release_end_with_it(spark, jobs, module_of):
    def background():
        with contextlib.suppress(Exception):
            _endless(spark)

    def start(total):
        InheritableThread(background, session=spark).start()
        asyncio.run(jobs.until(lambda: jobs.tasks == total))

    @resource
    def warming(spark: SparkSession) -> int:
        start(1)
        yield 1
        start(2)

    async with Driver(module_of(warming)).prepare("warming").open(inputs={"spark": spark}):
        assert jobs.tasks == 1
    assert (jobs.active, jobs.tasks) == (0, 0)


def test_a_resource_is_released_even_if_spark_is_out_of_reach(spark, module_of, monkeypatch):
    released = []

    @resource
    def folder(spark: SparkSession) -> int:
        yield 1
        released.append(True)

    def crash(folder: int) -> None:
        monkeypatch.setattr(spark, "_jsparkSession", None)

    Driver(module_of(folder, crash)).prepare("crash").run(inputs={"spark": spark})
    assert released


async def test_a_fan_out_over_a_frame_is_cancelled_in_a_later_draw(spark, jobs, module_of):
    drawn = []

    def row(spark: SparkSession) -> Parallelizable[int]:
        rare = spark.range(0, 10**15, 1, 2).where("hash(id) = hash(id + 1) and hash(id) = 0")
        for found in spark.range(1).union(rare).toLocalIterator():
            yield found.id

    def noted(row: int) -> None:
        drawn.append(row)

    def rows(noted: Collect[None]) -> int:
        return len(noted)

    plan = Driver(module_of(row, noted, rows)).prepare("rows")
    run = asyncio.create_task(plan.execute(inputs={"spark": spark}))
    await jobs.until(lambda: drawn and jobs.started == 2 and jobs.tasks)
    await jobs.cancel(run)
    assert (jobs.active, jobs.tasks) == (0, 0)


def test_a_node_has_the_callers_session_and_tags_on_another_thread(session, module_of):
    def seen(frames: list[DataFrame]) -> tuple:
        return threading.current_thread(), SparkSession.getActiveSession(), {*session.getTags()}

    plan, inputs = Driver(module_of(seen)).prepare("seen"), {"frames": [session.range(1)]}
    session.addTag("mine")
    thread, active, tags = plan.run(inputs=inputs)["seen"]
    session.clearTags()
    assert thread is not threading.current_thread()
    assert active is session
    assert "mine" in tags
    assert "mine" not in plan.run(inputs=inputs)["seen"][2]


def test_a_lazy_frame_borrows_from_an_owned_session(module_of):
    @resource
    def spark() -> SparkSession:
        yield

    def numbers(spark: SparkSession) -> DataFrame: ...

    def halves(numbers: DataFrame) -> dict[str, DataFrame]: ...

    def total(halves: dict[str, DataFrame]) -> int: ...

    driver = Driver(module_of(spark, numbers, halves, total))
    with pytest.raises(GraphError, match="'halves' borrows from the resource 'spark'"):
        driver.prepare("halves").run()
    assert driver.graph["numbers"].borrows
    assert not driver.graph["total"].borrows


async def test_a_frame_of_a_cached_one_is_an_output_of_open(session, module_of):
    @resource
    def cached(spark: SparkSession) -> DataFrame:
        frame = spark.range(4).cache()
        try:
            yield frame
        finally:
            frame.unpersist()

    def even(cached: DataFrame) -> DataFrame:
        return cached.where("id % 2 = 0")

    plan = Driver(module_of(cached, even)).prepare(["cached", "even"])
    async with plan.open(inputs={"spark": session}) as values:
        assert values["cached"].storageLevel.useMemory
        assert [row.id for row in values["even"].collect()] == [0, 2]
    assert not values["cached"].storageLevel.useMemory


def test_without_java_a_graph_gets_one_clear_error(tmp_path):
    script = """
import sys
from pyspark.sql import SparkSession
from sdax_hamilton import Driver

def spark() -> SparkSession:
    return SparkSession.builder.master("local").getOrCreate()

Driver(sys.modules[__name__]).prepare("spark").run()
"""
    environment = {**os.environ, "JAVA_HOME": str(tmp_path), "PYSPARK_PYTHON": sys.executable}
    done = subprocess.run(
        [sys.executable, "-c", script], env=environment, capture_output=True, text=True
    )
    assert done.stderr.count("Traceback") == 1
    assert "JavaError: Spark needs Java 17 or later, but JAVA_HOME is" in done.stderr


@pytest.mark.parametrize(
    ("banner", "problem"),
    [(None, "none on the PATH"), ('java version "1.8.0_402"', "is Java 8"), ("", "does not run")],
)
def test_the_error_says_what_is_wrong_with_java(banner, problem, tmp_path, monkeypatch):
    monkeypatch.delenv("JAVA_HOME", raising=False)
    monkeypatch.setenv("PATH", str(tmp_path))
    if banner is not None:
        (tmp_path / "java").write_text(f"#!/bin/sh\necho '{banner}' >&2\n")
        (tmp_path / "java").chmod(0o755)
    with pytest.raises(JavaError, match=problem):
        require_java()

"""When a run has ended, none of its jobs is active, however a node started them."""

import asyncio
import concurrent.futures
import contextlib
import dataclasses
import subprocess
import sys
import threading
from collections.abc import AsyncIterator, Iterator

import anyio
import pytest
from hamilton.htypes import Collect, Parallelizable
from pyspark.sql import DataFrame, SparkSession

from sdax_hamilton import Acquisition, Driver, execution, resource, shutdown

pytestmark = pytest.mark.xdist_group("spark")


async def test_cancelling_an_async_node_stops_its_threads_jobs_and_not_the_callers(
    session, jobs, settled, module_of
):
    async def both(frame: DataFrame) -> list:
        return await asyncio.gather(
            asyncio.to_thread(frame.collect),
            anyio.to_thread.run_sync(frame.selectExpr("*").toArrow),
        )

    def callers_own():
        with contextlib.suppress(Exception):
            jobs.endless(session).collect()

    plan = Driver(module_of(both)).prepare("both")
    run = asyncio.create_task(plan.execute(inputs={"frame": jobs.endless(session)}))
    own = asyncio.create_task(asyncio.to_thread(callers_own))
    await jobs.until(lambda: jobs.tasks == 3)
    await jobs.cancel(run)
    await settled(left=1)
    session.interruptAll()
    await own
    await jobs.until(lambda: jobs.tasks == jobs.active == 0)


async def test_an_async_nodes_timeout_stops_its_job_before_the_retry(spark, jobs, module_of):
    seen = []
    spark.range(7).first()  # The first may take a cold JVM all of an attempt's time.

    @execution(timeout=1.5, retries=1, initial_delay=0)
    async def slow(spark: SparkSession) -> tuple:
        seen.append((jobs.active, jobs.tasks))
        return await asyncio.to_thread((spark.range(7) if seen[1:] else jobs.endless(spark)).first)

    plan = Driver(module_of(slow)).prepare("slow")
    assert await plan.execute(inputs={"spark": spark}) == {"slow": (0,)}
    assert seen == [(0, 0), (0, 0)]


@pytest.mark.parametrize("typed", [True, False])
async def test_an_abandoned_thread_can_start_no_job_after_the_run(
    session, jobs, settled, module_of, typed
):
    waiting, run_ended, outcome = threading.Event(), threading.Event(), concurrent.futures.Future()

    def late(spark):
        waiting.set()
        run_ended.wait()
        try:
            outcome.set_result(spark.range(3).count())
        except Exception as error:
            outcome.set_exception(error)

    def handle(spark: SparkSession) -> SparkSession if typed else object:
        return spark

    async def action(handle: SparkSession if typed else object) -> None:
        await asyncio.to_thread(late, handle)

    plan = Driver(module_of(handle, action)).prepare("action")
    run = asyncio.create_task(plan.execute(inputs={"spark": session}))
    await jobs.until(waiting.is_set)
    await jobs.cancel(run)
    run_ended.set()
    with pytest.raises(Exception, match="cancelled"):
        await asyncio.wrap_future(outcome)
    await settled()
    assert await asyncio.to_thread(session.range(3).count) == 3  # The thread is the caller's again.


async def test_a_frame_hidden_from_the_types_has_its_job_stopped_before_the_release(
    spark, jobs, module_of
):
    at_release = []

    @dataclasses.dataclass
    class Report:
        frame: DataFrame

    @resource
    def folder() -> Iterator[str]:
        try:
            yield "reports"
        finally:
            at_release.append((jobs.active, jobs.tasks, spark.range(3).count()))

    def report(spark: SparkSession) -> Report:
        return Report(jobs.endless(spark))

    @execution(thread=True)
    def written(report: Report, folder: str) -> list:
        return report.frame.collect()

    plan = Driver(module_of(folder, report, written)).prepare("written")
    run = asyncio.create_task(plan.execute(inputs={"spark": spark}))
    await jobs.until(lambda: jobs.tasks)
    await jobs.cancel(run)
    assert at_release == [(0, 0, 3)]


async def test_an_iterators_job_is_stopped_when_its_reader_is(session, jobs, settled, module_of):
    def rows(frame: DataFrame) -> Iterator:
        return frame.toLocalIterator()

    @execution(thread=True)
    def total(rows: Iterator) -> int:
        return len(list(rows))

    plan = Driver(module_of(rows, total)).prepare("total")
    run = asyncio.create_task(plan.execute(inputs={"frame": jobs.endless(session)}))
    await jobs.until(lambda: jobs.tasks)
    await jobs.cancel(run)
    await settled()


async def test_a_job_may_outlive_its_node_but_not_the_run(session, jobs, settled, module_of):
    async def started(spark: SparkSession) -> list[asyncio.Task]:
        frames = (spark.range(5), jobs.endless(spark))
        return [asyncio.create_task(asyncio.to_thread(frame.collect)) for frame in frames]

    async def first(started: list[asyncio.Task]) -> int:
        rows = await started[0]
        await jobs.until(lambda: jobs.tasks)
        return len(rows)

    plan = Driver(module_of(started, first)).prepare(["started", "first"])
    values = await plan.execute(inputs={"spark": session})
    await settled()
    assert values["first"] == 5
    with pytest.raises(Exception, match=r"(?i)cancel"):
        await values["started"][1]


def test_an_iterator_that_is_an_output_can_be_read(session, module_of):
    def rows(spark: SparkSession) -> Iterator:
        return spark.range(0, 4, 1, 2).toLocalIterator()

    rows = Driver(module_of(rows)).prepare("rows").run(inputs={"spark": session})["rows"]
    assert [row.id for row in rows] == [0, 1, 2, 3]


async def test_an_async_release_may_run_jobs_after_a_cancellation_until_its_timeout(
    session, jobs, settled, module_of
):
    counted = []
    session.range(3).count()  # The first may take a cold JVM all of the release's time.

    async def frame(spark: SparkSession) -> DataFrame:
        return spark.range(3)

    @shutdown(of=frame, timeout=3)
    async def flush(acquired: Acquisition[DataFrame]) -> None:
        counted.append(await asyncio.to_thread(acquired.value.count))
        await asyncio.to_thread(jobs.endless(session).collect)

    def action(frame: DataFrame) -> list:
        return jobs.endless(frame.sparkSession).collect()

    plan = Driver(module_of(frame, flush, action)).prepare("action")
    run = asyncio.create_task(plan.execute(inputs={"spark": session}))
    await jobs.until(lambda: jobs.tasks)
    await jobs.cancel(run)
    await settled()
    assert counted == [3]


async def test_an_async_resources_job_lasts_until_its_release_has_ended(
    session, jobs, settled, module_of
):
    at_release, background = [], []

    @resource
    async def warming(spark: SparkSession) -> AsyncIterator[int]:
        background.append(asyncio.create_task(asyncio.to_thread(jobs.endless(spark).collect)))
        await jobs.until(lambda: jobs.tasks)
        yield 1
        at_release.append(jobs.tasks)

    def used(warming: int) -> int:
        return warming

    await Driver(module_of(warming, used)).prepare("used").execute(inputs={"spark": session})
    await settled()
    assert at_release == [1]
    await asyncio.gather(*background, return_exceptions=True)


async def test_an_async_fan_out_is_cancelled_in_a_later_draw(spark, jobs, module_of):
    last_draw = asyncio.Event()

    async def item(spark: SparkSession) -> Parallelizable[int]:
        yield 1
        yield await asyncio.to_thread(spark.range(2).count)
        last_draw.set()
        yield len(await asyncio.to_thread(jobs.endless(spark).collect))

    def items(item: Collect[int]) -> int:
        return len(item)

    plan = Driver(module_of(item, items)).prepare("items")
    run = asyncio.create_task(plan.execute(inputs={"spark": spark}))
    await jobs.until(lambda: last_draw.is_set() and jobs.tasks)
    await jobs.cancel(run)
    assert (jobs.active, jobs.tasks) == (0, 0)


async def test_the_callers_thread_keeps_its_own_group_and_tags(spark, module_of):
    context = spark.sparkContext

    def seen():
        return context.getLocalProperty("spark.jobGroup.id"), len(context.getJobTags())

    async def on_the_loop(spark: SparkSession) -> tuple:
        return seen()

    def moved(spark: SparkSession) -> tuple:
        return seen()

    plan = Driver(module_of(on_the_loop, moved)).prepare(["on_the_loop", "moved"])
    context.setJobGroup("nightly", "The caller's")
    try:
        values = await plan.execute(inputs={"spark": spark})
        assert seen() == ("nightly", 0)
    finally:
        context._jsc.clearJobGroup()
    assert values == {"on_the_loop": ("nightly", 2), "moved": ("nightly", 2)}  # Node's and run's.


def test_the_tracker_lists_no_job_of_a_run_that_has_ended(spark, module_of):
    def rows(spark: SparkSession) -> list:
        return spark.range(1).collect()

    plan = Driver(module_of(rows)).prepare("rows")
    for _ in range(10):
        spark.sparkContext._jsc.sc().listenerBus().waitUntilEmpty()
        plan.run(inputs={"spark": spark})
        assert spark.sparkContext.statusTracker().getActiveJobsIds() == []


@pytest.fixture
async def blind_tracker(jobs):
    """On a busy driver, the status tracker gets its events late, or never."""
    bus, listener = jobs.context.listenerBus(), jobs.context.statusStore().listener().get()
    bus.removeListener(listener)
    yield
    jobs.context.cancelAllJobs()
    bus.waitUntilEmpty()
    bus.addToStatusQueue(listener)


async def test_a_job_that_the_tracker_has_not_seen_ends_with_the_run(
    spark, jobs, module_of, blind_tracker
):
    async def started(spark: SparkSession) -> list[asyncio.Task]:
        task = asyncio.create_task(asyncio.to_thread(jobs.endless(spark).collect))
        await jobs.until(lambda: jobs.tasks)
        return [task]

    values = await Driver(module_of(started)).prepare("started").execute(inputs={"spark": spark})
    assert (jobs.active, jobs.tasks) == (0, 0)
    with pytest.raises(Exception, match="cancelled"):
        await values["started"][0]


async def test_a_cancellation_waits_for_a_task_that_the_tracker_has_not_seen(
    spark, jobs, module_of, blind_tracker
):
    def slow_to_stop(spark: SparkSession) -> list:
        return jobs.slow_to_stop(spark).collect()

    plan = Driver(module_of(slow_to_stop)).prepare("slow_to_stop")
    run = asyncio.create_task(plan.execute(inputs={"spark": spark}))
    await jobs.until(lambda: jobs.tasks)
    await asyncio.sleep(0.3)
    await jobs.cancel(run)
    assert (jobs.active, jobs.tasks) == (0, 0)


STARTS_SPARK = """
import asyncio, sys
from pyspark import SparkContext
from pyspark.sql import SparkSession
from sdax_hamilton import Driver

def spark(settings: dict) -> SparkSession:
    session = SparkSession.builder.master("local[1]").config(map=settings).getOrCreate()
    started.append(session.sparkContext._jsc.sc().taskScheduler())
    session.range(0, 10**15, 1, 1).selectExpr("max(hash(id))").collect()
    return session

def _tasks():
    running = started[0].runningTasksByExecutors()
    return running.contains("driver") and running.apply("driver")

async def _main():
    plan = Driver(sys.modules[__name__]).prepare("spark")
    run = asyncio.create_task(plan.execute(inputs={"settings": SETTINGS}))
    while not (started and _tasks()):
        await asyncio.sleep(0.02)
    run.cancel()
    await asyncio.wait([run])
    print(run.cancelled(), int(_tasks()))

started = []
asyncio.run(_main())
"""


def test_the_node_that_starts_spark_has_its_jobs_stopped(spark_settings):
    script = f"SETTINGS = {spark_settings!r}{STARTS_SPARK}"
    done = subprocess.run(
        [sys.executable, "-c", script], capture_output=True, text=True, timeout=120
    )
    assert done.stdout.splitlines()[-1:] == ["True 0"], done.stderr

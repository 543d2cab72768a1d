"""A streaming query outlives the node that starts it, unless that node or its run fails."""

import asyncio
import concurrent.futures
import gc
import threading
import weakref
from collections.abc import Iterator

import pytest
from pyspark.sql import SparkSession
from pyspark.sql.streaming import StreamingQueryListener

from sdax_hamilton import Driver, resource

pytestmark = pytest.mark.xdist_group("spark")


@pytest.fixture
def idle_stream(session, tmp_path):
    """The writer of one that waits for files, and so runs no job."""
    (files := tmp_path / "files").mkdir()
    writer = session.readStream.text(str(files)).writeStream.format("noop")
    yield writer.option("checkpointLocation", str(tmp_path / "progress"))
    for query in session.streams.active:
        query.stop()


def _stream(spark, folder):
    slow = spark.readStream.format("rate").load().crossJoin(spark.range(10**15).hint("merge"))
    writer = slow.writeStream.format("noop").option("checkpointLocation", str(folder))
    return writer.start()


async def test_a_stream_outlives_a_run_that_succeeds(session, jobs, module_of, tmp_path):
    async def query(spark: SparkSession) -> object:
        started = await asyncio.to_thread(_stream, spark, tmp_path)
        await jobs.until(lambda: jobs.tasks)
        return started

    values = await Driver(module_of(query)).prepare("query").execute(inputs={"spark": session})
    try:
        await asyncio.sleep(0.3)
        assert values["query"].isActive
    finally:
        values["query"].stop()
        await jobs.until(lambda: jobs.tasks == jobs.active == 0)


async def test_cancelling_a_node_stops_the_stream_that_it_waits_for(
    session, jobs, settled, module_of, tmp_path
):
    def streamed(spark: SparkSession) -> None:
        _stream(spark, tmp_path).awaitTermination()

    plan = Driver(module_of(streamed)).prepare("streamed")
    run = asyncio.create_task(plan.execute(inputs={"spark": session}))
    await jobs.until(lambda: jobs.tasks)
    await jobs.cancel(run)
    await settled()
    await jobs.until(lambda: not session.streams.active)


def test_a_failed_run_stops_a_stream_that_has_run_no_job(session, idle_stream, module_of):
    def query(spark: SparkSession) -> object:
        return idle_stream.start()

    def failing(query: object) -> None:
        raise KeyError(query.isActive)

    with pytest.raises(KeyError, match="True"):
        Driver(module_of(query, failing)).prepare("failing").run(inputs={"spark": session})
    assert not session.streams.active


async def test_a_resources_stream_ends_with_it(session, idle_stream, module_of):
    @resource
    def query(spark: SparkSession) -> Iterator[object]:
        yield idle_stream.start()

    async with Driver(module_of(query)).prepare("query").open(inputs={"spark": session}) as values:
        assert values["query"].isActive
    assert not session.streams.active


def test_a_thread_that_a_failed_run_leaves_can_start_no_stream(session, idle_stream, module_of):
    run_ended, left = threading.Event(), []

    def failing(spark: SparkSession) -> None:
        left.append(pool.submit(lambda: run_ended.wait() and idle_stream.start()))
        raise KeyError

    with concurrent.futures.ThreadPoolExecutor() as pool:
        with pytest.raises(KeyError):
            Driver(module_of(failing)).prepare("failing").run(inputs={"spark": session})
        run_ended.set()
    with pytest.raises(RuntimeError, match="cancelled"):
        left[0].result()
    assert not session.streams.active


async def test_cancelling_a_node_stops_a_job_that_its_streams_batch_hands_to_a_pool(
    spark, jobs, module_of, tmp_path
):
    numbers = []

    def batch(frame, number):
        numbers.append(spark.sparkContext.getLocalProperty("streaming.sql.batchId"))
        with concurrent.futures.ThreadPoolExecutor() as pool:
            pool.submit(jobs.endless(spark).collect if number else int).result()

    def streamed(spark: SparkSession) -> None:
        writer = spark.readStream.format("rate-micro-batch").load(rowsPerBatch=1).writeStream
        writer.foreachBatch(batch).start(checkpointLocation=str(tmp_path)).awaitTermination()

    plan = Driver(module_of(streamed)).prepare("streamed")
    run = asyncio.create_task(plan.execute(inputs={"spark": spark}))
    await jobs.until(lambda: jobs.tasks)
    await jobs.cancel(run)
    assert (jobs.active, jobs.tasks, spark.streams.active, numbers) == (0, 0, [], ["0", "1"])


def test_a_node_does_not_keep_the_streams_that_it_has_stopped(session, idle_stream, module_of):
    def is_kept(spark: SparkSession) -> bool:
        (query := idle_stream.start()).stop()
        first, query = weakref.ref(query), idle_stream.start()
        gc.collect()
        return first() is not None

    plan = Driver(module_of(is_kept)).prepare("is_kept")
    assert plan.run(inputs={"spark": session}) == {"is_kept": False}


def test_a_run_does_not_wait_for_a_listener_that_a_node_adds(connect, module_of, caplog):
    class Listener(StreamingQueryListener):
        onQueryStarted = onQueryProgress = onQueryTerminated = print

    def listener(spark: SparkSession) -> object:
        spark.streams.addListener(added := Listener())
        return added

    values = Driver(module_of(listener)).prepare("listener").run(inputs={"spark": connect})
    connect.streams.removeListener(values["listener"])
    assert "have not stopped" not in caplog.text

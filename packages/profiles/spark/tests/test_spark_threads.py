"""Whose the jobs are that start on a thread or in a pool."""

import asyncio
import concurrent.futures
import contextlib
import dataclasses
import threading
from multiprocessing.pool import ThreadPool

import pytest
from pyspark import inheritable_thread_target
from pyspark.sql import DataFrame, SparkSession

from sdax_hamilton import Driver

pytestmark = pytest.mark.xdist_group("spark")


@pytest.fixture
def cancel_once_busy(jobs, settled, module_of):
    """Cancels a run of one node once it has a task, and checks that none is left."""

    async def cancel(node, **inputs):
        plan = Driver(module_of(node)).prepare(node.__name__)
        run = asyncio.create_task(plan.execute(inputs=inputs))
        await jobs.until(lambda: jobs.tasks)
        await jobs.cancel(run)
        await settled()

    return cancel


def _on_an_executor(call):
    with concurrent.futures.ThreadPoolExecutor() as pool:
        pool.submit(call).result()


def _on_a_pool(call):
    with ThreadPool(1) as pool:
        pool.map(func=lambda _: call(), iterable=[1])


def _quietly(call):
    with contextlib.suppress(Exception):
        call()


def _on_a_thread(call):
    thread = threading.Thread(target=_quietly, args=(call,))
    thread.start()
    thread.join()


def _in_a_pools_callback(call):
    with ThreadPool(1) as pool:
        pool.apply_async(lambda: call, (), {}, _quietly).wait()


def _in_a_pools_iterable(call):
    with ThreadPool(1) as pool:
        list(pool.imap(len, (call() for _ in range(1))))


def _in_a_futures_callback(call):
    added = threading.Event()
    with concurrent.futures.ThreadPoolExecutor() as pool:
        pool.submit(added.wait).add_done_callback(lambda _: _quietly(call))
        added.set()


@pytest.mark.parametrize(
    "run_elsewhere",
    [
        _on_an_executor,
        _on_a_pool,
        _on_a_thread,
        _in_a_pools_callback,
        _in_a_pools_iterable,
        _in_a_futures_callback,
    ],
)
async def test_cancelling_a_node_stops_the_jobs_of_its_own_threads(
    session, jobs, cancel_once_busy, run_elsewhere
):
    def action(frame: DataFrame) -> None:
        run_elsewhere(frame.collect)

    await cancel_once_busy(action, frame=jobs.endless(session))


@pytest.mark.parametrize("kind", [concurrent.futures.ThreadPoolExecutor, ThreadPool])
async def test_a_pool_that_a_cancelled_node_started_still_serves_the_caller(
    session, jobs, cancel_once_busy, kind
):
    def result(call):
        return pool.apply(call) if kind is ThreadPool else pool.submit(call).result()

    def action(frame: DataFrame) -> list:
        nonlocal pool
        pool = pools.enter_context(kind(1))
        return result(frame.collect)

    pool = None
    with contextlib.ExitStack() as pools:
        await cancel_once_busy(action, frame=jobs.endless(session))
        assert result(session.range(3).count) == 3


async def test_a_target_that_inherits_the_callers_properties_is_still_the_nodes(
    session, jobs, cancel_once_busy
):
    target = inheritable_thread_target(session)(jobs.endless(session).collect)

    def action(spark: SparkSession) -> None:
        _on_an_executor(target)

    await cancel_once_busy(action, spark=session)


def test_a_pool_in_a_node_takes_any_callable_and_passes_on_any_error(spark, module_of):
    @dataclasses.dataclass(frozen=True)
    class Missing(Exception):
        key: str

    class Proxy:
        def __getattr__(self, name):
            return self

        def __call__(self, func):
            raise Missing(func)

    def error(spark: SparkSession) -> object:
        with concurrent.futures.ThreadPoolExecutor() as pool:
            return pool.submit(Proxy(), func="a").exception()

    plan = Driver(module_of(error)).prepare("error")
    assert plan.run(inputs={"spark": spark}) == {"error": Missing("a")}


def test_what_an_observer_hands_to_a_pool_outlives_a_failed_run(session, module_of):
    ended, counts = threading.Event(), []

    def failing(spark: SparkSession) -> int:
        raise ValueError

    def count():
        ended.wait()
        return session.range(3).count()

    with concurrent.futures.ThreadPoolExecutor(1) as pool:
        driver = Driver(module_of(failing), observers=[lambda _: counts.append(pool.submit(count))])
        with contextlib.suppress(ValueError):
            driver.prepare("failing").run(inputs={"spark": session})
        ended.set()
    assert [future.result() for future in counts] == [3] * 4

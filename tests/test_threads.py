import asyncio
import contextvars
import sqlite3
import threading
import time

import pytest

from sdax_hamilton import Acquisition, Driver, GraphError, execution, failures, shutdown


def test_threads_overlap_and_see_the_callers_context(module_of):
    variable, both = contextvars.ContextVar("variable"), threading.Barrier(2, timeout=100)

    @execution(thread=True)
    def left() -> str:
        both.wait()
        return variable.get()

    @execution(timeout=100)
    def right() -> int:
        return both.wait()

    variable.set("caller")
    assert Driver(module_of(left, right)).prepare(["left", "right"]).run()["left"] == "caller"


def test_a_named_thread_serves_sqlite_from_opening_to_closing(module_of):
    @execution(thread="db")
    def db() -> sqlite3.Connection:
        return sqlite3.connect(":memory:")

    @shutdown(of=db, timeout=100)
    def close(acquired: Acquisition[sqlite3.Connection]) -> None:
        acquired.value.close()

    @execution(thread="db")
    def answer(db: sqlite3.Connection) -> int:
        return db.execute("select 42").fetchone()[0]

    assert Driver(module_of(db, close, answer)).prepare("answer").run() == {"answer": 42}


def test_a_late_acquisition_is_awaited_and_released_before_its_retry(module_of):
    log = []

    @execution(timeout=0.01, retries=1, initial_delay=0)
    def slow() -> int:
        log.append("start")
        time.sleep(0.2)
        return len(log)

    @shutdown(of=slow)
    def close(acquired: Acquisition[int]) -> None:
        log.append(acquired.value)

    def use(slow: int) -> None: ...

    with pytest.raises(TimeoutError):
        Driver(module_of(slow, close, use)).prepare("use").run()
    assert log == ["start", 1, "start", 3]


def test_a_thread_that_reaches_no_resource_does_not_hold_up_the_run(module_of):
    leave = threading.Event()

    @execution(timeout=0.01)
    def stuck() -> None:
        leave.wait()

    with pytest.raises(TimeoutError):
        Driver(module_of(stuck)).prepare("stuck").run()
    leave.set()


def test_a_timeout_that_could_not_be_kept_is_refused(module_of):
    def handle() -> int:
        return 1

    @shutdown(of=handle, timeout=1)
    def close(acquired: Acquisition[int]) -> None: ...

    with pytest.raises(GraphError, match="unenforceable-timeout"):
        Driver(module_of(handle, close)).prepare("handle")


def test_a_closing_loop_still_waits_for_every_release_on_a_thread(module_of):
    log, closing = [], threading.Event()

    def outer() -> str:
        return "outer"

    @execution(thread="shared")
    def left(outer: str) -> str:
        return "inner"

    @execution(thread="shared")
    def right(outer: str) -> str:
        return "inner"

    @shutdown(of=outer)
    @shutdown(of=left)
    @shutdown(of=right)
    def close(acquired: Acquisition[str]) -> None:
        closing.set()
        time.sleep(0.05 * (acquired.value == "inner"))
        log.append(acquired.value)

    def use(left: str, right: str) -> None: ...

    async def main():
        plan = Driver(module_of(outer, left, right, close, use)).prepare("use")
        task = asyncio.create_task(plan.execute())
        while not closing.is_set():
            await asyncio.sleep(0.001)
        return task

    assert asyncio.run(main()).cancelled()
    assert log == ["inner", "inner", "outer"]


def test_a_thread_that_ends_in_time_is_not_failed_by_a_busy_loop(module_of):
    started = threading.Event()

    @execution(timeout=0.3)
    def quick() -> int:
        started.set()
        return 1

    async def busy() -> None:
        await asyncio.sleep(0)
        started.wait()
        time.sleep(0.4)

    assert Driver(module_of(quick, busy)).prepare(["quick", "busy"]).run()["quick"] == 1


def test_an_async_node_that_blocks_past_its_timeout_fails(module_of):
    @execution(timeout=0.01)
    async def blocking() -> None:
        time.sleep(0.02)

    with pytest.raises(TimeoutError, match=r"timeout of 0\.01 s"):
        Driver(module_of(blocking)).prepare("blocking").run()


def test_a_call_that_gets_no_thread_was_never_started(module_of, monkeypatch):
    def refuse():
        raise RuntimeError("can't start new thread")

    @execution(thread=True)
    def handle() -> int:
        return 1

    @shutdown(of=handle)
    def close(acquired: Acquisition[int]) -> None: ...

    def use(handle: int) -> None: ...

    monkeypatch.setattr("sdax_hamilton_backend.running.threads._borrow_thread", refuse)
    with pytest.raises(RuntimeError, match="new thread") as caught:
        Driver(module_of(handle, close, use)).prepare("use").run()
    assert failures(caught.value) == ()

import asyncio
import contextvars
import gc
import traceback
import weakref
from collections.abc import AsyncIterator
from typing import Any

import pytest
from hamilton.htypes import Collect, Parallelizable
from sdax import RetryableException

from sdax_hamilton import Driver, NodeError, TypeCheckError, execution, failures, resource


class Blob:
    pass


@pytest.fixture
def no_collector():
    gc.collect()
    gc.disable()
    yield
    gc.enable()


async def until(condition):
    """A worker thread lets go of its call only after it has reported the end."""
    async with asyncio.timeout(30):
        while not condition():
            await asyncio.sleep(0.001)


async def test_execute_open_and_run_give_the_same_values(module_of):
    def double(x: int, offset: int = 1) -> int:
        return 2 * x + offset

    async def text(double: int) -> str:
        await asyncio.sleep(0)
        return str(double)

    plan = Driver(module_of(double, text)).prepare(["text", "double"])
    expected = {"text": "7", "double": 7}
    assert await plan.execute(inputs={"x": 3}) == expected
    assert plan.run(inputs={"x": 3}) == expected
    async with plan.open(inputs={"x": 3, "offset": 1}) as values:
        assert values == expected


def test_async_nodes_with_no_path_between_them_overlap(module_of, in_virtual_time):
    async def a() -> int:
        return await asyncio.sleep(1, 1)

    async def b() -> int:
        return await asyncio.sleep(10, 2)

    async def after_a(a: int) -> int:
        return await asyncio.sleep(9, a)

    def both(a: int, b: int) -> int:
        return a + b

    async def main():
        plan = Driver(module_of(a, b, after_a, both)).prepare(["both", "after_a"])
        return await plan.execute(), asyncio.get_running_loop().time()

    assert in_virtual_time(main()) == ({"both": 3, "after_a": 1}, 10)


async def test_nodes_see_the_callers_context_and_never_change_it(module_of):
    variable = contextvars.ContextVar("variable")

    def inline() -> str:
        seen = variable.get()
        variable.set("inline")
        return seen

    async def left() -> None:
        variable.set("left")

    async def right() -> None:
        variable.set("right")

    async def joined(left: None, right: None) -> str:
        return variable.get()

    async def other() -> str:
        return variable.get()

    variable.set("caller")
    driver = Driver(module_of(inline, left, right, joined, other))
    assert await driver.prepare("inline").execute() == {"inline": "caller"}
    values = await driver.prepare(["joined", "other"]).execute()
    assert values == {"joined": "caller", "other": "caller"}
    assert variable.get() == "caller"


@pytest.mark.parametrize("annotation", [int, Any])
def test_a_coroutine_from_a_sync_function_is_awaited(module_of, annotation):
    def hidden() -> annotation:
        return asyncio.sleep(0, 5)

    assert Driver(module_of(hidden)).prepare("hidden").run() == {"hidden": 5}


async def test_any_other_awaitable_is_a_value(module_of):
    class Client:
        def __await__(self):
            raise AssertionError("awaited")

    @execution(retries=1)
    async def first() -> Client:
        return Client()

    def second(first: Client) -> Any:
        return first

    values = await Driver(module_of(first, second)).prepare("second").execute()
    assert isinstance(values["second"], Client)


async def test_a_value_is_dropped_after_its_last_use(module_of, no_collector):
    made = []

    def blob() -> Blob:
        made.append(weakref.ref(value := Blob()))
        return value

    async def left(blob: Blob) -> None: ...

    @execution(retries=1)
    async def right(blob: Blob) -> None: ...

    def alive(left: None, right: None) -> bool:
        return made[0]() is not None

    plan = Driver(module_of(blob, left, right, alive)).prepare("alive")
    assert await plan.execute() == {"alive": False}


@pytest.mark.parametrize("policy", [{}, {"timeout": 100}, {"retries": 1}])
@pytest.mark.parametrize("outputs", [["broken"], ["broken", "slow"], ["broken_sync"]])
async def test_a_failed_run_frees_its_values_without_the_collector(
    module_of, no_collector, policy, outputs
):
    made = []

    def blob() -> Blob:
        made.append(weakref.ref(value := Blob()))
        return value

    async def slow(blob: Blob) -> None:
        await asyncio.sleep(60)

    @execution(**policy)
    async def broken(blob: Blob) -> None:
        await asyncio.sleep(0)
        raise KeyError

    @execution(**policy)
    def broken_sync(blob: Blob) -> None:
        raise KeyError

    plan = Driver(module_of(blob, slow, broken, broken_sync)).prepare(outputs)
    try:
        await plan.execute()
    except KeyError:
        made.append("failed")
    assert made[1:] == ["failed"]
    await until(lambda: made[0]() is None)


async def test_the_first_failure_is_raised_itself_and_tells_of_the_others(module_of):
    first = ValueError("first")

    async def early() -> None:
        await asyncio.sleep(0)
        raise first

    async def late() -> None:
        try:
            await asyncio.sleep(60)
        finally:
            await asyncio.sleep(0)
            raise KeyError("second")

    with pytest.raises(ValueError) as caught:
        await Driver(module_of(early, late)).prepare(["early", "late"]).execute()
    assert caught.value is first
    line = early.__code__.co_firstlineno
    assert first.__notes__[0] == f"In node 'early' ({__file__}:{line}), attempt 1."
    assert [type(other) for other in failures(first)] == [KeyError]
    assert "KeyError: 'second'" in "".join(traceback.format_exception(first))


@pytest.mark.parametrize("kind", [asyncio.CancelledError, RetryableException])
@pytest.mark.parametrize("outputs", [["odd"], ["odd", "fine"]])
async def test_exceptions_that_callers_would_miss_arrive_as_a_cause(module_of, kind, outputs):
    async def odd() -> None:
        raise kind

    async def fine() -> None: ...

    with pytest.raises(NodeError) as caught:
        await Driver(module_of(odd, fine)).prepare(outputs).execute()
    assert isinstance(caught.value.__cause__, kind)


async def test_the_callers_cancellation_outranks_a_node_that_swallows_it(module_of):
    started, ran = asyncio.Event(), []

    async def stubborn() -> int:
        started.set()
        try:
            await asyncio.sleep(60)
        except asyncio.CancelledError:
            return 1

    def after(stubborn: int) -> None:
        ran.append(stubborn)

    task = asyncio.create_task(Driver(module_of(stubborn, after)).prepare("after").execute())
    await started.wait()
    task.cancel()
    with pytest.raises(asyncio.CancelledError):
        await task
    assert not ran


async def test_results_are_checked_once_and_unproved_edges_always(module_of):
    calls = []

    @execution(retries=3, retryable_exceptions=TypeError, initial_delay=0)
    def rows() -> list[int]:
        calls.append(1)
        return [1, "secret"]

    def vague() -> Any:
        return "secret"

    def strict(vague: int) -> int:
        return vague

    driver = Driver(module_of(rows, vague, strict))
    with pytest.raises(TypeCheckError, match=r"'rows'.*expected int, got str at \[1\]") as caught:
        await driver.prepare("rows").execute()
    assert calls == [1]
    assert "secret" not in str(caught.value)
    assert await driver.prepare("rows", check_outputs=False).execute() == {"rows": [1, "secret"]}
    with pytest.raises(TypeCheckError, match="argument 'vague' of 'strict'"):
        await driver.prepare("strict", check_outputs=False).execute()


@pytest.mark.parametrize("where", ["draw", "thread", "release", "timeout"])
async def test_a_failed_fan_out_frees_its_values_without_the_collector(
    module_of, no_collector, where
):
    made = weakref.WeakSet()

    def blob(place):
        if place == where:
            raise KeyError
        made.add(value := Blob())
        return value

    def item() -> Parallelizable[Blob]:
        yield from map(blob, ["first", "second", "draw"])

    @resource
    async def held(item: Blob) -> AsyncIterator[Blob]:
        yield blob("entry")
        blob("release")

    @execution(thread=True)
    def threaded(held: Blob) -> Blob:
        return blob("thread")

    @execution(timeout=0.01 if where == "timeout" else 60)
    async def waiting(held: Blob) -> Blob:
        return await asyncio.sleep(60 * (where != "release"), held)

    def done(threaded: Collect[Blob], waiting: Collect[Blob]) -> None: ...

    plan = Driver(module_of(item, held, threaded, waiting, done)).prepare("done")
    with pytest.raises((KeyError, TimeoutError)):
        await plan.execute()
    await until(lambda: not made)


def test_a_traceback_goes_from_the_generated_code_straight_to_the_node(module_of):
    @execution(timeout=60, retries=1)
    def broken() -> None:
        raise KeyError

    with pytest.raises(KeyError) as caught:
        Driver(module_of(broken)).prepare("broken").run()
    names = [frame.name for frame in traceback.extract_tb(caught.tb)]
    assert names[1:] == ["run", "conclude", "main", "broken"]


def test_a_join_in_an_item_sees_what_an_observer_set_for_that_item(module_of):
    current = contextvars.ContextVar("current")

    def observer(event):
        if event.kind == "item_started":
            current.set(event.item[0])

    def item() -> Parallelizable[int]:
        yield from range(2)

    async def left(item: int) -> None: ...

    async def right(item: int) -> None: ...

    async def other(item: int) -> None: ...

    async def joined(left: None, right: None) -> int:
        return current.get()

    def done(joined: Collect[int], other: Collect[None]) -> list[int]:
        return joined

    driver = Driver(module_of(item, left, right, other, joined, done), observers=[observer])
    assert driver.prepare("done").run() == {"done": [0, 1]}

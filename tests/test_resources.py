import asyncio
import contextlib
import contextvars
from collections.abc import AsyncIterator, Iterator

import anyio
import pytest

from sdax_hamilton import (
    Acquisition,
    Driver,
    GraphError,
    TypeCheckError,
    execution,
    failures,
    resource,
    shutdown,
)


def test_dependents_go_first_and_unrelated_releases_overlap(module_of, in_virtual_time):
    ended = {}

    def pool() -> str:
        return "pool"

    def between(pool: str) -> str:
        return pool

    async def session(between: str) -> str:
        return "session"

    async def other() -> str:
        return "other"

    def done(session: str, other: str) -> None: ...

    @shutdown(of=pool)
    @shutdown(of=session)
    @shutdown(of=other)
    async def close(acquired: Acquisition[str]) -> None:
        await asyncio.sleep(1)
        ended[acquired.value] = asyncio.get_running_loop().time()

    plan = Driver(module_of(pool, between, session, other, done, close)).prepare("done")
    in_virtual_time(plan.execute())
    assert ended == {"session": 1, "other": 1, "pool": 2}


async def test_each_failed_attempt_is_released_and_a_wrong_type_too(module_of):
    seen, results = [], iter([ConnectionError(), "not an int"])

    @execution(retries=1, initial_delay=0)
    async def handle() -> int:
        if isinstance(result := next(results), Exception):
            raise result
        return result

    @shutdown(of=handle)
    def close(acquired: Acquisition[int]) -> None:
        seen.append((acquired.has_value, acquired.is_valid, type(acquired.error)))

    def use(handle: int) -> None: ...

    with pytest.raises(TypeCheckError):
        await Driver(module_of(handle, close, use)).prepare("use").execute()
    assert seen == [(False, False, ConnectionError), (True, False, TypeCheckError)]


async def test_a_resource_is_an_output_of_open_only_and_can_be_overridden(module_of):
    log = []

    @resource
    def handle() -> Iterator[str]:
        try:
            yield "own"
        except KeyError:
            log.append("swallowed")

    driver = Driver(module := module_of(handle))
    with pytest.raises(GraphError, match="open"):
        await driver.prepare("handle").execute()
    with pytest.raises(KeyError):
        async with driver.prepare("handle").open() as values:
            raise KeyError(values)
    lent = driver.prepare("handle", override_nodes=["handle"])
    assert await lent.execute(overrides={"handle": "lent"}) == {"handle": "lent"}
    assert log == ["swallowed"]
    with pytest.raises(GraphError, match="replace a resource"):
        Driver(module, config={"handle": "x"})


async def test_a_failed_release_fails_the_run_and_is_thrown_into_prerequisites(module_of):
    told = []

    @resource
    @contextlib.asynccontextmanager
    async def outer() -> AsyncIterator[int]:
        try:
            yield 1
        except OSError as error:
            told.append(error)
            raise LookupError from None

    @resource
    async def inner(outer: int) -> AsyncIterator[int]:
        yield 2
        raise OSError

    def use(inner: int) -> None: ...

    with pytest.raises(OSError) as caught:
        await Driver(module_of(outer, inner, use)).prepare("use").execute()
    assert told == [caught.value]
    assert "the release of 'inner'" in caught.value.__notes__[0]
    assert [type(other) for other in failures(caught.value)] == [LookupError]


async def test_entry_and_exit_share_a_task_and_a_context(module_of):
    variable = contextvars.ContextVar("variable")

    @resource
    async def scoped() -> AsyncIterator[int]:
        token = variable.set(1)
        async with anyio.create_task_group():
            yield 1
        variable.reset(token)

    async def use(scoped: int) -> int:
        return scoped

    assert await Driver(module_of(scoped, use)).prepare("use").execute() == {"use": 1}


@pytest.mark.parametrize(("count", "words"), [(0, "without yielding"), (2, "yielded again")])
async def test_yielding_never_or_twice_is_a_clear_error(module_of, count, words):
    @resource
    def odd() -> Iterator[int]:
        yield from range(count)

    def use(odd: int) -> None: ...

    with pytest.raises(RuntimeError, match=words):
        await Driver(module_of(odd, use)).prepare("use").execute()


async def test_a_cancellation_after_the_commit_point_changes_nothing_but_is_raised(module_of):
    log, closing = [], asyncio.Event()

    @resource
    async def outer() -> AsyncIterator[int]:
        yield 1
        log.append("committed")

    @resource
    async def inner(outer: int) -> AsyncIterator[int]:
        yield 2
        closing.set()
        await asyncio.sleep(0.01)

    def use(inner: int) -> None: ...

    task = asyncio.create_task(Driver(module_of(outer, inner, use)).prepare("use").execute())
    await closing.wait()
    while task.cancel():
        await asyncio.sleep(0)
    assert task.cancelled()
    assert log == ["committed"]


async def test_a_background_failure_in_a_resource_stops_its_consumers_first(module_of):
    log, in_use = [], asyncio.Event()

    async def crash():
        await in_use.wait()
        raise OSError

    @resource
    async def service() -> AsyncIterator[int]:
        async with asyncio.TaskGroup() as group:
            group.create_task(crash())
            try:
                yield 1
            finally:
                log.append("released")

    async def use(service: int) -> None:
        try:
            in_use.set()
            await asyncio.sleep(60)
        finally:
            log.append("consumer ended")

    with pytest.raises(ExceptionGroup) as caught:
        await Driver(module_of(service, use)).prepare("use").execute()
    assert log == ["consumer ended", "released"]
    assert isinstance(caught.value.exceptions[0], OSError)
    assert failures(caught.value) == ()


@pytest.mark.parametrize("library", [asyncio.TaskGroup, anyio.create_task_group])
async def test_a_background_failure_in_a_resource_ends_the_body_of_open(module_of, library):
    opened = asyncio.Event()

    async def crash():
        await opened.wait()
        raise OSError

    @resource
    async def service() -> AsyncIterator[int]:
        async with library() as group:
            group.create_task(crash()) if library is asyncio.TaskGroup else group.start_soon(crash)
            yield 1

    with pytest.RaisesGroup(OSError):
        async with asyncio.timeout(60), Driver(module_of(service)).prepare("service").open():
            opened.set()
            await asyncio.Event().wait()
    assert asyncio.current_task().cancelling() == 0


async def test_a_failed_release_between_attempts_ends_the_retries(module_of):
    attempts = []

    @execution(retries=3, initial_delay=0)
    async def handle() -> int:
        attempts.append(1)
        raise ConnectionError

    @shutdown(of=handle)
    async def close(acquired: Acquisition[int]) -> None:
        raise OSError

    def use(handle: int) -> None: ...

    with pytest.raises(ConnectionError) as caught:
        await Driver(module_of(handle, close, use)).prepare("use").execute()
    assert attempts == [1]
    assert [type(other) for other in failures(caught.value)] == [OSError]

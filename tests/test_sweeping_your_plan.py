import asyncio
import gc
import subprocess
import sys
from collections.abc import AsyncIterator, Iterator

import pytest
from hamilton.function_modifiers import extract_fields, inject, value
from hamilton.htypes import Collect, Parallelizable

from sdax_hamilton import Acquisition, Driver, execution, resource, shutdown
from sdax_hamilton_testing import sweep


class Connection:
    closed = False


class Throttled(Exception):
    def __init__(self, *, retry_after):
        super().__init__()


async def rows(connection: Connection) -> int:
    await asyncio.sleep(0.001)
    return 1


def problems(report):
    return [problem.what for problem in report.problems]


def test_a_sound_plan_passes(module_of, sweep_faults):
    @resource
    async def pool() -> AsyncIterator[Connection]:
        opened = Connection()
        try:
            yield opened
        finally:
            opened.closed = True

    @extract_fields({"count": int})
    @inject(step=value(1))
    def settings(pool: Connection, size: int, step: int) -> dict:
        return {"count": size + step}

    def page(count: int) -> Parallelizable[int]:
        yield from range(count)

    @execution(thread=True, retries=1, retryable_exceptions=(Throttled,))
    def connection(pool: Connection, page: int) -> Connection:
        return Connection()

    @shutdown(of=connection, timeout=60)
    def close(acquired: Acquisition[Connection]) -> None:
        if acquired.has_value:
            acquired.value.closed = True

    def total(rows: Collect[int]) -> int:
        return sum(rows)

    module = module_of(pool, settings, page, connection, close, rows, total)
    plan = Driver(module).prepare(["total"])
    assert sweep_faults(plan, inputs={"size": 1}, expected={"total": 2}, limit=150).schedules == 152


def test_a_resource_that_closes_only_on_success_fails_the_test(module_of, sweep_faults):
    @resource
    def connection() -> Iterator[Connection]:
        opened = Connection()
        yield opened
        opened.closed = True

    with pytest.raises(pytest.fail.Exception) as failure:
        sweep_faults(Driver(module_of(connection, rows)).prepare(["rows"]), limit=60)
    failure.match(r"'connection' was left open\n +in execute\(\), when ")


async def test_leaks_finds_what_an_interrupted_acquisition_left(module_of):
    handed_out = set()

    async def connection() -> Connection:
        handed_out.add(opened := Connection())
        await asyncio.sleep(0)
        return opened

    @shutdown(of=connection)
    def close(acquired: Acquisition[Connection]) -> None:
        if acquired.is_valid:
            handed_out.remove(acquired.value)

    plan = Driver(module_of(connection, close)).prepare(["connection"])
    report = await sweep(plan, leaks=lambda: handed_out)
    assert problems(report) == ["leaks() found something left open"]
    assert "cancelled" in report.problems[0].when


async def test_a_shutdown_that_assumes_a_value_is_reported(module_of):
    def connection() -> Connection:
        return Connection()

    @shutdown(of=connection)
    def close(acquired: Acquisition[Connection]) -> None:
        acquired.value.closed = True

    report = await sweep(Driver(module_of(connection, close)).prepare(["connection"]))
    (problem,) = report.problems
    assert problem.what.startswith("TypeError was raised too")
    assert problem.when == "in open(), when node 'connection' fails"


async def test_a_task_that_a_node_forgets_is_reported(module_of):
    async def answer() -> int:
        heartbeat = asyncio.create_task(asyncio.Event().wait())
        await asyncio.sleep(0)
        heartbeat.cancel()
        return 42

    report = await sweep(Driver(module_of(answer)).prepare(["answer"]))
    assert problems(report) == ["the task Event.wait was left running"]


async def test_the_collector_does_not_hide_a_forgotten_task(module_of):
    async def answer() -> int:
        asyncio.create_task(asyncio.Event().wait())  # noqa: RUF006
        await asyncio.sleep(0)
        return len([[] for _ in range(100_000)])

    report = await sweep(Driver(module_of(answer)).prepare(["answer"]), limit=0)
    assert problems(report) == ["the task Event.wait was left running"]
    assert gc.isenabled()


async def test_a_plan_that_fails_by_itself_raises_its_own_error(module_of):
    def answer() -> int:
        raise LookupError

    with pytest.raises(LookupError):
        await sweep(Driver(module_of(answer)).prepare(["answer"]))


def test_the_plugin_imports_nothing_at_start_up():
    code = """
import sys, pytest
before = set(sys.modules)
import sdax_hamilton_testing.plugin
print(*sorted(set(sys.modules) - before))
"""
    imported = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert imported == ["sdax_hamilton_testing", "sdax_hamilton_testing.plugin"]

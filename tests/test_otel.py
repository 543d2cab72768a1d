import asyncio
import importlib
import sys

import pytest
from opentelemetry import trace
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter

from sdax_hamilton import Driver
from sdax_hamilton.otel import OpenTelemetryObserver

FLOW = """
    import asyncio
    from collections.abc import AsyncIterator

    from hamilton.htypes import Collect, Parallelizable
    from opentelemetry.trace import Tracer

    from sdax_hamilton import Acquisition, execution, resource, shutdown

    def plain(tracer: Tracer) -> str:
        with tracer.start_as_current_span("mine"):
            return "secret"

    async def waiting(tracer: Tracer, plain: str) -> str:
        await asyncio.sleep(0)
        with tracer.start_as_current_span("mine"):
            await asyncio.sleep(0)
        return plain

    @execution(thread=True)
    def threaded(tracer: Tracer, plain: str) -> str:
        with tracer.start_as_current_span("mine"):
            return plain

    @resource
    async def joined(tracer: Tracer, waiting: str, threaded: str) -> AsyncIterator[str]:
        with tracer.start_as_current_span("mine"):
            yield waiting + threaded

    def page() -> Parallelizable[int]:
        yield from range(2)

    async def file(page: int) -> int:
        await asyncio.sleep(0)
        return page

    @shutdown(of=file)
    async def close(file: Acquisition[int]) -> None:
        await asyncio.sleep(0)

    def size(tracer: Tracer, file: int) -> int:
        with tracer.start_as_current_span("mine"):
            return file

    def total(size: Collect[int]) -> int:
        return sum(size)

    def other() -> Parallelizable[int]:
        yield 0

    async def echo(other: int) -> int:
        await asyncio.sleep(0)
        return other

    def echoes(echo: Collect[int]) -> int:
        return len(echo)

    @execution(retries=1, initial_delay=0)
    def lease(errors: list) -> list:
        if len(errors) == 2:
            raise errors.pop()
        return errors

    @shutdown(of=lease, retries=1, initial_delay=0)
    def give_back(lease: Acquisition[list]) -> None:
        if lease.has_value and lease.value:
            raise lease.value.pop()

    async def stuck() -> int:
        await asyncio.Event().wait()

    async def broken() -> int:
        await asyncio.sleep(0)
        raise ValueError("secret")
"""


class Tracing:
    def __init__(self, module):
        self.exporter, provider = InMemorySpanExporter(), TracerProvider(shutdown_on_exit=False)
        provider.add_span_processor(SimpleSpanProcessor(self.exporter))
        self.tracer = provider.get_tracer("test")
        observers = [OpenTelemetryObserver(provider)]
        self.prepare = Driver(module, config={"tracer": self.tracer}, observers=observers).prepare

    def spans(self):
        """Each span with its path from the root, having checked that it lies within its parent."""
        by_id = {span.context.span_id: span for span in self.exporter.get_finished_spans()}

        def path(span):
            if span.parent is None:
                return span.name
            parent = by_id[span.parent.span_id]
            assert parent.start_time <= span.start_time
            assert span.end_time <= parent.end_time or parent.name == "node joined"
            return f"{path(parent)} > {span.name}"

        assert not any("secret" in span.to_json() for span in by_id.values())
        return [(path(span), span) for span in by_id.values()]

    def paths(self):
        return sorted(path for path, _ in self.spans())


@pytest.fixture
def tracing(module_from, caplog):
    yield Tracing(module_from(FLOW))
    assert not [record for record in caplog.get_records("call") if record.levelname == "ERROR"]


async def test_spans_nest_from_the_caller_down_to_each_nodes_own(tracing):
    with tracing.tracer.start_as_current_span("request") as request:
        async with tracing.prepare("joined").open():
            assert trace.get_current_span() is request
        assert trace.get_current_span() is request
    nodes = [f"request > run > node {name}" for name in ("plain", "waiting", "threaded", "joined")]
    own = [f"{path} > mine" for path in nodes]
    expected = ["request", "request > run", "request > run > release joined", *nodes, *own]
    assert tracing.paths() == sorted(expected)


def test_an_item_holds_its_own_nodes_and_releases(tracing):
    tracing.prepare(["total", "echoes"]).run()
    item, sibling = "run > node page > item page", "run > node other > item other"
    inside = ["", " > node file", " > node size", " > node size > mine", " > release file"]
    outside = [f"run > node {name}" for name in ("page", "total", "other", "echoes")]
    expected = ["run", *outside, sibling, f"{sibling} > node echo"]
    assert tracing.paths() == sorted([*expected, *(item + path for path in inside * 2)])
    indices = [span.attributes["sdax_hamilton.item"] for p, span in tracing.spans() if p == item]
    assert sorted(indices) == [(0,), (1,)]


async def test_runs_at_the_same_time_make_separate_traces(tracing):
    plan = tracing.prepare("waiting")
    await asyncio.gather(*(plan.execute() for _ in range(3)))
    traces = [span.context.trace_id for _, span in tracing.spans()]
    assert [traces.count(each) for each in set(traces)] == [5, 5, 5]


async def test_a_retry_is_an_event_on_the_node_or_release_that_failed(tracing):
    errors = [TimeoutError("secret"), ConnectionError("secret")]
    async with tracing.prepare("lease").open(inputs={"errors": errors}):
        pass
    events = {
        path: [(event.name, event.attributes["error.type"]) for event in span.events]
        for path, span in tracing.spans()
        if span.status.is_ok
    }
    assert events == {
        "run": [],
        "run > node lease": [("retry", "ConnectionError")],
        "run > node lease > release lease": [],
        "run > release lease": [("retry", "TimeoutError")],
    }


def test_a_failure_marks_its_node_and_run_but_not_the_nodes_that_it_cancels(tracing):
    with pytest.raises(ValueError):
        tracing.prepare(["stuck", "broken"]).run()
    assert {p: (s.status.is_ok, s.attributes["error.type"]) for p, s in tracing.spans()} == {
        "run": (False, "ValueError"),
        "run > node broken": (False, "ValueError"),
        "run > node stuck": (True, "CancelledError"),
    }


def test_without_the_extra_the_error_gives_the_install_command(monkeypatch):
    monkeypatch.setitem(sys.modules, "opentelemetry", None)
    monkeypatch.delitem(sys.modules, "sdax_hamilton.otel")
    with pytest.raises(ImportError, match=r"pip install '\.\[otel\]'"):
        importlib.import_module("sdax_hamilton.otel")

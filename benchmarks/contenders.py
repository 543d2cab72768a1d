"""Each way to run a workload. This file also runs in the reference's environment."""

import asyncio
import gc
import importlib
import inspect
import sys
import tempfile
import tracemalloc
import uuid
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from types import ModuleType
from typing import Any

from .timing import Timer, async_timer, timer

_folder = tempfile.TemporaryDirectory()
sys.path.append(_folder.name)
loop = asyncio.Runner()


@dataclass(frozen=True)
class Workload:
    """The text of a module. Its `_by_hand(**inputs)`, if any, does the job with no framework."""

    source: str
    output: str
    inputs: dict[str, Any] = field(default_factory=dict)

    def load(self) -> ModuleType:
        name = f"workload_{uuid.uuid4().hex}"
        Path(_folder.name, f"{name}.py").write_text(self.source)
        importlib.invalidate_caches()
        return importlib.import_module(name)


@dataclass(frozen=True)
class Contender:
    """`call` returns a dict that holds the output, or an awaitable of one."""

    call: Callable[[], Any]
    output: str
    is_async: bool = False

    @property
    def timer(self) -> Timer:
        return async_timer(self.call, loop.run) if self.is_async else timer(self.call)

    def answer(self) -> Any:
        return (loop.run(self.call()) if self.is_async else self.call())[self.output]

    def peak_bytes(self) -> int:
        gc.collect()
        tracemalloc.start()
        self.timer(1)
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return peak


def compiled(workload: Workload) -> Contender:
    """Ours or the reference, whichever `sdax_hamilton` is in this environment."""
    from sdax_hamilton import Driver

    plan, inputs = Driver(workload.load()).prepare([workload.output]), workload.inputs
    return Contender(lambda: plan.execute(inputs=inputs), workload.output, is_async=True)


def building(workload: Workload) -> Contender:
    from sdax_hamilton import Driver

    module, output = workload.load(), workload.output
    return Contender(lambda: {output: list(Driver(module).prepare([output]).outputs)}, output)


def hamilton_sync(workload: Workload) -> Contender:
    from hamilton import driver

    built, outputs = driver.Builder().with_modules(workload.load()).build(), [workload.output]
    return Contender(lambda: built.execute(outputs, inputs=workload.inputs), workload.output)


def hamilton_async(workload: Workload) -> Contender:
    from hamilton import async_driver

    built = loop.run(async_driver.Builder().with_modules(workload.load()).build())
    outputs, inputs = [workload.output], workload.inputs
    return Contender(lambda: built.execute(outputs, inputs=inputs), workload.output, is_async=True)


def pipefunc(workload: Workload) -> Contender:
    from pipefunc import PipeFunc, Pipeline

    members = inspect.getmembers(workload.load(), inspect.isfunction)
    pipeline = Pipeline([PipeFunc(f, name) for name, f in members if not name.startswith("_")])
    output, inputs = workload.output, workload.inputs
    return Contender(lambda: {output: pipeline.run(output, kwargs=inputs)}, output)


def by_hand(workload: Workload) -> Contender:
    function, inputs = workload.load()._by_hand, workload.inputs
    is_async = inspect.iscoroutinefunction(function)
    return Contender(lambda: function(**inputs), workload.output, is_async)

"""Fixtures for the tests of every package."""

import asyncio
import importlib.util
import itertools
import selectors
import sys
import textwrap
from types import ModuleType

import pytest

_module_numbers = itertools.count()


@pytest.fixture
def anyio_backend():
    return "asyncio"


@pytest.fixture
def module_of():
    """Makes a module of functions that a test has defined."""

    def make(*functions):
        module = ModuleType(functions[0].__module__)
        vars(module).update({function.__name__: function for function in functions})
        return module

    return make


@pytest.fixture
def module_from(tmp_path, monkeypatch):
    """Saves source text as a file, and imports it."""

    def load(source, name=None):
        name = name or f"flow{next(_module_numbers)}"
        path = tmp_path / f"{name}.py"
        path.write_text(textwrap.dedent(source).lstrip("\n"), encoding="utf-8")
        spec = importlib.util.spec_from_file_location(name, path)
        module = importlib.util.module_from_spec(spec)
        monkeypatch.setitem(sys.modules, name, module)
        spec.loader.exec_module(module)
        return module

    return load


class SkippingSelector(selectors.DefaultSelector):
    now = 0.0

    def select(self, timeout=None):
        self.now += timeout or 0
        return super().select(None if timeout is None else 0)


@pytest.fixture
def in_virtual_time():
    """Runs a coroutine on a loop whose clock starts at 0 and jumps over every wait."""

    def new_loop():
        selector = SkippingSelector()
        loop = asyncio.SelectorEventLoop(selector)
        loop.time = lambda: selector.now
        return loop

    def run(coroutine):
        with asyncio.Runner(loop_factory=new_loop) as runner:
            return runner.run(coroutine)

    return run

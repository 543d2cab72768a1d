"""Stock Hamilton as the oracle."""

import sys
import textwrap

import pytest
from hamilton import driver

from sdax_hamilton import Driver, GraphError

PRELUDE = (
    "import functools; from typing import *; from hamilton.function_modifiers import *; "
    "from hamilton.function_modifiers import base; from hamilton.htypes import *; "
    "from sdax_hamilton import *; log = []\n"
)
ADAPTERS = """
import dataclasses
from hamilton.function_modifiers.adapters import LoadFromDecorator, SaveToDecorator
from hamilton.io.data_adapters import DataLoader, DataSaver

built = []

@dataclasses.dataclass
class Memory(DataLoader, DataSaver):
    key: int
    scale: int = 1
    applicable_types = classmethod(lambda cls: [int])
    name = classmethod(lambda cls: "memory")
    def __post_init__(self): built.append(self)
    def load_data(self, type_): return self.key * self.scale, {"key": self.key}
    def save_data(self, data): return {"saved": data, "key": self.key}
"""


@pytest.fixture
def memory(module_from):
    """A module called `memory`, with an adapter that lists its instances in `built`."""
    return module_from(ADAPTERS, "memory")


@pytest.fixture
def flow(module_from, monkeypatch):
    """Imports source text that may use Hamilton's decorators, ours, and a list called `log`."""
    monkeypatch.setattr(sys, "dont_write_bytecode", True)  # A name is used again within a second.
    return lambda source, name=None: module_from(PRELUDE + textwrap.dedent(source), name)


@pytest.fixture
def run(flow):
    """The value of one output of some source text or module."""

    def run(source, output, config=None, **inputs):
        module = flow(source) if isinstance(source, str) else source
        return Driver(module, config=config).prepare([output]).run(inputs=inputs)[output]

    return run


@pytest.fixture
def codes(flow):
    """The codes of the faults in some source text."""

    def codes(source, outputs=(), config=None):
        module = flow(source) if isinstance(source, str) else source
        with pytest.raises(GraphError) as caught:
            Driver(module, config=config).prepare(outputs)
        return [fault.code for fault in caught.value.diagnostics]

    return codes


@pytest.fixture
def agree(flow):
    """Asserts that we and stock Hamilton find the same nodes, edges, tags and values.

    Stock Hamilton gets every function as a sync one, because it mishandles many async ones.
    """

    def agree(source, config=None, **inputs):
        ours = Driver(flow(source, "shared"), config=config)
        module = flow(source.replace("async def", "def"), "shared")
        stock = driver.Builder().with_modules(module).with_config(dict(config or {})).build()
        theirs = {name: n for name, n in stock.graph.nodes.items() if not n.user_defined}
        assert {
            n.name: (set(n.dependencies), dict(n.tags))
            for n in ours.graph.nodes
            if n.name not in (config or {})
        } == {name: (set(n.input_types), _frozen(n.tags)) for name, n in theirs.items()}

        outputs = [n.name for n in ours.graph.nodes if not n.internal]
        plan = ours.prepare(outputs)
        wanted = {supplied.name for supplied in plan.ir.inputs}
        inputs = {name: value for name, value in inputs.items() if name in wanted}
        values = plan.run(inputs=inputs)
        expected = stock.execute(outputs, inputs=inputs)
        assert _comparable(values) == _comparable(expected)
        return ours, values

    return agree


def _frozen(tags):
    return {key: tuple(value) if isinstance(value, list) else value for key, value in tags.items()}


def _comparable(values):
    return {name: v.to_dict() if hasattr(v, "to_dict") else v for name, v in values.items()}

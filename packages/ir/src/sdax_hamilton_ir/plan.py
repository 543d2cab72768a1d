"""The part of a graph that some outputs need."""

from collections.abc import Callable, Mapping

from attrs import frozen

from .diagnostics import Span
from .graph import Graph
from .jobs import RunJob
from .liveness import live
from .types import Type


@frozen
class Demand:
    """A type that one place in the source asks of a supplied value."""

    type: Type
    span: Span | None = None


@frozen
class Input:
    """A value that the caller supplies: an input or an override. It must meet every demand.

    `resource` marks an override of something that the graph would have owned or borrowed.
    Each of `guards` takes the admitted value and returns the one to use.
    """

    name: str
    demands: tuple[Demand, ...] = ()
    required: bool = True
    resource: bool = False
    guards: tuple[Callable[[object], object], ...] = live(())


@frozen
class Plan:
    """A checked selection. `graph` holds only what is needed, each node after its dependencies.

    Each of `preflight` gets a run's inputs, overrides and config by name, before any node runs.
    Each of `jobs` makes the job of one run.
    """

    graph: Graph
    outputs: tuple[str, ...]
    inputs: tuple[Input, ...] = ()
    overrides: tuple[Input, ...] = ()
    check_outputs: bool = True
    preflight: tuple[Callable[[Mapping[str, object]], None], ...] = live(())
    jobs: tuple[Callable[[], RunJob], ...] = live(())

"""Turns Hamilton modules into a `Graph`. Hamilton is not imported until one is built."""

from collections.abc import Iterable, Mapping
from types import ModuleType

from sdax_hamilton_ir import Graph, Profiles

from .conditions import compared_values
from .decorators import execution, resource, shutdown

__all__ = ["build_graph", "compared_values", "execution", "resource", "shutdown"]


def build_graph(
    modules: Iterable[ModuleType],
    config: Mapping[str, object] | None = None,
    profiles: Profiles | None = None,
) -> Graph:
    """Every node that `modules` define under `config`. Raises `GraphError` with every fault."""
    from .building import build

    return build(tuple(modules), dict(config or {}), profiles or Profiles())

"""Joins the frontend, the profiles and the backend."""

import inspect
from collections.abc import Callable, Iterable, Mapping
from types import ModuleType
from typing import Any

from sdax_hamilton_backend import Observer, PreparedPlan
from sdax_hamilton_frontend import build_graph
from sdax_hamilton_ir import (
    Allowlist,
    Diagnostic,
    Graph,
    Options,
    Profiles,
    check,
    read_allowlist,
    select,
)

Names = str | Callable[..., Any] | Iterable[str | Callable[..., Any]]


class Driver:
    """A snapshot of the dataflow that some Hamilton modules define under one config.

    Args:
        config: Chooses among `@config.when` variants, and supplies values by name.
        engine: The engine for portable nodes whose inputs don't settle it.
        plugin_allowlist: The third-party plugins that may be imported, as version specifiers by
            distribution name, or as requirements like `"acme-duckdb>=1,<2"`.
        observers: Callables that get each `Event` of each run.

    Raises:
        GraphError: With every faulty declaration.
    """

    def __init__(
        self,
        *modules: ModuleType,
        config: Mapping[str, Any] | None = None,
        engine: str | None = None,
        plugin_allowlist: Allowlist | Iterable[str] | None = None,
        observers: Iterable[Observer] = (),
    ) -> None:
        self._observers = tuple(observers)
        if not all(callable(o) and not inspect.iscoroutinefunction(o) for o in self._observers):
            raise TypeError("Each observer must be a sync callable that takes an Event.")
        self._profiles = Profiles(Options(engine, read_allowlist(plugin_allowlist)))
        self._graph = build_graph(modules, config, self._profiles)

    @property
    def graph(self) -> Graph:
        return self._graph

    def check(self) -> tuple[Diagnostic, ...]:
        """Every fault that `prepare` could find in the graph, whichever outputs were chosen."""
        return check(self._graph, [profile.check for profile in self._profiles])

    def __repr__(self) -> str:
        return f"<Driver of {len(self._graph.nodes)} nodes>"

    def _repr_mimebundle_(self, **_: object) -> Mapping[str, object]:
        from sdax_hamilton_ir.tooling import notebook_view

        return notebook_view(self._graph)

    def prepare(
        self,
        final_vars: Names,
        *,
        optional_inputs: Names = (),
        override_nodes: Names = (),
        check_outputs: bool = True,
    ) -> PreparedPlan:
        """Check and compile the part of the graph that `final_vars` need.

        Args:
            optional_inputs: Inputs with defaults that every run must pass nonetheless.
            override_nodes: Nodes whose values every run passes in, and which never run.
            check_outputs: Whether to check each result against its annotation.

        Raises:
            GraphError: With every fault in that part.
        """
        plan = select(
            self._graph,
            _names(final_vars),
            optional_inputs=_names(optional_inputs),
            override_nodes=_names(override_nodes),
            check_outputs=check_outputs,
            checks=[profile.check for profile in self._profiles],
        )
        for profile in self._profiles:
            plan = profile.lower(plan)
        return PreparedPlan(plan, self._observers)


def _names(given: Names) -> list[str]:
    names = []
    for item in [given] if isinstance(given, str) or callable(given) else given:
        if not isinstance(name := getattr(item, "__name__", item), str):
            raise TypeError(f"Expected a node's name or function, not {type(item).__name__}.")
        names.append(name)
    return names

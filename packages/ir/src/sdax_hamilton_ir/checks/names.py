"""Names that lead nowhere, or in a circle."""

from collections.abc import Iterable, Sequence

from ..diagnostics import Diagnostic, Span, diagnostic, suggestion
from ..graph import Graph, Value

_MOST_LABELS = 8


def unknown_name(code: str, role: str, name: str, known: Iterable[str], graph: Graph) -> Diagnostic:
    labels, remedy = switched_off(graph, name)
    return diagnostic(
        code,
        f"unknown {role} {name!r}",
        *labels,
        remedy=remedy or suggestion(name, known, "Check that its module was given to the Driver."),
    )


def switched_off(graph: Graph, name: str) -> tuple[list[tuple[Span | None, str]], str]:
    """Labels and a remedy for a name that another config would define. Empty if none would."""
    variants = [inactive for inactive in graph.inactive if inactive.name == name]
    if not variants:
        return [], ""
    keys = ", ".join(sorted({repr(key) for variant in variants for key in variant.keys}))
    labels = [(v.span, f"would define {name!r}, but the config does not match") for v in variants]
    what = f"the config key {keys}" if keys else "the config"
    return labels, f"Set {what} so that a definition of {name!r} applies."


def cycle(graph: Graph, path: Sequence[str]) -> Diagnostic:
    labels = [
        (_use(graph, name, needed), f"{name!r} needs {needed!r}")
        for name, needed in zip(path[:_MOST_LABELS], [*path[1:], path[0]], strict=False)
    ]
    return diagnostic(
        "cycle",
        f"nodes depend on each other: {' -> '.join([*path, path[0]])}",
        *labels,
        remedy="Remove or rename one of these parameters.",
    )


def _use(graph: Graph, name: str, needed: str) -> Span | None:
    return next(
        binding.span or graph[name].span
        for binding in graph[name].bindings
        for leaf in binding.leaves()
        if not isinstance(leaf, Value) and leaf.name == needed
    )

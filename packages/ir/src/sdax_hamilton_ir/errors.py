"""The exceptions that checking raises."""

from collections.abc import Iterable

from .diagnostics import Diagnostic
from .rendering import render
from .types import Mismatch


class GraphError(TypeError, ValueError):
    """Faults found before any node ran, all at once, in `diagnostics`."""

    def __init__(self, diagnostics: Iterable[Diagnostic]) -> None:
        self.diagnostics = tuple(dict.fromkeys(diagnostics))
        super().__init__(self.diagnostics)

    def __str__(self) -> str:
        return "\n\n".join(map(render, self.diagnostics))


class TypeCheckError(TypeError):
    """A value in a run does not have its declared type."""

    def __init__(self, node: str, subject: str, mismatch: Mismatch) -> None:
        super().__init__(node, subject, mismatch)
        self.node = node
        self.mismatch = mismatch

    def __str__(self) -> str:
        return f"{self.args[1]} of {self.node!r} has the wrong type: {self.mismatch}"


class FormatError(ValueError):
    """Text that is not a saved graph or plan that this release can read."""


def raise_if_any(diagnostics: Iterable[Diagnostic]) -> None:
    if found := tuple(diagnostics):
        raise GraphError(found)

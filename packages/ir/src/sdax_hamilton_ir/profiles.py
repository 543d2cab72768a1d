"""What a profile supplies. It reaches the frontend and the backend through these alone."""

from collections.abc import Callable, Iterable, Mapping
from typing import Any

from attrs import field, frozen

from .diagnostics import Diagnostic
from .graph import Argument, Function, Graph
from .operations import Operation
from .plan import Plan
from .types import Type


@frozen
class Layer:
    """What is left once a wrapper is peeled off: `inner`, called with `arguments`.

    The wrapper would have passed the result through `repairs`. When the frontend gives a
    decorator a function in place of a wrapper, that has one of these as `sdax_hamilton_layer`.
    """

    inner: Callable[..., Any]
    arguments: Mapping[str, Argument]
    repairs: tuple[Function, ...] = ()


@frozen
class Leaf:
    """A generated function that does `operation` itself. `function`, if given, replaces it.

    If it `refuses_shutdowns`, its profile's `extend` must report each one, and say why.
    """

    operation: Operation
    function: Callable[..., Any] | None = None
    borrows: bool = False
    refuses_shutdowns: bool = False


Peel = Callable[[Mapping[str, Any], Mapping[str, Argument]], Layer | Leaf]
"""Given a wrapper's closure variables and defaults, and its arguments, says what it amounts to."""


@frozen
class Options:
    """What the user told the `Driver` that concerns profiles."""

    engine: str | None = None
    plugin_allowlist: Mapping[str, str] = field(factory=dict)


class Profile:
    """Support for one library. Every method has a default that changes nothing."""

    wrappers: Mapping[str, Peel] = {}
    """Entries for the frontend's table, by module and qualified name without `<locals>`."""

    def __init__(self, options: Options) -> None:
        self.options = options

    def read_type(self, annotation: Any, read: Callable[[Any], Type]) -> Type | None:
        """The term for an annotation that is particular to this profile."""
        return None

    def adapt(self, modifier: Any, function: Callable[..., Any]) -> Any:
        """The decorator to apply to `function` in place of `modifier`, which is a private copy."""
        return modifier

    def extend(self, graph: Graph) -> Graph:
        """Add nodes, guards and jobs to a new graph. May raise `GraphError`."""
        return graph

    def check(self, plan: Plan) -> Iterable[Diagnostic]:
        """Faults in a selection."""
        return ()

    def lower(self, plan: Plan) -> Plan:
        """Rewrite a checked plan into the one to run."""
        return plan

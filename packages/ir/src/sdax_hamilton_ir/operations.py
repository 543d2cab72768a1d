"""What a node does. The node's `function` carries it out, and these say what it means."""

from attrs import frozen

from .transforms.lineage import Derivation
from .transforms.queries import Query


@frozen
class Call:
    """Calls a user's function. An `opaque` call goes through a wrapper that we can't see into."""

    opaque: bool = False


@frozen
class Projection:
    """Takes one field, column or position from its input, or passes it on if `key` is None."""

    key: str | int | None = None


@frozen
class Constant:
    """Gives a value that was fixed when the graph was built."""


@frozen
class Validation:
    """Runs one validator, for a `Gate` to judge."""

    validator: str
    importance: str


@frozen
class Gate:
    """Passes a value on if its validations allow. Nothing can replace or bypass it."""


@frozen
class Load:
    adapter: str


@frozen
class Save:
    adapter: str


@frozen
class FanOut:
    """Gives many items. Its dependents run for each one, until a `Collect` binding gathers them."""


@frozen
class Transform:
    """Runs a portable query, whose inputs and parameters are named as the node's parameters are.

    `lineage` is empty unless every input has a schema. In a plan, `engine` is set if it is known
    before the run, and `fused` names the nodes that have become part of this one.
    """

    query: Query
    lineage: tuple[Derivation, ...] = ()
    engine: str | None = None
    fused: tuple[str, ...] = ()


Operation = Call | Projection | Constant | Validation | Gate | Load | Save | FanOut | Transform

"""From the user's functions to Hamilton's nodes, by way of private copies."""

from collections.abc import Callable, Mapping, Set
from typing import Any

from hamilton.node import DependencyType, Node, NodeType

from sdax_hamilton_ir import Diagnostic, GraphError, Inactive, Profiles, Ref

from .copies import copy_function
from .decorators import is_resource, shutdowns_of
from .discovery import STAGES
from .ledger import Ledger
from .refusals import Refusal, refused, signature_faults, users_own
from .signatures import Signatures, collected, fanned_out, yielded
from .steps import Origin, Step

Function = Callable[..., Any]
Config = Mapping[str, Any]

_DEEPEST_RECURSION = 32


class Expander:
    """Turns functions into Hamilton's nodes, and gathers what it learns on the way.

    `declared` are the names of the graph's own functions, which no cached helper may hide.
    """

    def __init__(self, signatures: Signatures, profiles: Profiles, declared: Set[str]) -> None:
        self.declared = declared
        self.signatures = signatures
        self.profiles = profiles
        self.ledger = Ledger()
        self.inactive: list[Inactive] = []
        self.faults: list[Diagnostic] = []
        self.cause: BaseException | None = None
        self.shutdowns: list[Function] = []
        self._runaways: set[Function] = set()

    def expand(self, function: Function, config: Config, outer: Origin | None = None) -> list[Any]:
        """The nodes of `function`. If it is faulty there are none, and `faults` says why."""
        if shutdowns_of(function):
            self.shutdowns.append(function)
            return []
        if function in self._runaways:
            return []
        origin, stages = Origin(function, outer), None
        earlier_faults = len(self.faults)
        try:
            if outer and list(outer.lineage()).count(function) >= _DEEPEST_RECURSION:
                self._runaways.add(function)
                message = f"{function.__name__!r} mounts itself without end"
                raise Refusal("recursive-subdag", message, "Take it out of its own subdag.")
            own = self.private(function, origin, names=(function.__name__,))
            if vars(own).keys().isdisjoint(STAGES):
                return [self.plain_node(own)]
            # Hamilton's decorators take a second or so to import, and many modules use none.
            from .stages import Stages

            return (stages := Stages(self, origin, config)).nodes(own)
        except Exception as error:
            if len(self.faults) == earlier_faults:  # Or it only follows from a mounted function's.
                span = self.signatures(function).place.decorator(stages.decorator if stages else "")
                self.faults += refused(error, function.__name__, span)
                self.cause = self.cause or users_own(error)
            return []

    def private(self, function: Function, origin: Origin, **facts: Any) -> Function:
        signature = self.signatures(function)
        private = copy_function(function)
        private.__annotations__ = hints = dict(signature.hints)
        if is_resource(function) and "return" in hints:
            hints["return"] = yielded(hints["return"])
        arguments = {name: Ref(name) for name in signature.parameters}
        step = Step(function, arguments, declared=function, origin=origin, **facts)
        self.ledger.enter(private, step, is_copy=True)
        return private

    def plain_node(self, function: Function) -> Any:
        """What `Node.from_fn` gives, without evaluating the annotations three more times."""
        known = self.ledger.original(function)
        signature = self.signatures(known or function)
        if faults := list(signature_faults(function.__name__, signature)):
            raise GraphError(faults)
        hints = function.__annotations__ if known else signature.hints
        inputs, defaults = {}, {}
        for name, parameter in signature.parameters.items():
            inputs[name] = hints[name], DependencyType.from_parameter(parameter)
            if parameter.default is not parameter.empty:
                defaults[name] = parameter.default
        tags = {"module": function.__module__}
        if (keys := getattr(function, "__config_decorated__", None)) is not None:
            tags["hamilton.config"] = ",".join(keys)
        return Node(
            function.__name__,
            hints["return"],
            function.__doc__ or "",
            function,
            _role(hints),
            input_types=inputs,
            tags=tags,
            optional_values=defaults,
        )


def _role(hints: Mapping[str, Any]) -> Any:
    """For third parties' decorators to read. We go by the annotations, which can say both."""
    if any(map(collected, hints.values())):
        return NodeType.COLLECT
    return NodeType.EXPAND if fanned_out(hints["return"]) else NodeType.STANDARD

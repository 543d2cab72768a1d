"""Drives Hamilton's stages on private copies, so that the user's objects stay as they were."""

import copy
import functools
from collections.abc import Callable, Mapping
from typing import Any

from attrs import evolve
from hamilton import settings
from hamilton.function_modifiers import adapters, base, delayed, macros, validation
from hamilton.node import DependencyType, Node, NodeType

from sdax_hamilton_ir import Diagnostic, GraphError, Inactive, Profiles, Ref

from .copies import copy_function, copy_modifier
from .corrections import correct
from .decorators import is_resource, shutdowns_of
from .discovery import STAGES
from .mounting import mount_through
from .peeling import Peeler
from .refusals import Refusal, refused, signature_faults, users_own
from .signatures import Signatures, collected, fanned_out, yielded
from .steps import Origin, Step
from .variants import namespaces_of, would_define

Function = Callable[..., Any]
Config = Mapping[str, Any]

_DEEPEST_RECURSION = 32
_SPELLINGS = {adapters.LoadFromDecorator: "load_from", adapters.SaveToDecorator: "save_to"}


class Expander:
    """Turns functions into Hamilton's nodes, and gathers what it learns on the way."""

    def __init__(self, signatures: Signatures, profiles: Profiles) -> None:
        self.signatures = signatures
        self.profiles = profiles
        self.peeler = Peeler(profiles)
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
        expansion = _Expansion(self, Origin(function, outer), config)
        earlier_faults = len(self.faults)
        try:
            if outer and list(outer.lineage()).count(function) >= _DEEPEST_RECURSION:
                self._runaways.add(function)
                message = f"{function.__name__!r} mounts itself without end"
                raise Refusal("recursive-subdag", message, "Take it out of its own subdag.")
            return expansion.nodes()
        except Exception as error:
            if len(self.faults) == earlier_faults:  # Or it only follows from a mounted function's.
                span = self.signatures(function).place.decorator(expansion.decorator)
                self.faults += refused(error, function.__name__, span)
                self.cause = self.cause or users_own(error)
            return []


class _Expansion:
    """One function under one config. `decorator` names the one that is being applied."""

    def __init__(self, expander: Expander, origin: Origin, config: Config) -> None:
        self._expander = expander
        self._origin = origin
        self._config = config
        self.decorator = ""

    def nodes(self) -> list[Any]:
        function, peeler = self._origin.function, self._expander.peeler
        own = self._private(function, names=(function.__name__,))
        if vars(own).keys().isdisjoint(STAGES):
            return [self._plain_node(own)]
        stages = {stage: list(getattr(function, stage, ())) for stage in STAGES}
        if (private := self._resolved(own, stages)) is None:
            return []
        for hint in self._expander.signatures(function).hints.values():
            self._expander.signatures(function).read(hint)  # Loads the profiles that may adapt.
        if stages["generate"]:
            nodes = [Node(private.__name__, Any, callabl=own, input_types={})]
        else:
            nodes = [self._plain_node(private)]
            nodes = peeler.settle(nodes, [nodes[0].copy_with(callabl=own)], self._origin, "")
        for stage in ("generate", "inject", "expand", "transform", "decorate_nodes"):
            for modifier in stages[stage]:
                nodes = self._applied(modifier, private, nodes)
        return nodes

    def _private(self, function: Function, **facts: Any) -> Function:
        signature = self._expander.signatures(function)
        private = copy_function(function)
        private.__annotations__ = hints = dict(signature.hints)
        if is_resource(function) and "return" in hints:
            hints["return"] = yielded(hints["return"])
        arguments = {name: Ref(name) for name in signature.parameters}
        step = Step(function, arguments, declared=function, origin=self._origin, **facts)
        self._expander.peeler.register_copy(private, step)
        return private

    def _plain_node(self, function: Function) -> Any:
        """What `Node.from_fn` gives, without evaluating the annotations three more times."""
        known = self._expander.peeler.declared_by(function)
        signature = self._expander.signatures(known or function)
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

    def _resolved(self, private: Function, stages: dict[str, list[Any]]) -> Function | None:
        """The config chooses first, so that `resolve` never runs for a variant that is off."""
        while stages["resolve"] or stages["dynamic"]:
            modifier = (stages["resolve"] or stages["dynamic"]).pop(0)
            self.decorator = type(modifier).__name__
            if modifier.get_lifecycle_name() == "dynamic":
                chosen = self._chosen_by(modifier, private)
                stages[chosen.get_lifecycle_name()].append(chosen)
            elif (private := modifier.resolve(private, config=self._visible(modifier))) is None:
                self._note_inactive(modifier)
                break
        return private

    def _chosen_by(self, resolver: Any, private: Function) -> Any:
        config = {settings.ENABLE_POWER_USER_MODE: False, **self._config}
        if config[settings.ENABLE_POWER_USER_MODE] or not isinstance(resolver, delayed.resolve):
            return resolver.resolve(config, private)
        raise Refusal(
            "power-user-mode",
            f"{private.__name__!r} uses @{self.decorator}, which needs Hamilton's power-user mode",
            f"Set {settings.ENABLE_POWER_USER_MODE!r} to True in the config.",
        )

    def _note_inactive(self, resolver: Any) -> None:
        if hasattr(resolver, "does_resolve"):
            function, keys = self._origin.function, tuple(resolver.optional_config() or ())
            span = self._expander.signatures(function).place.decorator("config")
            names = would_define(function, resolver)
            self._expander.inactive += (Inactive(name, keys, span) for name in names)

    def _applied(self, modifier: Any, private: Function, nodes: list[Any]) -> list[Any]:
        self.decorator = _SPELLINGS.get(type(modifier), type(modifier).__name__)
        modifier = self._isolated(modifier, private)
        inactive, stage = self._expander.inactive, modifier.get_lifecycle_name()
        known = len(inactive)
        if stage == "generate":
            made = modifier.generate_nodes(private, self._visible(modifier))
        else:
            made = modifier.transform_dag(list(nodes), self._visible(modifier), private)
        if mounted := dict.fromkeys(inactive[known:]):
            prefixes = namespaces_of(modifier, private)
            inactive += [
                evolve(i, name=f"{prefix}.{i.name}") for prefix in prefixes for i in mounted
            ]
        return self._expander.peeler.settle(made, nodes, self._origin, self.decorator)

    def _isolated(self, modifier: Any, private: Function) -> Any:
        modifier = self._adapted(copy_modifier(modifier), private)
        if isinstance(modifier, validation.BaseDataValidationDecorator):
            choose = modifier.get_validators
            modifier.get_validators = lambda node: [self._adapted(v, private) for v in choose(node)]
        if isinstance(modifier, macros.pipe_input | macros.pipe_output):
            borrows = None if isinstance(modifier, macros.pipe_output) else False
            modifier.transforms = tuple(map(copy.copy, modifier.transforms))
            for step in modifier.transforms:
                step.fn = self._private(step.fn, borrows=borrows, decorator=self.decorator)
        mount_through(functools.partial(self._expander.expand, outer=self._origin), modifier)
        correct(modifier, private)
        return modifier

    def _adapted(self, part: Any, private: Function) -> Any:
        """A decorator or a validator, as the profiles would have it."""
        self._expander.profiles.notice(part)
        for profile in self._expander.profiles:
            part = profile.adapt(part, private)
        return part

    def _visible(self, modifier: Any) -> dict[str, Any]:
        return dict(base.filter_config(self._config, modifier))


def _role(hints: Mapping[str, Any]) -> Any:
    """For third parties' decorators to read. We go by the annotations, which can say both."""
    if any(map(collected, hints.values())):
        return NodeType.COLLECT
    return NodeType.EXPAND if fanned_out(hints["return"]) else NodeType.STANDARD

"""Drives Hamilton's stages on private copies of a function's decorators."""

import copy
from typing import Any

from attrs import evolve
from hamilton import settings
from hamilton.function_modifiers import adapters, base, delayed, macros, validation
from hamilton.node import Node

from sdax_hamilton_ir import Inactive

from .copies import copy_modifier
from .corrections import correct
from .discovery import STAGES
from .expansion import Config, Expander, Function
from .mounting import mount_through
from .peeling import Peeler
from .refusals import Refusal
from .steps import Origin
from .variants import namespaces_of, would_define

_SPELLINGS = {adapters.LoadFromDecorator: "load_from", adapters.SaveToDecorator: "save_to"}


class Stages:
    """One function under one config. `decorator` names the one that is being applied."""

    def __init__(self, expander: Expander, origin: Origin, config: Config) -> None:
        self._expander = expander
        self._peeler = Peeler(expander.ledger, expander.profiles)
        self._origin = origin
        self._config = config
        self.decorator = ""

    def nodes(self, own: Function) -> list[Any]:
        """`own` is a private copy of the function."""
        function, peeler = self._origin.function, self._peeler
        stages = {stage: list(getattr(function, stage, ())) for stage in STAGES}
        if (private := self._resolved(own, stages)) is None:
            return []
        for hint in self._expander.signatures(function).hints.values():
            self._expander.signatures(function).read(hint)  # Loads the profiles that may adapt.
        if stages["generate"]:
            nodes = [Node(private.__name__, Any, callabl=own, input_types={})]
        else:
            nodes = [self._expander.plain_node(private)]
            nodes = peeler.settle(nodes, [nodes[0].copy_with(callabl=own)], self._origin, "")
        for stage in ("generate", "inject", "expand", "transform", "decorate_nodes"):
            for modifier in stages[stage]:
                nodes = self._applied(modifier, private, nodes)
        return nodes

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
        return self._peeler.settle(made, nodes, self._origin, self.decorator)

    def _isolated(self, modifier: Any, private: Function) -> Any:
        modifier = self._adapted(copy_modifier(modifier), private)
        if isinstance(modifier, validation.BaseDataValidationDecorator):
            choose = modifier.get_validators
            modifier.get_validators = lambda node: [self._adapted(v, private) for v in choose(node)]
        if isinstance(modifier, macros.pipe_input | macros.pipe_output):
            borrows = None if isinstance(modifier, macros.pipe_output) else False
            modifier.transforms = tuple(map(copy.copy, modifier.transforms))
            for step in modifier.transforms:
                step.fn = self._expander.private(
                    step.fn, self._origin, borrows=borrows, decorator=self.decorator
                )
        mount_through(self._expander, self._origin, modifier)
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

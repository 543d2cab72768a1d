"""Drives Hamilton's stages on private copies, so that the user's objects stay as they were."""

import copy
from collections.abc import Callable, Mapping
from types import FunctionType
from typing import Any

from hamilton import settings
from hamilton.function_modifiers import base

from sdax_hamilton_ir import Inactive, Profiles

from .signatures import Signatures

_REWRITING_STAGES = ("inject", "expand", "transform", "decorate_nodes")


class Expander:
    """Turns functions into Hamilton's nodes, and remembers what each copy stands for."""

    def __init__(self, signatures: Signatures, profiles: Profiles) -> None:
        self._signatures = signatures
        self._profiles = profiles
        self._originals: dict[Callable[..., Any], Callable[..., Any]] = {}
        self.inactive: list[Inactive] = []

    def original(self, function: Callable[..., Any]) -> Callable[..., Any] | None:
        """The user's function, if `function` is our copy of one."""
        return self._originals.get(function) if type(function) is FunctionType else None

    def expand(self, function: Callable[..., Any], config: Mapping[str, Any]) -> list[Any]:
        private = self._copy(function)
        stages = base.get_node_decorators(
            private, {settings.ENABLE_POWER_USER_MODE: False, **config}
        )
        for resolver in stages["resolve"]:
            if (resolved := resolver.resolve(private, config=_visible(config, resolver))) is None:
                self._note_inactive(function, resolver)
                return []
            private = resolved
        [creator] = (self._isolated(modifier, private) for modifier in stages["generate"])
        nodes = creator.generate_nodes(private, _visible(config, creator))
        for stage in _REWRITING_STAGES:
            for modifier in stages[stage]:
                if type(modifier) is not base.DefaultNodeDecorator:
                    modifier = self._isolated(modifier, private)
                    nodes = modifier.transform_dag(nodes, _visible(config, modifier), private)
        return list(nodes)

    def _copy(self, function: Any) -> Callable[..., Any]:
        private = FunctionType(
            function.__code__,
            function.__globals__,
            function.__name__,
            function.__defaults__,
            function.__closure__,
        )
        for attribute in ("__module__", "__qualname__", "__doc__", "__kwdefaults__"):
            setattr(private, attribute, getattr(function, attribute))
        vars(private).update(vars(function))
        private.__annotations__ = dict(self._signatures(function).hints)
        self._originals[private] = function
        return private

    def _isolated(self, modifier: Any, function: Callable[..., Any]) -> Any:
        self._profiles.notice(modifier)
        modifier = copy.copy(modifier)
        for profile in self._profiles:
            modifier = profile.adapt(modifier, function)
        return modifier

    def _note_inactive(self, function: Callable[..., Any], resolver: Any) -> None:
        if hasattr(resolver, "does_resolve"):
            name = resolver.target_name or base.sanitize_function_name(function.__name__)
            span = self._signatures(function).place.decorator("config")
            self.inactive.append(Inactive(name, tuple(resolver.optional_config() or ()), span))


def _visible(config: Mapping[str, Any], modifier: Any) -> dict[str, Any]:
    return dict(base.filter_config(config, modifier))

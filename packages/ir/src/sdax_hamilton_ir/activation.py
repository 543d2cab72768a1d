"""Loads a profile when a graph first uses its types or decorators.

The name of a profile's entry point is its trigger: a module with all its submodules, or the
engine that a `Driver` names.
"""

import logging
import sys
import typing
from collections.abc import Callable, Iterator
from typing import Any

from .diagnostics import diagnostic
from .errors import GraphError
from .plugins import PROFILES, Plugin, installed_plugins
from .profiles import Options, Profile
from .types import Type

logger = logging.getLogger("sdax_hamilton")

_NEUTRAL = ("hamilton.function_modifiers.", "hamilton.htypes.")
_EXTRAS = {
    "hamilton.plugins.h_pandera": "pandera",
    "hamilton.plugins.h_pydantic": "pydantic",
    "hamilton.plugins.h_spark": "spark",
}


class Profiles:
    """The profiles that one graph uses. Iteration is in the order of their distributions' names."""

    def __init__(self, options: Options | None = None) -> None:
        self.options = options or Options()
        self._seen: set[str] = set()
        self._active: dict[tuple[str, str], Profile] = {}
        self._ordered: list[Profile] = []
        if self.options.engine:
            self.trigger(self.options.engine)

    def __iter__(self) -> Iterator[Profile]:
        return iter(self._ordered)

    def notice(self, thing: object) -> None:
        """Load the profiles for a class or an instance, going by its bases too."""
        for cls in (thing if isinstance(thing, type) else type(thing)).__mro__:
            self.trigger(cls.__module__)

    def trigger(self, module: str) -> None:
        if module in self._seen:
            return
        standard = module.partition(".")[0] in sys.stdlib_module_names
        if not (standard or f"{module}.".startswith(_NEUTRAL)):
            plugins = [
                p for p in installed_plugins(PROFILES) if f"{module}.".startswith(f"{p.name}.")
            ]
            if not plugins and module in _EXTRAS:
                raise _missing(module)
            for plugin in plugins:
                self._activate(plugin)
        self._seen.add(module)

    def _activate(self, plugin: Plugin) -> None:
        key = (plugin.distribution, plugin.entry_point.value)
        if key in self._active:
            return
        if not plugin.is_allowed(self.options.plugin_allowlist):
            logger.warning(
                "The profile of %s %s was not loaded, as plugin_allowlist does not allow it.",
                plugin.distribution,
                plugin.version,
            )
            return
        loaded = plugin.load()
        if not (isinstance(loaded, type) and issubclass(loaded, Profile)):
            raise plugin.broken("its entry point is not a subclass of Profile")
        self._active[key] = loaded(self.options)
        self._ordered = [self._active[key] for key in sorted(self._active)]

    def read_type(self, annotation: Any, read: Callable[[Any], Type]) -> Type | None:
        """A `TypeHook` that asks each profile, after loading those that `annotation` calls for."""
        inner = annotation.__origin__ if hasattr(annotation, "__metadata__") else annotation
        for part in (typing.get_origin(inner) or inner, *getattr(annotation, "__metadata__", ())):
            self.notice(part)
        terms = (profile.read_type(annotation, read) for profile in self)
        return next((term for term in terms if term is not None), None)


def _missing(module: str) -> GraphError:
    message = f"the decorators of {module} need a profile that is not installed"
    remedy = f"Install the extra that provides it: pip install '.[{_EXTRAS[module]}]' in a clone."
    return GraphError([diagnostic("missing-profile", message, remedy=remedy)])

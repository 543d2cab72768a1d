"""Finding plugins without importing them, and importing only those that are allowed."""

import functools
import sys
from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Any

from attrs import frozen

from .diagnostics import diagnostic
from .errors import GraphError

if TYPE_CHECKING:
    from importlib.metadata import EntryPoint

PROFILES = "sdax_hamilton.profiles"

Allowlist = Mapping[str, str]
"""Version specifiers by distribution name, such as `{"acme-duckdb": ">=1,<2"}`."""

_OURS = {"sdax-hamilton-dataframe", "sdax-hamilton-validation", "sdax-hamilton-spark"}


@frozen
class Plugin:
    """An installed entry point."""

    group: str
    name: str
    distribution: str
    version: str
    entry_point: "EntryPoint"

    def is_allowed(self, allowlist: Allowlist) -> bool:
        """Ours always are. `allowlist` comes from `read_allowlist`."""
        if self.distribution in _OURS:
            return True
        if self.distribution not in allowlist:
            return False
        from packaging.specifiers import SpecifierSet

        return SpecifierSet(allowlist[self.distribution]).contains(self.version, prereleases=True)

    def load(self) -> Any:
        try:
            return self.entry_point.load()
        except (Exception, SystemExit) as error:
            raise self.broken(f"{type(error).__name__}: {error}") from error

    def broken(self, reason: str) -> GraphError:
        message = f"the plugin {self.name!r} of {self.distribution} {self.version} is broken"
        remedy = f"Repair, upgrade or uninstall {self.distribution}."
        return GraphError([diagnostic("broken-plugin", f"{message}: {reason}", remedy=remedy)])


def installed_plugins(group: str) -> tuple[Plugin, ...]:
    return _scan(group, tuple(sys.path))


@functools.lru_cache(maxsize=16)
def _scan(group: str, search_path: tuple[str, ...]) -> tuple[Plugin, ...]:
    # These two take longer to import than all the rest of the package.
    from importlib.metadata import entry_points

    from packaging.utils import canonicalize_name

    found = [
        Plugin(group, point.name, canonicalize_name(point.dist.name), point.dist.version, point)
        for point in entry_points(group=group)
        if point.dist
    ]
    return tuple(sorted(found, key=lambda plugin: (plugin.distribution, plugin.name)))


def read_allowlist(given: Allowlist | Iterable[str] | None) -> Allowlist:
    """Normalise a mapping, or requirements like `"acme-duckdb>=1,<2"`. Raises `ValueError`."""
    if not given:
        return {}
    from packaging.requirements import Requirement
    from packaging.utils import canonicalize_name

    if isinstance(given, Mapping):
        given = [f"{name} {specifier}" for name, specifier in given.items()]
    allowlist = {}
    for text in [given] if isinstance(given, str) else given:
        try:
            requirement = Requirement(text)
        except ValueError:
            requirement = None
        if requirement is None or not requirement.specifier:
            raise ValueError(
                f"plugin_allowlist has {text.strip()!r}, which is not a distribution name "
                "with a version specifier, such as 'acme-duckdb>=1,<2'."
            )
        allowlist[str(canonicalize_name(requirement.name))] = str(requirement.specifier)
    return allowlist

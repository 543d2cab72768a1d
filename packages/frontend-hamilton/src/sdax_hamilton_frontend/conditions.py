"""What Hamilton's conditions compare the config with."""

import inspect
from collections.abc import Iterable, Iterator
from types import ModuleType
from typing import Any

from .discovery import STAGES, declarations


def compared_values(modules: Iterable[ModuleType]) -> dict[str, list[object]]:
    """For each config key, the values that `@config.when` and its kin compare it with.

    They tell what type a key has, to a tool that gets config as text.
    """
    found: dict[str, list[object]] = {}
    for modifier in _modifiers(modules):
        if test := getattr(getattr(modifier, "does_resolve", modifier), "resolves", None):
            held = inspect.getclosurevars(test).nonlocals  # Hamilton keeps them nowhere else.
            for key, value in held.get("key_value_pairs", {}).items():
                found.setdefault(key, []).append(value)
            for key, values in held.get("key_value_group_pairs", {}).items():
                found.setdefault(key, []).extend(values)
    return found


def _modifiers(modules: Iterable[ModuleType]) -> Iterator[Any]:
    """Hamilton's decorators on the modules' functions, and on those that they mount or pipe."""
    pending, seen = declarations(modules), set()
    while pending:
        if (function := pending.pop()) in seen:
            continue
        seen.add(function)
        for modifier in (x for stage in STAGES for x in getattr(function, stage, ())):
            yield modifier
            pending += getattr(modifier, "subdag_functions", ())
            for mounted in getattr(modifier, "load_from", ()):
                pending += declarations([mounted]) if inspect.ismodule(mounted) else [mounted]
            for step in getattr(modifier, "transforms", ()):
                yield from getattr(step, "resolvers", ())

"""What the modules compare config with, which gives a type to values that no parameter takes."""

import inspect
from collections.abc import Iterable, Iterator
from types import ModuleType
from typing import Any


def tested_values(modules: Iterable[ModuleType]) -> dict[str, list[object]]:
    """The values that `@config.when` and its kin compare each key with."""
    found: dict[str, list[object]] = {}
    for modifier in _modifiers(modules):
        if test := getattr(getattr(modifier, "does_resolve", modifier), "resolves", None):
            held = inspect.getclosurevars(test).nonlocals
            for key, value in held.get("key_value_pairs", {}).items():
                found.setdefault(key, []).append(value)
            for key, values in held.get("key_value_group_pairs", {}).items():
                found.setdefault(key, []).extend(values)
    return found


def _modifiers(modules: Iterable[ModuleType]) -> Iterator[Any]:
    """Hamilton's decorators on the modules' functions, and on those that they mount or pipe."""
    pending: list[Any] = [member for module in modules for member in vars(module).values()]
    seen = set()
    while pending:
        if not inspect.isfunction(function := pending.pop()) or function in seen:
            continue
        seen.add(function)
        stages = (stage for stage in vars(function).values() if isinstance(stage, list))
        for modifier in (modifier for stage in stages for modifier in stage):
            yield modifier
            pending += getattr(modifier, "subdag_functions", ())
            for mounted in getattr(modifier, "load_from", ()):
                pending += vars(mounted).values() if inspect.ismodule(mounted) else [mounted]
            for step in getattr(modifier, "transforms", ()):
                yield from getattr(step, "resolvers", ())

"""The names that a function would have defined, had its `config.when` matched."""

from collections.abc import Callable, Iterator
from typing import Any

from hamilton.function_modifiers import base, expanders, recursive


def would_define(function: Callable[..., Any], resolver: Any) -> Iterator[str]:
    """Read from its decorators without running them, since it is not to be checked."""
    yield resolver.target_name or base.sanitize_function_name(function.__name__)
    for stage in ("generate", "expand", "transform"):
        for modifier in getattr(function, stage, ()):
            match modifier:
                case expanders.inject():
                    pass
                case expanders.parameterize() | recursive.parameterized_subdag():
                    yield from modifier.parameterization
                case expanders.extract_fields():
                    yield from modifier.resolved_fields
                case expanders.unpack_fields():
                    yield from modifier.fields
                case expanders.extract_columns():
                    yield from (c[0] if isinstance(c, tuple) else c for c in modifier.columns)


def namespaces_of(modifier: Any, function: Callable[..., Any]) -> list[str]:
    """Those under which `modifier` mounts other functions."""
    if isinstance(modifier, recursive.parameterized_subdag):
        return list(modifier.parameterization)
    return [getattr(modifier, "namespace", None) or function.__name__]

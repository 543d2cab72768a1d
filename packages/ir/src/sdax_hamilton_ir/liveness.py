"""Fields that hold the user's own objects: reachable in memory, absent from JSON."""

import enum
from typing import Any, Final

import attrs


class Missing(enum.Enum):
    MISSING = enum.auto()


MISSING: Final = Missing.MISSING
"""Stands for no value at all, where `None` would be one."""


def live(default: object = None) -> Any:
    """Declare an attrs field that is never serialized, compared or shown."""
    return attrs.field(default=default, eq=False, repr=False, metadata={"live": True})


def is_live(field: "attrs.Attribute[Any]") -> bool:
    return "live" in field.metadata


def qualified_name(thing: object) -> str:
    """The dotted name that stands for a class or function in JSON and in messages."""
    named: Any = thing if hasattr(thing, "__qualname__") else type(thing)
    module = getattr(named, "__module__", None) or "builtins"
    return str(named.__qualname__) if module == "builtins" else f"{module}.{named.__qualname__}"

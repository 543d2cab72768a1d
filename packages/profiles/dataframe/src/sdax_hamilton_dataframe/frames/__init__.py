"""One adapter for each engine's frames. No engine is imported until one of its frames is met."""

import functools
import importlib
from collections.abc import Mapping
from typing import Any

from sdax_hamilton_ir import installed_plugins

from .interface import Frame, LocalFrame, Part

__all__ = [
    "Frame",
    "LocalFrame",
    "Part",
    "adapter_for",
    "adapter_named",
    "frame_of",
    "register_frame",
]

FRAMES = "sdax_hamilton.frames"
"""The entry points, named for a library's top-level module, of our other packages' adapters."""

_BUILT_IN = {"pandas": ".pandas", "polars": ".polars", "pyarrow": ".arrow"}
_LIBRARIES = {"arrow": "pyarrow", "spark": "pyspark"}
_registered: dict[type, type[Frame]] = {}


def register_frame(native: type, adapter: type[Frame]) -> None:
    """Have schemas and sources work on the class `native`, and on its subclasses."""
    _registered[native] = adapter
    adapter_for.cache_clear()


def _adapters_of(library: str) -> Mapping[type, type[Frame]]:
    found: dict[type, type[Frame]] = {}
    if library in _BUILT_IN:
        found |= importlib.import_module(_BUILT_IN[library], __name__).ADAPTERS
    else:
        for plugin in installed_plugins(FRAMES):
            if plugin.name == library and plugin.is_allowed({}):
                found |= plugin.load()
    return found


@functools.lru_cache(maxsize=256)
def adapter_for(native: type) -> type[Frame] | None:
    for cls in native.__mro__:
        if adapter := _registered.get(cls) or _adapters_of(cls.__module__.split(".")[0]).get(cls):
            return adapter
    return None


def adapter_named(engine: str) -> type[Frame] | None:
    """The adapter that reads sources for `Driver(engine=...)`: the first that its library has."""
    return next(iter(_adapters_of(_LIBRARIES.get(engine, engine)).values()), None)


def frame_of(native: Any) -> Frame | None:
    """The adapter around a frame, or None if it is of no engine that we know."""
    cls: type = type(native)
    return adapter(native) if (adapter := adapter_for(cls)) else None

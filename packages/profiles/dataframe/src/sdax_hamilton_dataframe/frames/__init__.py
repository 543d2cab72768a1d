"""One adapter for each engine's frames. No engine is imported until one of its frames is met."""

import functools
import importlib
from typing import Any

from .interface import Frame, LocalFrame, Part

__all__ = ["Frame", "LocalFrame", "Part", "adapter_for", "frame_of", "register_frame"]

_BUILT_IN = {"pandas": ".pandas", "polars": ".polars", "pyarrow": ".arrow"}
_adapters: dict[type, type[Frame]] = {}


def register_frame(native: type, adapter: type[Frame]) -> None:
    """Have schemas and sources work on the class `native`, and on its subclasses."""
    _adapters[native] = adapter
    adapter_for.cache_clear()


@functools.lru_cache(maxsize=256)
def adapter_for(native: type) -> type[Frame] | None:
    for cls in native.__mro__:
        if module := _BUILT_IN.get(cls.__module__.partition(".")[0]):
            _adapters.update(importlib.import_module(module, __name__).ADAPTERS)
        if cls in _adapters:
            return _adapters[cls]
    return None


def frame_of(native: Any) -> Frame | None:
    """The adapter around a frame, or None if it is of no engine that we know."""
    cls: type = type(native)
    return adapter(native) if (adapter := adapter_for(cls)) else None

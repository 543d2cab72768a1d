"""Keeps column expressions, which cost calls to the JVM, for as long as their session lives."""

import functools
from collections.abc import Callable
from typing import Any, TypeVar
from weakref import WeakKeyDictionary

T = TypeVar("T")


def per_session(build: Callable[..., T]) -> Callable[..., T]:
    """`build`, cached, and with a frame of the session as an extra first argument."""
    caches = WeakKeyDictionary[Any, Callable[..., T]]()

    def cached(frame: Any, *arguments: Any) -> T:
        if (cache := caches.get(frame.sparkSession)) is None:
            cache = caches[frame.sparkSession] = functools.lru_cache(maxsize=256)(build)
        return cache(*arguments)

    return cached

"""Gives each action of a run a physical plan of its own, as Connect does.

A classic frame keeps one, with the outcome of its shuffles and broadcasts. If one of those were
cancelled, so would be a retry, and anyone else's action on that frame.
"""

import functools
from collections.abc import Callable
from typing import Any

from pyspark.sql.classic.dataframe import DataFrame

from .work import current

# With `rdd`, these run the frame's own plan. Other actions call them, or derive a frame first.
_ACTIONS = ("collect", "_collect_as_arrow", "toLocalIterator", "checkpoint", "localCheckpoint")


@functools.cache
def install() -> None:
    for name in _ACTIONS:
        setattr(DataFrame, name, _replanned(getattr(DataFrame, name)))
    rdd = vars(DataFrame)["rdd"]
    rdd.func = _replanned(rdd.func)


def _replanned(action: Callable[..., Any]) -> Callable[..., Any]:
    @functools.wraps(action)
    def replanned(frame: DataFrame, /, *args: Any, **kwargs: Any) -> Any:
        return action(frame.selectExpr("*") if current.get() else frame, *args, **kwargs)

    return replanned

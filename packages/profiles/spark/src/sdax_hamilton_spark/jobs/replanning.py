"""Keeps the cancellation of one action from failing another, on a classic session.

A frame keeps its physical plan, with the outcome of its shuffles and broadcasts, cancelled or not.
So each action of a run gets a plan of its own, as on Connect. A cache's plan is shared even so, and
an action that waited for a cancelled one to fill it is begun again.
"""

import functools
import re
from collections.abc import Callable
from typing import Any

from py4j.protocol import Py4JJavaError  # type: ignore[import-untyped]
from pyspark import SparkContext
from pyspark.errors import PySparkException
from pyspark.sql import DataFrameWriter, DataFrameWriterV2
from pyspark.sql.classic.dataframe import DataFrame

from .work import TAG_PATTERN, current

# With `rdd`, these run the frame's own plan. Other actions call them, or derive a frame first.
_ON_ITS_PLAN = ("collect", "_collect_as_arrow", "toLocalIterator", "checkpoint", "localCheckpoint")
# A write is safe to repeat, since its tasks don't start until those of its input have ended.
_ON_A_NEW_PLAN = {
    DataFrame: "count isEmpty tail _show_string",
    DataFrameWriter: "save saveAsTable insertInto json parquet text csv xml orc jdbc",
    DataFrameWriterV2: "create replace createOrReplace append overwrite overwritePartitions",
}
_CANCELLATION = re.compile(rf"\[SPARK_JOB_CANCELLED\].*?({TAG_PATTERN})")


@functools.cache
def install() -> None:
    for name in _ON_ITS_PLAN:
        setattr(DataFrame, name, _insulated(getattr(DataFrame, name), replans=True))
    rdd = vars(DataFrame)["rdd"]
    rdd.func = _insulated(rdd.func, replans=True)
    for owner, names in _ON_A_NEW_PLAN.items():
        for name in names.split():
            setattr(owner, name, _insulated(getattr(owner, name), replans=False))


def _insulated(action: Callable[..., Any], *, replans: bool) -> Callable[..., Any]:
    @functools.wraps(action)
    def insulated(subject: Any, /, *args: Any, **kwargs: Any) -> Any:
        met: list[str] = []
        while True:
            afresh = replans and (met or current.get())
            try:
                return action(subject.selectExpr("*") if afresh else subject, *args, **kwargs)
            except (Py4JJavaError, PySparkException) as error:
                if (tag := _others_tag(error)) is None or tag in met:
                    raise
                met.append(tag)

    return insulated


def _others_tag(error: Exception) -> str | None:
    """That of the work whose cancellation `error` reports, if this thread is no part of it."""
    spark, found = SparkContext._active_spark_context, _CANCELLATION.search(str(error))
    return found[1] if spark and found and found[1] not in spark.getJobTags() else None

"""Stops a tag's jobs through Spark's schedulers. The status tracker lags, and may drop events."""

import contextlib
from typing import Any

from py4j.java_gateway import JavaClass, get_method  # type: ignore[import-untyped]
from py4j.protocol import Py4JError, Py4JJavaError  # type: ignore[import-untyped]

JVM_GONE = (Py4JError, ConnectionError)  # With its jobs. A release may end it.


def stop_jobs(inner: Any, tag: str) -> bool:
    """Cancel those of the JVM's context `inner`, and say whether any of their tasks may be left."""

    def java(name: str) -> Any:
        return JavaClass(name, inner._gateway_client)

    cancelled = inner.cancelJobsWithTagWithFuture(tag, "because its node or run has ended")
    try:
        patience = java("scala.concurrent.duration.Duration").create("10s")
        java("scala.concurrent.Await").ready(cancelled, patience)
    except Py4JJavaError:
        return True
    by_task = inner.taskScheduler().taskIdToTaskSetManager()
    task_sets = java("java.util.HashSet")(get_method(by_task, "values")()).toArray()
    if any(_is_abandoned(tasks) and tag in _tags(tasks) for tasks in task_sets):
        return True
    # So that the tracker agrees, if anyone asks it. On a busy driver, its queue is never empty.
    with contextlib.suppress(Py4JJavaError):
        inner.listenerBus().waitUntilEmpty(500)
    return False


def _is_abandoned(tasks: Any) -> bool:
    """A cancelled job ends at once, and its tasks as they notice. Another job may keep them."""
    return bool(tasks.isZombie() and tasks.tasksSuccessful() < tasks.numTasks())


def _tags(tasks: Any) -> list[str]:
    return str(tasks.taskSet().properties().get("spark.job.tags")).split(",")

"""Stops a tag's jobs through Spark's schedulers. The status tracker lags, and may drop events."""

import contextlib
from typing import Any

from py4j.java_gateway import JavaClass, get_method  # type: ignore[import-untyped]
from py4j.protocol import Py4JError, Py4JJavaError  # type: ignore[import-untyped]

JVM_GONE = (Py4JError, ConnectionError)  # With its jobs. A release may end it.


class TaggedJobs:
    """Those of one tag, on the JVM's context `inner`."""

    def __init__(self, inner: Any, tag: str) -> None:
        self._inner, self._tag = inner, tag
        self._scheduler = inner.dagScheduler()  # A stopped context has none.
        self._jobs_before = self._jobs_so_far()
        self._cut_stages: set[int] = set()

    def stop(self, refused_groups: list[str]) -> bool:
        """Cancel them, and say whether any of their tasks may be left."""
        running = self._task_sets(abandoned=False) if self._may_exist() else []
        for group in refused_groups:
            self._inner.cancelJobGroupAndFutureJobs(group)
        if not self._may_exist():  # Asked anew, as one may have come before the refusal.
            return False
        if not self._cancel():
            return True
        # A stage that several jobs share has the tags of the first, and ends with the last.
        self._cut_stages.update(tasks.stageId() for tasks in running if _is_abandoned(tasks))
        for tasks in self._task_sets(abandoned=True):
            tags = str(tasks.taskSet().properties().get("spark.job.tags"))
            if self._tag in tags or tasks.stageId() in self._cut_stages:
                return True
        # So that the tracker agrees, if anyone asks it. On a busy driver, its queue is never empty.
        with contextlib.suppress(Py4JJavaError):
            self._inner.listenerBus().waitUntilEmpty(500)
        return False

    def _may_exist(self) -> bool:
        return self._jobs_so_far() != self._jobs_before

    def _jobs_so_far(self) -> int:
        return 0 if self._scheduler is None else int(self._scheduler.numTotalJobs())

    def _cancel(self) -> bool:
        """Whether the scheduler has done so."""
        done = self._inner.cancelJobsWithTagWithFuture(self._tag, f"as {self._tag} has ended")
        patience = self._java("scala.concurrent.duration.Duration").create("10s")
        with contextlib.suppress(Py4JJavaError):
            self._java("scala.concurrent.Await").ready(done, patience)
        return bool(done.isCompleted())

    def _task_sets(self, *, abandoned: bool) -> list[Any]:
        by_task = self._inner.taskScheduler().taskIdToTaskSetManager()
        found = self._java("java.util.HashSet")(get_method(by_task, "values")()).toArray()
        return [tasks for tasks in found if _is_abandoned(tasks) == abandoned]

    def _java(self, name: str) -> Any:
        return JavaClass(name, self._inner._gateway_client)


def _is_abandoned(tasks: Any) -> bool:
    """A cancelled job ends at once, and its tasks as they notice."""
    return bool(tasks.isZombie() and tasks.tasksSuccessful() < tasks.numTasks())

"""How a classic session and a Connect session each tag a thread's jobs, and stop them.

Spark keeps the active session, tags and local properties by thread. A node's thread takes on the
caller's, as it would have them if it ran inline. PySpark has no public way to do that and undo it,
nor to learn that a job's tasks have ended, so this module alone reaches into PySpark and its JVM.
"""

import contextlib
import logging
import time
from collections.abc import Iterator
from typing import Any, Protocol

from py4j.clientserver import ClientServer  # type: ignore[import-untyped]
from py4j.protocol import Py4JError, Py4JJavaError  # type: ignore[import-untyped]
from pyspark.sql import SparkSession

logger = logging.getLogger("sdax_hamilton")

_POLL_SECONDS = 0.02
_PATIENCE_SECONDS = 60
_JVM_GONE = (Py4JError, ConnectionError)  # With its jobs. A release may end it.


class Tag(Protocol):
    def applied(self) -> contextlib.AbstractContextManager[None]:
        """Within this, the current thread's jobs have the tag."""

    def cancel(self) -> None:
        """Ask the jobs with the tag to stop."""

    def drain(self) -> None:
        """Stop what a finished call has left running, and wait for it."""


def tag_for(session: Any, name: str) -> Tag:
    """Call this on the thread whose settings are to be taken on."""
    return (_ClassicTag if isinstance(session, SparkSession) else _ConnectTag)(session, name)


@contextlib.contextmanager
def activated(session: Any) -> Iterator[None]:
    """Within this, `session` is the active one of the current thread, which is a node's."""
    if isinstance(session, SparkSession):
        inner = session._jsparkSession
        inner.setActiveSession(inner)
        try:
            yield
        finally:
            with contextlib.suppress(*_JVM_GONE):
                inner.clearActiveSession()
    else:
        local = session._active_session
        earlier, local.session = getattr(local, "session", None), session
        try:
            yield
        finally:
            local.session = earlier


@contextlib.contextmanager
def _session_tags(session: Any, names: set[str]) -> Iterator[None]:
    for name in names:
        session.addTag(name)
    try:
        yield
    finally:
        for name in names:
            session.removeTag(name)


class _ClassicTag:
    def __init__(self, session: Any, name: str) -> None:
        if not isinstance(session.sparkContext._gateway, ClientServer):
            raise RuntimeError(
                "With PYSPARK_PIN_THREAD=false, Spark can't tell one node's jobs from another's. "
                "Unset it."
            )
        self._session, self._name = session, name
        self._context = session._jsparkSession.sparkContext()
        self._properties = self._context.getLocalProperties().clone()
        self._inherited = session.getTags()
        self._scheduler = self._context.dagScheduler()  # A stopped context has none.
        self._jobs_before = self._jobs_so_far()

    def _jobs_so_far(self) -> int:
        return 0 if self._scheduler is None else int(self._scheduler.numTotalJobs())

    @contextlib.contextmanager
    def applied(self) -> Iterator[None]:
        context = self._context
        earlier = context.getLocalProperties()
        context.setLocalProperties(self._properties)
        context.addJobTag(self._name)
        context.setInterruptOnCancel(True)
        try:
            with activated(self._session), _session_tags(self._session, self._inherited):
                yield
        finally:
            with contextlib.suppress(*_JVM_GONE):
                context.setLocalProperties(earlier)

    def cancel(self) -> None:
        if not self._context.isStopped():
            # Spark refuses the future jobs of a group, but not of a tag.
            self._context.cancelJobGroupAndFutureJobs(self._name)
            self._properties.setProperty("spark.jobGroup.id", self._name)
            self._context.cancelJobsWithTag(self._name)

    def drain(self) -> None:
        deadline = time.monotonic() + _PATIENCE_SECONDS
        with contextlib.suppress(*_JVM_GONE):
            if self._jobs_so_far() == self._jobs_before:
                return
            while not self._context.isStopped() and self._is_busy():
                if time.monotonic() > deadline:
                    logger.warning("The Spark jobs tagged %s have not stopped.", self._name)
                    return
                self._context.cancelJobsWithTag(self._name)
                time.sleep(_POLL_SECONDS)

    def _is_busy(self) -> bool:
        """A cancelled job ends at once, but its tasks go on until they notice."""
        with contextlib.suppress(Py4JJavaError):  # On a busy driver, the queue is never empty.
            self._context.listenerBus().waitUntilEmpty(500)  # The tracker lags behind it.
        if not (ids := set(self._context.statusTracker().getJobIdsForTag(self._name))):
            return False
        tracker = self._session.sparkContext.statusTracker()
        for query in self._session.streams.active:  # A stream is meant to outlive its node.
            ids -= set(tracker.getJobIdsForGroup(query.runId))
        jobs = [job for job in map(tracker.getJobInfo, ids) if job]
        stages = (tracker.getStageInfo(stage) for job in jobs for stage in job.stageIds)
        return any(job.status == "RUNNING" for job in jobs) or any(
            stage and stage.numActiveTasks > 0 for stage in stages
        )


class _ConnectTag:
    def __init__(self, session: Any, name: str) -> None:
        self._session, self._name = session, name
        self._inherited = set(session.getTags())

    @contextlib.contextmanager
    def applied(self) -> Iterator[None]:
        with activated(self._session), _session_tags(self._session, {*self._inherited, self._name}):
            yield

    def cancel(self) -> None:
        if not self._session.is_stopped:
            self._session.interruptTag(self._name)

    def drain(self) -> None:
        """The server cancels an operation's jobs as it ends it, and shows a client no tasks."""

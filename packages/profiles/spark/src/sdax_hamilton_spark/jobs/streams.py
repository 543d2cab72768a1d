"""Streaming queries. One outlives its node, and stops only if work that owns it is cancelled."""

import contextlib
import contextvars
import functools
import threading
from collections.abc import Callable
from typing import Any
from weakref import WeakValueDictionary

from pyspark.errors import PySparkException
from pyspark.sql.streaming.readwriter import DataStreamWriter
from pyspark.sql.utils import ForeachBatchFunction

from .classic import Jobs
from .scheduler import JVM_GONE
from .settings import in_jvm
from .work import CANCELLED, Work, current, doing

# A query that has ended may have been forgotten, or its session closed.
_OUT_OF_REACH = (PySparkException, *JVM_GONE)

_by_tag = WeakValueDictionary[str, Work]()


@functools.cache
def install() -> None:
    record_starts(DataStreamWriter, lambda writer: _ClassicStream(writer._spark.sparkContext))
    call = ForeachBatchFunction.call

    @functools.wraps(call)
    def call_as_work(function: ForeachBatchFunction, *batch: Any) -> None:
        spark = function.session.sparkContext
        stream = next(filter(None, map(_by_tag.get, spark.getJobTags())), None)
        try:
            with doing(stream and Work(stream)):  # Each batch has its own local properties.
                call(function, *batch)
        finally:
            spark.getJobTags()  # A call from no work gives the query its thread back as it was.

    ForeachBatchFunction.call = call_as_work  # type: ignore[assignment, method-assign]


def record_starts(writer_class: type, stream_of: "Callable[[Any], Stream]") -> None:
    def recorded(start: Callable[..., Any]) -> Callable[..., Any]:
        @functools.wraps(start)
        def start_as_work(writer: Any, /, *args: Any, **kwargs: Any) -> Any:
            begin = functools.partial(start, writer, *args, **kwargs)
            return stream_of(writer).start(begin, work) if (work := current.get()) else begin()

        return start_as_work

    for name in ("start", "toTable"):
        setattr(writer_class, name, recorded(getattr(writer_class, name)))


class Stream:
    def __init__(self) -> None:
        self._query: Any = None
        self._starting = True
        self._stopper: threading.Thread | None = None

    def start(self, begin: Callable[[], Any], work: Work) -> Any:
        try:
            _forget_ended_streams(owners := list(work.lineage()))
            for owner in owners:
                owner.servers[self] = self  # First, so that no cancellation can miss it.
                if owner.cancelled:
                    raise RuntimeError(CANCELLED)
            self._query = self._begin(begin, work)
            return self._query
        finally:
            self._starting = False

    def has_ended(self) -> bool:
        with contextlib.suppress(*_OUT_OF_REACH):
            return not (self._starting or (self._query and self._query.isActive))
        return True

    def stop(self, *, for_good: bool) -> bool:
        if not for_good:
            return False
        starting = self._starting
        if self._query and not self._stopper:
            # It waits for the batch, whose jobs may be ours to stop.
            self._stopper = threading.Thread(target=self._stop_query, daemon=True)
            contextvars.Context().run(self._stopper.start)
            return True
        stopping = bool(self._stopper and self._stopper.is_alive())
        return self._stop_jobs() or starting or stopping

    def _stop_query(self) -> None:
        with contextlib.suppress(*_OUT_OF_REACH):
            self._query.stop()

    def _begin(self, begin: Callable[[], Any], work: Work) -> Any:
        return begin()

    def _stop_jobs(self) -> bool:
        return False


class _ClassicStream(Stream):
    """Its jobs have a tag of their own in place of their owners', whose jobs end sooner."""

    def __init__(self, spark: Any) -> None:
        super().__init__()
        self._inner, self._work = in_jvm(spark), Work(None)
        _by_tag[self._work.tag] = self._work
        Jobs.of(self._work, spark)  # Now, since the query starts jobs with no call from Python.

    def _begin(self, begin: Callable[[], Any], work: Work) -> Any:
        with contextlib.ExitStack() as undo:  # The query's thread copies the tags of this one.
            for owner in work.lineage():
                self._inner.removeJobTag(owner.tag)
                undo.callback(self._inner.addJobTag, owner.tag)
            self._inner.addJobTag(self._work.tag)
            undo.callback(self._inner.removeJobTag, self._work.tag)
            return begin()

    def _stop_jobs(self) -> bool:
        self._work.cancelled = True
        return self._work.stop_once()


def _forget_ended_streams(owners: list[Work]) -> None:
    for server in {server for owner in owners for server in list(owner.servers)}:
        if isinstance(server, Stream) and server.has_ended():
            for owner in owners:
                owner.servers.pop(server, None)

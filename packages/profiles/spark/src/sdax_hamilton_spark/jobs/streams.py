"""Streaming queries. One outlives its node, and stops only if work that owns it is cancelled."""

import contextlib
import functools
from collections.abc import Callable
from typing import Any

from pyspark.errors import PySparkException
from pyspark.sql.streaming.readwriter import DataStreamWriter

from .scheduler import JVM_GONE, stop_jobs
from .settings import in_jvm
from .work import CANCELLED, Work, current, doing, new_tag


@functools.cache
def install() -> None:
    record_starts(DataStreamWriter, _ClassicStream)


def record_starts(writer_class: type, kind: "type[Stream]") -> None:
    def recorded(start: Callable[..., Any]) -> Callable[..., Any]:
        @functools.wraps(start)
        def start_as_work(writer: Any, /, *args: Any, **kwargs: Any) -> Any:
            begin = functools.partial(start, writer, *args, **kwargs)
            return kind(writer, work).start(begin) if (work := current.get()) else begin()

        return start_as_work

    for name in ("start", "toTable"):
        setattr(writer_class, name, recorded(getattr(writer_class, name)))


class Stream:
    def __init__(self, writer: Any, work: Work) -> None:
        self._work = work
        self._query: Any = None
        self._starting = True

    def start(self, begin: Callable[[], Any]) -> Any:
        try:
            for owner in self._work.lineage():
                owner.servers[self] = self  # First, so that no cancellation can miss it.
                if owner.cancelled:
                    raise RuntimeError(CANCELLED)
            self._query = self._begin(begin)
            return self._query
        finally:
            self._starting = False

    def stop(self, *, for_good: bool) -> bool:
        if not for_good:
            return False
        starting = self._starting
        # A query that has ended may have been forgotten, or its session closed.
        with doing(None), contextlib.suppress(PySparkException, *JVM_GONE):
            if self._query:
                self._query.stop()
            return self._stop_jobs() or starting
        return False

    def _begin(self, begin: Callable[[], Any]) -> Any:
        return begin()

    def _stop_jobs(self) -> bool:
        return False


class _ClassicStream(Stream):
    """Its jobs have a tag of their own in place of their owners', whose jobs end sooner."""

    def __init__(self, writer: Any, work: Work) -> None:
        super().__init__(writer, work)
        self._inner, self._tag = in_jvm(writer._spark.sparkContext), new_tag()

    def _begin(self, begin: Callable[[], Any]) -> Any:
        with contextlib.ExitStack() as undo:  # The query's thread copies the tags of this one.
            for owner in self._work.lineage():
                self._inner.removeJobTag(owner.tag)
                undo.callback(self._inner.addJobTag, owner.tag)
            self._inner.addJobTag(self._tag)
            undo.callback(self._inner.removeJobTag, self._tag)
            return begin()

    def _stop_jobs(self) -> bool:
        return stop_jobs(self._inner, self._tag)

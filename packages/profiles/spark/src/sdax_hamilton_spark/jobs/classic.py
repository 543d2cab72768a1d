"""Jobs on a classic session. Before each call to the JVM, its thread gets the caller's tags."""

import contextlib
import functools
import threading
from typing import Any
from weakref import WeakKeyDictionary, WeakSet

from py4j.clientserver import ClientServer, JavaClient  # type: ignore[import-untyped]
from pyspark import SparkContext

from .scheduler import JVM_GONE, TaggedJobs
from .settings import in_jvm
from .work import Work, current

_GROUP = "spark.jobGroup.id"


def check_pinning() -> None:
    if SparkContext._gateway and not isinstance(SparkContext._gateway, ClientServer):
        raise RuntimeError(
            "With PYSPARK_PIN_THREAD=false, Spark can't tell one node's jobs from another's. "
            "Unset it."
        )


@functools.cache
def install() -> None:
    send = JavaClient.send_command
    threads = WeakKeyDictionary[Any, _Thread]()

    @functools.wraps(send)
    def send_command(client: Any, command: str, *args: Any, **kwargs: Any) -> Any:
        if (work := current.get()) is None and client.get_thread_connection() not in threads:
            return send(client, command, *args, **kwargs)
        client._give_back_connection(connection := client._get_connection())  # This thread's.
        thread = threads.get(connection) or threads.setdefault(connection, _Thread())
        if (seat := thread.switch(work, client)) is None:
            return send(client, command, *args, **kwargs)
        seat.calls += 1
        try:
            return send(client, command, *args, **kwargs)
        finally:
            seat.calls -= 1
            thread.is_replaced = "\nsetLocalProperties\n" in command

    JavaClient.send_command = send_command


class _Thread:
    """The JVM's end of one connection. It stays as it is until a call comes from other work."""

    def __init__(self) -> None:
        self._seat: _Seat | None = None
        self._undo = contextlib.ExitStack()
        self._switching = False
        self.is_replaced = False
        """Whether the last call put other properties in the seat's place, as PySpark's do."""

    def switch(self, work: Work | None, client: Any) -> "_Seat | None":
        if self._switching:  # The call is one of those below.
            return None
        spark = SparkContext._active_spark_context
        running = getattr(spark, "_jsc", None)  # None until Spark has started, and once it stops.
        if not running or running._gateway_client is not client:
            work = None
        self._switching = True
        try:
            seat = Jobs.of(work, spark).seats.get(self) if work else None
            if seat is None or seat is not self._seat:
                self._seat = None
                self._undo.close()
                self._seat = self._take(seat, work, spark) if work else None
            elif work and self.is_replaced:
                self._seat = self._new_seat(work, spark, in_jvm(spark).getLocalProperties())
            return self._seat
        finally:
            self._switching = False

    def _take(self, seat: "_Seat | None", work: Work, spark: Any) -> "_Seat":
        inner = in_jvm(spark)
        properties = inner.getLocalProperties()
        self._undo.callback(inner.setLocalProperties, properties)
        if (settings := work.settings.get(threading.get_ident())) and settings.spark is spark:
            properties = settings.properties
            settings.take_on(self._undo)
        if seat:
            inner.setLocalProperties(seat.properties)
            return seat
        return self._new_seat(work, spark, properties)

    def _new_seat(self, work: Work, spark: Any, properties: Any) -> "_Seat":
        inner = in_jvm(spark)
        seat = Jobs.of(work, spark).seats[self] = _Seat(work.tag, properties.clone())
        inner.setLocalProperties(seat.properties)
        inner.setInterruptOnCancel(True)
        seat.properties.putIfAbsent(_GROUP, work.tag)  # So that the JVM's own threads inherit it.
        for owner in work.lineage():
            inner.addJobTag(owner.tag)
            Jobs.of(owner, spark).watch(seat)
            if owner.cancelled:
                inner.cancelJobGroupAndFutureJobs(seat.take_own_group())
        return seat


class _Seat:
    """The local properties that one piece of work has on one thread."""

    def __init__(self, tag: str, properties: Any) -> None:
        self.tag, self.properties = tag, properties
        self.calls = 0

    def take_own_group(self) -> str:
        """Spark refuses the future jobs of a group, but not of a tag."""
        self.properties.setProperty(_GROUP, self.tag)
        return self.tag


class Jobs:
    """Those of one piece of work, on one context."""

    def __init__(self, tag: str, spark: Any) -> None:
        self.seats = WeakKeyDictionary[_Thread, _Seat]()
        self._inner = in_jvm(spark)
        self._jobs = TaggedJobs(self._inner, tag)
        self._watched, self._lock = WeakSet[_Seat](), threading.Lock()

    @classmethod
    def of(cls, work: Work, spark: Any) -> "Jobs":
        jobs: Jobs = work.servers.get(spark) or work.servers.setdefault(spark, cls(work.tag, spark))
        return jobs

    def watch(self, seat: _Seat) -> None:
        """A seat of this work, or of work within it."""
        with self._lock:
            self._watched.add(seat)

    def stop(self, *, for_good: bool) -> bool:
        with self._lock:
            seats = list(self._watched)
        calling = any(seat.calls for seat in seats)  # A call in progress may yet submit a job.
        with contextlib.suppress(*JVM_GONE):
            if self._inner.isStopped():
                return False
            refused = [seat.take_own_group() for seat in seats if for_good]
            return self._jobs.stop(refused) or calling
        return False

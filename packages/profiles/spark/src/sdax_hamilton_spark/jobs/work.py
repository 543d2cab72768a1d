"""The work of one call or one run: a tag for its Spark jobs, and the servers that they went to."""

import contextvars
import logging
import threading
import time
import uuid
from collections.abc import Iterator
from typing import Any, Protocol

from .settings import Settings

logger = logging.getLogger("sdax_hamilton")

current = contextvars.ContextVar["Work | None"]("sdax_hamilton_spark.work", default=None)

_TAG_PREFIX = "sdax-hamilton-"
TAG_PATTERN = _TAG_PREFIX + "[0-9a-f-]{36}"
CANCELLED = "The node that started this Spark work has been cancelled."

_POLL_SECONDS = 0.02
_PATIENCE_SECONDS = 60


class Server(Protocol):
    """What one piece of work has sent to one Spark driver."""

    def stop(self, *, for_good: bool) -> bool:
        """Ask its jobs to stop, and say whether any may not have yet."""


class doing:
    """A class, since `contextmanager` writes to an exception, and a frozen one refuses that."""

    def __init__(self, work: "Work | None") -> None:
        self._work = work

    def __enter__(self) -> None:
        self._token = current.set(self._work)

    def __exit__(self, *error: object) -> None:
        current.reset(self._token)


class Work:
    """Its jobs are those of the work that it is `within`, too."""

    def __init__(self, within: "Work | None") -> None:
        self.tag = f"{_TAG_PREFIX}{uuid.uuid4()}"
        self.within = within
        self.servers: dict[Any, Any] = {}
        self.settings: dict[int, Settings] = {}
        """What a thread takes on, once the work has called a classic session from it."""
        self.cancelled = False
        self.idle = threading.Event()
        self.idle.set()
        self._begun = False
        self._lock = threading.Lock()

    def lineage(self) -> Iterator["Work"]:
        work: Work | None = self
        while work:
            yield work
            work = work.within

    @property
    def has_work(self) -> bool:
        return bool(self.servers)

    def applied(self) -> "Work":
        return self

    def __enter__(self) -> None:
        with self._lock:
            if self.cancelled and not self._begun:
                raise RuntimeError("The call was cancelled before it began.")
            self._begun = True
            self.idle.clear()
        self._earlier = current.get()
        current.set(self)

    def __exit__(self, kind: object, error: BaseException | None, trace: object) -> None:
        if current.get() is self:  # A dropped coroutine is closed in some other context.
            current.set(self._earlier)
        self.idle.set()

    def finish(self) -> None:
        deadline = time.monotonic() + _PATIENCE_SECONDS
        while self.stop_once():
            if time.monotonic() > deadline:
                return logger.warning("The Spark jobs tagged %s have not stopped.", self.tag)
            time.sleep(_POLL_SECONDS)

    def cancel(self) -> None:
        with self._lock:
            self.cancelled = True
        # Again and again, since the call may be about to submit a job, or may catch the error.
        while not self.idle.is_set():
            self.stop_once()
            self.idle.wait(_POLL_SECONDS)
        self.finish()

    def stop_once(self) -> bool:
        """Ask its jobs to stop, and say whether any may not have yet."""
        servers: list[Server] = list(self.servers.values())
        return True in [server.stop(for_good=self.cancelled) for server in servers]

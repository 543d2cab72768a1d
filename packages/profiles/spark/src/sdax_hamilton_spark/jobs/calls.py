"""The `Job` of a run, and of each kind of call in it."""

import contextlib
import threading
from typing import Any

from pyspark.errors import PySparkRuntimeError
from pyspark.sql import SparkSession

from ..handles import sessions_in
from ..java import require_java
from . import classic, connect, replanning, streams, threads
from .settings import Settings
from .work import Work, current, doing


class Run(Work):
    """All that a run's nodes start, whatever their types say."""

    def __init__(self) -> None:
        super().__init__(current.get())
        classic.install()
        replanning.install()
        streams.install()
        threads.install()
        connect.install(may_connect=False)

    def suspended(self) -> contextlib.AbstractContextManager[None]:
        return doing(self.within)


class Call(Work):
    """One that stays on the loop. A `lasting` one is a resource's, and outlives the run's nodes."""

    def __init__(self, arguments: list[Any], *, lasting: bool) -> None:
        super().__init__(_callers_work() if lasting else current.get())
        self._sessions = list(sessions_in(arguments))
        classic.check_pinning()

    def __enter__(self) -> None:
        connect.install(may_connect=not self._sessions)
        super().__enter__()

    def __exit__(self, kind: object, error: BaseException | None, trace: object) -> None:
        super().__exit__(kind, error, trace)
        if isinstance(error, PySparkRuntimeError) and error.getCondition() == "JAVA_GATEWAY_EXITED":
            require_java()


class MovedCall(Call):
    """One on a thread, which takes on the settings that it would have had on the caller's."""

    def __init__(self, arguments: list[Any], *, lasting: bool) -> None:
        super().__init__(arguments, lasting=lasting)
        self._home, self._undo = threading.get_ident(), contextlib.ExitStack()
        with doing(_callers_work()):
            sessions = self._sessions = self._sessions or _default_session()
            # The classic sessions of a process share one context, so the first speaks for all.
            local = [session for session in sessions if isinstance(session, SparkSession)]
            self._classic = Settings(local[0]) if local else None
            self._remote = [Settings(session) for session in sessions if session not in local]

    def __enter__(self) -> None:
        super().__enter__()
        if (thread := threading.get_ident()) != self._home:
            if self._classic:
                self.settings[thread] = self._classic
            for settings in self._remote:
                settings.take_on(self._undo)

    def __exit__(self, kind: object, error: BaseException | None, trace: object) -> None:
        self._undo.close()
        super().__exit__(kind, error, trace)


class Planning:
    """A call of our own that only builds a plan, and so has nothing to tag or to stop."""

    has_work = False

    def __init__(self, arguments: list[Any]) -> None:
        pass

    def applied(self) -> contextlib.AbstractContextManager[None]:
        return doing(None)

    def finish(self) -> None:
        pass

    def cancel(self) -> None:
        pass


def _callers_work() -> Work | None:
    """What the run itself is part of, as when a node runs another plan."""
    work = current.get()
    return work.within if isinstance(work, Run) else work


def _default_session() -> list[Any]:
    """The one that a node would get by asking for the active session."""
    try:
        return [SparkSession.active()]
    except PySparkRuntimeError:
        return []

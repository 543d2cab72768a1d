"""What Spark keeps by thread, carried to the thread that a call is moved to."""

import contextlib
import functools
from typing import Any

from pyspark import SparkContext
from pyspark.sql import SparkSession


class Settings:
    """The current thread's, for one session. Only a classic session has local `properties`."""

    def __init__(self, session: Any) -> None:
        self._session, self._tags = session, set(session.getTags())
        self.spark = session.sparkContext if isinstance(session, SparkSession) else None
        is_running = self.spark and self.spark._jsc
        self.properties = in_jvm(self.spark).getLocalProperties().clone() if is_running else None

    def take_on(self, undo: contextlib.ExitStack) -> None:
        """All but the properties."""
        activate(self._session, undo)
        for tag in self._tags:
            self._session.addTag(tag)
            undo.callback(self._session.removeTag, tag)


def activate(session: Any, undo: contextlib.ExitStack) -> None:
    """Make `session` the active one of the current thread, which is a node's."""
    if isinstance(session, SparkSession):
        inner = session._jsparkSession
        inner.setActiveSession(inner)
        undo.callback(inner.clearActiveSession)
    else:
        local = session._active_session
        undo.callback(setattr, local, "session", getattr(local, "session", None))
        local.session = session


@functools.lru_cache(maxsize=1)
def in_jvm(spark: SparkContext) -> Any:
    return spark._jsc.sc()

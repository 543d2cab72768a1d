"""Jobs on a Connect session. Each request to execute a plan gets its caller's tags."""

import functools
import importlib
import inspect
import sys
import threading
from typing import Any
from weakref import WeakKeyDictionary

from .streams import Stream, record_starts
from .work import CANCELLED, current

_CLIENT = "pyspark.sql.connect.client.core"
_STREAMS = "pyspark.sql.connect.streaming.readwriter"


def install(*, may_connect: bool) -> None:
    """Connect is optional and slow to import, so only a call that may start a session loads it."""
    if may_connect or _CLIENT in sys.modules:
        _wrap_connect()


@functools.cache
def _wrap_connect() -> None:
    try:
        client_class = importlib.import_module(_CLIENT).SparkConnectClient
    except ImportError:
        return
    record_starts(importlib.import_module(_STREAMS).DataStreamWriter, lambda _: Stream())
    execute = client_class._execute_and_fetch_as_iterator

    @functools.wraps(execute)
    def execute_as_work(client: Any, request: Any, *args: Any, **kwargs: Any) -> Any:
        responses, work = execute(client, request, *args, **kwargs), current.get()
        if request.plan.command.HasField("streaming_query_listener_bus_command"):
            return responses  # It runs no job, and lasts for as long as anyone listens.
        for owner in work.lineage() if work else ():
            request.tags.append(owner.tag)
            operations = owner.servers.setdefault(client, _Operations(client, owner.tag))
            operations.add(responses, request.operation_id)
            # Until a call ends, it may need commands to tidy up. Its jobs are interrupted.
            if owner.cancelled and owner.idle.is_set():
                responses.close()
                raise RuntimeError(CANCELLED)
        return responses

    client_class._execute_and_fetch_as_iterator = execute_as_work


class _Operations:
    """Those of one piece of work, on one client. The server cancels their jobs as it ends them."""

    def __init__(self, client: Any, tag: str) -> None:
        self._client, self._tag = client, tag
        self._ids, self._lock = WeakKeyDictionary[Any, str](), threading.Lock()

    def add(self, responses: Any, operation_id: str) -> None:
        with self._lock:
            self._ids[responses] = operation_id

    def stop(self, *, for_good: bool) -> bool:
        if self._client.is_closed:
            return False
        with self._lock:
            states = {id_: inspect.getgeneratorstate(each) for each, id_ in self._ids.items()}
        if for_good:
            self._client.interrupt_tag(self._tag)
        else:
            for operation_id, state in states.items():
                if state != inspect.GEN_CLOSED:
                    self._client.interrupt_operation(operation_id)
        return not {inspect.GEN_CREATED, inspect.GEN_RUNNING}.isdisjoint(states.values())

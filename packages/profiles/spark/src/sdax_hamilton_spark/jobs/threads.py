"""Carries the current work to the threads and pools that a node uses, as Python does to tasks."""

import functools
import inspect
import threading
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from multiprocessing.pool import ThreadPool
from typing import Any

from sdax_hamilton_ir import qualified_name

from .work import Work, current, doing

_HANDING_OVER = {
    Future: "add_done_callback",
    ThreadPoolExecutor: "submit",
    ThreadPool: "apply_async map map_async starmap starmap_async imap imap_unordered",
}
_CALLED_LATER = {"fn", "func", "callback", "error_callback"}
# Their threads serve any caller, whichever one happened to start them.
_SERVICES = (
    "concurrent.futures.thread._worker",
    "multiprocessing.pool.worker",
    "multiprocessing.pool.Pool._handle_",
    "py4j.java_gateway.CallbackServer.run",
    "py4j.clientserver.FinalizerWorker.run",
    "pyspark.sql.connect.streaming.query.StreamingQueryListenerBus.",
)
_END = object()


@functools.cache
def install() -> None:
    for owner, methods in _HANDING_OVER.items():
        for name in methods.split():
            setattr(owner, name, _handing_over(getattr(owner, name)))
    start = threading.Thread.start

    @functools.wraps(start)
    def start_as_work(thread: Any) -> None:
        if (work := current.get()) and not _is_a_service(thread):
            thread.run = functools.partial(_run_once, work, thread, thread.run)
        start(thread)

    threading.Thread.start = start_as_work  # type: ignore[assignment, method-assign]


def _handing_over(method: Callable[..., Any]) -> Callable[..., Any]:
    signature, draws_later = inspect.signature(method), method.__name__.startswith("imap")

    @functools.wraps(method)
    def hand_over(*args: Any, **kwargs: Any) -> Any:
        if (work := current.get()) is None:
            return method(*args, **kwargs)
        call = signature.bind(*args, **kwargs)
        for name, given in call.arguments.items():
            if name in _CALLED_LATER and given is not None:
                call.arguments[name] = functools.partial(_called, work, given)
            elif name == "iterable" and draws_later:
                call.arguments[name] = _drawn(work, given)
        return method(*call.args, **call.kwargs)

    return hand_over


def _called(work: Work, function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
    with doing(work):
        return function(*args, **kwargs)


def _drawn(work: Work, iterable: Iterable[Any]) -> Iterator[Any]:
    items = _called(work, iter, iterable)
    while (item := _called(work, next, items, _END)) is not _END:
        yield item


def _is_a_service(thread: Any) -> bool:
    code = getattr(thread, "_target", None) or thread.run
    return qualified_name(code).startswith(_SERVICES)


def _run_once(work: Work, thread: Any, run: Callable[[], None]) -> None:
    vars(thread).pop("run", None)  # Or the two would keep each other alive.
    _called(work, run)

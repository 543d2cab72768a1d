"""Carries the current work to the threads and pools that a node uses, as Python does to tasks."""

import functools
import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from multiprocessing.pool import ThreadPool
from typing import Any

from sdax_hamilton_ir import qualified_name

from .work import Work, current, doing

_HANDING_OVER = {
    ThreadPoolExecutor: "submit",
    ThreadPool: "apply_async map map_async starmap starmap_async imap imap_unordered",
}
# Their threads serve any caller, whichever one happened to start them.
_SERVICES = (
    "concurrent.futures.thread._worker",
    "multiprocessing.pool.worker",
    "multiprocessing.pool.Pool._handle_",
    "py4j.java_gateway.CallbackServer.run",
    "py4j.clientserver.FinalizerWorker.run",
)


@functools.cache
def install() -> None:
    for pool, methods in _HANDING_OVER.items():
        for name in methods.split():
            setattr(pool, name, _handing_over(getattr(pool, name)))
    start = threading.Thread.start

    @functools.wraps(start)
    def start_as_work(thread: Any) -> None:
        if (work := current.get()) and not _is_a_service(thread):
            thread.run = functools.partial(_run_once, work, thread, thread.run)
        start(thread)

    threading.Thread.start = start_as_work  # type: ignore[assignment, method-assign]


def _handing_over(method: Callable[..., Any]) -> Callable[..., Any]:
    @functools.wraps(method)
    def hand_over(pool: Any, /, *args: Any, **kwargs: Any) -> Any:
        if work := current.get():
            if args:
                args = doing(work)(args[0]), *args[1:]
            elif "func" in kwargs:
                kwargs["func"] = doing(work)(kwargs["func"])
        return method(pool, *args, **kwargs)

    return hand_over


def _is_a_service(thread: Any) -> bool:
    code = getattr(thread, "_target", None) or thread.run
    return qualified_name(code).startswith(_SERVICES)


def _run_once(work: Work, thread: Any, run: Callable[[], None]) -> None:
    vars(thread).pop("run", None)  # Or the two would keep each other alive.
    with doing(work):
        run()

"""The phases of a run: start, finish the nodes, clean up, and conclude."""

import asyncio
import contextvars
from collections.abc import Coroutine
from typing import Any

from .cleanup import clean_up
from .jobs import end_jobs
from .state import Run, Scope
from .tasks import outlast, spawn

Paused = tuple[Coroutine[Any, Any, None], contextvars.Context]


async def _forward(scope: Scope, taken: list[Any], suspends: bool) -> None:
    run = scope.run
    try:
        if suspends:
            await scope.enter_task()
        run.values = await scope.routine.function(scope, taken)
    except BaseException as error:
        run.task = None
        scope.fail(error)
    run.task = scope.slots = None


def start(scope: Scope, taken: list[Any], suspends: bool) -> Paused | None:
    """Run nodes on this stack, with no loop or task, until they are done or need one."""
    nodes, context = _forward(scope, taken, suspends), contextvars.copy_context()
    return (nodes, context) if context.run(next, nodes.__await__(), False) else None


async def finish_nodes(scope: Scope, paused: Paused) -> None:
    """In a task of their own, nodes are cancelled just once, however often the caller is."""
    task = spawn(*paused)
    if not task.done():
        await outlast(task, scope.run.cancel)


class InUse:
    """Records how the body of `open()` ends. A resource that crashes meanwhile cancels it."""

    def __init__(self, run: Run, task: asyncio.Task[Any]) -> None:
        self._run, self._task, self._cancels = run, task, task.cancelling()

    def __enter__(self) -> None:
        self._run.task = self._task

    def __exit__(self, kind: object, error: BaseException | None, trace: object) -> bool:
        run = self._run
        run.task = None
        only_ours = run.stopping and self._task.uncancel() <= self._cancels
        if isinstance(error, asyncio.CancelledError):
            if not only_ours:
                run.cancel(error)
        elif error is not None:
            run.fail(error)
        return True


async def finish(scope: Scope, paused: Paused | None) -> None:
    run = scope.run
    if paused:
        await finish_nodes(scope, paused)
    if scope.held or scope.stragglers:
        scope.inline = False
        if run.jobs:
            await end_jobs(run, for_good=False)
        await clean_up(scope, run.cancel)
    if run.jobs:
        await end_jobs(run, for_good=bool(run.errors))
    for lane in (run.lanes or {}).values():
        lane.close()


def conclude(scope: Scope) -> dict[str, Any]:
    """The outputs, or else the run's failure, raised."""
    run = scope.run
    if run.errors:
        raise run.verdict(scope.routine.namespace)
    values, run.values = run.values, None
    if values is None:
        raise asyncio.CancelledError
    return values

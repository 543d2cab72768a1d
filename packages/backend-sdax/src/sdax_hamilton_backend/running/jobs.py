"""A profile's jobs: doing work within one, and stopping it without holding up the loop."""

import contextlib
import contextvars
import logging
from collections.abc import Awaitable, Callable, Sequence
from typing import Any, TypeVar

from sdax_hamilton_ir import Job, RunJob

from .state import Run, Scope
from .tasks import outlast, spawn
from .threads import Lane

logger = logging.getLogger("sdax_hamilton")

T = TypeVar("T")


async def within(job: Job, function: Callable[..., Awaitable[T]], *arguments: Any) -> T:
    with job.applied():
        return await function(*arguments)


async def run_as_jobs(
    makers: Sequence[Callable[[], RunJob]],
    nodes: Callable[[Scope, list[Any]], Awaitable[T]],
    scope: Scope,
    taken: list[Any],
) -> T:
    await scope.enter_task()
    scope.run.jobs = [make() for make in makers]
    with contextlib.ExitStack() as stack:
        for job in scope.run.jobs:
            stack.enter_context(job.applied())
        scope.context = contextvars.copy_context()
        return await nodes(scope, taken)


async def end_jobs(run: Run, *, for_good: bool) -> None:
    for job in run.jobs:
        if for_good or job.has_work:
            await outlast(spawn(_on_a_thread(job.cancel if for_good else job.finish)), run.cancel)


async def cancel_job(job: Job) -> None:
    await _on_a_thread(job.cancel)


async def _on_a_thread(stop: Callable[[], None]) -> None:
    with contextlib.closing(Lane()) as lane:
        try:
            raised = await (await lane.start(stop))
        except RuntimeError as no_thread:
            raised = [no_thread]
    if raised:
        logger.warning("A job could not be cancelled: %s.", type(raised.pop()).__name__)

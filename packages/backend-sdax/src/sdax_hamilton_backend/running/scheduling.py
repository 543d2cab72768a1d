"""Regions on SDAX. What we do to avoid its faults is all here, or starts from here.

We use only `pre_execute`, add tasks in order, and keep retries and timeouts to ourselves. A
callback never raises anything but CancelledError, which makes SDAX skip its dependents.
"""

import asyncio
import contextvars
import functools
import types
from collections.abc import Callable, Coroutine, Generator, Mapping, Sequence
from typing import Any

from sdax import AsyncDagTaskProcessor, AsyncTask, TaskFunction

from .state import Scope

Callback = Callable[[Scope], Coroutine[Any, Any, None]]
Edges = Sequence[Sequence[int]]

_LEVELS_PER_PAUSE = 16  # Eager tasks that never wait start each other, deeper and deeper.


def middle(callbacks: Sequence[Callback], edges: Edges) -> Callback:
    """Schedule every region but the first and the last, which need no scheduling."""
    builder = AsyncDagTaskProcessor.builder()
    depths = [0]
    for index in range(1, len(edges) - 1):
        depths.append(1 + max(depths[parent] for parent in edges[index]))
        callback = callbacks[index]
        if depths[index] % _LEVELS_PER_PAUSE == 0:
            callback = functools.partial(_after_pause, callback)
        task = AsyncTask(index, pre_execute=TaskFunction(callback))
        builder.add_task(task, depends_on=tuple(parent for parent in edges[index] if parent))
    processor = builder.build()

    async def run_middle(scope: Scope) -> None:
        scope.regions_left = len(edges) - 2
        await processor.open(scope).run_next()
        if scope.regions_left:
            raise asyncio.CancelledError

    return run_middle


async def _after_pause(callback: Callback, scope: Scope) -> None:
    await asyncio.sleep(0)
    await callback(scope)


def forward(namespace: Mapping[str, Any], titles: Sequence[str], edges: Edges) -> Callback:
    """Schedule the generated functions that will be in `namespace` under `titles`."""
    callbacks = [
        functools.partial(_run_region, namespace, title, len(parents) > 1)
        for title, parents in zip(titles, edges, strict=True)
    ]
    return middle(callbacks, edges)


async def _run_region(namespace: Mapping[str, Any], title: str, joins: bool, scope: Scope) -> None:
    if not scope.run.stopping:
        try:
            region = namespace[title](scope)
            # A join would inherit the context of whichever parent happened to end last.
            await (_within(scope.context.copy(), region) if joins else region)
        except BaseException as error:
            scope.fail(error)
    if scope.run.stopping:
        raise asyncio.CancelledError
    scope.regions_left -= 1


@types.coroutine
def _within(
    context: contextvars.Context, coroutine: Coroutine[Any, Any, None]
) -> Generator[Any, None, None]:
    try:
        awaited = context.run(coroutine.send, None)
        while True:
            thrown: list[BaseException] = []
            try:
                yield awaited
            except BaseException as error:
                thrown.append(error)
            awaited = (
                context.run(coroutine.throw, thrown.pop())
                if thrown
                else context.run(coroutine.send, None)
            )
    except StopIteration:
        return

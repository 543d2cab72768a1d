"""Releasing all that a scope holds: dependents first, and whatever happens meanwhile."""

import asyncio
import functools
from collections.abc import Callable, Sequence

from . import scheduling
from .state import Scope
from .tasks import ended, outlast, spawn


def schedule(names: Sequence[Sequence[str]], edges: scheduling.Edges) -> scheduling.Callback:
    """`names` are the resources of each region, in the order of their release."""
    callbacks = [functools.partial(_release_region, region) for region in names]
    middle = scheduling.middle(callbacks, edges) if len(names) > 1 else None

    async def release_all(scope: Scope) -> None:
        scope.cleaner = asyncio.current_task()
        while scope.stragglers:
            with scope.run.in_release(scope.stragglers[-1]):
                await ended(scope.stragglers[-1])
            scope.stragglers.pop()
        await callbacks[0](scope)
        if middle:
            await middle(scope)
            await callbacks[-1](scope)

    return release_all


async def _release_region(names: Sequence[str], scope: Scope) -> None:
    for name in names:
        if not scope.held or name not in scope.held:
            continue
        if scope.cleaner and scope.cleaner.cancelling():
            raise asyncio.CancelledError  # SDAX is about to cancel us, so wait for the next round.
        held = scope.held.pop(name)
        await held.release(scope.told, functools.partial(_release_failed, scope))
        held.close()
    scope.regions_left -= 1


def _release_failed(scope: Scope, error: BaseException) -> None:
    if scope.told is None:
        scope.told = error
    scope.run.fail(error)


async def clean_up(scope: Scope, on_cancel: Callable[[BaseException], None]) -> None:
    """The commit point. A closing loop cancels every task, so repeat until nothing is left."""
    scope.committed, scope.told = True, scope.run.error
    while scope.held or scope.stragglers:
        task = spawn(scope.routine.release_all(scope))
        await outlast(task, on_cancel)
        if not task.cancelled():
            task.result()
    scope.told = scope.cleaner = None

"""Starting tasks, and waiting for them without passing cancellation on."""

import asyncio
import contextlib
import contextvars
import sys
from collections.abc import Callable, Coroutine
from typing import Any, TypeVar

T = TypeVar("T")


def spawn(
    coroutine: Coroutine[Any, Any, T], context: contextvars.Context | None = None
) -> asyncio.Task[T]:
    """Start a task, at once where Python can. One that never waits then skips the loop."""
    loop = asyncio.get_running_loop()
    if sys.version_info >= (3, 12) and loop.get_task_factory() is None:
        return asyncio.Task(coroutine, loop=loop, context=context, eager_start=True)
    return loop.create_task(coroutine, context=context)


async def ended(future: asyncio.Future[Any], seconds: float | None = None) -> None:
    """Wait until `future` is done, or for `seconds`. Cancelling the wait leaves it alone."""
    if future.done():
        return
    loop = future.get_loop()
    waiter = loop.create_future()

    def wake(_: object) -> None:
        if not waiter.done():
            waiter.set_result(None)

    future.add_done_callback(wake)
    timer = loop.call_later(seconds, wake, None) if seconds else None
    try:
        await waiter
    finally:
        future.remove_done_callback(wake)
        if timer:
            timer.cancel()


async def outlast(future: asyncio.Future[Any], on_cancel: Callable[[BaseException], None]) -> None:
    """Wait until `future` is done, whatever happens. `on_cancel` hears of the first attempt."""
    try:
        return await ended(future)
    except asyncio.CancelledError as error:
        on_cancel(error)
    # A cancelled anyio scope would cancel us again on every turn of the loop.
    anyio = sys.modules.get("anyio")
    with anyio.CancelScope(shield=True) if anyio else contextlib.nullcontext():
        while not future.done():
            with contextlib.suppress(asyncio.CancelledError):
                await ended(future)


async def uninterrupted(coroutine: Coroutine[Any, Any, T]) -> T:
    """Run a coroutine to its end, and only then give way to a cancellation."""
    cancelled: list[bool] = []
    tasks = [spawn(coroutine)]
    await outlast(tasks[0], lambda _: cancelled.append(True))
    result = tasks.pop().result()  # A local would tie its exception to this frame, in a cycle.
    if cancelled:
        raise asyncio.CancelledError
    return result

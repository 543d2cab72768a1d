"""Calls under a policy: attempts, their deadlines, their threads and the waits between them."""

import asyncio
import contextvars
import functools
import inspect
import logging
import random
from collections.abc import Awaitable, Callable
from types import CoroutineType
from typing import Any

from sdax import RetryableException

from sdax_hamilton_ir import MISSING, Job, Mode, Policy

from .sites import Site
from .state import Scope
from .tasks import ended
from .threads import Lane

logger = logging.getLogger("sdax_hamilton")

_RETRYABLE = (TimeoutError, ConnectionError, RetryableException)


class Caller:
    """Makes one call at a time, on the loop or on `lane`, and keeps its result in `value`.

    The result is kept even if it comes too late, so that a resource can still be released.
    """

    value: Any = MISSING
    started = False
    job: Callable[[], Job] | None = None
    straggler: asyncio.Future[Any] | None = None

    def __init__(self, site: Site, scope: Scope, lane: Lane | None) -> None:
        self.site = site
        self.scope = scope
        self.lane = lane
        self.is_async = site.function.mode is Mode.ASYNC
        self.context = contextvars.copy_context() if lane else None

    def bind(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Callable[[], Any]:
        if job := self.site.node.job:
            self.job = functools.partial(job.target, [*args, *kwargs.values()])
        return functools.partial(self.site.function.target, *args, **kwargs)

    async def attempt(self, function: Callable[[], Any]) -> None:
        """Call `function` once. The deadline starts when its thread is free."""
        running = await self._start_on_thread(function) if self.lane else None
        if (seconds := self.site.policy.timeout) is None:
            return await self.complete(function, running)
        try:
            async with asyncio.timeout(seconds) as deadline:
                await self.complete(function, running)
        except TimeoutError as error:
            if deadline.expired() and not error.args:
                error.args = (f"The call took longer than its timeout of {seconds} s.",)
            raise
        if deadline.expired():
            raise TimeoutError(f"The call ignored its timeout of {seconds} s.")

    async def complete(
        self, function: Callable[[], Any], running: Callable[[], Awaitable[None]] | None
    ) -> None:
        if running:
            await running()
        else:
            self.started = True
            self.value = function()
        if type(self.value) is CoroutineType or (self.is_async and inspect.isawaitable(self.value)):
            pending, self.value = self.value, MISSING
            if self.scope.run.inline and type(pending) is CoroutineType:
                await self.scope.run.enter_task_for(pending)
            self.value = await pending

    async def _start_on_thread(self, function: Callable[[], Any]) -> Callable[[], Awaitable[None]]:
        assert self.lane and self.context is not None
        await self.drain()
        job = self.job() if self.job else None

        def work() -> None:
            self.value = job.run(function) if job else function()

        done = await self.lane.start(functools.partial(self.context.run, work))
        self.started = True
        return functools.partial(self._join, done, job)

    async def _join(self, done: asyncio.Future[list[BaseException]], job: Job | None) -> None:
        try:
            await ended(done)
        except asyncio.CancelledError:
            done.add_done_callback(lambda _: self.drop_late_coroutine())
            self.straggler = asyncio.ensure_future(_stop(job, done)) if job else done
            if job or self.site.waited_for:
                self.scope.wait_for(self.straggler)
            raise
        if raised := done.result():
            raise raised.pop()

    async def drain(self) -> None:
        """Wait for an attempt that outlived its deadline."""
        if self.straggler:
            await ended(self.straggler)
            self.straggler = None

    def drop_late_coroutine(self) -> None:
        """One that a thread returns too late is never started, so it has acquired nothing."""
        if type(self.value) is CoroutineType:
            self.value.close()
            self.value = MISSING

    def close(self) -> None:
        self.drop_late_coroutine()
        self.value = MISSING
        if self.lane and not self.lane.shared:
            self.lane.close()


async def _stop(job: Job, done: asyncio.Future[Any]) -> None:
    lane = Lane()
    try:
        for error in await (await lane.start(job.cancel)):
            logger.warning("A job could not be cancelled: %s.", type(error).__name__)
    finally:
        lane.close()
        await ended(done)


async def call(site: Site, scope: Scope, /, *args: Any, **kwargs: Any) -> Any:
    caller = Caller(site, scope, site.lane(scope))
    try:
        await retrying(site, scope, functools.partial(caller.attempt, caller.bind(args, kwargs)))
        return caller.value
    finally:
        caller.close()


async def retrying(
    site: Site,
    scope: Scope,
    attempt: Callable[[], Awaitable[None]],
    between: Callable[[BaseException], Awaitable[None]] | None = None,
    *,
    releasing: bool = False,
) -> None:
    """Repeat `attempt` as the policy allows. `between` undoes one that failed.

    Only a release is retried once the run is stopping.
    """
    policy, run = site.policy, scope.run
    for retry in range(policy.retries + 1):
        try:
            return await attempt()
        except BaseException as error:
            if scope.attempts is None:
                scope.attempts = {}
            scope.attempts[site.subject] = which = f"attempt {retry + 1} of {policy.retries + 1}"
            if retry == policy.retries or not _is_retryable(error, policy):
                raise
            if run.stopping and not releasing:
                raise
            if between:
                await between(error)
            kind = type(error).__name__
        delay = policy.delay(retry) * random.uniform(0.5, 1.0)
        logger.warning("Retrying %s in %.3g s: %s in %s.", site.subject, delay, kind, which)
        if run.audience:
            run.audience.tell("retry", scope, site.node.name, delay, kind, retry + 1)
        await asyncio.sleep(delay)
        if run.stopping and not releasing:
            raise asyncio.CancelledError
        scope.attempts[site.subject] = f"attempt {retry + 2} of {policy.retries + 1}"


def _is_retryable(error: BaseException, policy: Policy) -> bool:
    kinds = _RETRYABLE if policy.exceptions is None else policy.exceptions
    if isinstance(error, BaseExceptionGroup) and not isinstance(error, kinds):
        return all(_is_retryable(part, policy) for part in error.exceptions)
    return isinstance(error, kinds)

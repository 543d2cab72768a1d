"""Calls under a policy: attempts, their deadlines, their threads and the waits between them."""

import asyncio
import contextlib
import contextvars
import functools
import inspect
import logging
import math
import random
import time
from collections.abc import Awaitable, Callable
from types import CoroutineType
from typing import Any

from sdax import RetryableException

from sdax_hamilton_ir import MISSING, Job, Mode, Policy

from .jobs import cancel_job, within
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
    latest_job: Job | None = None
    cancels_jobs = True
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

    def next_job(self) -> Job | None:
        self.latest_job = self.job() if self.job else None
        return self.latest_job

    def attempt(self, function: Callable[[], Any]) -> Awaitable[None]:
        """Call `function` once. The deadline starts when its thread is free."""
        if self.job:
            return self._attempt_as_job(function)
        if self.lane or self.site.policy.timeout:
            return self._attempt_under_policy(function, None)
        return self.complete(function)

    async def _attempt_as_job(self, function: Callable[[], Any]) -> None:
        await self.drain()
        job = self.next_job()
        try:
            await self._attempt_under_policy(function, job)
        except GeneratorExit:
            raise
        except BaseException as error:
            if job and (self.cancels_jobs or not isinstance(error, asyncio.CancelledError)):
                self.straggler = asyncio.ensure_future(_stop(job, self.straggler))
                self.scope.wait_for(self.straggler)
            raise

    async def _attempt_under_policy(self, function: Callable[[], Any], job: Job | None) -> None:
        seconds = self.site.policy.timeout
        if self.lane:
            spent = await self._call_on_thread(function, job)
            if not (self.is_async or type(self.value) is CoroutineType):
                return
            seconds = seconds and seconds - spent
        complete = functools.partial(within, job, self.complete) if job else self.complete
        if seconds is None:
            return await complete(function)
        clock = asyncio.get_running_loop().time
        due = clock() + seconds
        try:
            async with asyncio.timeout_at(due) as deadline:
                await complete(function)
        except TimeoutError as error:
            if deadline.expired() and not error.args:
                error.args = (self._too_long(),)
            raise
        if deadline.expired() or clock() > due:  # It swallowed the timer, or blocked the loop.
            raise TimeoutError(self._too_long())

    def _too_long(self) -> str:
        return f"The call took longer than its timeout of {self.site.policy.timeout} s."

    async def complete(self, function: Callable[[], Any]) -> None:
        """The part of a call that happens on the loop."""
        if not self.lane:
            self.started = True
            self.value = function()
        if type(self.value) is CoroutineType or (self.is_async and inspect.isawaitable(self.value)):
            pending, self.value = self.value, MISSING
            if self.scope.inline and type(pending) is CoroutineType:
                await self.scope.enter_task_for(pending)
            self.value = await pending

    async def _call_on_thread(self, function: Callable[[], Any], job: Job | None) -> float:
        """Gives the seconds taken. The thread times itself, since a busy loop hears late."""
        assert self.lane and self.context is not None
        await self.drain()
        seconds, spent = self.site.policy.timeout, math.inf

        def work() -> None:
            nonlocal spent
            start = time.perf_counter()
            try:
                with job.applied() if job else contextlib.nullcontext():
                    self.value = function()
            finally:
                spent = time.perf_counter() - start

        done = await self.lane.start(functools.partial(self.context.run, work))
        self.started = True
        try:
            await ended(done, seconds)
            if seconds and spent > seconds:
                raise TimeoutError(self._too_long())
            await ended(done)
        except (asyncio.CancelledError, TimeoutError):
            self._leave_running(done)
            raise
        if raised := done.result():
            raise raised.pop()
        return spent

    def _leave_running(self, done: asyncio.Future[Any]) -> None:
        done.add_done_callback(self._ended_late)
        self.straggler = done
        if self.site.waited_for:
            self.scope.wait_for(done)

    def _ended_late(self, done: asyncio.Future[list[BaseException]]) -> None:
        self.drop_late_coroutine()
        if not done.cancelled():
            done.result().clear()  # The traceback of what it raised leads back to this list.

    async def drain(self) -> None:
        """Wait for an attempt that outlived its deadline."""
        if self.straggler:
            await ended(self.straggler)
            self.drop_late_coroutine()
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


async def _stop(job: Job, on_thread: asyncio.Future[Any] | None) -> None:
    try:
        await cancel_job(job)
    finally:
        if on_thread:
            await ended(on_thread)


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

"""Rewrites a plan so that each of its functions reports to the current trial and takes its faults.

A fault never keeps a user's cleanup from running: an acquisition fails before it has opened
anything, and a release after it has done its work.
"""

import asyncio
import contextlib
import inspect
import threading
import time
import weakref
from collections.abc import AsyncIterator, Callable, Coroutine, Iterator
from typing import Any

from attrs import evolve

from sdax_hamilton_ir import (
    MISSING,
    Acquisition,
    Binding,
    FanOut,
    Function,
    Graph,
    Mode,
    Node,
    Ownership,
    Plan,
    Policy,
    Ref,
    types,
)

from ..oracle import fan_outs_around
from .faults import Kind, Site
from .trials import NOT_YET, Call, Trial, current

WRONG = type("WrongType", (), {})()
SHORT_TIMEOUT = 0.002
_ITEM = "sdax_hamilton_item"


def with_probes(plan: Plan, hurried: Site | None = None) -> Plan:
    """No retry waits, and the timeout of `hurried` is short.

    Each fan-out gains a node that numbers its items, so that a probe knows which item it is in.
    """
    around, nodes = fan_outs_around(plan), []
    for node in plan.graph.nodes:
        item = [Binding(_ITEM, Ref(f"{_ITEM} of {name}")) for name in around[node.name][-1:]]
        nodes.append(evolve(_probed(node, hurried), bindings=(*node.bindings, *item)))
        if isinstance(node.operation, FanOut):
            bindings = (Binding("_", Ref(node.name)), *item)
            nodes.append(Node(f"{_ITEM} of {node.name}", types.ANY, Function.of(_number), bindings))
    return evolve(plan, graph=Graph(tuple(nodes), plan.graph.config))


def _number(**given: Any) -> tuple[int, ...]:
    return (*given.get(_ITEM, ()), next(current.get().serials))


def _probed(node: Node, hurried: Site | None) -> Node:
    def quick(policy: Policy, *, releasing: bool) -> Policy:
        hurry = hurried and (hurried.node, hurried.releasing) == (node.name, releasing)
        return evolve(policy, initial_delay=0, timeout=SHORT_TIMEOUT if hurry else policy.timeout)

    def probe(*args: Any, **kwargs: Any) -> Any:
        item = kwargs.pop(_ITEM, ())
        return kind(
            node, current.get(), item, lambda: node.function.target(*args, **kwargs)
        ).start()

    def release_probe(outcome: Acquisition[Any]) -> Any:
        return _ShutdownProbe(node, current.get(), outcome).start()

    ownership = node.ownership
    managed = ownership and ownership.managed
    kind = _ManagerProbe if managed else _FanOutProbe if type(node.operation) is FanOut else _Probe
    if ownership and (shutdown := ownership.shutdown):
        function = evolve(shutdown.function, target=release_probe)
        policy = quick(shutdown.policy, releasing=True)
        ownership = Ownership(evolve(shutdown, function=function, policy=policy))
    function, policy = evolve(node.function, target=probe), quick(node.policy, releasing=False)
    return evolve(node, function=function, policy=policy, ownership=ownership)


class _Probe:
    """One call. It gives a coroutine only if the user's function does, or might have."""

    call: Call

    def __init__(
        self, node: Node, trial: Trial, item: tuple[int, ...], work: Callable[[], Any]
    ) -> None:
        self.node, self.trial, self.item, self.work = node, trial, item, work
        self.mode, self.policy = node.function.mode, node.policy

    def start(self) -> Any:
        if self.mode is Mode.ASYNC:
            return self._start_later()
        self.begin()
        with self.ending_if_failed():
            if self.call.fault is Kind.TIMEOUT and self.mode is Mode.WRAPPED:
                return self._hand_over(self.do_slowly())
            result = self.do()
            return self._hand_over(result) if inspect.iscoroutine(result) else self.finish(result)

    def _hand_over(self, pending: Coroutine[Any, Any, Any]) -> Coroutine[Any, Any, Any]:
        """A run that is stopping need not start the coroutine, and then the call is over."""
        self.trial.end(self.call, asyncio.CancelledError())
        resumed = self.resume(pending)
        weakref.finalize(resumed, pending.close)
        return resumed

    async def _start_later(self) -> Any:
        self.begin()
        return await self.resume(self.do_slowly())

    def begin(self) -> None:
        self.call = self.trial.begin(self.node.name, self.item)

    def do(self) -> Any:
        if self.call.fault is Kind.TIMEOUT:
            self.overrun()
        if self.call.fault is not Kind.LATE_ERROR:
            self.inject()
        return WRONG if self.call.fault is Kind.WRONG_TYPE else self.work()

    async def do_slowly(self) -> Any:
        if self.call.fault is Kind.STALL and not self.node.ownership:
            return await self._cancel_at_first_wait()
        if self.call.fault in (Kind.TIMEOUT, Kind.STALL):
            await self.trial.stall(self.call)
        return await self._do_and_wait()

    async def _cancel_at_first_wait(self) -> Any:
        """A fake's wait may be over before a cancellation gets to it, so hold one ready."""
        with contextlib.suppress(asyncio.CancelledError):
            await self.trial.stall(self.call)
        task = asyncio.current_task()
        assert task
        task.uncancel()
        task.cancel()
        try:
            return await self._do_and_wait()
        finally:
            await asyncio.sleep(0)  # Takes the cancellation, if the work never waited.

    async def _do_and_wait(self) -> Any:
        result = self.do()
        awaitable = self.mode is Mode.ASYNC and inspect.isawaitable(result)
        return await result if awaitable or inspect.iscoroutine(result) else result

    async def resume(self, pending: Coroutine[Any, Any, Any]) -> Any:
        self.call.ended = NOT_YET
        with self.ending_if_failed():
            return self.finish(await pending)

    def finish(self, result: Any) -> Any:
        self.inject()
        self.call.value = result
        self.trial.end(self.call)
        return result

    def overrun(self) -> None:
        if threading.get_ident() != self.trial.loop_thread:
            time.sleep(3 * SHORT_TIMEOUT)

    def inject(self) -> None:
        self.trial.inject(self.call, *(self.policy.exceptions or ())[:1])

    @contextlib.contextmanager
    def ending_if_failed(self) -> Iterator[None]:
        try:
            yield
        except BaseException as error:
            self.trial.end(self.call, error)
            raise


class _FanOutProbe(_Probe):
    """Drawing the items is a second call, which lasts until the generator ends or is closed."""

    def finish(self, result: Any) -> Any:
        self.trial.end(self.call)
        return self._relay_slowly(result) if hasattr(result, "__aiter__") else self._relay(result)

    def _relay(self, items: Any) -> Iterator[Any]:
        self.begin()
        with self.trial.ending(self.call):
            yield from items
            self.inject()

    async def _relay_slowly(self, items: Any) -> AsyncIterator[Any]:
        self.begin()
        with self.trial.ending(self.call):
            async with contextlib.AsyncExitStack() as stack:
                if hasattr(items, "aclose"):
                    stack.push_async_callback(items.aclose)
                async for item in items:
                    yield item
            self.inject()


class _ManagerProbe(_Probe):
    """Stands in for a context manager. Entering it is the call."""

    def start(self) -> Any:
        self._manager = manager = self.work()
        self.work = manager.__enter__ if self.mode is Mode.SYNC else manager.__aenter__
        return self

    def __enter__(self) -> Any:
        return super().start()

    async def __aenter__(self) -> Any:
        return await self._start_later()

    def __exit__(self, kind: Any, error: BaseException | None, trace: Any) -> None:
        with self._releasing(error):
            self._manager.__exit__(kind, error, trace)

    async def __aexit__(self, kind: Any, error: BaseException | None, trace: Any) -> None:
        with self._releasing(error):
            await self._manager.__aexit__(kind, error, trace)

    @contextlib.contextmanager
    def _releasing(self, error: BaseException | None) -> Iterator[None]:
        release = self.trial.begin(self.node.name, self.item, releasing=True)
        release.told = error
        self.call.releases.append(release)
        with self.trial.ending(release):
            yield
            self.trial.inject(release)


class _ShutdownProbe(_Probe):
    def __init__(self, node: Node, trial: Trial, outcome: Acquisition[Any]) -> None:
        shutdown = node.ownership and node.ownership.shutdown
        assert shutdown
        self._outcome = outcome
        self._value = outcome.raw_value if outcome.has_value else MISSING
        passed = Acquisition[Any](error=outcome.error) if self._value is WRONG else outcome
        super().__init__(node, trial, (), lambda: shutdown.function.target(passed))
        self.mode, self.policy = shutdown.function.mode, shutdown.policy

    def begin(self) -> None:
        with self.trial.lock:
            acquired = self._acquisition()
            item = acquired.item if acquired else ()
            self.call = self.trial.begin(self.node.name, item, releasing=True)
            self.call.told, self.call.outcome = self._outcome.error, self._outcome
            if acquired:
                acquired.releases.append(self.call)
            else:
                self.trial.complaints.append(f"{self.node.name!r} was released, but not acquired")

    def _acquisition(self) -> Call | None:
        """A shutdown is given only a value, so that has to say which call it is for."""
        alike = [
            call
            for call in self.trial.calls
            if (call.site.node, call.site.releasing) == (self.node.name, False)
            and call.value is self._value
        ]
        retried = [c for c in alike if c.releases and c.releases[0].outcome is self._outcome]
        unreleased = [call for call in alike if not call.releases]
        if not retried and len({call.item for call in unreleased}) > 1:
            for call in unreleased:
                call.confusable = True
        return next(iter(retried or unreleased or alike), None)

    def do(self) -> Any:
        if self.call.fault is Kind.TIMEOUT:
            self.overrun()
        return self.work()

    async def do_slowly(self) -> Any:
        if inspect.isawaitable(result := self.work()):
            await result
        if self.call.fault is Kind.TIMEOUT:
            await self.trial.stall(self.call)

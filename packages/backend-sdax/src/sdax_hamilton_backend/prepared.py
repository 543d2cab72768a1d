"""A compiled plan, and the three ways to run it."""

import asyncio
import contextlib
from collections.abc import AsyncIterator, Coroutine, Iterable, Mapping
from typing import Any

from sdax_hamilton_ir import GraphError, Plan, check_escapes

from .compiling.program import Program
from .running import lifecycle
from .running.observing import Audience, Observer, Watch, watching
from .running.signals import Interruptions
from .running.state import Run, Scope

Supplied = Mapping[str, Any] | None

_NOTHING: dict[str, Any] = {}


class PreparedPlan:
    """An immutable plan. It may run many times at once, and each run has its own state."""

    __slots__ = ("__weakref__", "_escapes", "_observers", "_plan", "_program")

    def __init__(self, plan: Plan, observers: Iterable[Observer] = ()) -> None:
        self._plan = plan
        self._observers = tuple(observers)
        self._escapes = tuple(check_escapes(plan))
        self._program = Program(plan, observed=bool(self._observers))

    @property
    def ir(self) -> Plan:
        return self._plan

    @property
    def outputs(self) -> tuple[str, ...]:
        return self._plan.outputs

    @property
    def required_inputs(self) -> frozenset[str]:
        return frozenset(wanted.name for wanted in self._plan.inputs if wanted.required)

    @property
    def override_nodes(self) -> frozenset[str]:
        return frozenset(wanted.name for wanted in self._plan.overrides)

    def explain(self) -> str:
        """The regions and the generated code, as text to read."""
        return self._program.explain()

    def __repr__(self) -> str:
        return f"<PreparedPlan of {len(self._plan.graph.nodes)} nodes for {list(self.outputs)}>"

    def _repr_mimebundle_(self, **_: object) -> Mapping[str, object]:
        from sdax_hamilton_ir.tooling import notebook_view

        return notebook_view(self._plan)

    async def execute(
        self, *, inputs: Supplied = None, overrides: Supplied = None
    ) -> dict[str, Any]:
        """Run the nodes, release every resource, and return the outputs by name."""
        if self._escapes:
            raise GraphError(self._escapes)
        scope, taken = self._admit(inputs, overrides)
        if not self._observers:
            paused = lifecycle.start(scope, taken, self._program.suspends)
            if paused or scope.held:
                await lifecycle.finish(scope, paused)
            return lifecycle.conclude(scope)
        with Watch(scope, "run"):
            await lifecycle.finish(scope, lifecycle.start(scope, taken, self._program.suspends))
            return lifecycle.conclude(scope)

    @contextlib.asynccontextmanager
    async def open(
        self, *, inputs: Supplied = None, overrides: Supplied = None
    ) -> AsyncIterator[dict[str, Any]]:
        """Run the nodes and give the outputs. Resources stay open until the block ends."""
        scope, taken = self._admit(inputs, overrides)
        run = scope.run
        run.caller = asyncio.current_task()
        assert run.caller
        with watching(scope, "run"):
            if paused := lifecycle.start(scope, taken, self._program.suspends):
                await lifecycle.finish_nodes(scope, paused)
            if run.values is not None and not run.errors:
                with lifecycle.InUse(run, run.caller):
                    yield run.values
            await lifecycle.finish(scope, None)
            run.caller = None
            lifecycle.conclude(scope)

    def run(self, *, inputs: Supplied = None, overrides: Supplied = None) -> dict[str, Any]:
        """`execute`, for code that is not async. Ctrl-C and SIGTERM cancel it, with cleanup."""
        if self._escapes:
            raise GraphError(self._escapes)
        scope, taken = self._admit(inputs, overrides)
        with Interruptions(scope) as interruptions, watching(scope, "run"):
            paused = lifecycle.start(scope, taken, self._program.suspends)
            if paused or scope.held:
                _run_on_new_loop(lifecycle.finish(scope, paused), interruptions)
            return lifecycle.conclude(scope)

    def _admit(self, inputs: Supplied, overrides: Supplied) -> tuple[Scope, list[Any]]:
        program = self._program
        taken = program.admit(
            _NOTHING if inputs is None else inputs, _NOTHING if overrides is None else overrides
        )
        run = Run()
        if self._observers:
            run.audience = Audience(self._observers)
        return Scope(run, program.routine), taken


def _run_on_new_loop(coroutine: Coroutine[Any, Any, None], interruptions: Interruptions) -> None:
    """Set aside a loop that is already running, as in Jupyter. Signals need us on its thread."""
    outer = asyncio._get_running_loop()
    asyncio._set_running_loop(None)
    try:
        with asyncio.Runner(loop_factory=asyncio.new_event_loop) as runner:
            interruptions.loop = runner.get_loop()
            runner.run(coroutine)
    finally:
        asyncio._set_running_loop(outer)

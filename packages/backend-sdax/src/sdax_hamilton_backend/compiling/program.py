"""Compiles a plan: generates its code, and ties that to what runs it."""

import asyncio
import functools
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any

from sdax_hamilton_ir import Node, Plan, Source, near_resources, runs_on_thread, types

from ..running import cleanup, scheduling
from ..running.calls import call
from ..running.fan_outs import fan_out
from ..running.jobs import run_as_jobs
from ..running.owners import Owned
from ..running.resources import Managed, WithShutdown, acquire
from ..running.sites import Site
from ..running.state import Routine
from .admission import admission
from .blocks import Block, Step, outermost_block
from .functions import Layout, Line, Runner
from .regions import Region, partition
from .statements import Statements


class Program:
    """`admit` checks what a caller supplies, and `routine` computes the outputs from it."""

    def __init__(self, plan: Plan, *, observed: bool) -> None:
        self._observed = observed
        self._source = source = Source("plan")
        self._blame: dict[int, Node] = {}
        self._outline: list[str] = []
        lent = (override.name for override in plan.overrides if override.resource)
        self._near_resources = near_resources(plan.graph.nodes, lent)
        self._routines: dict[str, Routine] = {}
        self._uncompiled: list[tuple[str, Block]] = []
        checks = types.Checks(source)
        self._statements = Statements(plan, source, checks)
        block = outermost_block(plan)
        self.suspends = any(step.suspends for step in block.steps)
        self.routine = self._routine(block)
        while self._uncompiled:
            self._compile(*self._uncompiled.pop())
        self._write((line, None) for line in admission(plan, source, checks))
        source.namespace["Stopped"] = asyncio.CancelledError
        namespace = source.load()
        self.admit: Callable[[Mapping[str, Any], Mapping[str, Any]], list[Any]] = namespace["admit"]
        for title, routine in self._routines.items():
            routine.function = namespace[title]
        if plan.jobs:
            self.routine.function = functools.partial(run_as_jobs, plan.jobs, self.routine.function)

    def _routine(self, block: Block) -> Routine:
        """Its code is written later, so that fan-outs nest without recursion."""
        title = f"item{len(self._routines)}" if block.fan_out else "main"
        instant = not any(step.suspends or step.node.ownership for step in block.steps)
        self._uncompiled.append((title, block))
        routine = Routine(self._source.namespace, self._blame, _cleanup(block), instant)
        self._routines[title] = routine
        return routine

    def _compile(self, title: str, block: Block) -> None:
        regions = partition(block.parents(), [step.suspends for step in block.steps])
        runners = [self._runner(step) for step in block.steps]
        layout = Layout(
            block, regions, runners, self._statements, self._source, observed=self._observed
        )
        titles = [f"{title}_region{index}" for index in range(len(regions))]
        for index in range(1, len(regions) - 1):
            self._write(layout.inner(titles[index], index))
        edges = [region.parents for region in regions]
        middle = scheduling.forward(self._source.namespace, titles, edges) if edges[1:] else None
        self._write(layout.outer(title, middle))
        self._outline += _outline(title, block, regions)

    def _runner(self, step: Step) -> Runner:
        """What must stand between the generated code and the node's function, if anything."""
        node = step.node
        if not (node.ownership or step.body or runs_on_thread(node) or _has_attempts(node)):
            return None
        site = Site.of(node, waited_for=node.name in self._near_resources)
        if step.body:
            return functools.partial(fan_out, site, self._routine(step.body), len(step.gives))
        if node.ownership:
            kind = WithShutdown if node.ownership.shutdown else Managed if site.threaded else Owned
            return functools.partial(acquire, kind, site)
        return functools.partial(call, site)

    def _write(self, function: Iterable[Line]) -> None:
        lines = list(function)  # Making these adds their type tests to the source.
        for number, (_, node) in enumerate(lines, len(self._source.lines) + 1):
            if node:
                self._blame[number] = node
        self._source.add([*(text for text, _ in lines), ""])

    def explain(self) -> str:
        lines = [*self._outline, ""]
        for number, text in enumerate(self._source.lines, 1):
            node = self._blame.get(number)
            if node and node is not self._blame.get(number - 1):
                lines.append(f"    # {node.name!r}")
            lines.append(text)
        return "\n".join(lines)


def _has_attempts(node: Node) -> bool:
    return bool(node.policy.retries or node.policy.timeout or node.job)


def _cleanup(block: Block) -> Callable[..., Any]:
    """The same partition, with the edges reversed and only the releases left to wait."""
    steps = block.steps[::-1]
    owned = [step.node.ownership is not None for step in steps]
    users: list[list[int]] = [[] for _ in steps]
    for position, needed in enumerate(block.parents()[::-1] if any(owned) else ()):
        for parent in needed:
            users[len(steps) - 1 - parent].append(position)
    regions = partition(users, owned)
    names = [[steps[i].node.name for i in region.steps if owned[i]] for region in regions]
    return cleanup.schedule(names, [region.parents for region in regions])


def _outline(title: str, block: Block, regions: list[Region]) -> Iterator[str]:
    yield f"# {title}" + (f", for each item of {block.fan_out.name!r}" if block.fan_out else "")
    for index, region in enumerate(regions):
        after = f" after {', '.join(map(str, region.parents))}" if region.parents else ""
        names = ", ".join(repr(block.steps[position].node.name) for position in region.steps)
        yield f"#   region {index}{after}: {names or 'no nodes'}"

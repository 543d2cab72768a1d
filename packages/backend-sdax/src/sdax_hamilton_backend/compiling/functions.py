"""Lays out a block as Python functions.

The block's own function runs its first region, has SDAX run the middle ones, and runs the last.
A value goes from one function to another through a slot, which the reader empties.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

from sdax_hamilton_ir import Node, Source

from ..running.observing import Watch
from .blocks import Block, Key, Step
from .regions import Region
from .statements import Statements
from .variables import Variables

Line = tuple[str, Node | None]
"""A line of code, and the node to blame if it raises."""

Runner = Callable[..., Any] | None


class Layout:
    def __init__(
        self,
        block: Block,
        regions: Sequence[Region],
        runners: Sequence[Runner],
        statements: Statements,
        source: Source,
        *,
        observed: bool,
    ) -> None:
        self._block = block
        self._runners = runners
        self._statements = statements
        self._name = source.name
        self._observed = observed
        self._regions = regions
        self._slots: dict[Key, dict[int, int]] = {}  # By value, then by the region that reads it.
        self._slot_count = 0
        if len(regions) > 1:
            self._assign_slots()

    def _assign_slots(self) -> None:
        last = len(self._regions) - 1
        made_in = dict.fromkeys(self._block.takes, 0)
        for index, region in enumerate(self._regions):
            made_in |= {key: index for step in self._steps(region) for key in step.gives}
            for key in dict.fromkeys(self._reads(index)):
                if made_in.get(key, index) != index and (made_in[key], index) != (0, last):
                    self._slots.setdefault(key, {})[index] = self._slot_count
                    self._slot_count += 1

    def _steps(self, region: Region) -> Iterator[Step]:
        return (self._block.steps[position] for position in region.steps)

    def _reads(self, index: int) -> Iterator[Key]:
        for step in self._steps(self._regions[index]):
            yield from step.needs
        if index == len(self._regions) - 1:
            yield from self._block.gives

    def outer(self, title: str, middle: Callable[..., Any] | None) -> Iterator[Line]:
        """The block's function. It takes a list of values, which it empties."""
        block, last = self._block, len(self._regions) - 1
        variables = Variables(key for index in {0, last} for key in self._reads(index))
        yield f"async def {title}(scope, taken):", None
        yield "    run = scope.run", None
        if block.takes:
            yield f"    [{', '.join(map(variables.bind, block.takes))}] = taken", None
            yield "    taken.clear()", None
        if self._slot_count:
            yield f"    s = scope.slots = [None] * {self._slot_count}", None
        if node := block.fan_out:
            checks = self._statements.result_checks(node, variables[node.name], direct=False)
            yield from _indented(checks, node)
        yield from _indented(self._publish(block.takes, variables), None)
        yield from self._region(0, variables)
        if middle:
            yield f"    await {self._name(middle, 'regions')}(scope)", None
            yield from self._region(last, variables)
        yield from _indented(self._fetch(block.gives, last, variables), None)
        values = [self._statements.named(name, variables) for name in block.gives]
        if block.fan_out:
            yield f"    return [{', '.join(values)}]", None
        else:
            pairs = zip(map(self._name, block.gives), values, strict=True)
            yield f"    return {{{', '.join(f'{key}: {value}' for key, value in pairs)}}}", None

    def inner(self, title: str, index: int) -> Iterator[Line]:
        """The function for a middle region."""
        yield f"async def {title}(scope):", None
        yield "    run = scope.run; s = scope.slots", None
        yield from self._region(index, Variables(self._reads(index)))

    def _region(self, index: int, variables: Variables) -> Iterator[Line]:
        for position in self._regions[index].steps:
            step = self._block.steps[position]
            lines = self._fetch(step.needs, index, variables)
            call = self._call(step, self._runners[position], variables)
            if self._observed:
                watch = f"{self._name(Watch, 'Watch')}(scope, 'node', {self._name(step.node.name)})"
                call = [f"with {watch}:", *(f"    {line}" for line in call)]
            yield from _indented([*lines, *call, *self._publish(step.gives, variables)], step.node)

    def _call(self, step: Step, runner: Runner, variables: Variables) -> list[str]:
        statements, node = self._statements, step.node
        lines = list(statements.edge_checks(node, variables))
        arguments = statements.arguments(node, variables)
        if step.body:
            arguments.insert(0, f"[{', '.join(variables[key] for key in step.body.takes[1:])}]")
        variables.read(step.needs)
        result = ", ".join(map(variables.bind, step.gives))
        lines += statements.call(node, arguments, f"[{result}]" if step.body else result, runner)
        lines += variables.deletions()
        if not step.body:
            lines += statements.result_checks(node, result, direct=runner is None)
        return lines

    def _fetch(self, keys: Iterable[Key], index: int, variables: Variables) -> list[str]:
        slots = [(key, self._slots.get(key, {}).get(index)) for key in keys if key not in variables]
        return [
            f"{variables.bind(key)} = s[{slot}]; s[{slot}] = None"
            for key, slot in slots
            if slot is not None
        ]

    def _publish(self, keys: Iterable[Key], variables: Variables) -> list[str]:
        lines = []
        for key in keys:
            lines += [f"s[{slot}] = {variables[key]}" for slot in self._slots.get(key, {}).values()]
            variables.retire_if_spent(key)
        return lines + variables.deletions()


def _indented(lines: Iterable[str], node: Node | None) -> Iterator[Line]:
    return ((f"    {line}", node) for line in lines)

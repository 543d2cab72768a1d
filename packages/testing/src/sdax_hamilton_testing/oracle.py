"""A plain interpreter of the IR: one call at a time, with no policy, type check or thread."""

import contextlib
import inspect
from collections.abc import Iterable, Mapping
from typing import Any

from sdax_hamilton_ir import (
    MISSING,
    Acquisition,
    Argument,
    Collect,
    FanOut,
    Function,
    Group,
    Mode,
    Node,
    Plan,
    Ref,
    Value,
    fan_out_scopes,
)

Item = tuple[int, ...]
"""An index in each fan-out around a node, outermost first."""


async def interpret(
    plan: Plan,
    *,
    inputs: Mapping[str, Any] | None = None,
    overrides: Mapping[str, Any] | None = None,
) -> dict[str, Any]:
    """The outputs of a run in which nothing fails. Resources are released last, in reverse."""
    config = {name: fixed.value for name, fixed in plan.graph.config.items()}
    async with contextlib.AsyncExitStack() as held:
        run = _Run(plan, {**config, **(inputs or {}), **(overrides or {})}, held)
        for node in plan.graph.nodes:
            await run.evaluate(node)
        return {name: run.values[name][()] for name in plan.outputs}


def fan_outs_around(plan: Plan) -> dict[str, tuple[str, ...]]:
    """For each node, the fan-outs for each item of which it is called."""
    scopes = fan_out_scopes(plan.graph.nodes)
    return {
        node.name: tuple(name for name in scopes.get(node.name, ()) if name != node.name)
        for node in plan.graph.nodes
    }


class _Run:
    def __init__(
        self, plan: Plan, given: Mapping[str, Any], held: contextlib.AsyncExitStack
    ) -> None:
        self.values: dict[str, dict[Item, Any]] = {k: {(): value} for k, value in given.items()}
        self._scopes = fan_out_scopes(plan.graph.nodes)
        self._around = fan_outs_around(plan)
        self._held = held

    async def evaluate(self, node: Node) -> None:
        """Find the node's value for every item, before any later node runs."""
        around = self._around[node.name]
        results: dict[Item, Any] = {}
        for item in self.values[around[-1]] if around else [()]:
            result = await self._call(node, item)
            if isinstance(node.operation, FanOut):
                drawn = [x async for x in result] if hasattr(result, "__aiter__") else result
                results |= {(*item, index): value for index, value in enumerate(drawn)}
            else:
                results[item] = result
        steps = (*node.repairs, *node.guards)
        self.values[node.name] = {item: _through(steps, value) for item, value in results.items()}

    async def _call(self, node: Node, item: Item) -> Any:
        args, kwargs = [], {}
        for binding in node.bindings:
            if (value := self._read(binding.argument, item)) is not MISSING:
                value = _through(binding.guards, value)
            elif binding.default:
                value = binding.default.value
            else:
                continue
            if binding.positional:
                args.append(value)
            else:
                kwargs[binding.parameter] = value
        result = await _result(node.function, *args, **kwargs)
        if node.ownership is None:
            return result
        if shutdown := node.ownership.shutdown:
            self._held.push_async_callback(_result, shutdown.function, Acquisition(result))
            return result
        if node.function.mode is Mode.SYNC:
            return self._held.enter_context(result)
        return await self._held.enter_async_context(result)

    def _read(self, argument: Argument, item: Item) -> Any:
        match argument:
            case Value(value=value):
                return value
            case Ref(name):
                depth = len(self._scopes.get(name, ()))
                return self.values[name][item[:depth]] if name in self.values else MISSING
            case Collect(name):
                outer = item[: len(self._scopes[name]) - 1]
                return [value for at, value in self.values[name].items() if at[:-1] == outer]
            case Group(items, keys):
                parts = [self._read(part, item) for part in items]
                return parts if keys is None else dict(zip(keys, parts, strict=True))


async def _result(function: Function, /, *args: Any, **kwargs: Any) -> Any:
    result = function.target(*args, **kwargs)
    return await result if inspect.iscoroutine(result) else result


def _through(functions: Iterable[Function], value: Any) -> Any:
    for function in functions:
        value = function.target(value)
    return value

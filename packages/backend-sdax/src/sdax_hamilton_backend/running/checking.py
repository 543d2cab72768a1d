"""The slow paths of the tests in generated code."""

import asyncio
from types import CoroutineType
from typing import Any

from sdax_hamilton_ir import Binding, Node, TypeCheckError, types

from .state import Scope


async def settle(scope: Scope, value: Any, node: Node | None = None) -> Any:
    """Await a coroutine that a sync function returned, then check the result against `node`."""
    if type(value) is CoroutineType:
        await scope.enter_task_for(value)
        value = await value
        if scope.run.stopping:
            raise asyncio.CancelledError
    if node:
        reject_result(node, value)
    return value


def reject_result(node: Node, value: object) -> None:
    if found := types.mismatch(value, node.type):
        raise TypeCheckError(node.name, "The result", found)


def reject_argument(node: Node, binding: Binding, wanted: types.Type, value: object) -> None:
    if found := types.mismatch(value, wanted):
        raise TypeCheckError(node.name, f"The argument {binding.parameter!r}", found)

"""The statements that call one node and check what goes in and comes out."""

from collections.abc import Callable, Iterator
from types import CoroutineType
from typing import Any

from sdax_hamilton_ir import (
    MISSING,
    Argument,
    Binding,
    Collect,
    Function,
    Gate,
    Group,
    Mode,
    Node,
    Plan,
    Projection,
    Ref,
    Source,
    Value,
    typed_leaves,
    types,
)

from ..running.checking import reject_argument, reject_result, settle
from .variables import Variables

_NO_COROUTINE = (int, float, str, bool, bytes, list, dict, tuple, set)
_PASSING_ON = (Gate(), Projection(None))


class Statements:
    def __init__(self, plan: Plan, source: Source, checks: types.Checks) -> None:
        self._plan = plan
        self._name = source.name
        self._checks = checks
        self._omissible = {supplied.name for supplied in plan.inputs if not supplied.required}

    def edge_checks(self, node: Node, variables: Variables) -> Iterator[str]:
        """Tests for the edges that the types alone could not decide."""
        graph, name = self._plan.graph, self._name
        for binding in node.bindings:
            for leaf, wanted in typed_leaves(binding):
                if isinstance(leaf, Value) or leaf.name not in graph:
                    continue
                if types.assignable(graph[leaf.name].type, wanted) is types.Verdict.YES:
                    continue
                if isinstance(leaf, Collect):
                    wanted = types.instance(list, wanted)
                value = self._argument(leaf, variables)
                if test := self._checks.test(wanted, value):
                    about = f"{name(node, 'node')}, {name(binding)}, {name(wanted)}"
                    yield f"if not ({test}): {name(reject_argument, 'reject')}({about}, {value})"

    def arguments(self, node: Node, variables: Variables) -> list[str]:
        positional, keywords, conditional = [], [], []
        for binding in node.bindings:
            value = self._argument(binding.argument, variables)
            given = f"{value} is not {self._name(MISSING, 'missing')}"
            value = self._through(binding.guards, value)
            if self._may_be_absent(binding):
                if binding.default is None:
                    entry = f"{self._name(binding.parameter)}: {value}"
                    conditional.append(f"**({{{entry}}} if {given} else {{}})")
                    continue
                value = f"{value} if {given} else {self._name(binding.default.value)}"
            if binding.positional:
                positional.append(value)
            else:
                keywords.append(f"{self._name(binding.parameter)}: {value}")
        return [*positional, *([f"**{{{', '.join(keywords)}}}"] if keywords else []), *conditional]

    def call(
        self, node: Node, arguments: list[str], result: str, runner: Callable[..., Any] | None
    ) -> Iterator[str]:
        """Call the node's function, or else the `runner` that wraps it."""
        if runner:
            passed = ", ".join(["scope", *arguments])
            yield f"{result} = await {self._name(runner, 'call')}({passed})"
            yield "if run.stopping: raise Stopped"
            return
        call = f"{self._name(node.function.target, 'f')}({', '.join(arguments)})"
        if node.function.mode is Mode.ASYNC:
            yield f"{result} = await {call}"
            yield "if run.stopping: raise Stopped"
            return
        yield f"{result} = {call}"
        if not self._check_settles(node):
            wait = f"await {self._name(settle, 'settle')}(scope, {result})"
            coroutine = self._name(CoroutineType, "coroutine")
            yield f"if type({result}) is {coroutine}: {result} = {wait}"

    def result_checks(self, node: Node, value: str, *, direct: bool) -> Iterator[str]:
        name = self._name
        if node.repairs:
            yield f"{value} = {self._through(node.repairs, value)}"
        if self._is_checked(node) and (test := self._checks.test(node.type, value)):
            if direct and self._check_settles(node):
                second_look = f"{name(settle, 'settle')}(scope, {value}, {name(node, 'node')})"
                yield f"if not ({test}): {value} = await {second_look}"
            else:
                reject = f"{name(reject_result, 'reject')}({name(node, 'node')}, {value})"
                yield f"if not ({test}): {reject}"
        if node.guards:
            yield f"{value} = {self._through(node.guards, value)}"

    def _is_checked(self, node: Node) -> bool:
        """A node that only passes on a checked value of its own type needs no second check."""
        graph = self._plan.graph
        if node.operation in _PASSING_ON and node.bindings and not node.repairs:
            passed = node.bindings[0].argument
            # A wrapper that we can't see into takes keywords, and might change the value.
            if node.bindings[0].positional and isinstance(passed, Ref) and passed.name in graph:
                verdict = types.assignable(graph[passed.name].type, node.type)
                return self._plan.check_outputs and verdict is not types.Verdict.YES
        return self._plan.check_outputs

    def _check_settles(self, node: Node) -> bool:
        """Would a coroutine fail the result check, so that no separate test for one is needed?"""
        checked = self._is_checked(node) and not node.repairs
        plain = isinstance(node.type, types.Instance) and node.type.cls in _NO_COROUTINE
        return checked and plain and node.function.mode is Mode.SYNC

    def _may_be_absent(self, binding: Binding) -> bool:
        return isinstance(binding.argument, Ref) and binding.argument.name in self._omissible

    def _through(self, functions: tuple[Function, ...], value: str) -> str:
        for function in functions:
            value = f"{self._name(function.target, 'f')}({value})"
        return value

    def _argument(self, argument: Argument, variables: Variables) -> str:
        match argument:
            case Ref(name):
                return self.named(name, variables)
            case Collect():
                return variables[argument]
            case Value(value=value):
                return self._name(value)
            case Group(items, keys):
                parts = [self._argument(item, variables) for item in items]
                if keys is None:
                    return f"[{', '.join(parts)}]"
                pairs = (
                    f"{self._name(key)}: {part}" for key, part in zip(keys, parts, strict=True)
                )
                return f"{{{', '.join(pairs)}}}"

    def named(self, name: str, variables: Variables) -> str:
        fixed = self._plan.graph.config.get(name)
        return self._name(fixed.value) if fixed else variables[name]

"""Takes the wrappers off each generated callable, down to one call and its arguments."""

import contextlib
import functools
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from types import FunctionType
from typing import Any

from attrs import evolve

from sdax_hamilton_ir import Argument, Call, Function, Group, Layer, Leaf, Profiles, Ref, Value

from .copies import copy_function
from .ledger import Ledger
from .opacity import closure_of, reveal
from .steps import Arguments, Origin, Step, layer_of, stand_in, substituted
from .wrappers import WRAPPERS


class Peeler:
    def __init__(self, ledger: Ledger, profiles: Profiles) -> None:
        self._ledger = ledger
        self._steps = ledger.steps
        self._profiles = profiles

    def settle(
        self, nodes: Iterable[Any], before: Sequence[Any], origin: Origin, decorator: str
    ) -> list[Any]:
        """What a decorator made of `before`, each node with a callable whose step is known."""
        found = [(node, self._peel(node, origin, decorator)) for node in nodes]
        if any(step.is_new_and_opaque for _, step in found):
            earlier = {node.name: self._ledger.step_of(node) for node in before}
            found = reveal(found, earlier, self._steps)
        uses = Counter(step.identity for _, step in found)
        return [self._settled(node, step, uses[step.identity] > 1) for node, step in found]

    def _settled(self, node: Any, step: Step, has_siblings: bool) -> Any:
        known = self._steps.get(id(node.callable))
        if step is known and step.names[-1:] == (node.name,):
            return node
        if node.name not in step.names:
            step = evolve(step, names=(*(() if has_siblings else step.names), node.name))
        # Decorators read the signature of a callable that is not a wrapper of Hamilton's.
        if self._ledger.original(node.callable):
            self._ledger.enter(function := copy_function(node.callable), step, is_copy=True)
        else:
            self._ledger.enter(function := stand_in(step), step, is_copy=False)
            if step.function is node.callable or hasattr(node.callable, "__wrapped__"):
                functools.update_wrapper(function, node.callable)
            vars(function)["sdax_hamilton_layer"] = layer_of(step)
        return node.copy_with(callabl=function)

    def _peel(self, node: Any, origin: Origin, decorator: str) -> Step:
        function = node.callable
        arguments: Arguments = {name: Ref(name) for name in node.input_types}
        repairs: tuple[Function, ...] = ()
        while id(function) not in self._steps:
            found = self._unwrapped(function, arguments)
            if not isinstance(found, Layer):
                step = _innermost(function, arguments, found)
                repairs = (*step.repairs, *repairs)
                return evolve(step, repairs=repairs, origin=origin, decorator=decorator)
            function, arguments, repairs = found.inner, found.arguments, (*found.repairs, *repairs)
        step = self._steps[id(function)]
        arguments = substituted(step.arguments, arguments, _rebuilt)
        if function is node.callable and arguments == step.arguments:
            return step
        return evolve(step, arguments=arguments, repairs=(*step.repairs, *repairs))

    def _unwrapped(self, function: Any, arguments: Arguments) -> Layer | Leaf | Step | None:
        if type(function) is functools.partial and not function.args:
            fixed = {name: Value.of(value) for name, value in function.keywords.items()}
            return Layer(function.func, {**fixed, **arguments})
        if type(function) is not FunctionType:
            return None
        # By its code, because `functools.wraps` gives a wrapper another function's names.
        name = function.__code__.co_qualname.replace(".<locals>", "")
        key = f"{function.__globals__.get('__name__')}.{name}"
        for table in (*(profile.wrappers for profile in self._profiles), WRAPPERS):
            if key in table:
                # Someone else's decorator may have changed the inputs, and then it stays opaque.
                with contextlib.suppress(KeyError):
                    found = table[key](closure_of(function), arguments)
                    if isinstance(found, Step) and (own := self._ledger.original(found.declared)):
                        return evolve(found, declared=own)
                    return found
        return None


def _innermost(
    function: Callable[..., Any], arguments: Arguments, found: Leaf | Step | None
) -> Step:
    if isinstance(found, Leaf):
        step = Step(found.function or function, arguments, found.operation, borrows=found.borrows)
        return evolve(step, refuses_shutdowns=found.refuses_shutdowns)
    return found or Step(function, arguments, Call(opaque=True), borrows=None)


def _rebuilt(argument: Value | Group, items: tuple[Argument, ...]) -> Argument:
    return Group(items, argument.keys) if isinstance(argument, Group) else argument

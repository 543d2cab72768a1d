"""Which calls lie behind a wrapper that we can't peel, going by what it holds on to."""

import contextlib
import functools
import inspect
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from types import FunctionType, MethodType, ModuleType
from typing import Any

from attrs import evolve
from hamilton.node import Node

from sdax_hamilton_ir import Call, Gate, Validation, dependency_order

from .steps import Step

_DEPTH = 5
_LARGEST_CONTAINER = 64  # A larger one is data, or a list of every node.


def reveal(
    found: Sequence[tuple[Any, Step]], earlier: Mapping[str, Step], known: Mapping[int, Step]
) -> list[tuple[Any, Step]]:
    """Tell each new opaque step what it hides. `earlier` has the steps before the decorator ran."""
    inputs = {node.name: node.input_types for node, _ in found}
    survivors = {step.identity for _, step in found}
    callers = defaultdict(list)
    for node, step in found:
        callers[id(step.function)].append(node.name)

    def needs(name: str, other: str) -> bool:
        if other in inputs[name]:
            return True
        return other in dependency_order([name], lambda n: inputs.get(n, ()))[0]

    def may_call(name: str, step: Step) -> bool:
        """A node that feeds a surviving call, or has its result, won't repeat it."""
        return not any(needs(name, n) or needs(n, name) for n in callers[id(step.function)])

    vanished = {name: step for name, step in earlier.items() if step.identity not in survivors}
    held = {
        node.name: [inner for inner in _held(step.function, known) if may_call(node.name, inner)]
        + ([vanished[node.name]] if node.name in vanished else [])
        for node, step in found
        if step.is_new_and_opaque
    }
    # A call that has left no trace could be behind any of them.
    traced = {id(step.function) for steps in held.values() for step in steps}
    lost = [step for step in vanished.values() if id(step.function) not in traced]
    revealed = []
    for node, step in found:
        if step.is_new_and_opaque:
            hidden = [*lost, *held[node.name]]
            step = _hiding(step, hidden) if hidden else _in_plain_sight(step, node)
        revealed.append((node, step))
    return revealed


def _hiding(step: Step, held: Sequence[Step]) -> Step:
    hides = {id(inner.function): inner for outer in held for inner in (outer, *outer.hides)}
    last = held[-1]
    return evolve(
        step,
        operation=last.operation
        if isinstance(last.operation, Gate | Validation)
        else step.operation,
        hides=tuple(hides.values()),
        borrows=last.borrows,
        origin=last.origin,
    )


def _in_plain_sight(step: Step, node: Any) -> Step:
    """A function that a decorator simply made a node of is no wrapper."""
    function = step.function
    if type(function) is not FunctionType or function.__annotations__.get("return") is None:
        return step
    own = inspect.signature(function).parameters
    if function.__annotations__["return"] not in (node.type, getattr(node.type, "__name__", "")):
        return step
    if not all(name in own and name in function.__annotations__ for name in step.arguments):
        return step
    return evolve(step, operation=Call(), declared=function)


def _held(function: object, known: Mapping[int, Step]) -> list[Step]:
    seen: dict[int, object] = {}
    level = [function]
    for _ in range(_DEPTH):
        fresh = {id(thing): thing for thing in level if id(thing) not in seen}
        seen |= fresh
        level = [part for key, thing in fresh.items() if key not in known for part in _parts(thing)]
    return [known[key] for key in seen if key in known]


def _parts(thing: Any) -> Iterable[object]:
    kind = type(thing)
    if kind is FunctionType:
        return closure_of(thing).values()
    if kind is MethodType:
        return thing.__func__, thing.__self__
    if kind is functools.partial:
        return thing.func, *thing.args, *thing.keywords.values()
    if issubclass(kind, Node):
        return (thing.callable,)
    if kind in (list, tuple, dict):
        return () if len(thing) > _LARGEST_CONTAINER else thing.values() if kind is dict else thing
    if issubclass(kind, type | ModuleType) or not kind.__dictoffset__:
        return ()
    return list(vars(thing).values())


def closure_of(function: FunctionType) -> dict[str, Any]:
    """A function's defaults and closure variables, by name."""
    code, found = function.__code__, dict(function.__kwdefaults__ or {})
    defaults = function.__defaults__ or ()
    found.update(zip(code.co_varnames[code.co_argcount - len(defaults) :], defaults, strict=False))
    for name, cell in zip(code.co_freevars, function.__closure__ or (), strict=True):
        with contextlib.suppress(ValueError):  # The cell is empty.
            found[name] = cell.cell_contents
    return found

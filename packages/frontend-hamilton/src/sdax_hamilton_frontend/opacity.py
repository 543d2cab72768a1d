"""Which calls lie behind a wrapper that we can't peel, going by what it holds on to."""

import contextlib
import functools
import inspect
from collections.abc import Iterable, Mapping, Sequence
from types import FunctionType, MethodType, ModuleType
from typing import Any

from attrs import evolve
from hamilton.node import Node

from sdax_hamilton_ir import Call, Gate, dependency_order

from .steps import Step

_DEPTH = 5
_LARGEST_CONTAINER = 64  # A larger one is data, or a list of every node.


def reveal(
    found: Sequence[tuple[Any, Step]], earlier: Mapping[str, Step], known: Mapping[int, Step]
) -> list[tuple[Any, Step]]:
    """Tell each new opaque step what it hides. `earlier` has the steps before the decorator ran."""
    inputs = {node.name: node.input_types for node, _ in found}
    survivors = {_identity(step): node.name for node, step in found if step.names}

    def needs(name: str, other: str) -> bool:
        if other in inputs[name]:
            return True
        return other in dependency_order([name], lambda n: inputs.get(n, ()))[0]

    def may_call(name: str, step: Step) -> bool:
        """A node next to a surviving call has its result or feeds it, and so won't repeat it."""
        survivor = survivors.get(_identity(step))
        return survivor is None or not (needs(name, survivor) or needs(survivor, name))

    revealed = []
    for node, step in found:
        if step.operation == Call(opaque=True) and not step.names:
            held = [inner for inner in _held(step.function, known) if may_call(node.name, inner)]
            namesake = earlier.get(node.name)
            if namesake and _identity(namesake) not in survivors:
                held.append(namesake)
            step = _hiding(step, held) if held else _in_plain_sight(step, node)
        revealed.append((node, step))
    return revealed


def _identity(step: Step) -> object:
    return id(step.function), step.origin


def _hiding(step: Step, held: Sequence[Step]) -> Step:
    hides = {_identity(inner): inner for outer in held for inner in (outer, *outer.hides)}
    last = held[-1]
    is_gate = any(isinstance(inner.operation, Gate) for inner in held)
    return evolve(
        step,
        operation=Gate() if is_gate else step.operation,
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

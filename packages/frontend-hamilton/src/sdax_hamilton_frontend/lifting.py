"""From one of Hamilton's nodes to one of the IR's."""

import collections.abc as abc
import contextlib
import functools
import inspect
import math
import typing
from collections.abc import Callable, Iterator, Mapping
from typing import Any

from attrs import evolve
from hamilton.node import DependencyType

from sdax_hamilton_ir import (
    Argument,
    Binding,
    Call,
    Collect,
    FanOut,
    Function,
    Group,
    Load,
    Mode,
    Node,
    Operation,
    Ownership,
    Ref,
    Save,
    Span,
    Tag,
    Validation,
    Value,
    qualified_name,
    types,
)

from .decorators import is_resource
from .judging import Judge
from .signatures import (
    Signature,
    Signatures,
    collected,
    fanned_out,
    iteration_mode_of,
    takes_positions,
)
from .steps import Step

_UNTYPED = (Any, DependencyType.REQUIRED)


def lift(generated: Any, step: Step, signatures: Signatures) -> Node:
    assert step.origin
    described = step.declared or next(
        (hidden.declared for hidden in step.hides if hidden.declared), None
    )
    source = described or step.origin.function
    signature = signatures(source)
    place = signature.place
    returns = step.hints.get("return", generated.type)
    target, mode, operation, ownership = step.function, step.mode, step.operation, None
    if isinstance(target, Judge):
        target = evolve(target, node=generated.name)
    elif step.declared and is_resource(target):
        mode, ownership = iteration_mode_of(target), Ownership(managed=True)
        target = functools.partial(_manager, target)
    elif isinstance(operation, Call):
        returns, mode, operation = _kind_of_call(returns, mode, step, generated.tags)
    span = place.name if described else place.decorator(step.decorator)
    return Node(
        generated.name,
        signature.read(returns),
        Function(qualified_name(step.function), mode, target),
        tuple(_bindings(generated, step, signature, signatures, span)),
        operation,
        ownership=ownership,
        borrows=bool(step.borrows),
        repairs=step.repairs,
        tags={str(key): _tag(value) for key, value in generated.tags.items()},
        doc=_doc(generated, step, source),
        span=span,
        type_span=place.returns() if described else None,
    )


def _kind_of_call(
    returns: Any, mode: Mode, step: Step, tags: Mapping[str, Any]
) -> tuple[Any, Mode, Operation]:
    if (item := fanned_out(returns)) is not None:
        functions = (step.function, *(hidden.function for hidden in step.hides))
        is_async = any(iteration_mode_of(function) is Mode.ASYNC for function in functions)
        return item, Mode.ASYNC if is_async else mode, FanOut()
    if mode is Mode.SYNC and getattr(returns, "__origin__", returns) is abc.Coroutine:
        returns, mode = (Any, *typing.get_args(returns))[-1], Mode.WRAPPED
    if step.declared and tags.get("hamilton.data_loader.has_metadata"):
        return returns, mode, Load(qualified_name(step.declared))
    if step.declared and tags.get("hamilton.data_saver"):
        return returns, mode, Save(qualified_name(step.declared))
    return returns, mode, step.operation


def _manager(function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
    made = function(*args, **kwargs)
    if inspect.isgenerator(made):
        return contextlib.contextmanager(lambda: made)()
    return contextlib.asynccontextmanager(lambda: made)() if inspect.isasyncgen(made) else made


def _bindings(
    generated: Any, step: Step, signature: Signature, signatures: Signatures, span: Span | None
) -> Iterator[Binding]:
    """Types and defaults come from the user's function, and from Hamilton's node without one."""
    parameters = signature.parameters if step.declared else {}
    arguments, place = step.arguments, signature.place
    in_order = step.declared is step.function and takes_positions(step.function)
    for name in dict.fromkeys([*(parameters if in_order else ()), *arguments]):
        parameter = parameters.get(step.spelled.get(name, name))
        in_order = in_order and name in arguments and _is_positional(parameter)
        if name not in arguments:
            continue
        argument, default = arguments[name], None
        if not isinstance(argument, Ref):
            argument = _located(argument, _bound_at(name, step, signatures))
        if parameter:
            hint, at = signature.hints.get(parameter.name, Any), place.parameter(parameter.name)
            if optional := parameter.default is not parameter.empty:
                default = Value.of(parameter.default, place.default(parameter.name))
        else:
            hint, need = generated.input_types.get(getattr(argument, "name", None), _UNTYPED)
            hint, optional = step.hints.get(name, hint), need is DependencyType.OPTIONAL
            at = place.parameter(name) if step.hides and name in signature.parameters else span
        if (item := collected(hint)) is None:
            wanted = signature.read(hint)
        else:
            wanted = types.instance(list, signature.read(item))
            argument = Collect(argument.name) if isinstance(argument, Ref) else argument
        if optional and (default is None or default.value is None):
            wanted = types.union([wanted, types.NONE])
        yield Binding(name, argument, wanted, optional, default, in_order or step.positional, at)


def _is_positional(parameter: inspect.Parameter | None) -> bool:
    return parameter is not None and parameter.kind <= parameter.POSITIONAL_OR_KEYWORD


def _bound_at(parameter: str, step: Step, signatures: Signatures) -> Span | None:
    """Where a decorator gives the value. A subdag's constant goes by its own name."""
    assert step.origin
    place = signatures(step.origin.function).place
    namespace, _, name = step.names[0].rpartition(".")
    key = name if step.positional else step.spelled.get(parameter, parameter)
    return place.bound(key, (*step.names, namespace), step.decorator)


def _located(argument: Argument, span: Span | None) -> Argument:
    if isinstance(argument, Group):
        return Group(tuple(_located(item, span) for item in argument.items), argument.keys)
    return evolve(argument, span=span) if isinstance(argument, Value) else argument


def _doc(generated: Any, step: Step, source: Callable[..., Any]) -> str:
    """Never text that Hamilton or a validator has formatted, since that may hold a value."""
    if isinstance(step.operation, Validation):
        return ""
    written = source.__doc__ or ""
    return written if "{" in written else generated.documentation or ""


def _tag(value: object) -> Tag:
    """What JSON can't hold is named by its class."""
    if value is None or isinstance(value, str | int):
        return value
    if isinstance(value, list | tuple) and all(isinstance(part, str) for part in value):
        return tuple(value)
    if isinstance(value, float):
        return value if math.isfinite(value) else str(value)
    return qualified_name(value)

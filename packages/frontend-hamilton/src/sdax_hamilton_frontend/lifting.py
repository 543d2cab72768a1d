"""From one of Hamilton's nodes to one of the IR's."""

import collections.abc as abc
import contextlib
import functools
import inspect
import math
import typing
from collections.abc import Callable, Iterator, Mapping
from typing import Any

from attrs import evolve, frozen
from hamilton import htypes
from hamilton.node import DependencyType

from sdax_hamilton_ir import (
    Argument,
    Binding,
    Call,
    Collect,
    FanOut,
    Function,
    Mode,
    Node,
    Ownership,
    Profiles,
    Ref,
    Tag,
    Value,
    qualified_name,
    types,
)

from .decorators import is_resource
from .expansion import Expander
from .peeling import Peeled, peel
from .signatures import Signature, Signatures, iteration_mode_of, mode_of, takes_positions, yielded


@frozen
class Lifted:
    """`calls` is the user's function that the node calls, if we can see one."""

    node: Node
    calls: Callable[..., Any] | None


class Lifter:
    def __init__(self, expander: Expander, signatures: Signatures, profiles: Profiles) -> None:
        self._expander = expander
        self._signatures = signatures
        self._profiles = profiles

    def lift(self, generated: Any, declaration: Callable[..., Any]) -> Lifted:
        peeled = peel(generated.callable, generated.input_types, self._profiles)
        if function := self._expander.original(peeled.function):
            return Lifted(
                _direct(generated, peeled, function, self._signatures(function)), function
            )
        return Lifted(_generated(generated, peeled, self._signatures(declaration)), None)


def _direct(
    generated: Any, peeled: Peeled, function: Callable[..., Any], signature: Signature
) -> Node:
    returns, mode = signature.hints.get("return", Any), mode_of(function)
    target, operation, ownership = function, Call(), None
    fans_out = (typing.get_origin(returns) or returns) is htypes.Parallelizable
    if is_resource(function):
        returns, mode = yielded(returns), iteration_mode_of(function)
        target, ownership = functools.partial(_manager, function), Ownership(managed=True)
    elif fans_out:
        returns, mode = (*typing.get_args(returns), Any)[0], iteration_mode_of(function)
    elif mode is Mode.SYNC and (typing.get_origin(returns) or returns) is abc.Coroutine:
        returns, mode = (Any, *typing.get_args(returns))[-1], Mode.WRAPPED
    return Node(
        generated.name,
        signature.read(returns),
        Function(qualified_name(function), mode, target),
        tuple(_bindings(signature, peeled.arguments, takes_positions(function))),
        FanOut() if fans_out else operation,
        ownership=ownership,
        repairs=peeled.repairs,
        tags=_tags(generated.tags),
        doc=function.__doc__ or "",
        span=signature.place.name,
        type_span=signature.place.returns,
    )


def _manager(function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
    made = function(*args, **kwargs)
    if inspect.isgenerator(made):
        return contextlib.contextmanager(lambda: made)()
    return contextlib.asynccontextmanager(lambda: made)() if inspect.isasyncgen(made) else made


def _bindings(
    signature: Signature, arguments: Mapping[str, Argument], positional: bool
) -> Iterator[Binding]:
    place = signature.place
    for name, parameter in signature.parameters.items():
        positional &= name in arguments and parameter.kind <= parameter.POSITIONAL_OR_KEYWORD
        if name not in arguments:
            continue
        argument, hint = arguments[name], signature.hints.get(name, Any)
        if (typing.get_origin(hint) or hint) is htypes.Collect and isinstance(argument, Ref):
            argument = Collect(argument.name)
            wanted: types.Type = types.instance(list, *map(signature.read, typing.get_args(hint)))
        else:
            wanted = signature.read(hint)
        if parameter.default is None:
            wanted = types.union([wanted, types.NONE])
        binding = Binding(name, argument, wanted, positional=positional, span=place.parameter(name))
        if parameter.default is not parameter.empty:
            default = Value.of(parameter.default, place.default(name))
            binding = evolve(binding, optional=True, default=default)
        yield binding


def _generated(generated: Any, peeled: Peeled, signature: Signature) -> Node:
    """A node whose function is Hamilton's or a third party's, so its word is all that we have."""
    bindings = []
    for name, argument in peeled.arguments.items():
        source = argument.name if isinstance(argument, Ref) else None
        hint, need = generated.input_types.get(source, (Any, DependencyType.REQUIRED))
        optional = need is DependencyType.OPTIONAL
        span = signature.place.parameter(name)
        bindings.append(Binding(name, argument, signature.read(hint), optional, span=span))
    return Node(
        generated.name,
        signature.read(generated.type),
        Function.of(peeled.function, mode_of(peeled.function)),
        tuple(bindings),
        peeled.leaf.operation if peeled.leaf else Call(opaque=True),
        borrows=peeled.leaf.borrows if peeled.leaf else True,
        repairs=peeled.repairs,
        tags=_tags(generated.tags),
        span=signature.place.name,
    )


def _tags(tags: Mapping[str, Any]) -> dict[str, Tag]:
    return {str(key): _tag(value) for key, value in tags.items()}


def _tag(value: object) -> Tag:
    """What JSON can't hold is named by its class."""
    if isinstance(value, list | tuple) and all(isinstance(part, str) for part in value):
        return tuple(value)
    if isinstance(value, float):
        return value if math.isfinite(value) else str(value)
    return value if value is None or isinstance(value, str | int) else qualified_name(value)

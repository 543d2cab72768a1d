"""What one of Hamilton's nodes amounts to, once its wrappers are off."""

import inspect
from collections.abc import Callable, Coroutine, Iterator, Mapping
from typing import Any

from attrs import field, frozen

from sdax_hamilton_ir import Argument, Call, Function, Group, Layer, Mode, Operation, Ref, Value

from .signatures import mode_of

Arguments = Mapping[str, Argument]


@frozen(eq=False)
class Origin:
    """One expansion of a function. A function that is mounted twice has two."""

    function: Callable[..., Any]
    mounted_by: "Origin | None" = None

    def lineage(self) -> Iterator[Callable[..., Any]]:
        origin: Origin | None = self
        while origin:
            yield origin.function
            origin = origin.mounted_by


@frozen(eq=False)
class Step:
    """A call of `function` with `arguments`, whose result goes through `repairs`.

    Attributes:
        declared: The user's function whose signature describes the call, if there is one.
        spelled: The names of parameters in `declared`, where `function` has others.
        hints: Annotations by parameter, and for "return", that outrank those of Hamilton's node.
        hides: The calls that an opaque `function` may make.
        borrows: Whether the result lives in its inputs. None if that is so only of the inputs
            that have the same origin, as for a step that is piped onto a resource.
        decorator: The name of the decorator that made this step.
        names: Each name that the node has had, any of which a `target_` may use.
    """

    function: Callable[..., Any]
    arguments: Arguments
    operation: Operation = field(default=Call())
    repairs: tuple[Function, ...] = ()
    positional: bool = False
    declared: Callable[..., Any] | None = None
    spelled: Mapping[str, str] = field(factory=dict)
    hints: Mapping[str, Any] = field(factory=dict)
    hides: tuple["Step", ...] = ()
    borrows: bool | None = False
    refuses_shutdowns: bool = False
    only_if_used: bool = False
    origin: Origin | None = None
    decorator: str = ""
    names: tuple[str, ...] = ()

    @property
    def calls(self) -> tuple[Callable[..., Any], ...]:
        """The user's functions that this step is a call of. Under `does` there are two."""
        if self.declared is None:
            return ()
        return (
            (self.declared,) if self.declared is self.function else (self.declared, self.function)
        )

    @property
    def identity(self) -> object:
        """The same before and after a decorator renames the node or its inputs."""
        return id(self.function), self.origin, self.names

    @property
    def is_new_and_opaque(self) -> bool:
        return not self.names and isinstance(self.operation, Call) and self.operation.opaque

    @property
    def mode(self) -> Mode:
        mode = mode_of(self.function)
        hides_async = self.hides and any(hidden.mode is not Mode.SYNC for hidden in self.hides)
        return Mode.WRAPPED if mode is Mode.SYNC and hides_async else mode


def same(value: Any) -> Any:
    """The function of a step that only passes a value on."""
    return value


def substituted(arguments: Arguments, given: Mapping[str, Any], build: Any) -> dict[str, Any]:
    """`arguments`, with what is `given` in place of each reference. `build` makes the rest.

    As in a call by keywords, what is not given is left out, and what is spare is passed on.
    """
    spare = dict(given)

    def resolved(argument: Argument) -> Any:
        if isinstance(argument, Ref):
            spare.pop(argument.name, None)
            return given[argument.name]
        items = map(resolved, argument.items) if isinstance(argument, Group) else ()
        return build(argument, tuple(items))

    passed = {
        name: resolved(argument)
        for name, argument in arguments.items()
        if not isinstance(argument, Ref) or argument.name in given
    }
    return passed | {name: value for name, value in spare.items() if name not in passed}


def _evaluated(argument: Value | Group, items: tuple[Any, ...]) -> Any:
    if isinstance(argument, Value):
        return argument.value
    return list(items) if argument.keys is None else dict(zip(argument.keys, items, strict=True))


def layer_of(step: Step) -> Layer:
    """What a stand-in does, for a profile that must send the call to another process."""
    function = step.function
    by_keyword = (lambda **passed: function(*passed.values())) if step.positional else function
    return Layer(by_keyword, step.arguments, step.repairs)


def stand_in(step: Step) -> Callable[..., Any]:
    """A function that does `step`, for later decorators to wrap.

    It runs only under a wrapper that we can't peel, which so gets our corrections too.
    """
    function, arguments, positional = step.function, step.arguments, step.positional
    repairs = [repair.target for repair in step.repairs]
    defaults = {}
    if step.declared and step.spelled:
        parameters = inspect.signature(step.declared).parameters
        own = {name: parameters[n] for name, n in step.spelled.items() if n in parameters}
        defaults = {name: p.default for name, p in own.items() if p.default is not p.empty}

    def repaired(result: Any) -> Any:
        for repair in repairs:
            result = repair(result)
        return result

    async def awaited(pending: Coroutine[Any, Any, Any]) -> Any:
        return repaired(await pending)

    def call(*args: Any, **inputs: Any) -> Any:
        passed = defaults | substituted(arguments, inputs, _evaluated)
        result = function(*args, *passed.values()) if positional else function(*args, **passed)
        return awaited(result) if inspect.iscoroutine(result) else repaired(result)

    async def call_async(*args: Any, **inputs: Any) -> Any:
        return await call(*args, **inputs)

    return call_async if step.mode is Mode.ASYNC else call

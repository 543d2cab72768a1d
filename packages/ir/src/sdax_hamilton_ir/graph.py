"""The graph: nodes, how their parameters are bound, and what they own."""

from __future__ import annotations

import enum
from collections.abc import Callable, Iterator, Mapping
from typing import Any

from attrs import Factory, field, frozen

from .diagnostics import Span
from .liveness import MISSING, live, qualified_name
from .operations import Call, Operation
from .policy import NO_POLICY, Policy
from .types import ANY, Type, instance

Tag = str | bool | int | float | tuple[str, ...] | None


class Mode(enum.Enum):
    """How a function gives its result. A coroutine from a SYNC function is awaited too.

    A function that gives an async iterator or an async context manager is ASYNC.
    """

    SYNC = "sync"
    ASYNC = "async"
    WRAPPED = "wrapped"
    """A sync wrapper around an async function: expected to return a coroutine, but need not."""


@frozen
class Function:
    name: str
    mode: Mode = Mode.SYNC
    target: Callable[..., Any] = live()

    @classmethod
    def of(cls, target: Callable[..., Any], mode: Mode = Mode.SYNC) -> Function:
        return cls(qualified_name(target), mode, target)


@frozen
class Ref:
    """The value of a node, a config key or an input."""

    name: str


@frozen
class Collect:
    """The list of a node's values over the items of its innermost fan-out."""

    name: str


@frozen
class Value:
    """A fixed value. JSON holds only its class."""

    type: Type
    span: Span | None = None
    value: object = live(MISSING)

    @classmethod
    def of(cls, value: object, span: Span | None = None) -> Value:
        return cls(instance(type(value)), span, value)


@frozen
class Group:
    """A list of `items` or, with `keys`, a dict of them."""

    items: tuple[Argument, ...]
    keys: tuple[str, ...] | None = None


Argument = Ref | Collect | Value | Group


@frozen
class Binding:
    """One parameter of a node's function, and where its value comes from.

    When an `optional` binding refers to an absent input, the function gets `default`, or no
    argument if there is none. Each of `guards` takes the checked value and returns the one to pass.
    """

    parameter: str
    argument: Argument
    type: Type = ANY
    optional: bool = False
    default: Value | None = None
    positional: bool = False
    span: Span | None = None
    guards: tuple[Function, ...] = ()

    def leaves(self) -> Iterator[Ref | Collect | Value]:
        pending = [self.argument]
        while pending:
            if isinstance(argument := pending.pop(), Group):
                pending += reversed(argument.items)
            else:
                yield argument


@frozen
class Shutdown:
    function: Function
    type: Type = ANY
    policy: Policy = NO_POLICY
    span: Span | None = None


@frozen
class Ownership:
    """Marks an acquisition.

    A `managed` node's function returns a context manager, which does the release. Any other
    needs a `shutdown`.
    """

    shutdown: Shutdown | None = None
    managed: bool = False


@frozen
class Node:
    """One step of a dataflow.

    Its result is recorded for release, passed through `repairs`, checked against `type`, and
    passed through `guards`. For a fan-out, `type` and those steps apply to each item. A node that
    `borrows` gives a value that is good only while the resources among its inputs are open. An
    `internal` node can't be selected or replaced. `job` takes the list of a call's arguments and
    returns a `Job` for one attempt at it. A sync call with a job runs on a thread.
    """

    name: str
    type: Type
    function: Function
    bindings: tuple[Binding, ...] = ()
    operation: Operation = Call()
    policy: Policy = NO_POLICY
    ownership: Ownership | None = None
    borrows: bool = False
    internal: bool = False
    repairs: tuple[Function, ...] = ()
    guards: tuple[Function, ...] = ()
    job: Function | None = None
    tags: Mapping[str, Tag] = field(factory=dict, hash=False)
    doc: str = ""
    span: Span | None = None
    type_span: Span | None = None
    dependencies: tuple[str, ...] = field(init=False, eq=False, repr=False, metadata={"live": True})

    @dependencies.default
    def _names_referred_to(self) -> tuple[str, ...]:
        leaves = (leaf for binding in self.bindings for leaf in binding.leaves())
        return tuple(dict.fromkeys(leaf.name for leaf in leaves if not isinstance(leaf, Value)))


@frozen
class Inactive:
    """A function that would define `name`, had the config `keys` matched."""

    name: str
    keys: tuple[str, ...] = ()
    span: Span | None = None


@frozen
class Graph:
    """Every node that some modules define under one config, which takes precedence over them."""

    nodes: tuple[Node, ...]
    config: Mapping[str, Value] = field(factory=dict, hash=False)
    inactive: tuple[Inactive, ...] = ()
    by_name: Mapping[str, Node] = field(
        default=Factory(lambda self: {node.name: node for node in self.nodes}, takes_self=True),
        init=False,
        eq=False,
        repr=False,
        metadata={"live": True},
    )

    def __getitem__(self, name: str) -> Node:
        return self.by_name[name]

    def __contains__(self, name: object) -> bool:
        return name in self.by_name

"""A Hypothesis strategy for whole plans, each valid by construction."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, TypeVar

from attrs import evolve, frozen
from hypothesis import strategies as st

from sdax_hamilton_ir import (
    Argument,
    Binding,
    Collect,
    FanOut,
    Function,
    Graph,
    Group,
    Mode,
    Node,
    Ownership,
    Plan,
    Policy,
    Ref,
    Shutdown,
    Value,
    select,
    types,
)

from .functions import Behaviour, Handle, marked

T = TypeVar("T")

_TEXT, _HANDLE = types.instance(str), types.instance(Handle)
_MARK = (Function.of(marked),)
_NEVER = 3600.0  # A timeout that puts the machinery in place, and does not expire.
_DEEPEST = 2


@frozen(repr=False)
class Case:
    """A plan, and what to run it with. If a resource is among its outputs, it needs `open()`."""

    plan: Plan
    inputs: Mapping[str, Any]
    overrides: Mapping[str, Any]

    def __repr__(self) -> str:
        nodes = "".join(f"\n  {_describe(node)}" for node in self.plan.graph.nodes)
        return f"<Case for {self.plan.outputs}, given {[*self.inputs, *self.overrides]}:{nodes}>"

    def _repr_pretty_(self, printer: Any, cycle: bool) -> None:
        printer.text(repr(self))  # Otherwise Hypothesis prints every field of every node.


@st.composite
def cases(draw: st.DrawFn, *, min_steps: int = 1, max_steps: int = 8) -> Case:
    """Plans of some number of outer steps, where a fan-out with its body is one step.

    They mix sync, async and wrapped calls, policies, threads, both kinds of resource, nested and
    chained fan-outs, groups, guards, config, optional inputs and overrides.
    """
    builder = _Builder(draw)
    outer = builder.block([Ref("given"), Ref("setting")], [], range(min_steps, max_steps + 1), 0)
    names = [node.name for node in outer]
    outputs = [names[-1], *draw(st.lists(st.sampled_from(names), max_size=2))]
    replaced = [builder.pick(outer[:-1])] if outer[:-1] and builder.chance(5) else []
    plan = select(
        Graph(tuple(builder.nodes), {"setting": Value.of("configured")}),
        outputs,
        override_nodes=[node.name for node in replaced],
        check_outputs=not builder.chance(5),
    )
    inputs = {i.name: i.name for i in plan.inputs if i.required or builder.chance(2)}
    return Case(plan, inputs, {n.name: Handle("lent") if n.ownership else "lent" for n in replaced})


class _Builder:
    def __init__(self, draw: st.DrawFn) -> None:
        self._draw = draw
        self.nodes: list[Node] = []

    def pick(self, choices: Sequence[T]) -> T:
        return choices[self._draw(st.integers(0, len(choices) - 1))]

    def chance(self, one_in: int) -> bool:
        return self.pick(range(one_in)) == one_in - 1

    def block(self, outer: list[Argument], item: list[Node], size: range, depth: int) -> list[Node]:
        """The nodes of the graph, or of the fan-out `item`. The last one needs all the others."""
        own, collected = list(item), list[Argument]()
        for _ in range(self.pick(size)):
            visible = [*outer, *(Ref(node.name) for node in own), *collected]
            # To stay in a fan-out's body, a node must take something that is already in it.
            arguments: list[Argument] = [Ref(self.pick(own).name)] if item else []
            arguments += [self._argument(visible) for _ in range(self.pick(range(3)))]
            makers = [self._call, self._call, self._acquisition, self._managed, self._fan_out]
            make = self.pick(makers if depth < _DEEPEST else makers[:-1])
            node = self._add(make, arguments)
            if isinstance(node.operation, FanOut):
                body = self.block(visible, [node], range(4 - depth), depth + 1)
                extra = self.pick([member for member in body if not member.ownership])
                collected += [Collect(body[-1].name), Collect(extra.name)]
            else:
                own.append(node)
        if own == item and not collected:
            return own
        used = {name for node in self.nodes for name in node.dependencies}
        loose = [Ref(node.name) for node in own if node in item or node.name not in used]
        return [*own, self._add(self._call, [*loose, *collected])]

    def _argument(self, visible: list[Argument]) -> Argument:
        if self.chance(8):
            return Ref("optional") if self.chance(2) else Value.of("fixed")
        if self.chance(8):
            parts = (self.pick(visible), Value.of("fixed"), self.pick(visible))
            return Group(parts, self.pick([None, ("a", "b", "c")]))
        return self.pick(visible[::-1])

    def _add(self, make: Callable[[Behaviour], Node], arguments: Sequence[Argument]) -> Node:
        behaviour = Behaviour(
            f"n{len(self.nodes)}",
            ticks=self.pick([1, 0, 2, 3]),
            on_cancel=self.pick(["stop", "stop", "linger", "ignore"]),
        )
        node = make(behaviour)
        node = evolve(
            node,
            bindings=tuple(self._binding(f"p{i}", each) for i, each in enumerate(arguments)),
            policy=evolve(self._policy(node.function), concurrency=node.policy.concurrency),
            repairs=_MARK if self.chance(12) else (),
            guards=_MARK if self.chance(12) else (),
        )
        self.nodes.append(self._with_shutdown(node, behaviour) if _lacks_shutdown(node) else node)
        return self.nodes[-1]

    def _binding(self, parameter: str, argument: Argument) -> Binding:
        binding = Binding(parameter, argument, guards=_MARK if self.chance(12) else ())
        if argument == Ref("optional"):
            return evolve(binding, optional=True, default=self.pick([None, Value.of("default")]))
        holders = [Ref(node.name) for node in self.nodes if node.ownership]
        wanted = _HANDLE if argument in holders else _TEXT if type(argument) is Ref else types.ANY
        return evolve(binding, type=wanted, positional=self.chance(2))

    def _policy(self, function: Function) -> Policy:
        if not self.chance(3):
            return Policy()
        threads: list[bool | str] = [False, True, "shared"]
        return Policy(
            retries=self.pick([0, 1, 2]),
            timeout=self.pick([None, _NEVER]),
            thread=self.pick(threads) if function.mode is Mode.SYNC else False,
        )

    def _function(self, behaviour: Behaviour, plain: Callable[..., Any]) -> Function:
        slow = behaviour.slowly(plain)
        usual = [(Mode.SYNC, plain), (Mode.ASYNC, slow)]
        wrapped = [(Mode.WRAPPED, slow), (Mode.WRAPPED, plain), (Mode.SYNC, slow)]
        mode, target = self.pick(wrapped if self.chance(5) else usual)
        style = "slowly" if target is slow else "at once"
        return Function(f"{plain.__name__} {style} as {behaviour}", mode, target)

    def _call(self, behaviour: Behaviour) -> Node:
        declared = types.ANY if self.chance(6) else _TEXT
        return Node(behaviour.name, declared, self._function(behaviour, behaviour.compute))

    def _acquisition(self, behaviour: Behaviour) -> Node:
        function = self._function(behaviour, behaviour.open)
        return Node(behaviour.name, _HANDLE, function, ownership=Ownership())

    def _with_shutdown(self, node: Node, behaviour: Behaviour) -> Node:
        function = self._function(behaviour, behaviour.close)
        policy = evolve(self._policy(function), thread=False)
        if function.mode is Mode.SYNC and not node.policy.thread:
            policy = evolve(policy, timeout=None)
        return evolve(node, ownership=Ownership(Shutdown(function, _HANDLE, policy)))

    def _managed(self, behaviour: Behaviour) -> Node:
        function = self._either(behaviour, behaviour.manage, behaviour.manage_slowly)
        return Node(behaviour.name, _HANDLE, function, ownership=Ownership(managed=True))

    def _fan_out(self, behaviour: Behaviour) -> Node:
        behaviour = evolve(behaviour, items=self.pick([2, 1, 0, 3]))
        if self.chance(4):
            function = self._function(behaviour, behaviour.listed)
        else:
            function = self._either(behaviour, behaviour.generate, behaviour.generate_slowly)
        policy = Policy(concurrency=self.pick([None, 1, 2]))
        return Node(behaviour.name, _TEXT, function, operation=FanOut(), policy=policy)

    def _either(
        self, behaviour: Behaviour, plain: Callable[..., Any], slow: Callable[..., Any]
    ) -> Function:
        mode, target = self.pick([(Mode.SYNC, plain), (Mode.ASYNC, slow)])
        return Function(f"{target.__name__} as {behaviour}", mode, target)


def _lacks_shutdown(node: Node) -> bool:
    return node.ownership == Ownership()


def _describe(node: Node) -> str:
    def call(function: Function, policy: Policy) -> str:
        names = ("retries", "timeout", "thread", "concurrency")
        options = [f"{name}={value!r}" for name in names if (value := getattr(policy, name))]
        return ", ".join([f"{function.mode.value} {function.name}", *options])

    text = f"{node.name}({', '.join(node.dependencies)}): {call(node.function, node.policy)}"
    shutdown = node.ownership and node.ownership.shutdown
    return f"{text}\n      then {call(shutdown.function, shutdown.policy)}" if shutdown else text

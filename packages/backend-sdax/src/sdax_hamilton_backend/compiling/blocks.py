"""A plan as nested blocks of steps. A fan-out is one step, and its body is a block."""

from collections.abc import Iterable, Iterator

from attrs import frozen

from sdax_hamilton_ir import (
    Collect,
    FanOut,
    Mode,
    Node,
    Plan,
    Ref,
    dependency_order,
    fan_out_scopes,
    runs_on_thread,
)

Key = str | Collect
"""A value: one with this name, or the list that is collected from one."""


@frozen
class Step:
    node: Node
    needs: tuple[Key, ...]
    gives: tuple[Key, ...]
    body: "Block | None" = None

    @property
    def suspends(self) -> bool:
        """Is it expected to wait, and so to gain from being scheduled apart?"""
        node = self.node
        managed = node.ownership and node.ownership.managed
        waits = node.function.mode is not Mode.SYNC or runs_on_thread(node)
        return bool(waits or managed or node.policy.retries or self.body)


@frozen
class Block:
    """Steps in dependency order, which compute `gives` from `takes`.

    The body of a fan-out takes the item first.
    """

    takes: tuple[Key, ...]
    steps: tuple[Step, ...]
    gives: tuple[str, ...]
    fan_out: Node | None = None

    def parents(self) -> list[set[int]]:
        """For each step, the positions of the steps that it needs."""
        made_by = {key: index for index, step in enumerate(self.steps) for key in step.gives}
        return [{made_by[key] for key in step.needs if key in made_by} for step in self.steps]


def outermost_block(plan: Plan) -> Block:
    scopes = fan_out_scopes(plan.graph.nodes)
    members: dict[str | None, list[Node]] = {}
    collected: dict[str, dict[str, None]] = {}
    for node in plan.graph.nodes:
        around = scopes.get(node.name, ())[: -1 if isinstance(node.operation, FanOut) else None]
        members.setdefault(around[-1] if around else None, []).append(node)
        for key in _keys(node, plan) if scopes else ():
            if isinstance(key, Collect):
                collected.setdefault(scopes[key.name][-1], {})[key.name] = None

    bodies: dict[str, Block] = {}

    def steps_within(fan_out: str | None) -> tuple[Step, ...]:
        steps = [_step(node, plan, bodies.get(node.name)) for node in members.get(fan_out, ())]
        return _ordered(steps) if scopes else tuple(steps)

    for name in sorted(collected, key=lambda name: -len(scopes[name])):
        steps = steps_within(name)
        made = {key for step in steps for key in step.gives}
        outer = (key for step in steps for key in step.needs if key not in made)
        bodies[name] = Block(_unique([name, *outer]), steps, (*collected[name],), plan.graph[name])
    supplied = tuple(value.name for value in (*plan.inputs, *plan.overrides))
    return Block(supplied, steps_within(None), plan.outputs)


def _step(node: Node, plan: Plan, body: Block | None) -> Step:
    if body is None:
        return Step(node, _unique(_keys(node, plan)), (node.name,))
    needs = _unique([*_keys(node, plan), *body.takes[1:]])
    return Step(node, needs, tuple(map(Collect, body.gives)), body)


def _keys(node: Node, plan: Plan) -> Iterator[Key]:
    """What a node reads at run time. Config values are constants in the code."""
    for binding in node.bindings:
        for leaf in binding.leaves():
            if isinstance(leaf, Collect):
                yield leaf
            elif isinstance(leaf, Ref) and leaf.name not in plan.graph.config:
                yield leaf.name


def _ordered(steps: list[Step]) -> tuple[Step, ...]:
    """A fan-out must now follow all that its body needs."""
    parents = Block((), tuple(steps), ()).parents()
    order, _ = dependency_order(range(len(steps)), lambda index: sorted(parents[index]))
    return tuple(steps[index] for index in order)


def _unique(keys: Iterable[Key]) -> tuple[Key, ...]:
    return tuple(dict.fromkeys(keys))

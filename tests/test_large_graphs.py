import asyncio

import pytest

from sdax_hamilton import Acquisition, Driver
from sdax_hamilton_backend import PreparedPlan
from sdax_hamilton_ir import (
    Binding,
    Function,
    Graph,
    Group,
    Mode,
    Node,
    Ownership,
    Ref,
    Shutdown,
    select,
    types,
)


def one_more(taken):
    return max(taken, default=0) + 1


async def one_more_async(taken):
    return one_more(taken)


def node(name, needs, mode=Mode.SYNC, **fields):
    function = Function.of(one_more_async if mode is Mode.ASYNC else one_more, mode)
    binding = Binding("taken", Group(tuple(Ref(str(need)) for need in needs)))
    return Node(str(name), types.instance(int), function, (binding,), **fields)


def plan_for(nodes):
    return PreparedPlan(select(Graph(tuple(nodes)), [nodes[-1].name]))


def test_a_chain_of_10_000_nodes():
    nodes = [node(index, range(index)[-1:]) for index in range(10_000)]
    assert plan_for(nodes).run() == {"9999": 10_000}


def test_10_000_independent_async_nodes():
    nodes = [node(index, [], Mode.ASYNC) for index in range(10_000)]
    assert plan_for([*nodes, node("out", range(10_000))]).run() == {"out": 2}


def test_2000_chained_resources_are_released_in_order_after_an_early_failure():
    released = []

    async def close(acquired: Acquisition[int]):
        released.append(acquired.value)

    owned = Ownership(Shutdown(Function.of(close, Mode.ASYNC)))
    nodes = [node(i, range(i)[-1:], Mode.ASYNC, ownership=owned) for i in range(2000)]
    needs = (Binding("taken", Ref("1999")),)
    with pytest.raises(TypeError, match="not iterable"):
        plan_for([*nodes, Node("out", types.ANY, Function.of(one_more), needs)]).run()
    assert released == list(range(2000, 0, -1))


async def test_a_deep_ladder_that_never_waits_does_not_overflow_under_eager_tasks():
    loop = asyncio.get_running_loop()
    loop.set_task_factory(getattr(asyncio, "eager_task_factory", None))
    nodes = [node(i, range(i - i % 2)[-2:], Mode.ASYNC) for i in range(1000)]
    try:
        assert await plan_for([*nodes, node("out", [998, 999])]).execute() == {"out": 501}
    finally:
        loop.set_task_factory(None)


def test_names_are_never_read_as_code():
    name = "x'\")\nraise SystemExit #"
    assert plan_for([node(name, []), node("{out}", [name])]).run() == {"{out}": 2}


def test_fan_outs_nest_400_deep(module_from):
    lines = ["from hamilton.htypes import Collect, Parallelizable"]
    for level in range(400):
        below = f"sum{level + 1}" if level < 399 else "item400"
        lines.append(f"def item{level + 1}(item{level}: int) -> Parallelizable[int]: yield 0")
        lines.append(f"def sum{level}({below}: Collect[int]) -> int: return sum({below}) + 1")
    plan = Driver(module_from("\n".join(lines))).prepare("sum0")
    assert plan.run(inputs={"item0": 0}) == {"sum0": 400}

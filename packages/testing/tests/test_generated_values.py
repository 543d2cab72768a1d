import asyncio

from attrs import evolve
from hypothesis import HealthCheck, given, settings

from sdax_hamilton_backend import PreparedPlan
from sdax_hamilton_ir import (
    Call,
    Graph,
    Mode,
    check_escapes,
    dumps,
    fan_out_scopes,
    loads,
    runs_on_thread,
)
from sdax_hamilton_testing import cases, interpret

seeded = settings(derandomize=True, deadline=None, suppress_health_check=list(HealthCheck))


async def opened(plan, **supplied):
    async with plan.open(**supplied) as values:
        return values


@settings(seeded, max_examples=80)
@given(cases(min_steps=3))
def test_each_way_to_run_gives_the_oracles_values(case):
    supplied = {"inputs": case.inputs, "overrides": case.overrides}
    plan, expected = PreparedPlan(case.plan), asyncio.run(interpret(case.plan, **supplied))

    async def three_at_once():
        return await asyncio.gather(*(opened(plan, **supplied) for _ in range(3)))

    assert asyncio.run(three_at_once()) == [expected] * 3
    if not any(check_escapes(case.plan)):
        assert asyncio.run(plan.execute(**supplied)) == expected
        assert plan.run(**supplied) == expected


@settings(seeded, max_examples=20)
@given(cases(min_steps=3))
def test_a_plan_survives_json(case):
    assert loads(dumps(case.plan)) == case.plan


@settings(seeded, max_examples=50)
@given(cases(min_steps=6, max_steps=10))
def test_a_waiting_node_holds_up_only_its_dependents(case):
    nodes, in_fan_outs = case.plan.graph.nodes, fan_out_scopes(case.plan.graph.nodes)
    upstream = {}
    for node in nodes:
        upstream[node.name] = {node.name}.union(*(upstream.get(n, ()) for n in node.dependencies))
    # A fan-out is one step, so whatever is collected from it waits for all of its body.
    loose = [node for node in nodes if upstream[node.name].isdisjoint(in_fan_outs)]
    if any(hides_a_wait(node) for node in nodes):
        return
    waiting = [node for node in loose if node.function.mode is Mode.ASYNC and is_plain(node)]
    for blocked in waiting:
        others = {node.name for node in waiting if blocked.name not in upstream[node.name]}
        asyncio.run(run_with_one_node_waiting_for(case, blocked.name, others))


def is_plain(node):
    return node.operation == Call() and not (node.ownership and node.ownership.managed)


def hides_a_wait(node):
    sync = node.function.mode is Mode.SYNC and not runs_on_thread(node)
    return sync and asyncio.iscoroutinefunction(node.function.target)


async def run_with_one_node_waiting_for(case, blocked, others):
    done = {name: asyncio.Event() for name in others}

    def rewired(node):
        async def target(*args, **kwargs):
            for event in done.values() if node.name == blocked else ():
                await event.wait()
            result = await node.function.target(*args, **kwargs)
            done.get(node.name, asyncio.Event()).set()
            return result

        involved = node.name == blocked or node.name in others
        return evolve(node, function=evolve(node.function, target=target)) if involved else node

    graph = Graph(tuple(map(rewired, case.plan.graph.nodes)), case.plan.graph.config)
    plan = PreparedPlan(evolve(case.plan, graph=graph))
    async with asyncio.timeout(100):
        await opened(plan, inputs=case.inputs, overrides=case.overrides)
    assert all(event.is_set() for event in done.values())

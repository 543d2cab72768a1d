"""The generated function that checks a run's inputs and overrides before any node runs."""

import functools
from collections.abc import Iterator, Mapping, Sequence

from sdax_hamilton_ir import MISSING, Input, Plan, Source, check_supplied, raise_if_any, types


def admission(plan: Plan, source: Source, checks: types.Checks) -> Iterator[str]:
    """`admit(inputs, overrides)` returns their values in order, with MISSING for absent ones.

    Its tests only decide whether to take the slow path, which says what is wrong.
    """
    name = source.name
    examine = f"{name(functools.partial(_examine, plan), 'examine')}(inputs, overrides)"
    missing = name(MISSING, "missing")
    count = 0
    yield "def admit(inputs, overrides):"
    for role, expected in (("inputs", plan.inputs), ("overrides", plan.overrides)):
        known = name(frozenset(wanted.name for wanted in expected))
        if expected:
            yield f"    if type({role}) is not dict or not {known}.issuperset({role}): {examine}"
        else:
            yield f"    if {role} != {name({})}: {examine}"
        for wanted in expected:
            yield f"    v{count} = {role}.get({name(wanted.name)}, {missing})"
            yield from _tests(wanted, f"v{count}", missing, checks, examine)
            count += 1
    if plan.preflight:
        yield f"    {name(functools.partial(_preflight, plan), 'preflight')}(inputs, overrides)"
    for index, wanted in enumerate((*plan.inputs, *plan.overrides)):
        for guard in wanted.guards:
            yield f"    if v{index} is not {missing}: v{index} = {name(guard, 'guard')}(v{index})"
    yield f"    return [{', '.join(f'v{index}' for index in range(count))}]"


def _tests(
    wanted: Input, value: str, missing: str, checks: types.Checks, examine: str
) -> Sequence[str]:
    tests = dict.fromkeys(filter(None, (checks.test(d.type, value) for d in wanted.demands)))
    fits = " and ".join(f"({test})" for test in tests) or "True"
    absent = f"{value} is {missing} or" if wanted.required else f"{value} is not {missing} and"
    return [f"    if {absent} not ({fits}): {examine}"]


def _examine(plan: Plan, inputs: Mapping[str, object], overrides: Mapping[str, object]) -> None:
    raise_if_any(check_supplied(plan, inputs, overrides))


def _preflight(plan: Plan, inputs: Mapping[str, object], overrides: Mapping[str, object]) -> None:
    known = {name: fixed.value for name, fixed in plan.graph.config.items()}
    for check in plan.preflight:
        check({**known, **inputs, **overrides})

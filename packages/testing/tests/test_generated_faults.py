"""The long sweep is this file with more graphs: see docs/testing.md."""

import asyncio
import functools
import os
import sys

import pytest
from hypothesis import HealthCheck, given, seed, settings
from hypothesis import strategies as st

from sdax_hamilton_backend import PreparedPlan
from sdax_hamilton_testing import cases, interpret, sweep

GRAPHS = int(os.environ.get("SWEEP_GRAPHS", 25))
SCHEDULES_PER_GRAPH = int(os.environ.get("SWEEP_SCHEDULES", 60))
SEED = os.environ.get("SWEEP_SEED", "0")


def plain_loop():
    return asyncio.new_event_loop


def uvloop():
    return pytest.importorskip("uvloop").new_event_loop


def eager_tasks():
    if sys.version_info < (3, 12):
        pytest.skip("Eager tasks arrived in Python 3.12.")

    def new_loop():
        loop = asyncio.new_event_loop()
        loop.set_task_factory(asyncio.eager_task_factory)
        return loop

    return new_loop


@pytest.mark.parametrize("loop", [plain_loop, uvloop, eager_tasks])
def test_no_fault_at_any_call_or_tick_breaks_a_promise(loop):
    counts, loop_factory = [], loop()

    @seed(f"{SEED} {loop.__name__} {sys.version_info.minor}")
    @settings(max_examples=GRAPHS, deadline=None, database=None, suppress_health_check=HealthCheck)
    @given(cases(min_steps=2), st.sampled_from([[], [], [lambda event: None]]))
    def check(case, observers):
        supplied = {"inputs": case.inputs, "overrides": case.overrides}
        with asyncio.Runner(loop_factory=loop_factory) as runner:
            report = runner.run(
                sweep(
                    case.plan,
                    **supplied,
                    expected=runner.run(interpret(case.plan, **supplied)),
                    limit=SCHEDULES_PER_GRAPH,
                    patience=100,
                    backend=functools.partial(PreparedPlan, observers=observers),
                )
            )
        assert not report.problems, str(report)
        counts.append(report.schedules)

    check()
    print(f"{sum(counts)} schedules of {len(counts)} graphs on {loop.__name__}")

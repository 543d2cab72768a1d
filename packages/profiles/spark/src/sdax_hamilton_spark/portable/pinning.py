"""Which steps' checks must be pinned, so that Spark can't move them to rows that were removed.

Spark copies an expression into a condition on its column, and so across a join. It also moves a
projection below a limit. A pin stops both, but it keeps every other filter from crossing too.
"""

from collections import defaultdict
from collections.abc import Iterable
from typing import Any

from pyspark import SparkContext
from pyspark.sql.classic.dataframe import DataFrame

from sdax_hamilton_dataframe.lowering import fallible
from sdax_hamilton_ir.transforms import Program, columns_read, typed

from ..caching import per_session


def safe_unpinned(program: Program) -> set[typed.Step]:
    """Those whose checked values only end in aggregates or limits, and that follow no limit.

    No step between a limit and a check keeps them apart, since Spark may find it redundant.
    """
    tested, safe = _tested_columns(program), set[typed.Step]()
    for place, step in enumerate(program.steps):
        if isinstance(step, typed.Limit):
            break
        if isinstance(step, typed.Select) and (
            checks := fallible(typed.walk(step.values.values()))
        ):
            reached = typed.walk(step.values[name] for name in tested[place])
            if checks.isdisjoint(reached):
                safe.add(step)
    return safe


def may_be_limited(frame: Any) -> bool:
    """Whether an input's plan has a limit or an offset. Only a classic session shows its plans."""
    if not isinstance(frame, DataFrame):
        return True
    plan = frame._jdf.logicalPlan()
    return any(map(plan.containsPattern, _cutting_patterns(frame)))


@per_session
def _cutting_patterns() -> list[Any]:
    patterns = getattr(SparkContext._jvm, "org.apache.spark.sql.catalyst.trees.TreePattern")
    return [patterns.LIMIT(), patterns.OFFSET()]


def _tested_columns(program: Program) -> dict[int, set[str]]:
    """For each step, those that a later condition may reach, in this query or after it."""
    tested = defaultdict[int, set[str]](set)
    for place in program.outputs.values():
        tested[place].update(program.steps[place].columns)
    for place, step in reversed(list(enumerate(program.steps))):
        reached = set(_reached(step, tested[place]))
        for source in step.inputs:
            tested[source] |= reached & program.steps[source].columns.keys()
    return tested


def _reached(step: typed.Step, tested: set[str]) -> Iterable[str]:
    match step:
        case typed.Select():
            return columns_read(step.values[name] for name in tested)
        case typed.Filter():
            return [*tested, *columns_read([step.predicate])]
        case typed.Join():
            return [*tested, *step.left_on, *step.right_on]
        case typed.Limit():
            return ()
    return tested  # An aggregate's input has no column with a measure's name.

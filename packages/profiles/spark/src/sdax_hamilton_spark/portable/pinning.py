"""Which steps' checks must be pinned, so that Spark can't move them to rows that were removed.

Spark copies an expression into a condition on its column, and so across a join. It also moves a
projection below a limit. A pin stops both, but it keeps every other filter from crossing too.
"""

from collections import defaultdict
from collections.abc import Iterable

from sdax_hamilton_dataframe.lowering import fallible
from sdax_hamilton_ir.transforms import Program, columns_read, typed


def safe_unpinned(program: Program) -> set[typed.Step]:
    """Those whose checked values only end in aggregates or limits, and that follow no limit."""
    tested, may_be_limited = _tested_columns(program), set[int]()
    safe: set[typed.Step] = set()
    for place, step in enumerate(program.steps):
        passes_on = isinstance(step, typed.Select | typed.Sort | typed.Union)
        if isinstance(step, typed.Input | typed.Limit) or (
            passes_on and not may_be_limited.isdisjoint(step.inputs)
        ):
            may_be_limited.add(place)
        elif isinstance(step, typed.Select) and not fallible(
            typed.walk(step.values[name] for name in tested[place])
        ):
            safe.add(step)
    return safe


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

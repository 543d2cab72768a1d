"""The checks on a plan. Each is a plain function that yields diagnostics."""

from collections.abc import Iterator

from ..diagnostics import Diagnostic
from ..graph import Graph
from ..plan import Plan
from .bindings import check_bindings, check_inputs
from .fan_outs import check_fan_outs
from .lineage import check_lineage
from .ownership import check_ownership
from .replacements import check_replaced_types

_PASSES = (check_bindings, check_inputs, check_ownership, check_fan_outs)


def check_plan(plan: Plan, whole: Graph) -> Iterator[Diagnostic]:
    yield from check_replaced_types(plan, whole)
    yield from check_lineage(plan, whole)
    for check in _PASSES:
        yield from check(plan)

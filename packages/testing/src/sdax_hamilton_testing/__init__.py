"""Generated graphs, an oracle for their values, and fault sweeps over any plan.

pytest imports this package whenever it starts, so each name is loaded on first use.
"""

import importlib
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from .generated.strategies import Case, cases
    from .oracle import interpret
    from .sweeps.sweeping import Problem, Report, sweep

__all__ = ["Case", "Problem", "Report", "cases", "interpret", "sweep"]

_HOMES = {
    "Case": ".generated.strategies",
    "cases": ".generated.strategies",
    "interpret": ".oracle",
    "Problem": ".sweeps.sweeping",
    "Report": ".sweeps.sweeping",
    "sweep": ".sweeps.sweeping",
}


def __getattr__(name: str) -> object:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(_HOMES[name], __name__), name)

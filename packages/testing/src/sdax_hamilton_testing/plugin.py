"""The pytest plugin. It imports nothing more until a test asks for its fixture."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import pytest

if TYPE_CHECKING:
    from sdax_hamilton_backend import PreparedPlan

    from .sweeps.sweeping import Report


@pytest.fixture
def sweep_faults() -> "Callable[..., Report]":
    """Runs `sweep` on a loop of its own, and fails the test if it finds a problem."""
    import asyncio

    from .sweeps.sweeping import sweep

    def run(plan: "PreparedPlan", **options: Any) -> "Report":
        report = asyncio.run(sweep(plan, **options))
        if report.problems:
            pytest.fail(str(report), pytrace=False)
        return report

    return run

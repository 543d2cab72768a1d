"""What a gate does with its validators' results."""

import logging
from typing import Any

from attrs import frozen
from hamilton.data_quality.base import DataValidationError

logger = logging.getLogger("sdax_hamilton")


@frozen
class Judge:
    """Logs each failed check that is not `fatal`, and raises for the rest.

    A result's message and diagnostics may hold the value, so they go on the error's `results`
    and into no text. A result can offer a `summary` that is safe to show.
    """

    node: str
    checks: tuple[str, ...]
    fatal: tuple[bool, ...]

    def __call__(self, value: Any, *results: Any) -> Any:
        for result in results:
            if not result.passes:
                self._act(results)
                break
        return value

    def _act(self, results: tuple[Any, ...]) -> None:
        failures = {}
        for check, fatal, result in zip(self.checks, self.fatal, results, strict=True):
            if result.passes:
                continue
            if fatal:
                failures[check] = result
            else:
                logger.warning("%r failed validation: %s", self.node, _described(check, result))
        if failures:
            described = "; ".join(map(_described, failures, failures.values()))
            error = DataValidationError(f"{self.node!r} failed validation: {described}")
            error.results = failures
            raise error


def _described(check: str, result: Any) -> str:
    return f"{check} ({summary})" if (summary := getattr(result, "summary", None)) else check

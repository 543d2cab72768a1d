"""What the suite found."""

from collections.abc import Mapping

from attrs import frozen


@frozen
class Failure:
    case: str
    reason: str

    def __str__(self) -> str:
        return f"{self.case}: {self.reason}"


@frozen
class Report:
    """`declined` has the optional cases that the engine refused, whole or in part, with why."""

    engine: str
    passed: tuple[str, ...]
    declined: Mapping[str, str]
    failures: tuple[Failure, ...]

    def __str__(self) -> str:
        failed = len({failure.case for failure in self.failures})
        counts = f"{len(self.passed)} passed, {len(self.declined)} declined, {failed} failed"
        return "\n".join([f"{self.engine}: {counts}", *(f"- {item}" for item in self.failures)])


class ConformanceError(AssertionError):
    """A compiler failed the suite. `report` has every failure."""

    def __init__(self, report: Report) -> None:
        super().__init__(report)
        self.report = report

"""What a validation found, in words that hold no value."""

from collections.abc import Sequence
from dataclasses import dataclass

from attrs import frozen
from hamilton.data_quality.base import ValidationResult

from sdax_hamilton_ir import printable

_MOST_SHOWN = 20


@frozen
class Finding:
    """A check that failed. `field` is None for the whole value, and `count` is of rows or items."""

    field: str | None
    check: str
    count: int | None = None

    def __str__(self) -> str:
        subject = "the whole" if self.field is None else repr(self.field)
        count = "" if self.count is None else f" ({self.count})"
        return f"{subject} failed {printable(self.check)}{count}"


@dataclass(repr=False)
class Report(ValidationResult):
    """Hamilton's result, with `findings`. Only `diagnostics` and `value` may hold values.

    `value` is what to hand on in place of the one that was validated, unless it is None.
    """

    passes: bool
    message: str
    diagnostics: dict[str, object]
    findings: tuple[Finding, ...] = ()
    value: object = None

    @classmethod
    def of(cls, findings: Sequence[Finding], value: object = None, **details: object) -> "Report":
        parts = [str(finding) for finding in findings[:_MOST_SHOWN]]
        if len(findings) > _MOST_SHOWN:
            parts.append(f"and {len(findings) - _MOST_SHOWN} more")
        return cls(not findings, "; ".join(parts), details, tuple(findings), value)

    @property
    def summary(self) -> str:
        return self.message

    def __repr__(self) -> str:
        return f"<Report: {self.message or 'passes'}>"

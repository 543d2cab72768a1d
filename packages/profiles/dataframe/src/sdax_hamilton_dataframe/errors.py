"""What is raised when a table departs from its schema. It never holds a value from the table."""

import re
from collections.abc import Iterable

from attrs import frozen

from sdax_hamilton_ir import printable
from sdax_hamilton_ir.transforms import EvaluationError

NOT_UNICODE = "text that is not valid Unicode"
_SURROGATE = re.compile(r"[\ud800-\udfff]")


@frozen
class Failure:
    """One check that one column failed. `rows` is None where no rows were counted."""

    column: str
    check: str
    rows: int | None = None

    def __str__(self) -> str:
        count = "" if self.rows is None else f" ({self.rows:,} row{'s' * (self.rows != 1)})"
        return f"column {self.column!r}: {self.check}{count}"


class TextError(EvaluationError):
    """A Python string has a lone surrogate, which no engine can hold.

    Raise it outside the handler of the `UnicodeEncodeError`, since that keeps the string.
    """

    def __init__(self, holder: str, name: str) -> None:
        self.holder, self.name = holder, name
        super().__init__(holder, name)

    def __str__(self) -> str:
        return f"The {self.holder} {self.name!r} has {NOT_UNICODE}: a lone surrogate."


def has_surrogate(value: object) -> bool:
    return isinstance(value, str) and _SURROGATE.search(value) is not None


class SchemaError(TypeError, ValueError):
    """A table does not fit its schema, in each of the ways in `failures`."""

    def __init__(self, subject: str, schema: str, failures: Iterable[Failure]) -> None:
        self.subject, self.schema, self.failures = subject, schema, tuple(failures)
        super().__init__(subject, schema, self.failures)

    def __str__(self) -> str:
        lines = [f"{self.subject} does not fit {self.schema}:", *(f"  {f}" for f in self.failures)]
        return "\n".join(map(printable, lines))

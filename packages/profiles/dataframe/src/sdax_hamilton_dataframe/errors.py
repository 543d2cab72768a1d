"""What is raised when a table departs from its schema. It never holds a value from the table."""

from collections.abc import Iterable

from attrs import frozen

from sdax_hamilton_ir import printable


@frozen
class Failure:
    """One check that one column failed. `rows` is None where no rows were counted."""

    column: str
    check: str
    rows: int | None = None

    def __str__(self) -> str:
        count = "" if self.rows is None else f" ({self.rows:,} row{'s' * (self.rows != 1)})"
        return f"column {self.column!r}: {self.check}{count}"


class SchemaError(TypeError, ValueError):
    """A table does not fit its schema, in each of the ways in `failures`."""

    def __init__(self, subject: str, schema: str, failures: Iterable[Failure]) -> None:
        self.subject, self.schema, self.failures = subject, schema, tuple(failures)
        super().__init__(subject, schema, self.failures)

    def __str__(self) -> str:
        lines = [f"{self.subject} does not fit {self.schema}:", *(f"  {f}" for f in self.failures)]
        return "\n".join(map(printable, lines))

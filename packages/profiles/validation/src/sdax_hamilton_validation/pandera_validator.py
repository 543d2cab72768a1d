"""Runs a Pandera schema on a copy of a frame, and says what failed without showing it."""

from collections.abc import Iterator
from typing import Any

from hamilton.data_quality.pandera_validators import PanderaDataFrameValidator
from pandera.errors import SchemaErrors

from .findings import Finding, Report

_ABOUT_A_LABEL = {"COLUMN_NOT_IN_DATAFRAME", "COLUMN_NOT_IN_SCHEMA", "COLUMN_NOT_ORDERED"}


class SchemaValidator(PanderaDataFrameValidator):
    """Hamilton's own coerces upstream frames in place, and lets a lazy frame's data through."""

    def validate(self, data: Any) -> Report:
        # Pandera silently skips every data check on a Polars LazyFrame.
        is_lazy = hasattr(type(data), "collect_schema") and hasattr(type(data), "collect")
        frame = data.collect() if is_lazy else data
        findings: list[Finding] = []
        details = {}
        try:
            parsed = self.schema.validate(frame, lazy=True, inplace=False)
            if hasattr(type(parsed), "dask"):  # Its checks run when it is computed.
                parsed.compute()
        except SchemaErrors as error:
            findings += _findings(error)
            details = {"error": error, "schema_errors": error.schema_errors}
            parsed = error.data if isinstance(frame, type(error.data)) else frame
        return Report.of(findings, parsed.lazy() if is_lazy else parsed, **details)


def _findings(errors: Any) -> Iterator[Finding]:
    for error in errors.schema_errors:
        reason = error.reason_code.name
        check = error.check if isinstance(error.check, str) else getattr(error.check, "name", None)
        if reason in _ABOUT_A_LABEL:
            field = error.failure_cases
        elif hasattr(error.schema, "columns"):
            field = None
        else:
            field = error.schema.name if error.column_name is None else error.column_name
        check = f"{check}, which raised" if reason == "CHECK_ERROR" else check or reason.lower()
        yield Finding(None if field is None else str(field), check, _rows(error))


def _rows(error: Any) -> int | None:
    """`failure_cases` may be a sample, or hold a case for each cell, so it comes second."""
    passed, cases = error.check_output, error.failure_cases
    if getattr(passed, "ndim", None) == 1 and passed.dtype == bool:
        return int((~passed).sum())
    if "check_output" in getattr(passed, "columns", ()):
        return int((~passed["check_output"]).sum())
    if not hasattr(cases, "columns"):
        return None
    is_by_cell = list(cases.columns) == ["column", "index", "failure_case"]
    return int(cases["column"].value_counts().max()) if is_by_cell else len(cases)

"""Hamilton's Polars loaders pass arguments that Polars has since renamed or removed."""

import dataclasses
import functools
import importlib
import inspect
import os
from typing import Any

from hamilton.io import utils

_FUNCTIONS = {
    "PolarsCSVReader": "read_csv",
    "PolarsJSONReader": "read_json",
    "PolarsParquetReader": "read_parquet",
    "PolarsScanCSVReader": "scan_csv",
    "PolarsScanParquetReader": "scan_parquet",
}
_RENAMED = {
    "comment_char": "comment_prefix",
    "dtypes": "schema_overrides",
    "row_count_name": "row_index_name",
    "row_count_offset": "row_index_offset",
}
_NO_EFFECT_ON_RESULT = {"batch_size", "memory_map", "n_threads", "rechunk", "sample_size"}


@functools.cache
def corrected(loader: Any) -> Any:
    """The loader, with the same name and settings, but one that works."""
    if not loader.__module__.startswith("hamilton.") or loader.__name__ not in _FUNCTIONS:
        return loader
    return type(loader.__name__, (loader,), {"load_data": load, "__module__": loader.__module__})


def load(loader: Any, type_: type) -> tuple[Any, dict[str, Any]]:
    polars = importlib.import_module("polars")
    read = getattr(polars, _FUNCTIONS[type(loader).__name__])
    accepted = inspect.signature(read).parameters
    first, *others = dataclasses.fields(loader)
    options = {
        _RENAMED.get(field.name, field.name): value
        for field in others
        if (value := getattr(loader, field.name)) is not field.default and value is not None
        if field.name in accepted or field.name not in _NO_EFFECT_ON_RESULT
    }
    options.pop("include_header", None)  # A writer's setting, which Hamilton ignores too.
    if "empty_string_is_null" in accepted and "missing_utf8_is_empty_string" in options:
        options["empty_string_is_null"] = not options.pop("missing_utf8_is_empty_string")
    columns = None if "columns" in accepted else options.pop("columns", None)
    source = getattr(loader, first.name)
    frame = read(source, **options)
    if columns:
        frame = frame.select(polars.nth(c) if isinstance(c, int) else c for c in columns)
    about: dict[str, Any] = {}
    if isinstance(source, str | os.PathLike):
        about |= utils.get_file_metadata(os.fspath(source))
    if isinstance(frame, polars.DataFrame):
        about |= utils.get_dataframe_metadata(frame)
    return frame, about

"""Tables as outputs. Narwhals makes the engines look alike."""

import sys
from pathlib import Path
from typing import Any

from sdax_hamilton_ir import types
from sdax_hamilton_ir.types import Type

from .errors import Misuse
from .terminal import counted, say, say_table

_LIBRARIES = ("pandas", "polars", "pyarrow", "pyspark", "duckdb", "narwhals")
_MOST_ROWS = 20


def dataframe_profile() -> Any:
    try:
        import sdax_hamilton_dataframe
    except ModuleNotFoundError:
        raise Misuse(
            "this needs the extra 'pandas' or 'polars'. "
            "In the project's checkout, run `pip install '.[polars]'`."
        ) from None
    return sdax_hamilton_dataframe


def library_of(cls: type) -> str | None:
    homes = (base.__module__.partition(".")[0].lstrip("_") for base in cls.__mro__)
    return next((home for home in homes if home in _LIBRARIES), None)


def is_frame(term: Type) -> bool:
    cls = getattr(term, "cls", None)
    return isinstance(term, types.Table) or bool(
        cls and library_of(cls) and cls.__name__ in ("DataFrame", "LazyFrame", "DuckDBPyRelation")
    )


def is_never_frame(term: Type) -> bool:
    return isinstance(term, types.Tuple | types.Record | types.Literal) or (
        isinstance(term, types.Instance) and "." not in term.name and term.name != "object"
    )


def as_frame(value: object) -> Any:
    """A Narwhals frame, eager or lazy, for a table or a series. Otherwise None."""
    if not library_of(type(value)):
        return None
    import narwhals

    if library_of(type(value)) == "pandas":
        value = _with_index_as_columns(value)
    frame: Any = narwhals.from_native(value, pass_through=True, allow_series=True)
    if isinstance(frame, narwhals.Series):
        return frame.alias(frame.name or "value").to_frame()
    return frame if isinstance(frame, narwhals.DataFrame | narwhals.LazyFrame) else None


def _with_index_as_columns(value: Any) -> Any:
    """An index is data, unless it is only unnamed row numbers."""
    pandas = sys.modules["pandas"]
    if isinstance(value, pandas.Series):
        value = value.to_frame("value" if value.name is None else value.name)
    if not isinstance(value, pandas.DataFrame):
        return value
    index = value.index
    is_numbering = index.names == [None] and index.dtype.kind in "iu"
    flat = value.reset_index(drop=is_numbering, allow_duplicates=True)
    names: dict[str, None] = {}
    for label in flat.columns:
        name = ".".join(filter(None, map(str, label))) if isinstance(label, tuple) else str(label)
        while name in names:
            name += "_"
        names[name] = None
    return flat.set_axis(list(names), axis="columns")


def _eager(frame: Any) -> Any:
    return frame.collect() if hasattr(frame, "collect") else frame


def detached(value: object, whole: bool) -> object:
    """A table that reads from nothing else. Unless `whole`, it need only have what is shown."""
    frame = as_frame(value)
    if not hasattr(frame, "collect"):
        return value if frame is None else frame.clone()
    return frame.collect() if whole else frame.head(_MOST_ROWS + 1).collect().lazy()


def show(name: str, frame: Any) -> None:
    """A lazy table is computed only as far as it is shown."""
    head = _eager(frame.head(_MOST_ROWS + 1))
    is_cut = len(head) > _MOST_ROWS
    if hasattr(frame, "collect"):
        size = f"over {_MOST_ROWS} rows" if is_cut else counted(len(head), "row")
    else:
        size = counted(len(frame), "row")
    say(f"{name}: {size}", {r"\A[^:]*:": "bold"})
    numeric = frozenset(i for i, dtype in enumerate(head.schema.values()) if dtype.is_numeric())
    shown = head.head(_MOST_ROWS)
    rows = [
        ["null" if is_null else _cell(cell) for cell, is_null in zip(*pair, strict=True)]
        for pair in zip(shown.rows(), _nulls(shown), strict=True)
    ]
    say_table(head.columns, rows, numeric)
    if is_cut:
        say(f"The first {_MOST_ROWS} rows are shown. --save and --json give them all.")


def _nulls(frame: Any) -> Any:
    return zip(*(column.is_null().to_list() for column in frame.iter_columns()), strict=True)


def _cell(value: object) -> str:
    return f"{value:.12g}" if isinstance(value, float) else str(value)


def records(value: object, frame: Any) -> list[Any]:
    """A table's rows as dicts, or the values of a series that has no index of its own."""
    eager = _eager(frame)
    if len(eager.columns) == 1 and type(value).__name__ in ("Series", "ChunkedArray"):
        return list(eager[eager.columns[0]].to_list())
    return list(eager.iter_rows(named=True))


def write(frame: Any, term: Type | None, path: Path) -> None:
    """A Parquet file of a typed table also gets its schema and docs."""
    schemas = [table.schema for table in types.tables_in(term or types.ANY) if table.schema]
    eager = _eager(frame)
    if path.suffix == ".csv":
        eager.write_csv(path)
    elif len(schemas) == 1:
        dataframe_profile().write_parquet(eager.to_native(), path, schemas[0])
    else:
        eager.write_parquet(path)

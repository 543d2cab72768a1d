"""Tables as inputs: from a Parquet or CSV file, or from JSON rows or columns."""

import importlib.util
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from sdax_hamilton_ir import Options, types
from sdax_hamilton_ir.tables import ANY, Column
from sdax_hamilton_ir.transforms import load_compiler
from sdax_hamilton_ir.types import Type

from .errors import Misuse
from .frames import dataframe_profile, library_of

_READERS = ("polars", "pandas", "pyarrow")
_KINDS = ("DataFrame", "LazyFrame", "Table", "Series")


def frame_in(term: Type) -> Type | None:
    """The kind of table that `term` asks for, or allows."""
    match term:
        case types.Union(members):
            return next(filter(None, map(frame_in, members)), None)
        case types.Table(frame=types.Unknown()):
            return term
        case types.Table(frame=inner) | types.Within(bound=inner) | types.Distinct(base=inner):
            return frame_in(inner)
        case types.Instance(cls=type() as cls) if cls.__name__ in _KINDS:
            return term if library_of(cls) in _READERS else None
    return None


def read_table(given: object, frame: Type, terms: Sequence[Type], options: Options) -> object:
    import narwhals

    cls = getattr(frame, "cls", None)
    library: Any = library_of(cls) if cls else _library_for(options)
    kind = cls.__name__ if cls else "DataFrame"
    try:
        if isinstance(given, str):
            table = narwhals.from_native(_from_file(Path(given).expanduser(), library, terms))
        elif isinstance(given, list) and kind != "Series":
            table = narwhals.from_dicts(given, backend=library)
        elif isinstance(given, list | dict):
            columns = given if isinstance(given, dict) else {"": given}
            table = narwhals.from_dict(columns, backend=library)
        else:
            raise Misuse("expected the path of a .parquet or .csv file, or a list of rows")
    except Misuse:
        raise
    except Exception as error:  # Each engine has its own classes for a file that it can't read.
        reason = getattr(error, "strerror", None) or str(error).partition("\n")[0]
        raise Misuse(f"{given}: {reason}" if isinstance(given, str) else reason) from None
    if kind != "Series":
        return (table.lazy() if kind == "LazyFrame" else table).to_native()
    if len(table.columns) != 1:
        raise Misuse(f"expected one column, but there are {len(table.columns)}")
    return table[table.columns[0]].to_native()


def _library_for(options: Options) -> str:
    """Frames choose a portable node's engine, so those of another library would overrule it."""
    if not options.engine:
        return next(filter(importlib.util.find_spec, _READERS), "pyarrow")
    compiler = load_compiler(options.engine, options.plugin_allowlist)
    cls = compiler.frame_class
    library = library_of(cls) if cls else options.engine
    if library not in _READERS:
        raise Misuse(f"only Python can make a frame for {options.engine}. Use a Source, or a node.")
    return library


def _from_file(path: Path, library: Any, terms: Sequence[Type]) -> Any:
    import narwhals

    if not path.exists():
        raise Misuse(f"there is no file {str(path)!r}")
    schemas = [table.schema for term in terms for table in types.tables_in(term) if table.schema]
    # NumPy's dtypes would turn a column of integers with a null into rounded floats.
    keeps_nulls = bool(schemas) and library == "pandas"
    options: Any
    if path.is_dir() or path.suffix.lower() in (".parquet", ".pq"):
        options = {"dtype_backend": "pyarrow"} if keeps_nulls else {}
        return narwhals.read_parquet(str(path), backend=library, **options).to_native()
    if path.suffix.lower() != ".csv":
        raise Misuse(f"{path} is not a .parquet or .csv file")
    if schemas:
        arrow = _typed_csv(path, [column for schema in schemas for column in schema.columns])
        table = (
            narwhals.from_native(arrow.to_pandas(types_mapper=sys.modules["pandas"].ArrowDtype))
            if keeps_nulls
            else narwhals.from_arrow(arrow, backend=library)
        )
    else:
        options = {"infer_schema_length": None} if library == "polars" else {}
        table = narwhals.read_csv(str(path), backend=library, **options)
    if len(table.columns) == 1 and any(mark in table.columns[0] for mark in ";\t|"):
        raise Misuse(f"the columns of {path} are not separated by commas")
    return table.to_native()


def _typed_csv(path: Path, columns: Sequence[Column]) -> Any:
    """Guessing would turn the String 007 into the number 7."""
    profile = dataframe_profile()
    from pyarrow import csv

    known = {c.name: profile.to_arrow(c.type) for c in columns if c.type != ANY}
    options = csv.ConvertOptions(
        column_types=known,
        null_values=[""],
        strings_can_be_null=True,
        quoted_strings_can_be_null=False,
    )
    return csv.read_csv(
        path, parse_options=csv.ParseOptions(newlines_in_values=True), convert_options=options
    )

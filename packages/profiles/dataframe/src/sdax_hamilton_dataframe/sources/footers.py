"""Holds the footers of a source's files to its schema, without reading any rows."""

import itertools
import os
import re
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq
from attrs import evolve, field, frozen

from sdax_hamilton_ir import Diagnostic, GraphError, Span, diagnostic, suggestion, tables

from ..arrow_types import from_arrow, to_arrow
from ..casts import cast_between
from ..frames import Part
from .files import Listing, TableLogError, has_settled, listing, partition_keys

_NULL_PARTITION = "__HIVE_DEFAULT_PARTITION__"
_MOST_FILES_NAMED = 10
_PANDAS_INDEX = re.compile(r"__index_level_\d+__")  # An unnamed index, which is not a column.


@frozen
class Piece:
    """`proven` says which columns of `part` the footers show to have no nulls."""

    part: Part
    proven: tables.Schema


@frozen
class Found:
    """`schema` is that of the first file, if none was declared."""

    schema: tables.Schema
    pieces: list[Piece]


@frozen
class Survey:
    """Looks at the files of the source that the node `name` reads."""

    name: str
    span: Span | None
    schema: tables.Schema | None
    filtered: bool = False
    _latest: list[Any] = field(factory=lambda: [None], init=False, eq=False, repr=False)

    def __call__(self, location: str | os.PathLike[str]) -> Found:
        """What to read. It is the same object for as long as the files are surely the same.

        Raises `GraphError`, naming the files that are missing, unreadable or mismatched.
        """
        root = os.path.expanduser(location)
        files = self._files(root)
        if (latest := self._latest[0]) and latest[:2] == (root, files):
            found: Found = latest[2]
            return found
        # Asked first, so that a change made while the footers are read shows next time.
        settled = has_settled(files)
        found = self._survey(root, files)
        self._latest[0] = (root, files, found) if settled else None
        return found

    def _survey(self, root: str, files: Listing) -> Found:
        schema, pieces = self.schema, []
        faults: list[list[Diagnostic]] = []
        for file in files:
            try:
                footer = self._footer(file)
                keys = partition_keys(file, root)
                schema = schema or _found_schema(footer, keys)
                pieces.append(self._piece(file, footer, keys, schema))
            except GraphError as error:
                faults.append(list(error.diagnostics))
                if len(faults) == _MOST_FILES_NAMED:
                    break
        if faults or schema is None:
            raise GraphError(itertools.chain(*faults))
        return Found(schema, _merged(pieces, schema))

    def _files(self, root: str) -> Listing:
        remedy = "Give the path of a local Parquet file or folder, from the working directory."
        try:
            if files := listing(root):
                return files
            problem = "is a folder with no data files"
        except OSError as error:
            is_absent = isinstance(error, FileNotFoundError) and error.filename == root
            problem = "does not exist" if is_absent else f"can't be listed: {error}"
        except TableLogError as log:
            problem = f"has a {log} folder, so its files may hold rows that were deleted"
            remedy = "Read the table with its own library, in a function."
        message = f"{self.name!r} reads {root!r}, which {problem}"
        raise GraphError([diagnostic("source-missing", message, self._label, remedy=remedy)])

    @property
    def _label(self) -> tuple[Span | None, str]:
        return self.span, "read here"

    def _footer(self, file: str) -> Any:
        try:
            with pa.OSFile(file) as opened:
                return pq.ParquetFile(opened, coerce_int96_timestamp_unit="us")
        except (OSError, pa.ArrowException) as error:
            fault = diagnostic(
                "source-unreadable",
                f"{self.name!r} reads {file!r}, which can't be read as Parquet: {error}",
                self._label,
                remedy="If it was cut short, write it again. In a folder, names that start "
                "with '_' or '.' are skipped.",
            )
            raise GraphError([fault]) from None

    def _piece(self, file: str, footer: Any, keys: dict[str, str], schema: tables.Schema) -> Piece:
        layout, int96 = _layout(footer, schema)
        constants, proven, faults = {}, [], []
        names = layout.names
        leaves = {tuple(path): index for index, path in enumerate(footer.reader.column_paths)}
        for column in schema.columns:
            try:
                if column.name in keys and column.name not in names:
                    constants[column.name] = _partition_value(keys[column.name], column)
                    nulls: int | None = 0 if constants[column.name].is_valid else 1
                else:
                    _check_type(layout, column)
                    leaf = leaves.get((column.name,))
                    nulls = None if column.nullable else _null_count(footer, leaf)
                if nulls and not column.nullable and not self.filtered:
                    remedy = f"Declare it as {column.type} | None."
                    raise _Misfit("has nulls", remedy)
                proven.append(tables.Column(column.name, tables.ANY, nullable=nulls != 0))
            except _Misfit as misfit:
                faults.append(
                    diagnostic(
                        "source-mismatch",
                        f"{self.name!r} reads {file!r}, "
                        f"whose column {column.name!r} {misfit.args[0]}",
                        self._label,
                        (column.span, f"needs {column.spelling}"),
                        remedy=misfit.args[1],
                    )
                )
        if self.schema is None and (extra := [n for n in _columns(layout) if n not in schema]):
            message = f"{self.name!r} reads {file!r}, which alone has the columns {extra}"
            remedy = "Give a projection_schema with the columns that all the files have."
            faults.append(diagnostic("source-mismatch", message, self._label, remedy=remedy))
        if faults:
            raise GraphError(faults)
        stored = tuple(name for name in schema.by_name if name not in constants)
        part = Part((file,), stored, constants, layout, int96)
        return Piece(part, tables.Schema("", tuple(proven)))


class _Misfit(Exception):
    """Holds what is wrong with one column, and the remedy."""


def _layout(footer: Any, schema: tables.Schema) -> tuple[Any, tuple[str, ...]]:
    """Spark's timestamps are INT96, which has no zone of its own, and so takes the declared one."""
    layout, leaves = footer.schema_arrow, footer.metadata.schema
    int96 = []
    for index, path in enumerate(footer.reader.column_paths):
        if path[0] in schema and leaves.column(index).physical_type == "INT96":
            int96.append(name := path[0])
            zone = getattr(schema[name].type, "zone", None)
            if zone and len(path) == 1 and (at := layout.get_field_index(name)) >= 0:
                layout = layout.set(at, layout.field(at).with_type(pa.timestamp("us", zone)))
    return layout, tuple(int96)


def _columns(layout: Any) -> list[str]:
    return [name for name in layout.names if not _PANDAS_INDEX.fullmatch(name)]


def _partition_value(text: str, column: tables.Column) -> Any:
    kind = tables.STRING if column.type == tables.ANY else column.type
    try:
        return pa.scalar(None if text == _NULL_PARTITION else text, pa.string()).cast(
            to_arrow(kind)
        )
    except pa.ArrowException:
        remedy = "Declare it as String, or rename the folder."
        raise _Misfit(f"is in a folder's name, and is no {column.type}", remedy) from None


def _found_schema(footer: Any, keys: dict[str, str]) -> tables.Schema:
    kinds = dict.fromkeys(keys, tables.STRING)
    layout = footer.schema_arrow
    names = set(_columns(layout))
    stored = {found.name: from_arrow(found.type) for found in layout if found.name in names}
    columns = (tables.Column(name, kind, True) for name, kind in (stored | kinds | stored).items())
    return tables.Schema("the first file's columns", tuple(columns))


def _check_type(layout: Any, column: tables.Column) -> None:
    found = layout.get_all_field_indices(column.name)
    if not found:
        raise _Misfit(
            "is missing", suggestion(column.name, layout.names, "Drop it from the schema.")
        )
    if len(found) > 1:
        raise _Misfit(f"appears {len(found)} times", "Write the file with distinct names.")
    actual = from_arrow(layout.field(found[0]).type)
    if cast_between(actual, column.type, lenient=False) is None:
        raise _Misfit(f"is {actual}, not {column.type}", f"Declare it as {actual}.")


def _null_count(footer: Any, leaf: int | None) -> int | None:
    """At least this many rows are null. None if the footer can't tell whether any is."""
    metadata = footer.metadata
    if leaf is None:  # The statistics of a nested column count the nulls inside it too.
        return None
    if metadata.schema.column(leaf).max_definition_level == 0:
        return 0
    groups = (metadata.row_group(index) for index in range(metadata.num_row_groups))
    found = [group.column(leaf).statistics for group in groups if group.num_rows]
    counts = [stats.null_count for stats in found if stats is not None and stats.has_null_count]
    return sum(counts) or (0 if len(counts) == len(found) else None)


def _merged(pieces: list[Piece], schema: tables.Schema) -> list[Piece]:
    """Make one piece of each run of files that are alike."""

    def likeness(piece: Piece) -> object:
        # A file that may yet have nulls stays alone, so that an error can name it.
        doubted = any(c.nullable > schema[c.name].nullable for c in piece.proven.columns)
        part = piece.part
        return part.files if doubted else (part.layout, part.constants, part.int96)

    runs = itertools.groupby(pieces, likeness)
    merged = []
    for _, run in runs:
        first, *rest = run
        files = tuple(file for piece in (first, *rest) for file in piece.part.files)
        merged.append(evolve(first, part=evolve(first.part, files=files)))
    return merged

"""Finds a source's files, and holds their footers to its schema, without reading any rows."""

import itertools
import os
import time
import urllib.parse
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq
from attrs import evolve, field, frozen

from sdax_hamilton_ir import Diagnostic, GraphError, Span, diagnostic, suggestion, tables

from ..arrow_types import from_arrow, to_arrow
from ..casts import cast_between
from ..frames import Part

_NULL_PARTITION = "__HIVE_DEFAULT_PARTITION__"
_MOST_FILES_NAMED = 10
_SETTLED_NS = 2 * 10**9  # The coarsest tick of a file system's clock.


@frozen
class Piece:
    """`proven` says which columns of `part` the footers show to have no nulls."""

    part: Part
    proven: tables.Schema


@frozen
class Survey:
    """Looks at the files of the source that the node `name` reads."""

    name: str
    span: Span | None
    schema: tables.Schema | None
    filtered: bool = False
    _latest: list[Any] = field(factory=lambda: [None], init=False, eq=False, repr=False)

    def __call__(self, location: str | os.PathLike[str]) -> tuple[tables.Schema, list[Piece]]:
        """The schema, from the first file if none was declared, and the pieces to read.

        Raises `GraphError`, naming the files that are missing, unreadable or mismatched.
        """
        root = Path(location).expanduser()
        files = self._files(root, location)
        stamps = _stamps(root, files)
        if stamps and (latest := self._latest[0]) and latest[0] == stamps:
            return latest[1], latest[2]
        schema, pieces = self._survey(root, files)
        self._latest[0] = stamps, schema, pieces
        return schema, pieces

    def _survey(self, root: Path, files: list[Path]) -> tuple[tables.Schema, list[Piece]]:
        schema, pieces = self.schema, []
        faults: list[list[Diagnostic]] = []
        for file in files:
            try:
                footer = self._footer(file)
                keys = _partition_keys(file, root)
                schema = schema or _found_schema(footer, keys)
                pieces.append(self._piece(file, footer, keys, schema))
            except GraphError as error:
                faults.append(list(error.diagnostics))
                if len(faults) == _MOST_FILES_NAMED:
                    break
        if faults or schema is None:
            raise GraphError(itertools.chain(*faults))
        return schema, _merged(pieces, schema)

    def _files(self, root: Path, location: str | os.PathLike[str]) -> list[Path]:
        if not os.fspath(location) or not root.exists():
            problem = "does not exist"
            remedy = "Give the path of a local Parquet file or folder, from the working directory."
        elif files := sorted(_data_files(root)) if root.is_dir() else [root]:
            return files
        else:
            problem, remedy = "is a folder with no data files", "Check the path."
        message = f"{self.name!r} reads {os.fspath(location)!r}, which {problem}"
        raise GraphError([diagnostic("source-missing", message, self._label, remedy=remedy)])

    @property
    def _label(self) -> tuple[Span | None, str]:
        return self.span, "read here"

    def _footer(self, file: Path) -> Any:
        try:
            with pa.OSFile(str(file)) as opened:
                return pq.ParquetFile(opened)
        except (OSError, pa.ArrowException) as error:
            fault = diagnostic(
                "source-unreadable",
                f"{self.name!r} reads {str(file)!r}, which can't be read as Parquet: {error}",
                self._label,
                remedy="If it was cut short, write it again. In a folder, names that start "
                "with '_' or '.' are skipped.",
            )
            raise GraphError([fault]) from None

    def _piece(self, file: Path, footer: Any, keys: dict[str, str], schema: tables.Schema) -> Piece:
        layout, constants, proven, faults = footer.schema_arrow, {}, [], []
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
                        f"{self.name!r} reads {str(file)!r}, "
                        f"whose column {column.name!r} {misfit.args[0]}",
                        self._label,
                        (column.span, f"needs {column.spelling}"),
                        remedy=misfit.args[1],
                    )
                )
        if self.schema is None and (extra := [n for n in names if n not in schema]):
            message = f"{self.name!r} reads {str(file)!r}, which alone has the columns {extra}"
            remedy = "Give a projection_schema with the columns that all the files have."
            faults.append(diagnostic("source-mismatch", message, self._label, remedy=remedy))
        if faults:
            raise GraphError(faults)
        stored = tuple(name for name in schema.by_name if name not in constants)
        return Piece(
            Part((str(file),), stored, constants, layout), tables.Schema("", tuple(proven))
        )


class _Misfit(Exception):
    """Holds what is wrong with one column, and the remedy."""


def _data_files(folder: Path) -> Iterator[Path]:
    for entry in folder.iterdir():
        # Writers leave markers and checksums under such names. `_key=value` is a partition.
        if not entry.name.startswith((".", "_")) or (entry.name[0] == "_" and "=" in entry.name):
            yield from _data_files(entry) if entry.is_dir() else [entry]


def _stamps(root: Path, files: list[Path]) -> object:
    """What changes whenever the files do. None if one is so new that a change might not show."""
    try:
        stats = [file.stat() for file in files]
    except OSError:
        return None
    if max(stat.st_ctime_ns for stat in stats) > time.time_ns() - _SETTLED_NS:
        return None
    return (
        root,
        files,
        [(s.st_dev, s.st_ino, s.st_size, s.st_mtime_ns, s.st_ctime_ns) for s in stats],
    )


def _partition_keys(file: Path, root: Path) -> dict[str, str]:
    folders = (urllib.parse.unquote(name) for name in file.relative_to(root).parts[:-1])
    return dict(folder.split("=", 1) for folder in folders if "=" in folder)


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
    stored = {found.name: from_arrow(found.type) for found in footer.schema_arrow}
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
        return piece.part.files if doubted else (piece.part.layout, piece.part.constants)

    runs = itertools.groupby(pieces, likeness)
    merged = []
    for _, run in runs:
        first, *rest = run
        files = tuple(file for piece in (first, *rest) for file in piece.part.files)
        merged.append(evolve(first, part=evolve(first.part, files=files)))
    return merged

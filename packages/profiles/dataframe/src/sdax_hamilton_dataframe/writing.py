"""Writes a table to Parquet, with its schema in the file's metadata."""

import contextlib
import importlib
import os
import shutil
import uuid
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import IO, Any, NamedTuple

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
from pyarrow import fs

from sdax_hamilton_ir import tables

from . import metadata
from .arrow_types import from_arrow, to_arrow
from .checking import TableCheck
from .frames import LocalFrame, frame_of

INFERS_SCHEMA = "sdax_hamilton.infers_schema"
"""The tag of a saver that was declared no schema, and takes a `Described` frame if one is found."""


class Described(NamedTuple):
    frame: Any
    schema: tables.Schema


def write_parquet(
    frame: Any,
    path: str | os.PathLike[str] | IO[bytes],
    schema: tables.Schema | None = None,
    **options: Any,
) -> None:
    """Save a pandas, Polars or Arrow frame, once it is known to fit `schema`.

    A local file is replaced atomically. `options` are `partition_cols`, `storage_options` as in
    pandas, and those of `pyarrow.parquet.write_table`.
    """
    if schema:
        frame = TableCheck(schema, "The table to save", "result")(frame)
    write_table(stored_table(collected(frame), schema), path, **options)


def collected(native: Any) -> LocalFrame:
    frame = frame_of(native)
    if frame and frame.lazy:
        frame = frame_of(native.collect())
    if not isinstance(frame, LocalFrame):
        raise TypeError(f"Expected a pandas, Polars or Arrow frame, not {type(native).__name__}.")
    return frame


def stored_table(frame: LocalFrame, schema: tables.Schema | None, **options: Any) -> Any:
    """The Arrow table to write for a frame that fits `schema`."""
    if schema is None:
        return frame.table(tables.Schema("", ()), **options)
    cast = TableCheck(schema, "The table to save", "argument", known=schema)
    table = collected(cast(frame.native)).table(schema, **options)
    for index, column in enumerate(schema.columns):
        values = table[index]
        if column.type != tables.ANY and from_arrow(values.type) != column.type:
            with contextlib.suppress(KeyError):  # Where `Any` is inside, the values' type stands.
                target = to_arrow(column.type)
                values = pa.chunked_array([_as(c, target) for c in values.chunks], target)
        field = table.field(index).with_type(values.type).with_nullable(column.nullable)
        table = table.set_column(index, field, values)
    extra = {metadata.KEY.encode(): metadata.encode(schema).encode()}
    return table.replace_schema_metadata((table.schema.metadata or {}) | extra)


def _as(values: Any, type: Any) -> Any:
    """A cast that also makes maps of Polars 1's lists of entries, which Arrow's can't."""
    if "map<" not in str(type) or values.type.num_fields == 0 or pa.types.is_map(values.type):
        return values.cast(type)
    if pa.types.is_struct(type):
        members = [_as(v, field.type) for v, field in zip(values.flatten(), type, strict=True)]
        return pa.StructArray.from_arrays(members, fields=list(type), mask=values.is_null())
    lengths = pc.list_value_length(values).fill_null(0).cast(pa.int64())
    offsets = pa.concat_arrays([pa.array([0]), pc.cumulative_sum(lengths)])
    if pa.types.is_map(type):
        keys, items = values.flatten().flatten()
        entries = _as(keys, type.key_type), _as(items, type.item_type)
        return pa.MapArray.from_arrays(offsets.cast(pa.int32()), *entries, mask=values.is_null())
    items = _as(values.flatten(), type.value_type)
    return pa.LargeListArray.from_arrays(offsets, items, mask=values.is_null())


def write_table(
    table: Any,
    path: Any,
    *,
    partition_cols: Sequence[str] | None = None,
    storage_options: Mapping[str, Any] | None = None,
    filesystem: Any = None,
    **options: Any,
) -> None:
    if not isinstance(path, str | os.PathLike):
        pq.write_table(table, path, **options)
        return
    path = os.fspath(path)
    if storage_options:
        filesystem, path = importlib.import_module("fsspec").url_to_fs(path, **storage_options)
    elif filesystem is None and "://" in path:
        filesystem, path = fs.FileSystem.from_uri(path)
    if filesystem is not None and not isinstance(filesystem, fs.FileSystem):
        filesystem = fs.PyFileSystem(fs.FSSpecHandler(filesystem))
    if filesystem is None or isinstance(filesystem, fs.LocalFileSystem):
        local = Path(path).expanduser().resolve()
        if partition_cols:
            _write_partitions(table, local, partition_cols, **options)
        else:
            with _replacing(local) as file:
                pq.write_table(table, file, **options)
    elif partition_cols:
        pq.write_to_dataset(table, path, partition_cols, filesystem, **options)
    else:
        # A store publishes whatever it has been sent, so nothing is sent until all is encoded.
        pq.write_table(table, encoded := pa.BufferOutputStream(), **options)
        with filesystem.open_output_stream(path, compression=None) as stream:
            stream.write(encoded.getvalue())


def _write_partitions(
    table: Any,
    folder: Path,
    keys: Sequence[str],
    existing_data_behavior: str = "overwrite_or_ignore",
    **options: Any,
) -> None:
    """Add files to `folder`, as pandas does, but only once all of them have been written."""
    if existing_data_behavior == "error" and folder.is_dir() and any(folder.iterdir()):
        raise FileExistsError(f"Can't save {str(folder)!r}: it is not empty.")
    folder.parent.mkdir(parents=True, exist_ok=True)
    is_new = not folder.exists()
    draft = _draft_in(folder.parent if is_new else folder)
    try:
        draft.mkdir()
        pq.write_to_dataset(
            table, draft, keys, existing_data_behavior=existing_data_behavior, **options
        )
        written = [file for file in draft.rglob("*") if file.is_file()]
        for file in written:
            with file.open("r+b") as opened:
                os.fsync(opened.fileno())
        if is_new:
            with contextlib.suppress(OSError):  # Another run may have made the folder meanwhile.
                draft.rename(folder)
                return
        moves = {folder / file.relative_to(draft): file for file in written}
        for target, file in moves.items():
            target.parent.mkdir(parents=True, exist_ok=True)
            file.replace(target)
        if existing_data_behavior == "delete_matching":
            for partition in {target.parent for target in moves}:
                for old in {file for file in partition.rglob("*") if file.is_file()} - {*moves}:
                    old.unlink()
    finally:
        shutil.rmtree(draft, ignore_errors=True)


def _draft_in(folder: Path) -> Path:
    return folder / f".{uuid.uuid4().hex}.tmp"  # Readers of a folder skip hidden names.


@contextlib.contextmanager
def _replacing(path: Path) -> Iterator[IO[bytes]]:
    if not path.parent.is_dir():
        raise FileNotFoundError(f"Can't save {str(path)!r}: its folder does not exist.")
    draft = _draft_in(path.parent)
    try:
        with draft.open("xb") as file:
            if path.exists():
                shutil.copymode(path, draft)
            yield file
            file.flush()
            os.fsync(file.fileno())
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)

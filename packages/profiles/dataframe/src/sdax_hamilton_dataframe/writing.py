"""Writes a table to Parquet, with its schema in the file's metadata."""

import contextlib
import os
import shutil
import uuid
from collections.abc import Iterator
from pathlib import Path
from typing import IO, Any

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from sdax_hamilton_ir import tables

from . import metadata
from .arrow_types import from_arrow, to_arrow
from .checking import TableCheck
from .frames import LocalFrame, frame_of


def write_parquet(
    frame: Any,
    path: str | os.PathLike[str] | IO[bytes],
    schema: tables.Schema | None = None,
    **options: Any,
) -> None:
    """Save a pandas, Polars or Arrow frame, once it is known to fit `schema`.

    A local file is replaced atomically. `options` are for `pyarrow.parquet.write_table`.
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


def write_table(table: Any, path: Any, **options: Any) -> None:
    if not isinstance(path, str | os.PathLike) or "://" in str(path):
        pq.write_table(table, path, **options)
        return
    with _replacing(Path(path).expanduser().resolve()) as file:
        pq.write_table(table, file, **options)


@contextlib.contextmanager
def _replacing(path: Path) -> Iterator[IO[bytes]]:
    if not path.parent.is_dir():
        raise FileNotFoundError(f"Can't save {str(path)!r}: its folder does not exist.")
    draft = path.with_name(f".{uuid.uuid4().hex}.tmp")  # Readers of a folder skip hidden files.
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

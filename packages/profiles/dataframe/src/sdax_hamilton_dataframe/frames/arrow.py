"""Arrow tables."""

import os
from collections.abc import Mapping, Sequence
from typing import Any

import pyarrow as pa
import pyarrow.dataset as ds
import pyarrow.parquet as pq
from pyarrow.fs import LocalFileSystem

from sdax_hamilton_ir import tables

from ..arrow_types import from_arrow, to_arrow
from ..sources.skipping import coarse_filter
from .interface import LocalFrame, Part

_SMALL = 2**20  # Below this many bytes, setting up a dataset costs more than its threads save.
_PARQUET = ds.ParquetFileFormat(coerce_int96_timestamp_unit="us", pre_buffer=True)


def dataset_of(files: Sequence[str], layout: Any = None) -> Any:
    return ds.dataset(list(files), layout, _PARQUET, LocalFileSystem())


class ArrowFrame(LocalFrame):
    def names(self) -> Sequence[str]:
        return list(self.native.schema.names)

    def type(self, column: tables.Column) -> tables.ColumnType:
        return from_arrow(self.native.schema.field(column.name).type)

    def convert(self, column: tables.Column) -> Any:
        return self.native[column.name]

    def table(self, schema: tables.Schema, **options: Any) -> Any:
        return self.native

    def project(self, schema: tables.Schema, casts: Mapping[str, tables.ColumnType]) -> Any:
        table, names = self.native, list(schema.by_name)
        if names != self.names():
            table = table.select(names)
        for name, target in casts.items():
            cast = table[name].cast(to_arrow(target))
            table = table.set_column(table.schema.get_field_index(name), name, cast)
        return table

    @classmethod
    def read(cls, part: Part, scan: tables.Scan, **needs: Any) -> Any:
        columns = list(part.columns)
        first, *others = part.files
        if columns and not (others or scan.filter) and os.path.getsize(first) < _SMALL:
            with pa.OSFile(first) as file:
                table = pq.ParquetFile(file, coerce_int96_timestamp_unit="us").read(columns)
        else:
            dataset = dataset_of(part.files)
            coarse = coarse_filter(scan.filter, dataset.schema) if scan.filter else None
            table = dataset.to_table(columns, filter=coarse)
        for name in set(part.int96):
            zoned = table[name].cast(part.layout.field(name).type)
            table = table.set_column(table.schema.get_field_index(name), name, zoned)
        for name, value in part.constants.items():
            table = table.append_column(name, pa.repeat(value, len(table)))
        return table.replace_schema_metadata()

    @classmethod
    def join(cls, parts: Sequence[Any], schema: tables.Schema) -> Any:
        if len(parts) == 1:
            return parts[0]
        # Columns of one type may still be encoded differently from file to file.
        for index, column in enumerate(schema.columns):
            if any(part.field(index).type != parts[0].field(index).type for part in parts):
                plain = [to_arrow(from_arrow(part.field(index).type)) for part in parts]
                parts = [
                    part.set_column(index, column.name, part[index].cast(type))
                    for part, type in zip(parts, plain, strict=True)
                ]
        return pa.concat_tables(parts, promote_options="default")


ADAPTERS = {pa.Table: ArrowFrame}

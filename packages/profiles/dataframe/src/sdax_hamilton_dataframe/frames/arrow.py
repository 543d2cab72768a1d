"""Arrow tables."""

from collections.abc import Mapping, Sequence
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from sdax_hamilton_ir import tables

from ..arrow_types import from_arrow, to_arrow
from ..sources.skipping import coarse_filter
from .interface import LocalFrame, Part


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
        dataset = pq.ParquetDataset(list(part.files), partitioning=None)
        if scan.filter and (coarse := coarse_filter(scan.filter, dataset.schema)) is not None:
            dataset = pq.ParquetDataset(list(part.files), partitioning=None, filters=coarse)
        table = dataset.read(list(part.columns))
        for name, value in part.constants.items():
            table = table.append_column(name, pa.repeat(value, len(table)))
        return table.replace_schema_metadata()

    @classmethod
    def join(cls, parts: Sequence[Any], schema: tables.Schema) -> Any:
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

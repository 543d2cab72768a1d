"""`save_to` for Spark frames, for which Hamilton has loaders but no savers."""

import dataclasses
import os
from collections.abc import Collection, Sequence
from typing import Any, ClassVar

from hamilton.io.data_adapters import DataSaver
from pyspark.sql import DataFrame


@dataclasses.dataclass
class _Saver(DataSaver):
    """Spark empties a folder before it overwrites it, so by default it refuses one that exists."""

    path: str | os.PathLike[str]
    mode: str = "error"
    partition_by: Sequence[str] = ()
    options: dict[str, Any] | None = None

    format: ClassVar[str]
    defaults: ClassVar[dict[str, Any]] = {}

    @classmethod
    def name(cls) -> str:
        return cls.format

    @classmethod
    def applicable_types(cls) -> Collection[type]:
        return [DataFrame]

    def save_data(self, data: DataFrame) -> dict[str, Any]:
        path, options = os.fspath(self.path), self.defaults | (self.options or {})
        data.write.save(path, self.format, self.mode, list(self.partition_by) or None, **options)
        return {"path": path, "format": self.format}


class ParquetSaver(_Saver):
    format = "parquet"


class JsonSaver(_Saver):
    format = "json"


class CsvSaver(_Saver):
    format = "csv"
    # Hamilton's loader expects a header. Spark would strip the spaces around each value.
    defaults: ClassVar[dict[str, Any]] = {
        "header": True,
        "ignoreLeadingWhiteSpace": False,
        "ignoreTrailingWhiteSpace": False,
    }


def savers_to_add(savers: Sequence[Any]) -> list[Any]:
    """Ours for the format of `savers`, unless one of those already takes a Spark frame."""
    if any(DataFrame in saver.applicable_types() for saver in savers):
        return []
    names = {saver.name() for saver in savers}
    return [ours for ours in (ParquetSaver, JsonSaver, CsvSaver) if ours.format in names]

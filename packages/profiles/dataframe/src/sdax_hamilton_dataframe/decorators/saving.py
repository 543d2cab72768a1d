"""`save_to.parquet`, for a table with a schema."""

import dataclasses
import os
from collections.abc import Sequence
from typing import Any, ClassVar

from hamilton.function_modifiers.adapters import resolve_adapter_class
from hamilton.io import utils
from hamilton.io.data_adapters import DataSaver

from sdax_hamilton_ir import tables

from ..frames import LocalFrame
from ..writing import Described, collected, stored_table, write_table


class _Typed:
    """Goes in front of one of Hamilton's savers, which keeps its settings and its name."""

    schema: ClassVar[tables.Schema | None]

    def save_data(self, data: Any) -> dict[str, Any]:
        data, schema = data if isinstance(data, Described) else (data, self.schema)
        frame = collected(data)
        path = self.write(frame, schema)
        about = utils.get_file_metadata(os.fspath(path)) if _is_path(path) else {}
        return {**about, **utils.get_dataframe_metadata(frame.native)}

    def write(self, frame: LocalFrame, schema: tables.Schema | None) -> Any:
        raise NotImplementedError


def _is_path(target: object) -> bool:
    return isinstance(target, str | os.PathLike)


class _Pandas(_Typed):
    def write(self: Any, frame: LocalFrame, schema: tables.Schema | None) -> Any:
        write_table(
            stored_table(frame, schema, preserve_index=self.index),
            self.path,
            partition_cols=self.partition_cols,
            storage_options=self.storage_options,
            **{"compression": self.compression, **(self.extra_kwargs or {})},
        )
        return self.path


class _Polars(_Typed):
    def write(self: Any, frame: LocalFrame, schema: tables.Schema | None) -> Any:
        options = {
            "compression": "none" if self.compression == "uncompressed" else self.compression,
            "compression_level": self.compression_level,
            "row_group_size": self.row_group_size,
            **(self.pyarrow_options or {}),
        }
        write_table(stored_table(frame, schema), self.file, **options)
        return self.file


@dataclasses.dataclass
class ParquetWriter(_Typed, DataSaver):
    """For the frames that Hamilton has no saver for, such as Arrow's."""

    path: str | os.PathLike[str]
    compression: str = "zstd"

    @classmethod
    def applicable_types(cls) -> list[Any]:
        return [Any]

    @classmethod
    def name(cls) -> str:
        return "parquet"

    def write(self, frame: LocalFrame, schema: tables.Schema | None) -> Any:
        write_table(stored_table(frame, schema), self.path, compression=self.compression)
        return self.path


_MIXINS = {"PandasParquetWriter": _Pandas, "PolarsParquetWriter": _Polars}


def typed_savers(savers: Sequence[Any], frame: Any, schema: tables.Schema | None) -> Sequence[Any]:
    """The savers to choose among for a `frame`. A third party's is left to do as it does."""
    if not any(saver.name() == "parquet" for saver in savers):
        return savers
    chosen = resolve_adapter_class(frame, list(savers))
    if chosen is None:
        chosen = ParquetWriter
        bases: tuple[type, ...] = (chosen,)
    elif chosen.__module__.startswith("hamilton.") and chosen.__name__ in _MIXINS:
        bases = (_MIXINS[chosen.__name__], chosen)
    else:
        return savers
    return [type(chosen.__name__, bases, {"schema": schema, "__module__": chosen.__module__})]


def stores_schemas(savers: Sequence[Any]) -> bool:
    return any(issubclass(saver, _Typed) for saver in savers)

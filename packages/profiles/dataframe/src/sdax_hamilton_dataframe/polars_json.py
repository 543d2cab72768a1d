"""Importing this makes `load_from.json` work for Polars.

Hamilton can't evaluate its own loader's annotations, and so fails as it decorates a function,
before any `Driver` could step in. A working loader takes that one's place in its registry.
"""

import dataclasses
from typing import Any

from hamilton.io.data_adapters import DataLoader
from hamilton.plugins import polars_extensions
from hamilton.registry import LOADER_REGISTRY

from .decorators.polars_loaders import load


@dataclasses.dataclass
class PolarsJSONReader(DataLoader):
    source: Any
    schema: Any = None
    schema_overrides: Any = None

    load_data = load

    @classmethod
    def applicable_types(cls) -> list[type]:
        return [polars_extensions.DATAFRAME_TYPE]

    @classmethod
    def name(cls) -> str:
        return "json"


LOADER_REGISTRY["json"][:] = (
    PolarsJSONReader if loader.__name__ == PolarsJSONReader.__name__ else loader
    for loader in LOADER_REGISTRY["json"]
)

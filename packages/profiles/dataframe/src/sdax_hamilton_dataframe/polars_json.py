"""Importing this makes `load_from.json` work for Polars.

Hamilton can't evaluate its own loader's annotations, and so fails as it decorates a function,
before any `Driver` could step in. This registers a working loader, as any plugin of Hamilton's
may. Hamilton takes the last that was registered, and importing its Polars extension comes first.
"""

import dataclasses
from typing import Any

from hamilton.io.data_adapters import DataLoader
from hamilton.plugins import polars_extensions
from hamilton.registry import register_adapter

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


register_adapter(PolarsJSONReader)

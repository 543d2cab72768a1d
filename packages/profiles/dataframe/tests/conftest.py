from typing import Annotated

import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from attrs import frozen

from sdax_hamilton import Driver


@frozen
class Engine:
    """Makes frames from Arrow tables, and reads them back."""

    cls: type
    convert: object

    def frame(self, columns):
        return self.convert(pa.table(columns))

    def arrow(self, frame):
        if isinstance(frame, pd.DataFrame):
            return pa.Table.from_pandas(frame, preserve_index=False)
        return frame if isinstance(frame, pa.Table) else frame.lazy().collect().to_arrow()

    def columns(self, frame):
        return self.arrow(frame).to_pydict()


ENGINES = {
    "arrow": Engine(pa.Table, lambda table: table),
    "pandas": Engine(pd.DataFrame, lambda table: table.to_pandas(types_mapper=pd.ArrowDtype)),
    "polars": Engine(pl.DataFrame, pl.DataFrame),
    "lazy": Engine(pl.LazyFrame, lambda table: pl.DataFrame(table).lazy()),
}


@pytest.fixture(params=ENGINES)
def any_engine(request):
    return ENGINES[request.param]


@pytest.fixture(params=["arrow", "pandas", "polars"])
def eager_engine(request):
    return ENGINES[request.param]


@pytest.fixture
def produced(module_of):
    """Runs a node that returns `frame` under a schema, and gives its result."""

    def run(frame, schema, **options):
        def made() -> Annotated[type(frame), schema]:
            return frame

        return Driver(module_of(made)).prepare("made", **options).run()["made"]

    return run


@pytest.fixture
def consumed(module_of):
    """Passes `frame` from an untyped node to one that asks for a schema, and gives what it got."""

    def run(frame, schema):
        def made() -> type(frame):
            return frame

        def got(made: Annotated[type(frame), schema]) -> object:
            return made

        return Driver(module_of(made, got)).prepare("got").run()["got"]

    return run

"""Our local engines against the conformance suite, and against generated queries.

ENGINE_EXAMPLES and ENGINE_SEED make the search longer, or different.
"""

import os

import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from hypothesis import HealthCheck, given, seed, settings

from sdax_hamilton_ir.transforms import load_compiler
from sdax_hamilton_testing.conformance import check_compiler, queries


def in_chunks(table):
    return pa.concat_tables([table[:1], table[:0], table[1:]])


def to_numpy_backed(table):
    """As pandas makes a frame by default, but for the columns whose type that would change."""
    frame = table.to_pandas(types_mapper=pd.ArrowDtype)
    for name, column in zip(table.column_names, table.columns, strict=True):
        is_whole = pa.types.is_integer(column.type) or pa.types.is_boolean(column.type)
        holds_nulls = pa.types.is_floating(column.type) or pa.types.is_timestamp(column.type)
        if holds_nulls or column.type == pa.string() or (is_whole and not column.null_count):
            frame[name] = column.to_pandas().array
    return frame.set_axis([7] * len(frame))


def from_pandas(frame):
    return pa.Table.from_pandas(frame, preserve_index=False)


ENGINES = {
    "arrow": {"to_frame": in_chunks},
    "pandas": {"to_frame": to_numpy_backed, "to_arrow": from_pandas},
    "polars": {
        "to_frame": pl.from_arrow,
        "to_lazy_frame": lambda table: pl.from_arrow(table).lazy(),
        "to_arrow": lambda frame: frame.lazy().collect().to_arrow(),
    },
}


@pytest.mark.parametrize("engine", ENGINES)
def test_an_engine_passes_the_suite_and_declines_nothing(engine):
    assert check_compiler(load_compiler(engine), **ENGINES[engine]).declined == {}


@pytest.mark.timeout(3600 if "ENGINE_EXAMPLES" in os.environ else 120)
@seed(int(os.environ.get("ENGINE_SEED", "0")))
@settings(
    max_examples=int(os.environ.get("ENGINE_EXAMPLES", "60")),
    database=None,
    deadline=None,
    suppress_health_check=[HealthCheck.too_slow],
)
@given(queries(load_compiler("polars").info.capabilities))
def test_every_engine_gives_the_same_rows_with_the_inferred_types(case):
    for engine, frames in ENGINES.items():
        check_compiler(load_compiler(engine), **frames, only=case)

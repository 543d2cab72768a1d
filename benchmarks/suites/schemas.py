"""Checking a table, against Pandera and dataframely; reading a `Source`, against a plain scan."""

import tempfile
from collections.abc import Iterator
from pathlib import Path
from types import ModuleType
from typing import Annotated

import dataframely as dy
import numpy as np
import pandas as pd
import pandera.errors
import pandera.pandas
import pandera.polars
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq

from sdax_hamilton import Driver
from sdax_hamilton_dataframe import SchemaError, Source, TableField, TableSchema

from ..timing import Result, race, timer

KINDS = ["cab", "pool", "van", "bike"]
MANY = 5_000_000


class Rides(TableSchema):
    id: Annotated[int, TableField(unique=True)]
    fare: Annotated[float, TableField(ge=0)]
    riders: Annotated[int, TableField(le=8)]
    kind: Annotated[str, TableField(isin=KINDS)]
    tip: float | None


class DataframelyRides(dy.Schema):
    id = dy.Int64(nullable=False, unique=True)
    fare = dy.Float64(nullable=False, min=0, allow_inf=True)
    riders = dy.Int64(nullable=False, max=8)
    kind = dy.String(nullable=False, check=lambda kind: kind.is_in(KINDS))
    tip = dy.Float64(nullable=True, allow_inf=True, allow_nan=True)


def pandera_rides(library):
    column, check = library.Column, library.Check
    columns = {
        "id": column(int, unique=True),
        "fare": column(float, check.ge(0)),
        "riders": column(int, check.le(8)),
        "kind": column(str, check.isin(KINDS)),
        "tip": column(float, nullable=True),
    }
    return library.DataFrameSchema(columns, strict=True)


def rides(count: int) -> pa.Table:
    """The ids are shuffled and far apart, which is the slow case for our test of uniqueness."""
    random = np.random.default_rng(0)
    return pa.table(
        {
            "id": random.choice(2**50, count, replace=False),
            "fare": random.random(count) * 100,
            "riders": random.integers(1, 9, count),
            "kind": pa.array(KINDS).take(random.integers(0, len(KINDS), count)),
            "tip": pa.array(random.random(count), mask=random.random(count) < 0.1),
        }
    )


def prepared(function):
    module = ModuleType(__name__)
    vars(module)[function.__name__] = function
    return Driver(module).prepare(function)


def checkers(frame_class):
    """Ours is a whole run of a plan, and each peer's is its validation alone."""

    def checked(given: object) -> Annotated[frame_class, Rides]:
        return given

    plan = prepared(checked)
    ours = {"ours": lambda frame: plan.run(inputs={"given": frame})["checked"]}
    if frame_class is pd.DataFrame:
        schema = pandera_rides(pandera.pandas)
        return ours | {"Pandera": lambda frame: schema.validate(frame, inplace=True)}
    schema = pandera_rides(pandera.polars)
    return ours | {"Pandera": schema.validate, "dataframely": DataframelyRides.validate}


def accepts(check, frame) -> bool:
    try:
        check(frame)
    except (SchemaError, pandera.errors.SchemaError, dy.exc.ValidationError):
        return False
    return True


def checking(count: int) -> Iterator[Result]:
    table, small = rides(count), rides(100)
    spoilt = [
        small.set_column(small.schema.get_field_index(name), name, [[value] * len(small)])
        for name, value in {"id": 1, "fare": -1.0, "riders": 9, "kind": "boat"}.items()
    ]
    for name, cls, convert in (
        ("pandas", pd.DataFrame, pa.Table.to_pandas),
        ("Polars", pl.DataFrame, pl.DataFrame),
    ):
        contenders, frame = checkers(cls), convert(table)
        for check in contenders.values():
            assert accepts(check, frame)
            assert not any(accepts(check, convert(bad)) for bad in spoilt)
        assert contenders["ours"](frame) is frame
        timers = {who: timer(lambda c=check, f=frame: c(f)) for who, check in contenders.items()}
        yield Result(f"Check {count:,} rows on {name}", race(timers, 5), "2x the better peer")


class Three(TableSchema):
    c3: float
    c14: float
    c27: float


def wide_file(folder: str, count: int) -> Path:
    path = Path(folder, f"{count}.parquet")
    values = np.random.default_rng(0).random(count)
    pl.DataFrame({f"c{index}": values for index in range(30)}).write_parquet(path)
    return path


def reading(path: Path, count: int) -> Iterator[Result]:
    names = ["c3", "c14", "c27"]
    for name, cls, by_hand, finish in (
        ("pandas", pd.DataFrame, lambda: pd.read_parquet(path, columns=names), None),
        ("Polars", pl.DataFrame, lambda: pl.scan_parquet(path).select(names).collect(), None),
        ("lazy Polars", pl.LazyFrame, lambda: pl.scan_parquet(path).select(names).collect(), True),
        ("Arrow", pa.Table, lambda: pq.read_table(path, columns=names), None),
    ):

        def read(raw: Annotated[cls, Source(path, projection_schema=Three)]) -> cls:
            return raw

        def ours(plan=prepared(read), finish=finish):  # noqa: B008
            frame = plan.run()["read"]
            return frame.collect() if finish else frame

        assert ours().equals(by_hand())
        costs = race({"ours": timer(ours), "by hand": timer(by_hand)}, 7)
        yield Result(f"Read 3 of 30 columns, {count:,} rows, on {name}", costs, "within 1.2x")


def measure() -> Iterator[Result]:
    with tempfile.TemporaryDirectory() as folder:
        # Written first, because a plan reads the footer afresh while a file is under 2 s old.
        files = {count: wide_file(folder, count) for count in (100, 100_000, MANY)}
        for count in (100, MANY):
            yield from checking(count)
        for count, path in files.items():
            yield from reading(path, count)

"""Footers are remembered, and must never vouch for a file that has since changed."""

import os
from typing import Annotated

import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from sdax_hamilton import Driver, GraphError
from sdax_hamilton_dataframe import SchemaError, Source, TableSchema, write_parquet


class Fares(TableSchema):
    fare: float


@pytest.fixture(autouse=True)
def settled(monkeypatch):
    monkeypatch.setattr("time.time_ns", lambda: 2**63)


@pytest.fixture
def path(tmp_path):
    pq.write_table(pa.table({"fare": [1.0, 2.0]}), tmp_path / "a.parquet")
    return tmp_path / "a.parquet"


@pytest.fixture
def plan_of(module_of):
    def prepare(cls, location, before=lambda: None):
        def path() -> str:
            before()
            return str(location)

        def read(raw: Annotated[cls, Source(path_from="path", projection_schema=Fares)]) -> cls:
            return raw

        return Driver(module_of(path, read)).prepare("read")

    return prepare


def test_a_replaced_file_is_noticed_though_it_keeps_its_date(plan_of, any_engine, path):
    plan, earlier = plan_of(any_engine.cls, path), path.stat()
    assert any_engine.columns(plan.run()["read"]) == {"fare": [1.0, 2.0]}
    write_parquet(pa.table({"fare": [1.0, None]}), path)
    os.utime(path, ns=(earlier.st_atime_ns, earlier.st_mtime_ns))
    with pytest.raises(GraphError, match="has nulls"):
        plan.run()


def test_a_file_added_to_a_folder_is_read(plan_of, any_engine, path):
    plan = plan_of(any_engine.cls, path.parent)
    plan.run()
    write_parquet(pa.table({"fare": [3.0]}), path.with_name("b.parquet"))
    assert any_engine.columns(plan.run()["read"]) == {"fare": [1.0, 2.0, 3.0]}


def test_a_file_replaced_just_before_the_read_is_checked(plan_of, any_engine, path, monkeypatch):
    plan = plan_of(any_engine.cls, path)
    plan.run()
    earlier, stat = path.stat(), os.stat
    write_parquet(pa.table({"fare": [1.0, None, 3.0]}), path)
    monkeypatch.setattr("os.stat", lambda p, **k: earlier if p == str(path) else stat(p, **k))
    with pytest.raises(SchemaError, match="'fare': has nulls"):
        any_engine.columns(plan.run()["read"])


@pytest.mark.parametrize("engine", ["in-memory", "streaming"])
def test_a_lazy_frame_reads_and_checks_the_file_that_is_there_on_collection(plan_of, path, engine):
    frame = plan_of(pl.LazyFrame, path).run()["read"]
    frame.collect(engine=engine)
    write_parquet(pa.table({"new": ["a"] * 3, "fare": [7.0, 8.0, 9.0]}), path)
    assert frame.collect(engine=engine).to_dict(as_series=False) == {"fare": [7.0, 8.0, 9.0]}
    write_parquet(pa.table({"fare": [7.0, None]}), path)
    with pytest.raises(SchemaError, match="'fare': has nulls"):
        frame.collect(engine=engine)

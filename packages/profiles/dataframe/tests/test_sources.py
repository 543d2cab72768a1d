import datetime as dt
from typing import Annotated

import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hamilton.function_modifiers import check_output, config, source, subdag

from sdax_hamilton import Driver, GraphError
from sdax_hamilton_dataframe import (
    Float64,
    Int64,
    SchemaError,
    Source,
    TableField,
    TableSchema,
    TimestampMicroUTC,
    TimestampNano,
)


class Raw(TableSchema):
    zone: Int64 | None
    fare: Annotated[Float64, TableField(ge=0)]


ROWS = {"fare": [1.5, 2.5], "tip": ["a", "b"], "zone": pa.array([None, 7], "int32")}
READ = {"zone": [None, 7], "fare": [1.5, 2.5]}


def write(path, columns, **options):
    path.parent.mkdir(parents=True, exist_ok=True)
    pq.write_table(pa.table(columns), path, **options)
    return path


@pytest.fixture
def ran():
    return []


@pytest.fixture
def reading(module_of, any_engine, ran):
    def read(path, schema=Raw):
        def first() -> int:
            ran.append("first")
            return 1

        def rides(
            first: int,
            raw: Annotated[any_engine.cls, Source(path_from="path", projection_schema=schema)],
        ) -> any_engine.cls:
            return raw

        plan = Driver(module_of(first, rides)).prepare("rides")
        return any_engine.columns(plan.run(inputs={"path": path})["rides"])

    return read


@pytest.mark.parametrize("name", ["rides.parquet", "no suffix", "[a]*é%20.PARQUET"])
def test_a_source_gives_the_projection(reading, tmp_path, name):
    assert reading(write(tmp_path / name, ROWS)) == READ


def test_without_a_projection_every_column_is_read(reading, tmp_path):
    assert list(reading(str(write(tmp_path / "a.parquet", ROWS)), None)) == list(ROWS)


def test_a_folder_is_read_in_order_whatever_its_files_layouts(reading, tmp_path):
    write(tmp_path / "d/a.parquet", ROWS)
    write(tmp_path / "d/b/c.parquet", {"zone": [2**60 + 1], "fare": pa.array([4], "int8")})
    write(tmp_path / "d/c.parquet", {"zone": [None], "fare": [5.0]})
    write(tmp_path / "d/empty.parquet", pa.table(ROWS)[:0])
    for marker in ("_SUCCESS", ".a.parquet.crc"):
        (tmp_path / "d" / marker).touch()
    expected = {"zone": [None, 7, 2**60 + 1, None], "fare": [1.5, 2.5, 4.0, 5.0]}
    assert reading(tmp_path / "d") == expected


def test_folder_names_give_partition_columns(reading, tmp_path):
    class Keys(TableSchema):
        code: str
        day: dt.date | None

    write(tmp_path / "d/code=007/day=2024-01-02/0.parquet", ROWS)
    write(tmp_path / "d/code=a%2Fb/day=__HIVE_DEFAULT_PARTITION__/0.parquet", {"fare": [1.0]})
    assert reading(tmp_path / "d", Keys) == {
        "code": ["007", "007", "a/b"],
        "day": [dt.date(2024, 1, 2), dt.date(2024, 1, 2), None],
    }


def cut(path):
    path.write_bytes(write(path, ROWS).read_bytes()[:-9])


@pytest.mark.parametrize(
    ("make", "code", "words"),
    [
        (lambda path: None, "source-missing", "does not exist"),
        (lambda path: path.mkdir(), "source-missing", "no data files"),
        (cut, "source-unreadable", "can't be read as Parquet"),
        (lambda path: path.touch(), "source-unreadable", "can't be read as Parquet"),
        (lambda path: write(path, {"zone": [1], "fares": [1.0]}), "source-mismatch", "'fares'?"),
        (lambda path: write(path, {**ROWS, "zone": [1.0, 2]}), "source-mismatch", "is Float64"),
        (lambda path: write(path, {**ROWS, "fare": [1.0, None]}), "source-mismatch", "has nulls"),
    ],
)
def test_a_bad_file_is_named_before_any_node_runs(reading, ran, tmp_path, make, code, words):
    make(path := tmp_path / "bad.parquet")
    with pytest.raises(GraphError, match=r"'rides\.raw' reads '.*bad\.parquet'") as caught:
        reading(path)
    assert [fault.code for fault in caught.value.diagnostics] == [code]
    assert words in str(caught.value)
    assert not ran


def test_without_statistics_nulls_are_found_on_reading(reading, ran, tmp_path):
    write(tmp_path / "d/good.parquet", ROWS, write_statistics=False)
    assert reading(tmp_path / "d") == READ
    write(tmp_path / "d/nulls.parquet", {**ROWS, "fare": [1.0, None]}, write_statistics=False)
    with pytest.raises(SchemaError, match=r"nulls\.parquet.*\n.*'fare': has nulls"):
        reading(tmp_path / "d")


def test_constraints_hold_across_files(reading, tmp_path):
    class Keyed(TableSchema):
        id: Annotated[int, TableField(unique=True)]

    write(tmp_path / "d/a.parquet", {"id": [1, 2]})
    write(tmp_path / "d/b.parquet", {"id": pa.array([2], "int8")})
    with pytest.raises(SchemaError, match="'id': fails unique"):
        reading(tmp_path / "d", Keyed)


def test_a_cast_on_reading_is_checked(reading, tmp_path):
    class Times(TableSchema):
        at: TimestampNano

    with pytest.raises(SchemaError, match="can't hold"):
        reading(write(tmp_path / "a.parquet", {"at": [dt.datetime(3000, 1, 1)]}), Times)


def test_other_columns_are_never_read(reading, tmp_path):
    path = write(tmp_path / "a.parquet", ROWS, use_dictionary=False)
    chunk = pq.read_metadata(path).row_group(0).column(1)
    with path.open("r+b") as file:
        file.seek(chunk.data_page_offset)
        file.write(b"\xff" * chunk.total_compressed_size)
    assert reading(path) == READ


def test_a_lazy_source_with_nothing_to_check_lets_filters_into_the_scan(module_of, tmp_path):
    class Fares(TableSchema):
        fare: Float64

    path = write(tmp_path / "a.parquet", ROWS)

    def dear(raw: Annotated[pl.LazyFrame, Source(path, projection_schema=Fares)]) -> pl.LazyFrame:
        return raw.filter(pl.col("fare") > 2)

    assert "SELECTION" in Driver(module_of(dear)).prepare("dear").run()["dear"].explain()


def test_a_pandas_frame_from_a_source_can_be_assigned_to(module_of, tmp_path):
    path = write(tmp_path / "a.parquet", ROWS)

    def free(raw: Annotated[pd.DataFrame, Source(path, projection_schema=Raw)]) -> float:
        raw.loc[0, ["zone", "fare"]] = 0
        return raw["fare"].sum()

    assert Driver(module_of(free)).prepare("free").run() == {"free": 2.5}


Rides = Annotated[pl.DataFrame, Source(path_from="path", projection_schema=Raw)]


def total(raw: Rides) -> float:
    return raw["fare"].sum()


def test_the_path_may_come_from_config_or_from_a_node(module_of, tmp_path):
    file = write(tmp_path / "a.parquet", ROWS)

    def path() -> str:
        return str(file)

    assert Driver(module_of(total), config={"path": file}).prepare("total").run() == {"total": 4}
    assert Driver(module_of(total, path)).prepare("total").run() == {"total": 4}


def test_an_override_replaces_the_load_node_and_is_checked(module_of):
    plan = Driver(module_of(total)).prepare("total", override_nodes=["total.raw"])
    assert plan.required_inputs == set()
    assert plan.run(overrides={"total.raw": pl.DataFrame(pa.table(ROWS))}) == {"total": 4}
    with pytest.raises(GraphError, match="'fare': fails ge=0"):
        plan.run(overrides={"total.raw": pl.DataFrame({"zone": [1], "fare": [-1.0]})})


def test_load_nodes_are_named_for_the_function_under_any_decorator(module_of, tmp_path):
    @config.when(mode="a")
    @check_output(range=(0, 9), importance="fail")
    def rows__a(raw: Rides) -> int:
        return len(raw)

    @subdag(total, inputs={"path": source("other")})
    def mounted(total: float) -> float:
        return total

    driver = Driver(module_of(rows__a, mounted), config={"mode": "a"})
    assert {"rows.raw", "mounted.total.raw"} <= set(driver.graph.by_name)
    inputs = {
        "path": write(tmp_path / "a.parquet", ROWS),
        "other": write(tmp_path / "b.parquet", {"zone": [1], "fare": [9.0]}),
    }
    assert driver.prepare(["rows", "mounted"]).run(inputs=inputs) == {"rows": 2, "mounted": 9}


def test_a_source_belongs_on_a_parameter(module_of):
    def rides() -> Rides: ...

    with pytest.raises(GraphError, match="misplaced-source"):
        Driver(module_of(rides))
    with pytest.raises(TypeError, match="either a path or path_from"):
        Source()


def test_a_plan_notices_that_its_file_has_changed(module_of, tmp_path, monkeypatch):
    monkeypatch.setattr("time.time_ns", lambda: 2**63)  # By then, every file has settled.
    plan, inputs = Driver(module_of(total)).prepare("total"), {"path": tmp_path / "a.parquet"}
    write(inputs["path"], ROWS)
    assert plan.run(inputs=inputs) == plan.run(inputs=inputs) == {"total": 4}
    write(inputs["path"], {"zone": [1], "fare": ["free"]})
    with pytest.raises(GraphError, match="is String, not Float64"):
        plan.run(inputs=inputs)


@pytest.mark.parametrize(("kind", "zone"), [(dt.datetime, None), (TimestampMicroUTC, dt.UTC)])
@pytest.mark.parametrize("files", [1, 2])
def test_timestamps_as_spark_writes_them_keep_their_values(reading, tmp_path, kind, zone, files):
    class Times(TableSchema):
        at: kind | None

    times = [dt.datetime(9999, 12, 31, 1, 2, 3, 4, zone), None]
    for name in range(files):
        options = {"use_deprecated_int96_timestamps": True, "store_schema": False}
        write(tmp_path / f"{name}.parquet", {"at": times}, **options)
    assert reading(tmp_path, Times) == {"at": times * files}


def test_an_unnamed_pandas_index_is_not_a_column(reading, tmp_path):
    pd.DataFrame({"a": [1]}).to_parquet(tmp_path / "0.parquet")
    pd.DataFrame({"a": [2, 3, 4]}, index=[7, 1, 2]).to_parquet(tmp_path / "1.parquet")
    assert reading(tmp_path, None) == {"a": [1, 2, 3, 4]}
    assert reading(tmp_path / "1.parquet", None) == {"a": [2, 3, 4]}


def test_a_delta_table_is_not_taken_for_its_files(reading, tmp_path):
    write(tmp_path / "deleted.parquet", ROWS)
    (tmp_path / "_delta_log").mkdir()
    with pytest.raises(GraphError, match="rows that were deleted"):
        reading(tmp_path)


def test_dates_that_arrow_held_in_64_bits_are_dates(reading, tmp_path):
    days = [dt.date(2024, 1, 2)]
    assert reading(write(tmp_path / "a", {"day": pa.array(days, pa.date64())}), None) == {
        "day": days
    }

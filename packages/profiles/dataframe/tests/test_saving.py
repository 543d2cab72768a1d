import datetime as dt
from decimal import Decimal
from pathlib import Path
from typing import Annotated

import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from attrs import evolve
from hamilton.function_modifiers import save_to

from sdax_hamilton import Driver
from sdax_hamilton_dataframe import (
    Decimal128,
    SchemaError,
    Source,
    TableField,
    TableSchema,
    TimestampMicroUTC,
    schema_of,
    stored_schema,
    write_parquet,
)
from sdax_hamilton_ir import FormatError

FIXTURES = Path(__file__).parent / "fixtures"


class Raw(TableSchema):
    zone: int | None


class Stop(TableSchema):
    name: str
    wait: dt.timedelta | None


class Rides(TableSchema):
    """One row for each ride."""

    zone: Annotated[int | None, TableField(doc="Where it began, é.", lineage=Raw["zone"], ge=1)]
    fare: Annotated[Decimal, Decimal128(8, 2)]
    at: TimestampMicroUTC
    kind: Annotated[str, TableField(isin=["cab", "pool"])]
    stops: list[Stop]
    fees: dict[str, float] | None


ROWS = pa.table(
    {
        "zone": pa.array([7, None], "int8"),
        "fare": [Decimal("1.50"), Decimal("20.00")],
        "at": [dt.datetime(2024, 1, 1, tzinfo=dt.UTC)] * 2,
        "kind": ["cab", "pool"],
        "stops": [[{"name": "a", "wait": dt.timedelta(seconds=1)}], []],
        "fees": pa.array([[("toll", 1.5)], None], pa.map_(pa.string(), pa.float64())),
    }
)


def described(schema):
    """What is stored: all but the places in the source, and the module that names begin with."""
    columns = [
        (evolve(column, span=None, lineage=()), list(map(str, column.lineage)))
        for column in schema.columns
    ]
    return str(schema), schema.doc, columns


@pytest.fixture
def save(module_of, any_engine):
    def run(table, path, saver=save_to.parquet, **options):
        key = "file" if any_engine.cls in (pl.DataFrame, pl.LazyFrame) else "path"

        @saver(**{key: path}, output_name_="saved")
        def rides(raw: any_engine.cls) -> Annotated[any_engine.cls, Rides]:
            return raw

        plan = Driver(module_of(rides)).prepare("saved", **options)
        return plan.run(inputs={"raw": any_engine.convert(table)})["saved"]

    return run


def test_a_saved_table_keeps_its_docs_and_reads_back(save, any_engine, module_of, tmp_path):
    path = tmp_path / "rides.parquet"
    assert save(ROWS, path)["file_metadata"]["size"] == path.stat().st_size
    assert described(stored_schema(path)) == described(schema_of(Rides))
    assert [field.nullable for field in pq.read_schema(path)][:2] == [True, False]
    assert pq.read_schema(path).field("zone").type == pa.int64()
    assert len(pd.read_parquet(path)) == 2

    def again(rows: Annotated[any_engine.cls, Source(path, projection_schema=Rides)]) -> object:
        return rows

    read = Driver(module_of(again)).prepare("again").run()["again"]
    assert any_engine.columns(read) == any_engine.columns(any_engine.convert(ROWS))


@pytest.mark.parametrize("check_outputs", [True, False])
def test_bad_data_never_reaches_the_file(save, tmp_path, check_outputs):
    path = tmp_path / "rides.parquet"
    path.write_bytes(b"earlier")
    with pytest.raises(SchemaError, match="'zone': fails ge=1"):
        save(ROWS.set_column(0, "zone", [[0, 1]]), path, check_outputs=check_outputs)
    assert path.read_bytes() == b"earlier"


def test_a_failed_write_leaves_the_earlier_file_and_nothing_else(tmp_path):
    path = tmp_path / "rides.parquet"
    path.write_bytes(b"earlier")
    with pytest.raises(pa.ArrowException):
        write_parquet(pa.table({"empty": [{}]}), path)
    assert [file.read_bytes() for file in tmp_path.iterdir()] == [b"earlier"]


def test_a_reader_keeps_the_old_file_and_the_new_one_keeps_its_mode_and_links(tmp_path):
    path, link = tmp_path / "rides.parquet", tmp_path / "link.parquet"
    write_parquet(ROWS, path)
    path.chmod(0o600)
    link.symlink_to(path)
    with path.open("rb") as earlier:
        write_parquet(ROWS[:1], link)
        assert len(pq.ParquetFile(earlier).read()) == 2
    assert (pq.read_metadata(path).num_rows, path.stat().st_mode & 0o777) == (1, 0o600)


def test_a_pandas_index_and_nullable_integers_survive(tmp_path):
    frame = pd.DataFrame({"zone": [7, None]}, index=pd.Index(["a", "b"], name="ride"))
    write_parquet(frame, tmp_path / "a.parquet", schema_of(Raw))
    pd.testing.assert_frame_equal(pd.read_parquet(tmp_path / "a.parquet"), frame.astype("Int64"))


def test_a_file_saved_in_format_1_opens_whole():
    assert described(stored_schema(FIXTURES / "format-1.parquet")) == described(schema_of(Rides))


def test_docs_are_not_claimed_for_columns_that_another_program_changed(tmp_path):
    table = pq.read_table(FIXTURES / "format-1.parquet").select(["zone", "kind"])
    pq.write_table(table.set_column(0, "zone", [["a", "b"]]), tmp_path / "a.parquet")
    zone, kind = stored_schema(tmp_path / "a.parquet").columns
    assert (zone.spelling, zone.doc, len(kind.constraints)) == ("String | None", "", 1)


@pytest.mark.parametrize(
    ("text", "words"),
    [('{"version": 2}', "format version 2"), ('{"version": 1}', "malformed"), ("[", "malformed")],
)
def test_unreadable_metadata_is_explained(tmp_path, text, words):
    pq.write_table(ROWS.replace_schema_metadata({"sdax_hamilton.schema": text}), tmp_path / "a")
    with pytest.raises(FormatError, match=words):
        stored_schema(tmp_path / "a")


def test_any_parquet_file_has_a_schema_and_no_other_file_does(tmp_path):
    pq.write_table(ROWS, tmp_path / "a")
    assert stored_schema(tmp_path / "a")["zone"].spelling == "Int8 | None"
    with pytest.raises(FormatError, match="can't be read as Parquet"):
        stored_schema(__file__)


def test_maps_are_stored_as_maps_at_any_depth(any_engine, tmp_path):
    class Leg(TableSchema):
        fees: dict[str, int] | None

    class Trips(TableSchema):
        legs: list[Leg | None] | None

    kind = pa.list_(pa.struct({"fees": pa.map_(pa.string(), pa.int8())}))
    legs = [None, [None, {"fees": None}, {"fees": [("toll", 1)]}], []]
    frame = any_engine.frame({"legs": pa.array(legs, kind)})
    write_parquet(frame, tmp_path / "a.parquet", schema_of(Trips))
    assert pq.read_table(tmp_path / "a.parquet").to_pydict() == {"legs": legs}

import datetime as dt
from decimal import Decimal
from pathlib import Path
from typing import Annotated

import fsspec
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from attrs import evolve
from hamilton.function_modifiers import datasaver, save_to

from sdax_hamilton import Driver
from sdax_hamilton_dataframe import (
    Decimal128,
    RowCheck,
    SchemaError,
    Source,
    Table,
    TableField,
    TableSchema,
    TimestampMicroUTC,
    col,
    portable,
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


def test_row_checks_are_stored_while_their_columns_are(tmp_path):
    class Spans(TableSchema):
        start: int
        end: int
        ordered = RowCheck((col("start").cast(float) <= col("end") + 1) & col("end").is_in([2, 3]))

    write_parquet(pa.table({"start": [1], "end": [2]}), tmp_path / "a", schema_of(Spans))
    [stored], [declared] = stored_schema(tmp_path / "a").checks, schema_of(Spans).checks
    unplaced = [evolve(t, span=None) if hasattr(t, "span") else t for t in declared.predicate.terms]
    assert (stored.name, list(stored.predicate.terms)) == ("ordered", unplaced)
    pq.write_table(pq.read_table(tmp_path / "a").select(["end"]), tmp_path / "b")
    assert stored_schema(tmp_path / "b").checks == ()


def test_an_inferred_schema_is_stored(module_of, any_engine, tmp_path):
    @save_to.parquet(path=tmp_path / "a", output_name_="saved")
    @portable
    def zones(raw: Annotated[Table, Raw]) -> Table:
        return raw.with_columns(known=col("zone").is_not_null())

    Driver(module_of(zones)).prepare("saved").run(inputs={"raw": any_engine.frame({"zone": [1]})})
    stored = stored_schema(tmp_path / "a")
    assert [str(stored), *(c.spelling for c in stored.columns)] == ["zones", "Int64 | None", "Bool"]


@pytest.fixture
def save_zones(module_of):
    def run(path, zone, **settings):
        @save_to.parquet(path=path, output_name_="saved", **settings)
        def zones() -> Annotated[pd.DataFrame, Visits]:
            return pd.DataFrame({"zone": zone, "count": 1})

        Driver(module_of(zones)).prepare("saved").run()

    return run


class Visits(TableSchema):
    zone: int
    count: Annotated[int, TableField(doc="How many.", ge=0)]


@pytest.mark.parametrize(
    ("behaviour", "expected"),
    [("overwrite_or_ignore", [1, 2, 2, 3]), ("delete_matching", [1, 2, 3])],
)
def test_partitions_are_added_as_pandas_adds_them(save_zones, tmp_path, behaviour, expected):
    settings = {"partition_cols": ["zone"], "extra_kwargs": {"existing_data_behavior": behaviour}}
    save_zones(tmp_path / "d", [1, 2], **settings)
    save_zones(tmp_path / "d", [2, 3], **settings)
    assert sorted(pd.read_parquet(tmp_path / "d")["zone"]) == expected
    assert stored_schema(next(tmp_path.rglob("*.parquet")))["count"].doc == "How many."


@pytest.mark.parametrize("earlier", [[], [1]])
def test_a_partitioned_save_that_fails_midway_changes_nothing(save_zones, tmp_path, earlier):
    if earlier:
        save_zones(tmp_path / "d", earlier, partition_cols=["zone"])
    before = set(tmp_path.rglob("*"))
    table = pa.table({"zone": ["1", "2", "x" * 300], "count": [1, 1, 1]})
    with pytest.raises(OSError, match="too long"):
        write_parquet(table, tmp_path / "d", partition_cols=["zone"])
    assert set(tmp_path.rglob("*")) == before


@pytest.mark.parametrize("partition_cols", [None, ["zone"]])
def test_storage_options_reach_the_file_system(save_zones, tmp_path, partition_cols):
    url = f"memory://{tmp_path.name}/a.parquet"
    save_zones(
        url, [1], storage_options={"use_listings_cache": False}, partition_cols=partition_cols
    )
    store = fsspec.filesystem("memory")
    with store.open(store.find(url)[0]) as file:
        assert b"How many." in pq.read_metadata(file).metadata[b"sdax_hamilton.schema"]


def test_a_frame_spoilt_in_place_after_its_check_never_reaches_the_file(module_of, tmp_path):
    def zones() -> Annotated[pd.DataFrame, Visits]:
        return pd.DataFrame({"zone": [1], "count": [1]})

    def path(zones: pd.DataFrame) -> str:
        zones["count"] = -1
        return str(tmp_path / "a")

    @datasaver()
    def saved(zones: pd.DataFrame, path: str) -> dict:
        zones.to_parquet(path)
        return {}

    with pytest.raises(SchemaError, match="'count': fails ge=0"):
        Driver(module_of(zones, path, saved)).prepare("saved").run()
    assert not list(tmp_path.iterdir())

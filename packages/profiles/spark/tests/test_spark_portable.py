import importlib
import sys
from pathlib import Path
from typing import Annotated

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from pyspark.sql import DataFrame, SparkSession
from pyspark.sql.pandas.types import from_arrow_schema

from sdax_hamilton import Driver, GraphError, resource
from sdax_hamilton_dataframe import (
    Int64,
    RowCheck,
    Source,
    Table,
    TableSchema,
    UInt8,
    col,
    portable,
)
from sdax_hamilton_ir.transforms import load_compiler
from sdax_hamilton_testing.conformance import check_compiler

pytestmark = pytest.mark.xdist_group("spark")

FLIGHTS = Path(__file__).parents[4] / "examples" / "flights"


@pytest.fixture
def settings(spark):
    def change(**values):
        for name, value in values.items():
            spark.conf.set(changed.setdefault(name, f"spark.sql.{name.replace('_', '.')}"), value)

    changed = {}
    yield change
    for key in changed.values():
        spark.conf.unset(key)


def _conform(session, only=""):
    def to_frame(table):
        schema = from_arrow_schema(table.schema, prefer_timestamp_ntz=True)
        return session.createDataFrame(table, schema)

    compiler = load_compiler("spark")
    return check_compiler(compiler, to_frame, to_arrow=lambda frame: frame.toArrow(), only=only)


@pytest.mark.timeout(600)
def test_the_compiler_conforms_with_ansi_off_in_an_odd_time_zone(spark, settings):
    settings(ansi_enabled=False, session_timeZone="America/St_Johns")
    # For a few rows, generating code takes longer than running it.
    settings(adaptive_enabled=False, codegen_wholeStage=False, codegen_factoryMode="NO_CODEGEN")
    assert len(_conform(spark).passed) > 100


@pytest.mark.parametrize("only", ["integer arithmetic", "edge of Int64", "only if its total"])
def test_ansi_mode_raises_no_error_of_its_own(spark, only):
    assert _conform(spark, only).passed


@pytest.mark.parametrize("only", ["full join", "timestamps in UTC", "a + 1 fails"])
def test_the_compiler_works_through_connect(connect, only):
    assert _conform(connect, only).passed


@pytest.fixture
def example(monkeypatch):
    monkeypatch.syspath_prepend(FLIGHTS)
    yield importlib.import_module
    for file in FLIGHTS.glob("*.py"):
        sys.modules.pop(file.stem, None)


def test_the_flights_example_gives_the_same_rows_on_each_engine(spark, jobs, example, tmp_path):
    paths = {name: tmp_path / name for name in ("flights_path", "airlines_path")}
    example("dataset").save_flights(paths["flights_path"])
    example("dataset").airlines().write_parquet(paths["airlines_path"])

    def ranked(engine, **more):
        plan = Driver(example("portable_nodes"), engine=engine).prepare("punctuality")
        return plan.run(inputs=paths | more)["punctuality"]

    frame = ranked("spark", spark=spark)
    assert jobs.started == 0
    assert "Python" not in frame._jdf.queryExecution().executedPlan().toString()
    rows = [row.asDict() for row in frame.collect()]
    assert rows == ranked("polars").to_dicts() == ranked("pandas").to_dict("records")
    assert (len(rows), rows[0]["airline"], rows[0]["flights"]) == (
        16,
        "Hawaiian Airlines Inc.",
        342,
    )


def test_runs_of_one_plan_share_expressions_but_no_rows(spark, request, module_of):
    @portable
    def totals(rows: Table, by: int) -> Table:
        scaled = rows.filter(col("id") > 0).with_columns(odd=col("id") % 2, n=col("id") * by)
        return scaled.group_by("odd").agg(total=col("n").sum()).sort("odd")

    plan = Driver(module_of(totals), engine="spark").prepare("totals")

    def run(session, rows, by):
        return plan.run(inputs={"rows": session.range(rows), "by": by})["totals"]

    few, more, doubled = run(spark, 3, 1), run(spark, 5, 1), run(spark, 5, 2)
    joined = few.join(more, "odd").join(doubled, "odd").select(few.total, more.total, doubled.total)
    assert sorted(map(tuple, joined.collect())) == [(1, 4, 8), (2, 6, 12)]
    assert [row.total for row in run(request.getfixturevalue("connect"), 5, 1).collect()] == [6, 4]


class Fares(TableSchema):
    fare: Int64
    tip: Int64 | None
    modest_tip = RowCheck(col("tip") <= col("fare"))


def test_a_sources_filter_reaches_the_scan_and_a_row_check_is_woven(spark, module_of, tmp_path):
    def fares(
        read: Annotated[
            DataFrame, Source(path_from="path", projection_schema=Fares, filter=col("fare") > 1)
        ],
    ) -> DataFrame:
        return read

    plan = Driver(module_of(fares)).prepare("fares")

    def read(name, tips):
        pq.write_table(pa.table({"fare": [1, 2, 3], "tip": tips}), tmp_path / name)
        return plan.run(inputs={"spark": spark, "path": tmp_path / name})["fares"]

    good = read("good", [9, None, 3])
    assert list(map(tuple, good.collect())) == [(2, None), (3, 3)]
    assert "GreaterThan(fare,1)" in good._jdf.queryExecution().executedPlan().toString()
    with pytest.raises(Exception, match="fails the row check modest_tip"):
        read("bad", [0, 0, 4]).select("tip").collect()


def test_the_engine_alone_makes_neutral_nodes_borrow_and_cancellable(module_of):
    @resource
    def spark() -> SparkSession:
        yield

    @portable
    def paid(read: Annotated[Table, Source("fares.parquet", projection_schema=Fares)]) -> Table:
        return read.filter(col("fare") > 0)

    def count(paid: Table) -> int: ...

    driver = Driver(module_of(spark, paid, count), engine="spark")
    assert driver.graph["count"].job
    with pytest.raises(GraphError, match="'paid' borrows from the resource 'spark'"):
        driver.prepare("paid").run()


def test_a_type_that_spark_lacks_is_refused_before_the_run(module_of):
    @portable
    def small(fares: Annotated[DataFrame, Fares]) -> Table:
        return fares.select(col("fare").cast(UInt8))

    with pytest.raises(GraphError, match="Spark has no UInt8"):
        Driver(module_of(small)).prepare("small")

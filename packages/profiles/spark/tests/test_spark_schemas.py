import datetime as dt
from typing import Annotated

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hamilton.function_modifiers import save_to, source
from hamilton.plugins import h_spark
from pyspark.sql import DataFrame, SparkSession

from sdax_hamilton import Driver, GraphError
from sdax_hamilton_dataframe import (
    Float64,
    Int64,
    SchemaError,
    Source,
    TableField,
    TableSchema,
    TimestampMicroUTC,
)

pytestmark = pytest.mark.xdist_group("spark")

NEW_YEAR = dt.datetime(2024, 1, 1, tzinfo=dt.UTC)


class Rides(TableSchema):
    id: Annotated[Int64 | None, TableField(unique=True)]
    fare: Annotated[Float64, TableField(name="fare.usd", ge=0)]
    zone: Annotated[str | None, TableField(isin=["a", "b"])]
    plate: Annotated[str, TableField(pattern="[[:upper:]]+")]
    stops: list[Int64]
    at: Annotated[TimestampMicroUTC, TableField(lt=NEW_YEAR)]


GOOD = {
    "id": "int(2)",
    "`fare.usd`": "1d",
    "zone": "string(null)",
    "plate": "'AB'",
    "stops": "array(1L)",
    "at": "timestamp'2023-12-31 23:59:59Z'",
}


def rides(spark: SparkSession, query: str) -> Annotated[DataFrame, Rides]:
    return spark.sql(query)


def _query(*rows):
    rows = [", ".join((GOOD | row).values()) for row in rows]
    return f"select * from values ({'), ('.join(rows)}) as t({', '.join(GOOD)})"


def test_good_rows_pass_in_their_order_with_no_job_or_udf(session, jobs, module_of):
    class Ids(TableSchema):
        id: Int64 | None

    def ids(rides: Annotated[DataFrame, Ids]) -> DataFrame:
        return rides

    order = [9, None, 1, None, 5]
    query = _query(*({"id": f"int({'null' if n is None else n})"} for n in order))
    plan = Driver(module_of(rides, ids)).prepare(["rides", "ids"])
    values = plan.run(inputs={"spark": session, "query": query})
    assert jobs.started == 0
    assert values["ids"].dtypes == [("id", "bigint")]
    assert [row.id for row in values["rides"].collect()] == order


@pytest.mark.parametrize(
    ("column", "value", "problem"),
    [
        ("id", "int(1)", "'id': fails unique"),
        ("`fare.usd`", "-77d", "'fare.usd': fails ge=0"),
        ("`fare.usd`", "double('nan')", "'fare.usd': fails ge=0"),
        ("`fare.usd`", "null", "'fare.usd': has nulls"),
        ("zone", "'secret'", "'zone': fails isin"),
        ("plate", r"'AB\n'", "'plate': fails pattern"),
        ("stops", "array(1L, null)", "'stops': has nulls inside"),
        ("at", "timestamp'2024-01-01 00:00:00Z'", "'at': fails lt"),
    ],
)
def test_a_bad_row_fails_the_action_even_if_a_filter_drops_it(
    spark, module_of, column, value, problem
):
    query = _query({"id": "int(1)"}, {column: value})
    frame = Driver(module_of(rides)).prepare("rides").run(inputs={"spark": spark, "query": query})
    with pytest.raises(Exception, match=f"'rides' does not fit Rides: column {problem}") as caught:
        frame["rides"].where("id = 1").select(column).collect()
    assert "secret" not in str(caught.value)


def test_columns_and_types_are_checked_at_once(session, jobs, module_of):
    query = _query({"zone": "1"}).replace("plate", "other")
    with pytest.raises(SchemaError) as caught:
        Driver(module_of(rides)).prepare("rides").run(inputs={"spark": session, "query": query})
    assert list(map(str, caught.value.failures)) == [
        "column 'zone': is Int32, not String",
        "column 'plate': is missing",
        "column 'other': is not in the schema",
    ]
    assert jobs.started == 0


class Sales(TableSchema):
    day: dt.date
    price: Annotated[Float64, TableField(gt=0)]


def _write(folder, **days):
    for day, price in days.items():
        (part := folder / f"day=2024-01-0{day[1]}").mkdir(parents=True)
        table = pa.table({"price": pa.array([price], pa.float32()), "unused": [1]})
        pq.write_table(table, part / "part 0%.parquet")


def sales(
    raw: Annotated[DataFrame, Source(path_from="folder", projection_schema=Sales)],
) -> Annotated[DataFrame, Sales]:
    return raw


def test_a_source_reads_just_its_columns_with_no_job(session, jobs, module_of, tmp_path, capsys):
    _write(folder := tmp_path / "a [b] {c}*", d1=1.5, d2=2.5)
    plan = Driver(module_of(sales)).prepare("sales")
    frame = plan.run(inputs={"spark": session, "folder": str(folder)})["sales"]
    assert jobs.started == 0
    assert list(map(tuple, frame.collect())) == [
        (dt.date(2024, 1, 1), 1.5),
        (dt.date(2024, 1, 2), 2.5),
    ]
    frame.explain()
    assert "ReadSchema: struct<price:float>" in capsys.readouterr().out


@pytest.mark.parametrize("prices", [[3.5], [None], [None, *range(1, 999)]])
def test_a_file_replaced_before_the_action_fails_it(spark, module_of, tmp_path, prices):
    class Prices(TableSchema):
        price: Float64

    def read(
        raw: Annotated[DataFrame, Source(path_from="path", projection_schema=Prices)],
    ) -> DataFrame:
        return raw

    pq.write_table(pa.table({"price": [1.5]}), path := tmp_path / "prices.parquet")
    frame = Driver(module_of(read)).prepare("read").run(inputs={"spark": spark, "path": path})
    dear = frame["read"].where("price > 1")
    physical = dear._jdf.queryExecution().executedPlan().toString()
    assert "GreaterThan(price,1.0)" in physical
    assert "Exchange" not in physical
    pq.write_table(pa.table({"price": pa.array(prices, pa.float64())}), path)
    for action in (dear.collect, frame["read"].count):
        with pytest.raises(Exception, match="changed after it was checked"):
            action()


def test_bad_data_never_reaches_a_file(spark, module_of, tmp_path):
    @save_to.parquet(path=source("target"), output_name_="saved")
    def kept(sales: Annotated[DataFrame, Sales]) -> Annotated[DataFrame, Sales]:
        return sales

    plan = Driver(module_of(sales, kept)).prepare("saved")
    for name, price in {"good": 1.0, "bad": -1.0}.items():
        _write(tmp_path / name, d1=price)
    inputs = {"spark": spark, "folder": str(tmp_path / "good"), "target": tmp_path / "one"}
    plan.run(inputs=inputs)
    assert pq.read_table(tmp_path / "one")["price"].to_pylist() == [1.0]
    with pytest.raises(Exception, match="column 'price': fails gt=0"):
        plan.run(inputs=inputs | {"folder": str(tmp_path / "bad"), "target": tmp_path / "two"})
    assert not list(tmp_path.glob("two/**/*.parquet"))


def test_a_function_under_with_columns_may_have_a_schema(spark, module_of):
    class Doubled(TableSchema):
        doubled: Int64

    def doubled(id: int) -> int:
        return 2 * id

    @h_spark.with_columns(doubled, columns_to_pass=["id"])
    def wide(rows: DataFrame) -> Annotated[DataFrame, Doubled]:
        return rows.select("doubled")

    frame = Driver(module_of(wide)).prepare("wide").run(inputs={"rows": spark.range(1, 2)})["wide"]
    assert frame.first().doubled == 2


def test_a_source_takes_the_graphs_one_session(module_of):
    def mine() -> SparkSession: ...

    def other() -> SparkSession: ...

    assert "mine" in Driver(module_of(sales, mine)).graph["sales.raw"].dependencies
    with pytest.raises(GraphError, match="any of the Spark sessions"):
        Driver(module_of(sales, mine, other))

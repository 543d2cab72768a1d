"""Fusion, pruning and dropped checks, where NaN or several tables are involved."""

import math
from typing import Annotated, TypedDict

import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hamilton.function_modifiers import extract_fields

from sdax_hamilton import Driver
from sdax_hamilton_dataframe import (
    Int32,
    SchemaError,
    Source,
    Table,
    TableField,
    TableSchema,
    col,
    portable,
)
from sdax_hamilton_ir import dumps, loads

SALES = {"qty": [1, 2, 3], "price": [1.0, 2.0, 4.0], "note": [*"abc"]}
WITH_NAN = pl.DataFrame(SALES | {"price": [1.0, math.nan, 4.0]})


class Sales(TableSchema):
    qty: int
    price: float
    note: str


class Net(TableSchema):
    net: float


def names(plan):
    return [node.name for node in plan.ir.graph.nodes]


@portable
def net(sales: Annotated[Table, Sales]) -> Annotated[Table, Net]:
    return sales.select(net=col("price") * col("qty"))


@portable
def total(net: Annotated[Table, Net]) -> Table:
    return net.select(col("net").sum())


@pytest.mark.parametrize("make", [pd.DataFrame, pl.DataFrame, pa.table])
def test_nodes_that_declare_required_floats_are_one_query(module_of, make):
    plan = Driver(module_of(net, total)).prepare("total")
    assert names(plan) == ["total"]
    [derivation] = plan.ir.graph["total"].operation.lineage
    assert "price" in repr(derivation) and "qty" in repr(derivation)
    assert pa.table(plan.run(inputs={"sales": make(SALES)})["total"]).to_pydict() == {"net": [17.0]}


@pytest.mark.parametrize("outputs", [["net", "total"], ["count", "total"]])
def test_a_declared_float_never_leaves_portable_nodes_as_null(module_of, outputs):
    def count(net: pl.DataFrame) -> int:
        return len(net)

    with pytest.raises(SchemaError, match="'net': has nulls"):
        Driver(module_of(net, total, count)).prepare(outputs).run(inputs={"sales": WITH_NAN})


@portable
def dear(sales: Annotated[Table, Sales]) -> Table:
    return sales.select("price", dear=col("price") > 2)


def test_an_inferred_schema_fails_no_run(module_of):
    result = Driver(module_of(dear)).prepare("dear").run(inputs={"sales": WITH_NAN})["dear"]
    assert result.rows() == dear(WITH_NAN).rows() == [(1.0, False), (None, None), (4.0, True)]


@pytest.mark.parametrize("wrap", [portable, lambda function: function])
def test_a_null_that_nan_causes_never_meets_a_required_argument(module_of, wrap):
    class Flags(TableSchema):
        dear: bool

    @wrap
    def flags(dear: Annotated[Table, Flags]) -> Table:
        return dear

    with pytest.raises(SchemaError, match=r"argument 'dear' of 'flags'[\s\S]*has nulls"):
        Driver(module_of(dear, flags)).prepare("flags").run(inputs={"sales": WITH_NAN})


def test_a_product_of_required_floats_may_feed_a_required_argument(module_of):
    @portable
    def net(sales: Annotated[Table, Sales]) -> Table:
        return sales.select(net=col("price") * (col("qty") - 1))

    def count(net: Annotated[pl.DataFrame, Net]) -> int:
        return len(net)

    plan = Driver(module_of(net, count)).prepare("count")
    assert plan.run(inputs={"sales": pl.DataFrame(SALES)}) == {"count": 3}
    with pytest.raises(SchemaError, match=r"'net': has nulls \(1 row\)"):
        plan.run(inputs={"sales": pl.DataFrame(SALES).with_columns(price=math.inf)})


def test_an_overflow_in_a_fused_query_names_all_its_nodes(module_of):
    @portable
    def many(sales: Table) -> Table:
        return sales.select(col("qty") * 2**62)

    with pytest.raises(ValueError, match=r"overflowed[\s\S]*'many'[\s\S]*'most'"):
        Driver(module_of(many, most)).prepare("most").run(inputs={"sales": pl.DataFrame(SALES)})


class Few(TableSchema):
    qty: Annotated[int, TableField(le=1)]


class Checked(TypedDict):
    many: Table
    few: Annotated[Table, Few]


@portable
def most(many: Table) -> Table:
    return many.select(col("qty").max())


@pytest.fixture
def path(tmp_path):
    pq.write_table(pa.table(SALES), tmp_path / "sales.parquet")
    return tmp_path / "sales.parquet"


@pytest.mark.parametrize("engine", ["pandas", "polars"])
def test_only_the_tables_and_columns_that_are_read_are_made(module_of, path, engine):
    @extract_fields({"many": Table, "few": Table})
    @portable
    def split(sales: Annotated[Table, Sales, Source(path)]) -> dict[str, Table]:
        return {"many": sales.filter(col("qty") > 1), "few": sales.filter(col("price") < 2)}

    driver = Driver(module_of(split, most), engine=engine)
    plan = driver.prepare("most")
    assert list(plan.ir.graph["split.sales"].type.schema.by_name) == ["qty"]
    assert loads(dumps(plan.ir)) == plan.ir
    assert list(plan.run()["most"]["qty"]) == [3]
    assert list(driver.prepare(["most", "few"]).run()["few"].columns) == list(SALES)
    whole = driver.prepare(["most", "split"]).run()["split"]
    assert [table.shape for table in whole.values()] == [(2, 3), (1, 3)]


def test_a_table_that_nothing_reads_is_still_checked(module_of, path):
    @extract_fields({"many": Table})
    @portable
    def split(sales: Annotated[Table, Sales, Source(path)]) -> Checked:
        return {"many": sales, "few": sales.select("qty")}

    with pytest.raises(SchemaError, match="fails le=1"):
        Driver(module_of(split, most), engine="polars").prepare("most").run()


@pytest.mark.parametrize("returns", [Checked, dict[str, Annotated[Table, Few]]])
def test_a_direct_call_checks_each_of_its_tables(returns):
    @portable
    def split(sales: Table) -> returns:
        return {"many": sales.select("qty").limit(1), "few": sales.select("qty")}

    assert split(pl.DataFrame(SALES).head(1))["few"].rows() == [(1,)]
    with pytest.raises(SchemaError, match=r"table 'few' of 'split'[\s\S]*fails le=1"):
        split(pl.DataFrame(SALES))


def test_a_direct_call_gives_the_declared_order_and_types_as_a_node_does(module_of):
    @portable
    def same(sales: Annotated[Table, Sales]) -> Annotated[Table, Sales]:
        return sales.select("note", "price", col("qty").cast(Int32))

    frame = pl.DataFrame(SALES)
    node = Driver(module_of(same)).prepare("same").run(inputs={"sales": frame})["same"]
    assert same(frame).schema == node.schema == frame.schema


def test_a_limit_hides_no_row_of_a_source_from_its_checks(module_of, path):
    pq.write_table(pa.table({"qty": [1] * 2_000_000 + [2]}), path, row_group_size=20_000)

    @portable
    def first(sales: Annotated[Table, Few, Source(path)]) -> Table:
        return sales.limit(1)

    with pytest.raises(SchemaError, match="fails le=1"):
        Driver(module_of(first), engine="polars").prepare("first").run()


def test_several_lazy_tables_have_no_check_woven_in_that_inference_proves(module_of):
    @extract_fields({"many": Table})
    @portable
    def split(sales: Annotated[Table, Sales]) -> dict[str, Table]:
        return {"many": sales.filter(col("qty") > 1)}

    result = Driver(module_of(split)).prepare("many").run(inputs={"sales": pl.LazyFrame(SALES)})
    assert result["many"].explain(optimized=False).count("OPAQUE_PYTHON") == 1  # The argument's.


def test_a_function_sees_the_same_columns_within_another_as_alone():
    @portable
    def distinct(table: Annotated[Table, Few]) -> Table:
        return table.unique()

    @portable
    def outer(sales: Table) -> Table:
        return distinct(sales)

    frame = pl.DataFrame(SALES | {"qty": [1, 1, 1]})
    assert outer(frame).rows() == distinct(frame).rows() == [(1,)]

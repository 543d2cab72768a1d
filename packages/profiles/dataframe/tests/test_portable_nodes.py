import asyncio
import datetime as dt
import functools
from typing import Annotated, TypedDict

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from hamilton.ad_hoc_utils import create_temporary_module
from hamilton.function_modifiers import extract_fields, parameterize, save_to, value

from sdax_hamilton import Driver, GraphError
from sdax_hamilton_dataframe import (
    EvaluationError,
    Int8,
    Int32,
    SchemaError,
    Table,
    TableSchema,
    col,
    portable,
    row_count,
    trace,
    when,
)
from sdax_hamilton_ir import Transform, dumps, loads

SALES = {"shop": ["a", "b", "a", "b"], "qty": [1, 2, 3, 4], "price": [1.5, 2.0, 2.5, None]}
FRAMES = [pd.DataFrame, pl.DataFrame, pl.LazyFrame, pa.table]


class Sales(TableSchema):
    shop: str
    qty: int
    price: float | None


def rows(frame):
    return pa.table(frame.collect() if isinstance(frame, pl.LazyFrame) else frame).to_pydict()


@portable
def revenue(sales: Annotated[Table, Sales], least: int) -> Table:
    return (
        sales.filter(col("qty") >= least)
        .with_columns(net=col("price") * col("qty"))
        .group_by("shop")
        .agg(net=col("net").sum())
        .sort("shop")
    )


@pytest.mark.parametrize("make", FRAMES)
def test_a_node_gives_the_kind_of_frame_that_it_got(module_of, make):
    plan = Driver(module_of(revenue), engine="pandas").prepare("revenue")
    for least, net in [(2, [7.5, 4.0]), (np.int64(3), [7.5, None])]:
        result = plan.run(inputs={"sales": make(SALES), "least": least})["revenue"]
        assert type(result) is type(make(SALES))
        assert rows(result) == {"shop": ["a", "b"], "net": net}


@pytest.mark.parametrize("make", FRAMES)
async def test_a_direct_call_just_runs_even_in_a_loop(make):
    assert asyncio.get_running_loop()
    assert rows(revenue(make(SALES), 4)) == {"shop": ["b"], "net": [None]}
    with pytest.raises(SchemaError, match="'qty': is missing"):
        revenue(make({"shop": ["a"], "price": [1.0]}), least=1)


def test_ordinary_pandas_frames_serve_and_are_unchanged():
    @portable
    def described(t: Table) -> Table:
        return t.select(
            "kind", name=col("name").str.to_uppercase(), half=col("x") / 2, y=col("day").dt.year()
        )

    columns = {
        "kind": pd.Categorical(["u", None]),
        "name": np.array(["ß", None], dtype=object),
        "x": [1.0, np.nan],
        "day": [dt.date(2024, 1, 1), None],
        "unread": [object(), 1],
    }
    frame = pd.DataFrame(columns, index=["p", "q"])
    before = frame.copy()
    wanted = {"kind": ["u", None], "name": ["SS", None], "half": [0.5, None], "y": [2024, None]}
    assert rows(described(frame)) == wanted
    pd.testing.assert_frame_equal(frame, before)
    with pytest.raises(GraphError, match="can't read 'unread'"):
        portable(_whole)(frame)


def _whole(t: Table) -> Table:
    return t.limit(1)


def test_a_function_is_traced_once_and_may_call_another(module_of):
    calls = []

    @portable
    def best(sales: Annotated[Table, Sales], least: int) -> Table:
        calls.append(1)
        return revenue(sales, least + 1).sort("net", descending=True).head(1)

    plan = Driver(module_of(best)).prepare("best")
    for least in (0, 1):
        result = plan.run(inputs={"sales": pl.DataFrame(SALES), "least": least})["best"]
        assert result["shop"].to_list() == ["a"]
    assert calls == [1]


def test_a_wrapper_around_a_portable_function_still_runs(module_of):
    calls = []

    @functools.wraps(revenue)
    def logged(**arguments):
        calls.append(1)
        return revenue(**arguments)

    plan = Driver(module_of(logged)).prepare("revenue")
    assert len(plan.run(inputs={"sales": pl.DataFrame(SALES), "least": 4})["revenue"]) == 1
    assert calls == [1]


def test_a_copy_of_a_portable_function_is_portable():
    graph = Driver(create_temporary_module(revenue)).graph
    assert isinstance(graph["revenue"].operation, Transform)


def test_the_saved_graph_has_the_query_and_its_lineage_but_no_bound_value(module_of):
    @parameterize(few={"least": value(987654)})
    @portable
    def some(sales: Annotated[Table, Sales], least: int) -> Table:
        return revenue(sales, least)

    graph = Driver(module_of(some)).graph
    assert "987654" not in dumps(graph)
    node = loads(dumps(graph))["few"]
    assert node == graph["few"] and isinstance(node.operation, Transform)
    columns = [(column.name, column.spelling) for column in node.type.schema.columns]
    assert columns == [("shop", "String"), ("net", "Float64 | None")]
    lineage = {d.column: [origin.column for origin in d.origins] for d in node.operation.lineage}
    assert lineage == {"shop": ["shop"], "net": ["price", "qty"]}


class Split(TypedDict):
    valid: Annotated[Table, Sales]
    rejected: Table


@pytest.mark.parametrize("make", FRAMES)
@pytest.mark.parametrize("returns", [Split, dict[str, Table]])
def test_several_tables_are_split_by_extract_fields(module_of, make, returns):
    @(extract_fields() if returns is Split else extract_fields("valid", "rejected"))
    @portable
    def split(sales: Annotated[Table, Sales]) -> returns:
        ok = col("price").is_not_null()
        return {"valid": sales.filter(ok), "rejected": sales.filter(~ok).select("qty")}

    @portable
    def total(valid: Table) -> Table:
        return valid.select(mean=col("qty").sum() / row_count())

    driver = Driver(module_of(split, total))
    assert list(driver.graph["rejected"].type.schema.by_name) == ["qty"]
    result = driver.prepare(["total", "rejected"]).run(inputs={"sales": make(SALES)})
    assert (rows(result["total"]), rows(result["rejected"])) == ({"mean": [2.0]}, {"qty": [4]})


@pytest.mark.parametrize("make", FRAMES)
@pytest.mark.parametrize("returns", [Table, Annotated[Table, Sales]])
def test_a_result_is_saved_on_any_engine(module_of, tmp_path, make, returns):
    @save_to.parquet(path=value(tmp_path / "first.parquet"), output_name_="saved")
    @portable
    def first(sales: Annotated[Table, Sales]) -> returns:
        return sales.limit(1)

    Driver(module_of(first)).prepare("saved").run(inputs={"sales": make(SALES)})
    assert pl.read_parquet(tmp_path / "first.parquet").rows() == [("a", 1, 1.5)]


def test_mixing_engines_is_refused_before_a_run_or_else_during_it(module_of):
    def left() -> pd.DataFrame: ...
    def right() -> pl.DataFrame: ...

    @portable
    def both(left: Table, right: Table) -> Table:
        return left.join(right, how="cross")

    with pytest.raises(GraphError, match="'left' is on pandas, 'right' is on polars"):
        Driver(module_of(left, right, both)).prepare("both")
    with pytest.raises(GraphError, match="would mix engines"):
        both(pd.DataFrame({"a": [1]}), pl.DataFrame({"b": [1]}))
    with pytest.raises(GraphError, match="no engine takes a dict"):
        both({}, {})
    with pytest.raises(GraphError, match="Did you mean 'polars'"):
        Driver(module_of(both), engine="polar")


@pytest.mark.parametrize("make", FRAMES)
def test_overflow_is_an_error_that_shows_no_value(make):
    @portable
    def squared(t: Table) -> Table:
        return t.select(col("n") * col("n"))

    error = pl.exceptions.InvalidOperationError if make is pl.LazyFrame else EvaluationError
    with pytest.raises(error, match="multiply overflowed Int64") as caught:
        rows(squared(make({"n": [1, 4_000_000_007]})))
    assert "4000000007" not in str(caught.value)


@pytest.mark.parametrize("make", FRAMES)
def test_a_branch_that_is_not_taken_does_not_fail(make):
    @portable
    def small(t: Table) -> Table:
        n = col("n")
        return t.select(when(n > 99).then(None).when(n < -99).then(None).otherwise(n.cast(Int8)))

    assert list(rows(small(make({"n": [1, 999, -999]}))).values()) == [[1, None, None]]


@pytest.mark.parametrize("make", FRAMES)
def test_reusing_a_value_costs_no_more_than_writing_it(make):
    @portable
    def collatz(t: Table) -> Table:
        n = col("n")
        for _ in range(30):
            n = when(n % 2 == 0).then(n // 2).otherwise(3 * n + 1)
        return t.select(n)

    expected = 27
    for _ in range(30):
        expected = 3 * expected + 1 if expected % 2 else expected // 2
    assert rows(collatz(make({"n": [27]}))) == {"n": [expected]}


@pytest.mark.parametrize("make", FRAMES)
def test_unique_goes_by_the_sort_before_it(make):
    @portable
    def latest(sales: Table, shops: list[str], n: int = 5) -> Table:
        chosen = sales.filter(col("shop").is_in(shops)).sort("qty")
        return chosen.unique("shop", keep="last", maintain_order=True).select("qty").limit(n)

    assert rows(latest(make(SALES), ["a", "b"])) == {"qty": [3, 4]}
    assert rows(latest(make(SALES), ["b"], 1)) == {"qty": [4]}
    with pytest.raises(ValueError, match="limit 'n' is negative"):
        latest(make(SALES), [], -1)


def test_a_result_is_widened_to_its_declared_schema(module_of):
    class Narrow(TableSchema):
        a: Int32
        b: str

    class Wide(TableSchema):
        b: str
        a: int

    @portable
    def wide(t: Annotated[Table, Narrow]) -> Annotated[Table, Wide]:
        return t.sort("a")

    frame = pl.DataFrame({"a": pl.Series([1], dtype=pl.Int8), "b": ["x"], "extra": [0]})
    result = Driver(module_of(wide)).prepare("wide").run(inputs={"t": frame})["wide"]
    assert result.schema == pl.Schema({"b": pl.String, "a": pl.Int64})


def test_a_long_chain_is_saved_and_loaded(module_of):
    @portable
    def long(t: Table) -> Table:
        for _ in range(300):
            t = t.with_columns(col("n") + 1)
        return t

    graph = Driver(module_of(long)).graph
    assert loads(dumps(graph))["long"].operation.query == trace(long)
    assert rows(long(pa.table({"n": [0]}))) == {"n": [300]}

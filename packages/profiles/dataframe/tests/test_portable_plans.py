"""Fusion and pruning, and the expressions that sources and schemas share with portable nodes."""

import math
from typing import Annotated

import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from sdax_hamilton import Driver, GraphError, execution
from sdax_hamilton_dataframe import (
    RowCheck,
    SchemaError,
    Source,
    Table,
    TableField,
    TableSchema,
    col,
    portable,
)
from sdax_hamilton_ir import dumps, loads

RIDES = {"zone": [1, 1, 2, 3], "fare": [5.0, 7.0, 9.0, 2.0], "tip": [0, 1, 2, 9], "note": [*"abcd"]}
ENGINES = {"pandas": pd.DataFrame, "polars": pl.DataFrame, "arrow": pa.Table}


class Rides(TableSchema):
    zone: int
    fare: float
    tip: Annotated[int, TableField(ge=0)]
    note: str


@pytest.fixture
def path(tmp_path):
    pq.write_table(pa.table(RIDES), tmp_path / "rides.parquet", row_group_size=2)
    return tmp_path / "rides.parquet"


def rows(frame):
    return pa.table(frame.collect() if isinstance(frame, pl.LazyFrame) else frame).to_pydict()


def names(plan):
    return [node.name for node in plan.ir.graph.nodes]


@portable
def dear(raw: Annotated[Table, Rides, Source(path_from="path")], least: float) -> Table:
    return raw.filter(col("fare") >= least).with_columns(loud=col("note").str.to_uppercase())


@portable
def by_zone(dear: Table) -> Table:
    return dear.group_by("zone").agg(total=col("fare").sum())


@portable
def shares(dear: Table, by_zone: Table, least: float) -> Table:
    joined = dear.join(by_zone, on="zone").sort("fare")
    return joined.select(rest=col("total") - col("fare") + least)


@pytest.fixture
def driver(module_of):
    return lambda engine="polars": Driver(module_of(dear, by_zone, shares), engine=engine)


@pytest.mark.parametrize("engine", ENGINES)
def test_consecutive_nodes_are_one_query_that_reads_only_what_it_needs(driver, path, engine):
    plan = driver(engine).prepare("shares")
    assert names(plan) == ["dear.raw", "shares"]
    assert plan.ir.graph["shares"].operation.fused == ("dear", "by_zone")
    assert list(plan.ir.graph["dear.raw"].type.schema.by_name) == ["zone", "fare"]
    assert loads(dumps(plan.ir)) == plan.ir
    result = plan.run(inputs={"path": path, "least": 3})["shares"]
    assert type(result) is ENGINES[engine]
    assert rows(result) == {"rest": [10.0, 8.0, 3.0]}


def test_a_selected_node_or_source_is_whole(driver, path):
    plan = driver().prepare(["dear", "shares"])
    result = plan.run(inputs={"path": path, "least": 3})
    assert names(plan) == ["dear.raw", "dear", "shares"]
    assert result["dear"].columns == [*RIDES, "loud"]
    result = driver().prepare(["dear.raw", "shares"]).run(inputs={"path": path, "least": 3})
    assert result["dear.raw"].to_dict(as_series=False) == RIDES


def test_an_override_replaces_a_node_and_is_held_to_its_inferred_schema(driver):
    plan = driver().prepare("by_zone", override_nodes=["dear"])
    frame = pl.DataFrame(RIDES).with_columns(loud=pl.col("note"))
    assert len(plan.run(overrides={"dear": frame})["by_zone"]) == 3
    with pytest.raises(GraphError, match="'fare': is missing"):
        plan.run(overrides={"dear": frame.drop("fare")})


def test_a_source_needs_an_engine(driver):
    with pytest.raises(GraphError, match="source-engine"):
        driver(None).prepare("dear")


def test_a_source_follows_the_frames_that_it_meets(module_of, path):
    def zones() -> pd.DataFrame:
        return pd.DataFrame({"zone": [2]})

    @portable
    def chosen(dear: Table, zones: Table) -> Table:
        return dear.join(zones, on="zone", how="semi").select("loud")

    plan = Driver(module_of(dear, zones, chosen), engine="polars").prepare("chosen")
    assert plan.run(inputs={"path": path, "least": 0})["chosen"]["loud"].tolist() == ["C"]


@pytest.mark.parametrize("engine", ENGINES)
def test_a_node_with_a_policy_stays_apart_but_is_pruned(module_of, path, engine):
    @execution(retries=1)
    @portable
    def middle(dear: Table) -> Table:
        return dear.with_columns(double=col("tip") * 2)

    @portable
    def last(middle: Table) -> Table:
        return middle.select(col("double").max())

    plan = Driver(module_of(dear, middle, last), engine=engine).prepare("last")
    assert names(plan) == ["dear.raw", "dear", "middle", "last"]
    assert list(plan.ir.graph["dear.raw"].type.schema.by_name) == ["fare", "tip"]
    assert rows(plan.run(inputs={"path": path, "least": 3})["last"]) == {"double": [4]}


class Tips(TableSchema):
    zone: int
    tip: Annotated[int, TableField(ge=0)]


@pytest.mark.parametrize("on_result", [True, False])
@pytest.mark.parametrize("proved", [True, False])
def test_a_check_between_nodes_runs_unless_it_is_proved(module_of, path, proved, on_result):
    @portable
    def tips(dear: Table) -> Annotated[Table, Tips] if on_result else Table:
        return dear.select("zone", col("tip") if proved else col("tip") - 1)

    @portable
    def top(tips: Table if on_result else Annotated[Table, Tips]) -> Table:
        return tips.select(col("zone").max())

    plan = Driver(module_of(dear, tips, top), engine="polars").prepare("top")
    assert ("tips" not in names(plan)) == proved
    if proved:
        assert plan.run(inputs={"path": path, "least": 0})["top"].item() == 3
    else:
        with pytest.raises(SchemaError, match=r"'tip': fails ge=0 \(1 row\)"):
            plan.run(inputs={"path": path, "least": 0})


def test_a_lazy_result_has_no_check_woven_in_that_inference_proves(module_of):
    def source() -> pl.LazyFrame:
        return pl.LazyFrame({"zone": [1], "tip": [1]})

    @portable
    def tips(source: Annotated[Table, Tips]) -> Annotated[Table, Tips]:
        return source.sort("zone")

    result = Driver(module_of(source, tips)).prepare("tips").run()["tips"]
    assert result.explain(optimized=False).count("OPAQUE_PYTHON") == 1  # That of the argument.


def test_nan_that_becomes_null_never_passes_for_a_required_value(module_of):
    @portable
    def same(rides: Annotated[Table, Rides]) -> Annotated[Table, Rides]:
        return rides.limit(9)

    frame = pl.DataFrame(RIDES).with_columns(fare=math.nan)
    with pytest.raises(SchemaError, match="'fare': has nulls"):
        Driver(module_of(same)).prepare("same").run(inputs={"rides": frame})


class Fares(TableSchema):
    fare: float | None
    note: str


@pytest.mark.parametrize("frame", [*ENGINES.values(), pl.LazyFrame])
def test_a_source_is_filtered_by_any_stored_column_before_it_is_checked(module_of, path, frame):
    stored = RIDES | {"fare": [5.0, math.nan, 9.0, 2.0], "note": ["a", "b", None, None]}
    pq.write_table(pa.table(stored), path, row_group_size=2)
    wanted = (col("zone") < 2) & (col("tip") * 2 > 0)

    def kept(t: Annotated[frame, Fares, Source(path, filter=wanted)]) -> frame:
        return t

    result = Driver(module_of(kept)).prepare("kept").run()["kept"]
    if frame is pl.LazyFrame:
        assert "SELECTION" in result.explain()
    found = result.to_dict("list") if frame is pd.DataFrame else rows(result)
    assert list(found) == ["fare", "note"] and found["note"] == ["b"]
    assert math.isnan(found["fare"][0])


def test_a_faulty_filter_is_found_before_any_node_runs(module_of, path):
    def mistyped(
        t: Annotated[pl.DataFrame, Fares, Source(path, filter=col("note") > 1)],
    ) -> int: ...
    def misspelt(
        t: Annotated[pl.DataFrame, Fares, Source(path, filter=col("zome") > 1)],
    ) -> int: ...

    with pytest.raises(GraphError, match="String and Int64"):
        Driver(module_of(mistyped))
    with pytest.raises(GraphError, match="Did you mean 'zone'"):
        Driver(module_of(misspelt)).prepare("misspelt").run()


class Fair(Rides):
    modest_tip = RowCheck(col("tip") <= col("fare"))


@pytest.mark.parametrize("make", [pd.DataFrame, pl.DataFrame, pl.LazyFrame, pa.table])
def test_a_row_check_holds_across_columns(module_of, make):
    @portable
    def zones(rides: Annotated[Table, Fair]) -> Table:
        return rides.select("zone")

    plan = Driver(module_of(zones)).prepare("zones")
    good = {name: values[:3] for name, values in RIDES.items()}
    assert rows(plan.run(inputs={"rides": make(good)})["zones"]) == {"zone": [1, 1, 2]}
    with pytest.raises((SchemaError, GraphError), match="fails the row check modest_tip"):
        rows(plan.run(inputs={"rides": make(RIDES)})["zones"])


def test_pruning_keeps_the_columns_of_a_row_check(module_of, path):
    @portable
    def zones(rides: Annotated[Table, Fair, Source(path)]) -> Table:
        return rides.select("zone")

    with pytest.raises(SchemaError, match="modest_tip"):
        Driver(module_of(zones), engine="polars").prepare("zones").run()


def test_a_row_check_is_typed_with_its_schema(module_of):
    class Odd(Rides):
        odd = RowCheck(col("note") > col("tip"))

    def node(rides: Annotated[pl.DataFrame, Odd]) -> int: ...

    with pytest.raises(GraphError, match="String and Int64"):
        Driver(module_of(node))

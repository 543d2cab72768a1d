import warnings
from typing import Annotated

import pandas as pd
import polars as pl
import pytest
from hamilton import driver as stock
from hamilton.experimental.decorators.parameterize_frame import parameterize_frame
from hamilton.function_modifiers import extract_columns, load_from, save_to, source
from hamilton.plugins import h_pandas, h_polars, h_polars_lazyframe

import sdax_hamilton_dataframe.polars_json  # noqa: F401
from sdax_hamilton import Acquisition, Driver, GraphError, execution, shutdown
from sdax_hamilton_dataframe import SchemaError, Source, TableSchema


class Sums(TableSchema):
    total: int


KINDS = pytest.mark.parametrize(
    ("plugin", "frame", "column"),
    [
        (h_pandas, pd.DataFrame, pd.Series),
        (h_polars, pl.DataFrame, pl.Series),
        (h_polars_lazyframe, pl.LazyFrame, pl.Expr),
    ],
)


def lists(frame):
    if isinstance(frame, pd.DataFrame):
        return frame.to_dict("list")
    return frame.lazy().collect().to_dict(as_series=False)


@KINDS
@pytest.mark.parametrize("select", [["total"], None])
def test_with_columns_agrees_with_hamilton(module_of, plugin, frame, column, select):
    def total(a: column, b: column, scale: int = 2) -> column:
        return (a + b) * scale

    @plugin.with_columns(total, columns_to_pass=["a", "b"], select=select)
    def wide(rows: frame) -> frame:
        return rows

    module, inputs = module_of(wide), {"rows": frame({"a": [1, 2], "b": [3, 4]})}
    driver = Driver(module)
    ours = driver.prepare("wide").run(inputs=inputs)["wide"]
    theirs = stock.Builder().with_modules(module).build().execute(["wide"], inputs=inputs)["wide"]
    assert lists(ours) == lists(theirs) == {"a": [1, 2], "b": [3, 4], "total": [8, 12]}
    assert not any(getattr(node.operation, "opaque", False) for node in driver.graph.nodes)


@KINDS
def test_a_schema_under_with_columns_is_of_the_widened_frame(module_of, plugin, frame, column):
    def total(a: column) -> column:
        return a * 2

    @plugin.with_columns(total, columns_to_pass=["a"], select=["total"])
    def wide(rows: Annotated[frame, Sums]) -> Annotated[frame, Sums]:
        return rows

    result = Driver(module_of(wide)).prepare("wide").run(inputs={"rows": frame({"a": [1]})})
    assert lists(result["wide"]) == {"total": [2]}


@KINDS
def test_with_columns_keeps_bindings_policies_and_ownership(module_of, plugin, frame, column):
    events = []

    def rows() -> frame:
        return frame({"a": [1]})

    @shutdown(of=rows)
    def close(held: Acquisition[frame]) -> None:
        events.append("closed")

    @execution(retries=1, initial_delay=0)
    def total(a: column, scale: int) -> column:
        events.append("tried")
        if len(events) == 1:
            raise ConnectionError
        return a * scale

    @plugin.with_columns(total, columns_to_pass=["a"], select=["total"])
    def wide(rows: frame) -> dict:
        return lists(rows)

    driver = Driver(module_of(rows, close, wide))
    plan = driver.prepare("wide")
    assert plan.run(inputs={"scale": 3}) == {"wide": {"a": [1], "total": [3]}}
    assert events == ["tried", "tried", "closed"]
    with pytest.raises(GraphError, match="input-mismatch"):
        plan.run(inputs={"scale": "3"})
    with pytest.raises(GraphError, match="open"):
        driver.prepare("wide._append").run(inputs={"scale": 3})


def test_parameterize_frame_agrees_with_hamilton(module_of):
    header = [["sum", "product", "x", "k"], ["out", "out", "source", "value"]]
    spec = pd.DataFrame([["s1", "p1", "a", 2.0], ["s2", "p2", "b", 3.0]], columns=header)

    @parameterize_frame(spec)
    def both(x: pd.Series, k: float) -> pd.DataFrame:
        return pd.concat([x + k, x * k], axis=1)

    module, names = module_of(both), ["s1", "p1", "s2", "p2"]
    inputs = {"a": pd.Series([1.0]), "b": pd.Series([5.0])}
    plan = Driver(module).prepare(names)
    ours = plan.run(inputs=inputs)
    theirs = stock.Builder().with_modules(module).build().execute(names, inputs=inputs)
    assert [ours[n].item() for n in names] == [theirs[n].item() for n in names] == [3, 2, 8, 15]
    with pytest.raises(GraphError, match="input-mismatch"):
        plan.run(inputs={**inputs, "a": [1.0]})


def test_parameterize_frame_checks_each_table(module_of):
    spec = pd.DataFrame([["total", "given"]], columns=[["total", "x"], ["out", "source"]])

    @parameterize_frame(spec)
    def sums(x: object) -> Annotated[pd.DataFrame, Sums]:
        return pd.DataFrame({"total": [x]})

    plan = Driver(module_of(sums)).prepare("total")
    assert plan.run(inputs={"given": 1})["total"].item() == 1
    with pytest.raises(SchemaError):
        plan.run(inputs={"given": "1"})


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame])
def test_columns_are_extracted_from_a_checked_table(module_of, frame):
    @extract_columns("total")
    def sums(value: object) -> Annotated[frame, Sums]:
        return frame({"total": [value]})

    plan = Driver(module_of(sums)).prepare("total")
    assert plan.run(inputs={"value": 1})["total"].to_list() == [1]
    with pytest.raises(SchemaError):
        plan.run(inputs={"value": "1"})


@pytest.mark.parametrize(
    ("format", "loaded"),
    [
        *((format, pl.DataFrame) for format in ("csv", "parquet", "json")),
        *((format, pl.LazyFrame) for format in ("csv", "parquet")),
    ],
)
def test_polars_tables_are_saved_and_loaded(module_of, tmp_path, format, loaded):
    columns = {"total": [1, 2], "name": ["é", None]}

    @getattr(save_to, format)(file=source("path"), output_name_="saved")
    def made() -> loaded:
        return loaded(columns)

    load = getattr(load_from, format)(**{"source" if format == "json" else "file": source("path")})

    @load
    def whole(rows: loaded) -> dict:
        return lists(rows)

    @load
    def part(rows: Annotated[loaded, Sums]) -> dict:
        return lists(rows)

    driver, inputs = Driver(module_of(made, whole, part)), {"path": str(tmp_path / f"a.{format}")}
    driver.prepare("saved").run(inputs=inputs)
    with warnings.catch_warnings():
        warnings.filterwarnings("error", module="polars|sdax")
        read = driver.prepare(["whole", "part"]).run(inputs=inputs)
    assert read == {"whole": columns, "part": {"total": [1, 2]}}


@pytest.mark.parametrize("frame", [pl.DataFrame, pl.LazyFrame])
def test_csv_settings_that_polars_has_renamed_still_work(module_of, tmp_path, frame):
    (path := tmp_path / "a.csv").write_text("# note\ncode;skip;name\n007;1;\n")

    @load_from.csv(
        file=path,
        separator=";",
        comment_char="#",
        dtypes={"code": pl.String},
        columns=["code", "name"],
        missing_utf8_is_empty_string=True,
        n_threads=1,
    )
    def read(rows: frame) -> dict:
        return lists(rows)

    assert Driver(module_of(read)).prepare("read").run() == {
        "read": {"code": ["007"], "name": [""]}
    }


@KINDS
def test_a_source_feeds_with_columns(module_of, tmp_path, plugin, frame, column):
    pl.DataFrame({"other": [0], "total": [2]}).write_parquet(tmp_path / "a.parquet")
    Read = Annotated[frame, Source(path_from="path", projection_schema=Sums)]

    def double(total: column) -> column:
        return total * 2

    @plugin.with_columns(double, columns_to_pass=["total"], select=["double"])
    def wider(rows: Read, beside: Read) -> frame:
        assert lists(beside) == {"total": [2]}
        return rows

    driver, inputs = Driver(module_of(wider)), {"path": tmp_path / "a.parquet"}
    assert lists(driver.prepare("wider").run(inputs=inputs)["wider"]) == {
        "total": [2],
        "double": [4],
    }
    plan = driver.prepare("wider", override_nodes=["wider.rows"])
    made = plan.run(inputs=inputs, overrides={"wider.rows": frame({"total": [5]})})["wider"]
    assert lists(made) == {"total": [5], "double": [10]}


def test_a_source_sits_beside_load_from(module_of, tmp_path):
    pl.DataFrame({"total": [2]}).write_parquet(path := tmp_path / "a.parquet")

    @load_from.parquet(file=path, inject_="loaded")
    def both(loaded: pl.DataFrame, read: Annotated[pl.DataFrame, Source(path)]) -> bool:
        return loaded.equals(read)

    assert Driver(module_of(both)).prepare("both").run() == {"both": True}

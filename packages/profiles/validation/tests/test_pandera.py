import importlib
import itertools
import traceback
from types import SimpleNamespace

import pytest

pytest.importorskip("pandera")

import pandas as pd
import pandera.pandas as pa
from hamilton import driver as stock
from hamilton.data_quality.base import DataValidationError
from hamilton.data_quality.pandera_validators import PanderaDataFrameValidator
from hamilton.function_modifiers import check_output, check_output_custom
from hamilton.plugins import h_pandera
from pandera.typing import DataFrame, Series

from sdax_hamilton import Acquisition, Driver, GraphError, shutdown
from sdax_hamilton_ir import dumps, loads
from sdax_hamilton_validation import Finding

GOOD = {"zone": ["a", "b", "c"], "fare": [1, 2, 3]}
BAD = {"zone": ["secret", "secret", None], "fare": [-7, -7, 3]}
FINDINGS = {
    Finding("zone", "not_nullable", 1),
    Finding("zone", "field_uniqueness", 2),
    Finding("fare", "greater_than_or_equal_to", 2),
}
KINDS = ["pandas.DataFrame", "polars.DataFrame", "polars.LazyFrame"]
each_kind = pytest.mark.parametrize("kind", KINDS, indirect=True)
WAYS = [
    *itertools.product(KINDS, ["annotation", "custom"]),
    *itertools.product(KINDS[:2], ["schema", "model"]),
]
each_way = pytest.mark.parametrize(("kind", "rides"), WAYS, indirect=True)


@pytest.fixture
def kind(request):
    library, name = request.param.split(".")
    frame = getattr(pytest.importorskip(library), name)
    api = importlib.import_module(f"pandera.{library}")

    class Rides(api.DataFrameModel):
        zone: str = api.Field(unique=True)
        fare: float = api.Field(ge=0, coerce=True)

    def fares(value):
        return [repr(fare) for fare in getattr(value, "collect", lambda: value)()["fare"].to_list()]

    typed = getattr(importlib.import_module(f"pandera.typing.{library}"), name)
    return SimpleNamespace(frame=frame, model=Rides, typed=typed, api=api, fares=fares)


@pytest.fixture
def rides(request, kind):
    """A node that validates its input, by each way to say so."""
    schema = kind.model.to_schema()
    decorator = {
        "annotation": h_pandera.check_output(importance="fail"),
        "schema": check_output(schema=schema, importance="fail"),
        "model": check_output(schema=kind.model, importance="fail"),
        "custom": check_output_custom(PanderaDataFrameValidator(schema, "fail")),
    }[request.param]
    returns = kind.typed[kind.model] if request.param == "annotation" else kind.frame

    @decorator
    def rides(raw: kind.frame) -> returns:
        return raw

    return rides


def findings(plan, **inputs):
    with pytest.raises(DataValidationError) as raised:
        plan.run(inputs=inputs)
    [report] = raised.value.results.values()
    assert all(str(finding) in str(raised.value) for finding in report.findings)
    assert "secret" not in "".join([*traceback.format_exception(raised.value), repr(report)])
    assert len(report.diagnostics["error"].failure_cases)
    return set(report.findings)


@each_way
def test_consumers_get_the_parsed_frame_and_the_upstream_one_is_unchanged(module_of, kind, rides):
    raw = kind.frame(GOOD)
    result = Driver(module_of(rides)).prepare("rides").run(inputs={"raw": raw})["rides"]
    assert type(result) is kind.frame
    assert kind.fares(result) == ["1.0", "2.0", "3.0"]
    assert kind.fares(raw) == ["1", "2", "3"]


@each_way
def test_the_error_names_each_field_check_and_count(module_of, kind, rides):
    raw = kind.frame(BAD)
    plan = Driver(module_of(rides)).prepare("rides", check_outputs=False)
    assert findings(plan, raw=raw) == FINDINGS
    assert kind.fares(raw) == ["-7", "-7", "3"]


@each_kind
def test_faults_in_columns_and_in_whole_rows_are_named_too(module_of, kind):
    def boom(_):
        raise ValueError("secret")

    columns = {"gone": kind.api.Column(int), "fare": kind.api.Column(str, kind.api.Check(boom))}
    strict = kind.api.DataFrameSchema(columns, strict=True, unique=["zone", "fare"])

    @check_output_custom(PanderaDataFrameValidator(strict, "fail"))
    def rides(raw: kind.frame) -> kind.frame:
        return raw

    found = findings(Driver(module_of(rides)).prepare("rides"), raw=kind.frame(BAD))
    assert {f for f in found if not f.check.startswith("dtype")} == {
        Finding("gone", "column_in_dataframe"),
        Finding("zone", "column_in_schema"),
        Finding("fare", "boom, which raised"),
        Finding(None, "multiple_fields_uniqueness", 2),
    }
    assert [f.field for f in found if f.check.startswith("dtype")] == ["fare"]


@each_kind
def test_a_warning_is_logged_without_values_and_the_run_goes_on(module_of, kind, caplog):
    @h_pandera.check_output()
    def rides() -> kind.typed[kind.model]:
        return kind.frame(BAD)

    def fares(rides: kind.typed[kind.model]) -> list[float]:
        return [float(fare) for fare in kind.fares(rides)]

    assert Driver(module_of(rides, fares)).prepare("fares").run() == {"fares": [-7, -7, 3]}
    assert "'fare' failed greater_than_or_equal_to (2)" in caplog.text
    assert "secret" not in caplog.text


@pytest.mark.parametrize("source", ["input", "node"])
@each_kind
def test_a_consumers_schema_is_enforced_if_no_producer_declares_it(module_of, kind, source):
    def rides(raw: kind.frame | None) -> kind.frame | None:
        return raw

    def fares(rides: kind.typed[kind.model] = None) -> list[str]:
        return [] if rides is None else kind.fares(rides)

    name, nodes = ("rides", [fares]) if source == "input" else ("raw", [rides, fares])
    plan = Driver(module_of(*nodes)).prepare("fares")
    assert plan.run(inputs={name: kind.frame(GOOD)}) == {"fares": ["1.0", "2.0", "3.0"]}
    assert plan.run(inputs={name: None}) == {"fares": []}
    assert findings(plan, **{name: kind.frame(BAD)}) == FINDINGS


@each_kind
def test_a_shutdown_gets_the_typed_frame_that_was_acquired(module_of, kind):
    released, raw = [], kind.frame(BAD)

    @h_pandera.check_output(importance="fail")
    def rides() -> kind.typed[kind.model]:
        return raw

    @shutdown(of=rides)
    def drop(rides: Acquisition[kind.typed[kind.model]]) -> None:
        released.append(rides.value)

    def used(rides: kind.frame) -> None:
        pass

    assert findings(Driver(module_of(rides, drop, used)).prepare("used")) == FINDINGS
    assert released[0] is raw


class Fares(pa.DataFrameModel):
    fare: Series[float] = pa.Field(coerce=True)


class Rides(Fares):
    zone: Series[str]


class Zones(pa.DataFrameModel):
    zone: Series[str]


def test_a_model_flows_into_its_base_and_not_into_an_unrelated_one(module_of):
    def rides() -> DataFrame[Rides]:
        return pd.DataFrame(GOOD)

    def fare(rides: DataFrame[Fares]) -> Series[float]:
        return rides["fare"]

    def zones(rides: DataFrame[Zones]) -> None:
        pass

    driver = Driver(module_of(rides, fare, zones))
    assert driver.prepare("fare").run()["fare"].sum() == 6
    assert loads(dumps(driver.graph)) == driver.graph
    with pytest.raises(GraphError, match=r"needs DataFrame\[Zones\].* gives DataFrame\[Rides\]"):
        driver.prepare("zones")


@pytest.mark.parametrize("least", [0, 2], ids=["passing", "warning"])
def test_the_result_is_the_one_that_stock_hamilton_gives(module_of, least):
    column = pa.Column(float, pa.Check.ge(least), coerce=True)

    @check_output(schema=pa.DataFrameSchema({"fare": column}))
    def rides() -> pd.DataFrame:
        return pd.DataFrame(GOOD)

    expected = stock.Builder().with_modules(module_of(rides)).build().execute(["rides"])["rides"]
    pd.testing.assert_frame_equal(
        Driver(module_of(rides)).prepare("rides").run()["rides"], expected
    )


def test_a_series_is_validated_in_full_and_left_unchanged(module_of):
    sampled = pa.Check.ge(0, n_failure_cases=1)
    schema = pa.SeriesSchema(float, sampled, index=pa.Index(float, coerce=True), coerce=True)

    @check_output(schema=schema, importance="fail")
    def fare(raw: pd.Series) -> pd.Series:
        return raw

    plan, raw = Driver(module_of(fare)).prepare("fare"), pd.Series([1, 2])
    assert plan.run(inputs={"raw": raw})["fare"].dtype == float
    assert (raw.dtype, raw.index.dtype) == (int, int)
    assert findings(plan, raw=-raw) == {Finding(None, "greater_than_or_equal_to", 2)}


@pytest.mark.parametrize("decorator", [h_pandera.check_output(), check_output(schema=Fares)])
def test_a_result_that_is_no_frame_is_refused_before_the_run(module_of, decorator):
    @decorator
    def number() -> int:
        return 1

    with pytest.raises(GraphError, match="number"):
        Driver(module_of(number))


def test_hamiltons_own_decorator_refuses_a_lazy_frame(module_of):
    polars = pytest.importorskip("polars")

    @check_output(schema=importlib.import_module("pandera.polars").DataFrameSchema())
    def rides() -> polars.LazyFrame:
        return polars.LazyFrame(BAD)

    with pytest.raises(GraphError, match="Could not resolve validators"):
        Driver(module_of(rides))

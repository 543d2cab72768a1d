import datetime as dt
import pickle
from collections import Counter
from decimal import Decimal
from typing import Annotated, Any

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from sdax_hamilton_dataframe import (
    Decimal128,
    Float32,
    Float64,
    Int8,
    Int32,
    Int64,
    SchemaError,
    String,
    TableCheck,
    TableField,
    TableSchema,
    Timestamp,
    TimestampMicroUTC,
    TimestampNano,
    schema_of,
)


class Rides(TableSchema):
    id: Annotated[Int64, TableField(unique=True)]
    zone: Int64 | None
    fare: Annotated[Float64, TableField(ge=0, lt=500)]
    kind: Annotated[String, TableField(isin={"cab", "pool"})]


class Point(TableSchema):
    x: Int64
    y: Int64 | None


GOOD = {"id": [1, 2, 3], "zone": [7, None, 9], "fare": [1.5, 0.0, 3.0], "kind": ["cab"] * 3}


def one(annotation, **field):
    declared = Annotated[annotation, TableField(**field)]
    return type("One", (TableSchema,), {"__annotations__": {"x": declared}})


def failures(call, *args):
    with pytest.raises(SchemaError) as caught:
        call(*args)
    return [(failure.column, failure.check, failure.rows) for failure in caught.value.failures]


def test_a_frame_that_fits_is_not_copied(eager_engine, produced, consumed):
    frame = eager_engine.frame(GOOD)
    assert produced(frame, Rides) is frame
    assert consumed(frame, Rides) is frame


def test_the_error_lists_every_failing_column_and_no_value(eager_engine, produced):
    columns = {
        "id": [77, 77, None],
        "fare": [-1.25, 987.0, -3.0],
        "kind": [1, 2, 3],
        "tip": [0] * 3,
    }
    with pytest.raises(SchemaError) as caught:
        produced(eager_engine.frame(columns), Rides)
    assert str(caught.value).splitlines() == [
        "The result of 'made' does not fit Rides:",
        "  column 'zone': is missing",
        "  column 'kind': is Int64, not String",
        "  column 'tip': is not in the schema",
        "  column 'id': has nulls (1 row)",
        "  column 'id': fails unique (2 rows)",
        "  column 'fare': fails ge=0 (2 rows)",
        "  column 'fare': fails lt=500 (1 row)",
    ]
    assert pickle.loads(pickle.dumps(caught.value)).failures == caught.value.failures


DAY, NOON = dt.date(2024, 1, 1), dt.datetime(2024, 1, 1, 12, tzinfo=dt.UTC)
HOUR = dt.timedelta(hours=1)


@pytest.mark.parametrize(
    ("kind", "field", "good", "bad"),
    [
        (int, {"gt": 0}, 1, 0),
        (int, {"le": 2**53}, 2**53, 2**53 + 1),
        (int, {"ne": 0}, 1, 0),
        (int, {"isin": range(3)}, 2, 3),
        (float, {"isin": [0]}, -0.0, 0.5),
        (float, {"ge": 0}, float("inf"), -1e-300),
        (Float32, {"le": 0.1}, np.float32(0.1), np.float32(0.2)),
        (bool, {"ne": False}, True, False),
        (str, {"pattern": "[A-Z]{3}|x"}, "JFK", "JFKx"),
        (str, {"pattern": "[A-Z]{3}"}, "JFK", "JFK\n"),
        (str, {"ge": "b"}, "é", "a"),
        (bytes, {"isin": [b"\xff"]}, b"\xff", b"\x00"),
        (dt.date, {"ge": DAY}, DAY, DAY - 24 * HOUR),
        (dt.time, {"lt": dt.time(12)}, dt.time(11), dt.time(12)),
        (dt.datetime, {"ge": DAY}, dt.datetime(2024, 1, 1), dt.datetime(2023, 1, 1)),
        (TimestampMicroUTC, {"le": NOON}, NOON, NOON + HOUR),
        (dt.timedelta, {"le": HOUR}, HOUR, 2 * HOUR),
        (Annotated[Decimal, Decimal128(6, 2)], {"ge": 0.1}, Decimal("0.10"), Decimal("0.09")),
    ],
)
def test_constraints_mean_the_same_on_every_engine(any_engine, kind, field, good, bad):
    check = TableCheck(schema_of(one(kind | None, **field)), "it", "result")
    assert any_engine.columns(check(any_engine.frame({"x": [good, None]}))) == {"x": [good, None]}
    [(_, name, rows)] = failures(
        lambda: any_engine.arrow(check(any_engine.frame({"x": [good, bad, None, bad]})))
    )
    assert name.startswith(f"fails {next(iter(field))}")
    assert rows == (None if any_engine.cls is pl.LazyFrame else 2)


def test_nan_is_out_of_range_on_polars_and_null_on_pandas(produced):
    values, schema = {"x": [float("nan")]}, one(float, ge=0)
    assert failures(produced, pl.DataFrame(values), schema) == [("x", "fails ge=0", 1)]
    assert failures(produced, pd.DataFrame(values), schema) == [("x", "has nulls", 1)]


@settings(
    max_examples=60, derandomize=True, deadline=None, suppress_health_check=[HealthCheck.too_slow]
)
@given(
    st.sampled_from([pa.int8(), pa.int64(), pa.float64(), pa.string()]),
    st.lists(st.none() | st.integers(-128, 127), max_size=25),
    st.sampled_from([1, 2**40]),
)
def test_unique_counts_the_rows_that_share_a_value(kind, values, spread):
    spread = spread if kind == pa.int64() else 1
    column = pa.array([v and v * spread for v in values], pa.int64()).cast(kind)
    declared = {pa.int8(): Int8, pa.int64(): int, pa.float64(): float, pa.string(): str}[kind]
    check = TableCheck(schema_of(one(declared | None, unique=True)), "it", "result")
    repeats = sum(n for v, n in Counter(values).items() if n > 1 and v is not None)
    table = pa.table({"x": pa.chunked_array([column[:3], column[3:]])})
    for frame in (table, pl.DataFrame(table), table.to_pandas()):
        if repeats:
            assert failures(check, frame) == [("x", "fails unique", repeats)]
        else:
            assert check(frame) is frame


def test_long_string_columns_are_checked_whole(eager_engine, produced):
    names = [str(number) for number in range(5000)]
    schema = one(str, unique=True, isin=names)
    produced(eager_engine.frame({"x": names}), schema)
    found = failures(produced, eager_engine.frame({"x": [*names, "1", "no"]}), schema)
    assert [rows for *_, rows in found] == [1, 2]


def test_a_consumer_gets_its_columns_in_order_and_widened(any_engine, consumed):
    class Wanted(TableSchema):
        b: Float64
        a: Int64 | None
        at: TimestampMicroUTC

    at = pa.array([NOON], pa.timestamp("ms", "Asia/Tokyo"))
    frame = any_engine.frame(
        {"a": pa.array([1], "int8"), "c": [0], "at": at, "b": pa.array([2], "int32")}
    )
    got = any_engine.arrow(consumed(frame, Wanted))
    assert got.to_pydict() == {"b": [2.0], "a": [1], "at": [NOON]}
    assert got.schema.types == [pa.float64(), pa.int64(), pa.timestamp("us", "UTC")]
    assert any_engine.arrow(frame).column_names == ["a", "c", "at", "b"]


@pytest.mark.parametrize("nest", [lambda kind: kind, lambda kind: list[kind]])
def test_a_cast_that_overflows_is_refused(any_engine, consumed, nest):
    values = [dt.datetime(2024, 1, 1), dt.datetime(3000, 1, 1)]
    values = values if nest(int) is int else [[value] for value in values]
    schema = one(nest(TimestampNano))
    good = consumed(any_engine.frame({"x": values[:1]}), schema)
    assert "ns" in str(any_engine.arrow(good).schema.types[0])
    [(_, check, _)] = failures(
        lambda: any_engine.arrow(consumed(any_engine.frame({"x": values}), schema))
    )
    assert check.endswith("can't hold")


@pytest.mark.parametrize(
    ("values", "declared"), [([1], Int32), ([1], float), (["1"], int), ([NOON], dt.datetime)]
)
def test_a_type_that_could_lose_something_is_refused_at_once(
    any_engine, consumed, values, declared
):
    [(_, check, rows)] = failures(consumed, any_engine.frame({"x": values}), one(declared))
    assert ", not " in check
    assert rows is None


MAP = pa.map_(pa.string(), pa.int64())


@pytest.mark.parametrize(
    ("declared", "good", "bad", "kind"),
    [
        (list[int], [1, 2], [None, None], None),
        (list[list[int] | None], [None, [1]], [[1, None]], None),
        (Point, {"x": 1, "y": None}, {"x": None, "y": 1}, None),
        (list[Point | None], [None, {"x": 1, "y": 2}], [{"x": None, "y": 1}], None),
        (dict[str, int], [("a", 1)], [("a", 1), ("b", None)], MAP),
    ],
)
def test_nulls_are_checked_at_every_depth(eager_engine, produced, declared, good, bad, kind):
    schema = one(declared | None)
    produced(eager_engine.frame({"x": pa.array([bad, None, good], kind)[1:]}), schema)
    frame = eager_engine.frame({"x": pa.array([None, bad, good, bad], kind)})
    assert failures(produced, frame, schema) == [("x", "has nulls inside its values", 2)]


def test_any_takes_whatever_is_there(any_engine, consumed):
    frame = any_engine.frame({"x": [[1], None]})
    assert consumed(frame, one(Any)) is frame
    assert consumed(frame, one(list[Any] | None)) is frame


def test_seconds_can_be_declared_though_polars_has_none(any_engine, produced):
    schema = one(Annotated[dt.datetime, Timestamp("s")])
    frame = any_engine.frame({"x": pa.array([0], pa.timestamp("s"))})
    assert any_engine.columns(produced(frame, schema)) == {"x": [dt.datetime(1970, 1, 1)]}


def test_column_names_are_never_taken_for_patterns(any_engine, consumed):
    frame = any_engine.frame({"^a.*$": pa.array([1], "int8"), "ab": [2]})
    assert any_engine.columns(consumed(frame, one(int, name="^a.*$"))) == {"^a.*$": [1]}


def test_polars_categories_serve_as_strings(produced, consumed):
    frame = pl.DataFrame({"x": pl.Series(["a"], dtype=pl.Enum(["a", "unused"]))})
    assert produced(frame, one(str, isin=["a"])) is frame
    assert consumed(frame, one(str))["x"].str.to_uppercase().to_list() == ["A"]


@pytest.mark.parametrize(
    "change",
    [
        lambda frame: frame,
        lambda frame: frame.convert_dtypes(),
        lambda frame: frame.convert_dtypes(dtype_backend="pyarrow"),
        lambda frame: frame.astype({"kind": object}),
        lambda frame: frame.astype(object),
        lambda frame: frame.astype({"kind": pd.CategoricalDtype(["cab", "unused"])}),
        lambda frame: frame.set_axis(["a", "a", None]),
        lambda frame: frame.set_index(["kind", "id"], drop=False),
        lambda frame: frame.iloc[::-2],
        lambda frame: frame.iloc[:0],
        lambda frame: frame.assign(zone=None),
        lambda frame: pd.DataFrame(columns=frame.columns),
    ],
)
def test_ordinary_pandas_frames_pass_and_stay_unchanged(produced, consumed, change):
    frame = change(pd.DataFrame(GOOD))
    before = frame.copy()
    assert produced(frame, Rides) is frame
    got = consumed(frame, Rides)
    assert pd.api.types.is_integer_dtype(got["zone"])
    assert got["zone"].dropna().tolist() == frame["zone"].dropna().tolist()
    assert got.index.equals(frame.index)
    pd.testing.assert_frame_equal(frame, before)


@pytest.mark.parametrize(
    ("values", "declared"),
    [([1.5, 1.0], int), ([np.inf, 1], int), ([2.0**53, 1], int), ([128.0, 127], Int8)],
)
def test_floats_serve_as_integers_only_when_exact(produced, values, declared):
    [(_, check, rows)] = failures(produced, pd.DataFrame({"x": values}), one(declared))
    assert (check.endswith("can't hold"), rows) == (True, 1)


@pytest.mark.parametrize(
    ("values", "declared"),
    [
        ([np.nan], str | None),
        ([True, None], bool | None),
        ([DAY, None], dt.date | None),
        ([Decimal("1.5")], Annotated[Decimal, Decimal128(6, 2)]),
        (pd.to_datetime(["2024-01-01"]).as_unit("ns"), dt.datetime),
        ([[1], []], list[int]),
        ([{"x": 1, "y": None}], Point),
        ([{"a": 1}, {"b": 2}], dict[str, int]),
        ([object(), 1], Any),
    ],
)
def test_what_pandas_makes_of_python_values_passes(produced, consumed, values, declared):
    frame = pd.DataFrame({"x": values})
    assert produced(frame, one(declared)) is frame
    assert consumed(frame, one(declared))["x"].isna().tolist() == frame["x"].isna().tolist()


def test_awkward_pandas_frames_are_refused_without_showing_values(produced):
    mixed = pd.DataFrame({"x": ["secret", 1]})
    assert failures(produced, mixed, one(str)) == [
        ("x", "is objects of mixed or unknown types, not String", None)
    ]
    for values, declared in (([DAY, NOON], dt.date), ([b"a", "b"], bytes)):
        [(_, check, _)] = failures(produced, pd.DataFrame({"x": values}), one(declared))
        assert "mixed" in check
    twice = pd.DataFrame([[1, 2, 3]], columns=["x", "x", 0])
    assert failures(produced, twice, one(int)) == [
        ("x", "appears 2 times", None),
        ("0", "is not in the schema", None),
    ]


class TestLazyFrames:
    BAD = pl.LazyFrame({**GOOD, "fare": [1.0, 2.0, -3.0]})

    @pytest.mark.parametrize("engine", ["in-memory", "streaming"])
    @pytest.mark.parametrize(
        "query",
        [
            lambda rides: rides,
            lambda rides: rides.filter(pl.col("fare") > 0),
            lambda rides: rides.filter(pl.col("id") == 1),
            lambda rides: rides.head(1),
            lambda rides: rides.select(pl.col("fare").sum()),
        ],
    )
    def test_checks_fire_on_collection_whatever_rows_are_dropped(self, produced, query, engine):
        plan = query(produced(self.BAD, Rides))
        assert failures(lambda: plan.collect(engine=engine)) == [("fare", "fails ge=0", None)]

    def test_a_column_that_is_not_read_is_not_checked(self, produced):
        assert produced(self.BAD, Rides).select("id").collect()["id"].to_list() == [1, 2, 3]

    def test_unique_holds_across_batches(self, produced):
        frame = pl.concat([pl.LazyFrame({"x": [1, 2]}), pl.LazyFrame({"x": [3, 1]})])
        plan = produced(frame, one(int, unique=True))
        assert failures(lambda: plan.collect(engine="streaming")) == [("x", "fails unique", None)]

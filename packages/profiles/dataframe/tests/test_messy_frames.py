import datetime as dt
from typing import Annotated

import pandas as pd
import polars as pl
import pytest

from sdax_hamilton import Driver, GraphError
from sdax_hamilton_dataframe import (
    EvaluationError,
    RowCheck,
    SchemaError,
    Table,
    TableField,
    TableSchema,
    col,
    portable,
    write_parquet,
)

NOON = dt.datetime(2024, 1, 1, 12)
BROKEN = b"secret\xff".decode(errors="surrogateescape")


class Fares(TableSchema):
    fare: Annotated[float | None, TableField(ge=0)]


@pytest.mark.parametrize(
    ("kind", "good", "stray"),
    [
        (dt.datetime, NOON, 5),
        (dt.datetime, NOON, NOON.replace(tzinfo=dt.UTC)),
        (dt.date, NOON.date(), 5),
        (dt.date, NOON.date(), NOON),
        (dt.time, NOON.time(), 5),
        (dt.timedelta, dt.timedelta(1), 5),
        (float, 1.5, True),
        (bytes, b"a", "a"),
        (list[str], ["a"], "bc"),
    ],
)
def test_a_stray_among_pandas_objects_is_found(produced, kind, good, stray):
    class One(TableSchema):
        a: kind | None

    produced(pd.DataFrame({"a": [good, None]}, dtype=object), One)
    with pytest.raises(SchemaError, match="mixed"):
        produced(pd.DataFrame({"a": [good, None, stray]}, dtype=object), One)


def test_a_sparse_column_is_checked_like_any_other(produced):
    produced(pd.DataFrame({"fare": pd.arrays.SparseArray([1.0, float("nan")])}), Fares)
    with pytest.raises(SchemaError, match="fails ge=0"):
        produced(pd.DataFrame({"fare": pd.arrays.SparseArray([-1.0])}), Fares)


@pytest.mark.parametrize("role", ["input", "override", "config"])
def test_a_lazy_frame_that_is_supplied_and_handed_back_is_checked(module_of, role):
    def fares() -> Annotated[pl.LazyFrame, Fares]: ...

    def unread(fares: Annotated[pl.LazyFrame, Fares]) -> int:
        return 0

    given = {"fares": pl.LazyFrame({"fare": [-1.0]})}
    if role == "input":
        made = Driver(module_of(unread)).prepare(["fares", "unread"]).run(inputs=given)
    elif role == "override":
        plan = Driver(module_of(fares)).prepare("fares", override_nodes="fares")
        made = plan.run(overrides=given)
    else:
        made = Driver(module_of(fares), config=given).prepare("fares").run()
    with pytest.raises(SchemaError, match=f"The {role} 'fares' does not fit"):
        made["fares"].collect()


@pytest.fixture(params=[object, "string[python]", "category"])
def broken(request):
    text = pd.Index(["a", BROKEN, "b"], dtype=object)
    if request.param == "category":
        return pd.DataFrame({"n": 1, "a": pd.Categorical.from_codes([0, 1, 2], text)})
    return pd.DataFrame({"n": 1, "a": pd.Series(text, dtype=request.param)})


def shown(caught):
    """The message of an error that neither holds the value nor leads to one that does."""
    assert caught.value.__context__ is None and "secret" not in repr(caught.value)
    return str(caught.value)


@pytest.mark.parametrize(
    "demands", [{"pattern": "[ab]"}, {"isin": ["a", "b"]}, {"ge": "a", "unique": True}, {}]
)
def test_a_lone_surrogate_fails_any_check_that_reads_it(produced, broken, demands):
    class Named(TableSchema):
        n: int
        a: Annotated[str, TableField(**demands)]
        known = RowCheck((col("n") > 0) & (col("a") != "x"))

    with pytest.raises(SchemaError) as caught:
        produced(broken, Named)
    assert shown(caught).splitlines()[1:] == [
        "  column 'a': has text that is not valid Unicode (1 row)"
    ]
    assert len(produced(broken.drop(1), Named)) == 2


def test_a_lone_surrogate_is_found_inside_a_value(produced):
    class Tagged(TableSchema):
        tags: list[str]

    with pytest.raises(SchemaError) as caught:
        produced(pd.DataFrame({"tags": [["a", BROKEN]]}), Tagged)
    assert "'tags': is text that is not valid Unicode" in shown(caught)


@portable
def among(t: Table, one: str = "a", many: tuple[str, ...] = ("b",)) -> Table:
    return t.filter((col("a") == one) | col("a").is_in(many))


def test_a_query_names_the_column_with_a_lone_surrogate(broken):
    with pytest.raises(EvaluationError) as caught:
        among(broken)
    assert "column 'a' has text that is not valid Unicode" in shown(caught)
    assert among(broken.drop(1))["a"].tolist() == ["a", "b"]


def test_a_query_refuses_a_lone_surrogate_in_a_parameter_or_a_literal(any_engine):
    frame = any_engine.frame({"a": ["a"]})
    for name, value in [("one", BROKEN), ("many", ["a", BROKEN])]:
        with pytest.raises(EvaluationError) as caught:
            among(frame, **{name: value})
        assert f"parameter {name!r} has text that is not valid Unicode" in shown(caught)

    @portable
    def fixed(t: Table) -> Table:
        return among(t, BROKEN)

    with pytest.raises(GraphError, match="not valid Unicode can't be a literal"):
        fixed(frame)


def test_a_lone_surrogate_is_not_saved(broken, tmp_path):
    indexed = pd.DataFrame({"n": [1]}, pd.Index([BROKEN], dtype=object))
    for frame, place in [(broken, "column 'a'"), (indexed, "index")]:
        with pytest.raises(ValueError, match="not valid Unicode") as caught:
            write_parquet(frame, tmp_path / "out.parquet")
        assert place in shown(caught) and not list(tmp_path.iterdir())

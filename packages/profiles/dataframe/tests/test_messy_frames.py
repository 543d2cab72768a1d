import datetime as dt
from typing import Annotated

import pandas as pd
import polars as pl
import pytest

from sdax_hamilton import Driver
from sdax_hamilton_dataframe import SchemaError, TableField, TableSchema

NOON = dt.datetime(2024, 1, 1, 12)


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

"""The validation and dataframe profiles in one graph."""

from typing import Annotated

import pandas as pd
import pandera.pandas as pa
import pytest
from hamilton.data_quality.base import DataValidationError
from hamilton.plugins import h_pandera
from pandera.typing import DataFrame

from sdax_hamilton import Driver
from sdax_hamilton_dataframe import TableSchema


class Checked(pa.DataFrameModel):
    zone: str
    fare: int = pa.Field(ge=0)


class Fares(TableSchema):
    fare: int


class Rides(Fares):
    zone: str


@h_pandera.check_output(importance="fail")
def validated(raw: pd.DataFrame) -> Annotated[DataFrame[Checked], Rides]:
    return raw


def typed(raw: pd.DataFrame) -> Annotated[pd.DataFrame, Rides]:
    return raw


def after_pandera(validated: Annotated[pd.DataFrame, Fares]) -> list[str]:
    return list(validated)


def after_schema(typed: DataFrame[Checked]) -> list[str]:
    return list(typed)


def asking_both(typed: Annotated[DataFrame[Checked], Fares]) -> list[str]:
    return list(typed)


@pytest.mark.parametrize(
    ("consumer", "columns"),
    [(after_pandera, ["fare"]), (after_schema, ["zone", "fare"]), (asking_both, ["fare"])],
)
def test_a_frame_meets_both_its_model_and_its_table_schema(module_of, consumer, columns):
    plan = Driver(module_of(validated, typed, consumer)).prepare(consumer)
    raw = pd.DataFrame({"zone": ["a"], "fare": [1]})
    assert plan.run(inputs={"raw": raw}) == {consumer.__name__: columns}
    with pytest.raises(DataValidationError, match="'fare' failed greater_than_or_equal_to"):
        plan.run(inputs={"raw": raw.assign(fare=-1)})

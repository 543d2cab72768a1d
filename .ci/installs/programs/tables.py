"""A frame of the library named on the command line is held to its schema."""

import importlib
import sys
from typing import Annotated

from sdax_hamilton import Driver
from sdax_hamilton_dataframe import Int64, SchemaError, TableSchema

if (name := sys.argv[1]) == "pyspark":
    from pyspark.sql import DataFrame as Frame
    from pyspark.sql import SparkSession

    session = (
        SparkSession.builder.master("local[1]").config("spark.ui.enabled", False).getOrCreate()
    )

    def _frame(columns):
        return session.createDataFrame([(1,)], list(columns))
else:
    library = importlib.import_module(name)
    Frame, _frame = (library.Table, library.table) if name == "pyarrow" else [library.DataFrame] * 2


class Counts(TableSchema):
    count: Int64


def counts(column: str) -> Annotated[Frame, Counts]:
    return _frame({column: [1]})


plan = Driver(sys.modules[__name__]).prepare(["counts"])
assert isinstance(plan.run(inputs={"column": "count"})["counts"], Frame)
try:
    plan.run(inputs={"column": "other"})
except SchemaError:
    pass
else:
    sys.exit("A frame without its column was accepted.")

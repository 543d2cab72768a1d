"""The steps of `h_spark.with_columns` and `select` that add a column through a UDF."""

import contextlib
import functools
from collections.abc import Callable, Iterator, Mapping
from typing import Any

import pandas as pd
from hamilton import htypes
from hamilton.node import DependencyType
from pyspark.sql import DataFrame
from pyspark.sql.functions import udf
from pyspark.sql.pandas.functions import pandas_udf

from sdax_hamilton_ir import (
    NO_POLICY,
    Argument,
    Call,
    Diagnostic,
    Leaf,
    Mode,
    Node,
    diagnostic,
)

from .jobs.settings import activate
from .shipping import shippable
from .udf_columns import UdfColumns


def peel(closure: Mapping[str, Any], arguments: Mapping[str, Argument]) -> Leaf:
    columns = {
        *closure["__dependent_columns_in_group"],
        *closure["__dependent_columns_from_dataframe"],
    }
    step = UdfStep(closure["__node"], closure["__linear_df_dependency_name"], columns)
    return Leaf(Call(opaque=True), step, refuses_shutdowns=True)


class UdfStep:
    """Applies Hamilton's `node` to the argument called `frame`, which is sure to have `columns`."""

    def __init__(self, node: Any, frame: str, columns: set[str]) -> None:
        self._node, self._frame, self._columns = node, frame, columns
        self._made = UdfColumns()

    def __call__(self, /, **given: Any) -> DataFrame:
        frame, inputs = given[self._frame], self._node.input_types
        # A column outranks a value of its name. Asking Spark for the columns is slow.
        present = self._columns if self._columns >= inputs.keys() else set(frame.columns)
        columns = sorted(present & inputs.keys())
        values = {
            name: given[name]
            for name in inputs.keys() & given.keys() - {*columns, *self._columns}
            if not isinstance(given[name], DataFrame)
        }
        required = [name for name, (_, need) in inputs.items() if need is DependencyType.REQUIRED]
        if missing := [name for name in required if name not in values and name not in columns]:
            raise ValueError(f"The UDF {self._node.name!r} needs the missing columns {missing}.")
        function = _by_position(shippable(self._node.callable), columns, values)
        function.__name__ = self._node.name.replace(".", "_")
        with contextlib.ExitStack() as undo:
            activate(frame.sparkSession, undo)  # PySpark takes a UDF's settings from it.
            wrapped = self._as_udf(function, [inputs[n][0] for n in required if n not in values])
            result = self._made.of(frame, wrapped, columns)
        added: DataFrame = frame.withColumn(self._node.name, result)
        return added

    def _as_udf(self, function: Callable[..., Any], hints: list[Any]) -> Any:
        from hamilton.plugins.h_spark import get_spark_type  # Slow, and loaded by now.

        name = self._node.name
        vectorized = {htypes.get_type_information(hint)[0] == pd.Series for hint in hints}
        if True not in vectorized:
            return udf(function, get_spark_type(self._node.type))
        if False in vectorized:
            raise TypeError(f"The UDF {name!r} must take all its columns as pd.Series, or none.")
        if not (extras := htypes.get_type_information(self._node.type)[1]):
            raise TypeError(f"The pandas UDF {name!r} must return htypes.column[pd.Series, TYPE].")
        kind: Any = extras[0] if isinstance(extras[0], str) else get_spark_type(extras[0])
        return pandas_udf(function, kind)  # type: ignore[call-overload]


def _by_position(
    function: Callable[..., Any], columns: list[str], values: dict[str, Any]
) -> Callable[..., Any]:
    bound = functools.partial(function, **values)
    return lambda *cells: bound(**dict(zip(columns, cells, strict=True)))


def udf_faults(node: Node) -> Iterator[Diagnostic]:
    """A UDF runs on the workers, row by row, whenever someone runs an action."""
    if not isinstance(node.function.target, UdfStep):
        return
    if node.policy is not NO_POLICY or node.ownership:
        what = "shutdown" if node.ownership else "policy"
        yield diagnostic(
            "managed-udf",
            f"{node.name!r} runs inside a Spark UDF, where its {what} can't apply",
            (node.span, "runs on the workers"),
            remedy=f"Move the {what} to a node that runs on the driver, such as the action.",
        )
    if node.function.mode is not Mode.SYNC:
        yield diagnostic(
            "async-udf",
            f"{node.name!r} is async, but Spark can't await a UDF",
            (node.span, "runs on the workers"),
            remedy="Make it sync.",
        )

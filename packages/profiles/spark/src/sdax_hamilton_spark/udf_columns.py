"""Makes a UDF's column, which takes some thirty calls to the JVM, from the last run's if it can."""

import functools
from collections.abc import Callable, Sequence
from typing import Any
from weakref import WeakKeyDictionary

from pyspark import SparkContext
from pyspark.serializers import CloudPickleSerializer
from pyspark.sql import Column, SparkSession
from pyspark.sql.classic.column import _to_seq
from pyspark.sql.functions import col

from .caching import per_session
from .column_types import quoted

_LARGEST_PICKLE = 100_000  # PySpark may broadcast a larger one.


class UdfColumns:
    """Those of one step. It keeps the latest for each session."""

    def __init__(self) -> None:
        self._latest = WeakKeyDictionary[Any, _Made]()
        self._is_small = True

    def of(self, frame: Any, udf: Any, names: Sequence[str]) -> Column:
        session = frame.sparkSession
        # Connect pickles a UDF later, and a profiler wraps each use of one.
        if not isinstance(session, SparkSession) or session.sparkContext.profiler_collector:
            column: Column = udf(*map(quoted, names))
            return column
        spark, columns = session.sparkContext, _in_jvm(frame, *names)
        if (pickled := self._pickled(spark, udf)) is None:
            return Column(udf._unwrapped._judf.apply(columns))
        workers = spark.pythonExec, list(spark._python_includes or ()), {**spark.environment}
        settings = udf.evalType, udf.returnType, names, workers
        if (made := self._latest.get(session)) is None or made.settings != settings:
            made = self._latest[session] = _Made(udf._unwrapped._judf, columns, settings, pickled)
        return made.column(pickled)

    def _pickled(self, spark: Any, udf: Any) -> bytes | None:
        """What PySpark would send to the workers, or None if it would send more than that."""
        if not self._is_small:
            return None
        pickled: bytes = CloudPickleSerializer().dumps((udf.func, udf.returnType))  # type: ignore[no-untyped-call]
        self._is_small = len(pickled) <= _LARGEST_PICKLE
        return pickled if self._is_small and not list(spark._pickled_broadcast_vars) else None


class _Made:
    """A UDF that PySpark has made in the JVM. `settings` are all that went in, but its pickle."""

    def __init__(self, udf: Any, columns: Any, settings: object, pickled: bytes) -> None:
        self._udf, self._columns, self.settings = udf, columns, settings
        self._latest = pickled, Column(udf.apply(columns))

    def column(self, pickled: bytes) -> Column:
        earlier, column = self._latest
        if pickled != earlier:
            column = Column(self._copier(pickled).apply(self._columns))
            self._latest = pickled, column
        return column

    @functools.cached_property
    def _copier(self) -> Callable[[bytes], Any]:
        udf, jvm = self._udf, SparkContext._jvm
        name, function, *others = _fields(udf)
        _, *workers = _fields(function)
        kind = getattr(jvm, function.getClass().getName())
        return lambda pickled: udf.copy(name, kind(bytearray(pickled), *workers), *others)


def _fields(case_class: Any) -> list[Any]:
    return [case_class.productElement(place) for place in range(case_class.productArity())]


@per_session
def _in_jvm(*names: str) -> Any:
    spark: Any = SparkSession.active().sparkContext
    return _to_seq(spark, [col(quoted(name))._jc for name in names])

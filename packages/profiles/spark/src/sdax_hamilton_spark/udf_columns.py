"""Makes a UDF's column, which takes some thirty calls to the JVM, only when it has changed."""

from collections.abc import Sequence
from typing import Any
from weakref import WeakKeyDictionary

from pyspark.serializers import CloudPickleSerializer
from pyspark.sql import Column, SparkSession
from pyspark.sql.classic.column import _to_seq
from pyspark.sql.functions import col

from .caching import per_session
from .column_types import quoted

_LARGEST_PICKLE = 100_000  # To pickle more twice would cost more than it saves.


class UdfColumns:
    """Those of one step. It keeps the latest for each session."""

    def __init__(self) -> None:
        self._latest = WeakKeyDictionary[Any, tuple[object, Column]]()
        self._is_small = True

    def of(self, frame: Any, udf: Any, names: Sequence[str]) -> Column:
        session = frame.sparkSession
        # Connect pickles a UDF later, and a profiler wraps each use of one.
        if not isinstance(session, SparkSession) or session.sparkContext.profiler_collector:
            made: Column = udf(*map(quoted, names))
            return made
        recipe = self._recipe(session.sparkContext, udf, names)
        earlier, column = self._latest.get(session, (None, None))
        if column is None or recipe is None or recipe != earlier:
            column = Column(udf._unwrapped._judf.apply(_in_jvm(frame, *names)))
            if recipe:
                self._latest[session] = recipe, column
        return column

    def _recipe(self, spark: Any, udf: Any, names: Sequence[str]) -> object:
        """All that PySpark puts in the column, or None if that can't be compared."""
        if not self._is_small:
            return None
        pickled = CloudPickleSerializer().dumps(udf.func)  # type: ignore[no-untyped-call]
        self._is_small = len(pickled) <= _LARGEST_PICKLE
        if not self._is_small or list(spark._pickled_broadcast_vars):
            return None
        workers = spark.pythonExec, [*spark._python_includes], {**spark.environment}
        return pickled, udf.evalType, udf.returnType, names, workers


@per_session
def _in_jvm(*names: str) -> Any:
    spark: Any = SparkSession.active().sparkContext
    return _to_seq(spark, [col(quoted(name))._jc for name in names])

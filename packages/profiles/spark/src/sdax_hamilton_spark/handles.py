"""Which classes are handles on Spark: good only while a session is, and able to start jobs.

They go by name, because importing Spark Connect's needs libraries that are optional.
"""

import abc
from collections.abc import Iterable, Iterator
from typing import Any

from pyspark.sql import DataFrame

from sdax_hamilton_ir import qualified_name, types

_SESSIONS = ("pyspark.sql.session.SparkSession", "pyspark.sql.connect.session.SparkSession")
_HANDLES = {
    *_SESSIONS,
    qualified_name(DataFrame),
    "pyspark.core.context.SparkContext",
    "pyspark.core.rdd.RDD",
    "pyspark.pandas.generic.Frame",
    "pyspark.sql.group.GroupedData",
    "pyspark.sql.connect.group.GroupedData",
}


class AnySession(abc.ABC):  # noqa: B024
    """A classic or a Connect session. The two classes have no base in common."""

    @classmethod
    def __subclasshook__(cls, other: type) -> bool:
        return any(qualified_name(base) in _SESSIONS for base in other.__mro__)


SESSION = types.Instance(_SESSIONS[0], cls=AnySession)


def is_session_class(annotation: object) -> bool:
    return isinstance(annotation, type) and qualified_name(annotation) in _SESSIONS


def holds_handle(term: types.Type, *, tables_are_spark: bool = False) -> bool:
    """`tables_are_spark` is about tables that don't name their engine."""
    pending = [term]
    while pending:
        match pending.pop():
            case types.Table(frame=types.Unknown()) if tables_are_spark:
                return True
            case types.Instance(cls=cls) if cls and _is_handle(cls):
                return True
            case types.Instance(args=parts) | types.Tuple(parts) | types.Union(parts):
                pending += parts
            case types.Record(fields=fields):
                pending += (field.type for field in fields)
            case types.Table(frame=inner) | types.Distinct(base=inner) | types.Within(inner):
                pending.append(inner)
    return False


def _is_handle(cls: type) -> bool:
    return cls is AnySession or any(qualified_name(base) in _HANDLES for base in cls.__mro__)


def sessions_in(arguments: Iterable[object]) -> Iterator[Any]:
    """The sessions among some arguments, and those of their frames, within containers too."""
    pending, seen = list(arguments)[::-1], set()
    while pending:
        if id(value := pending.pop()) in seen:
            continue
        seen.add(id(value))
        if isinstance(value, DataFrame):
            pending.append(value.sparkSession)
        elif isinstance(value, AnySession):
            yield value
        elif isinstance(value, dict | list | tuple):
            items = value.values() if isinstance(value, dict) else value
            # One look at each class, so that a long list of plain data costs little.
            if any(issubclass(kind, _WORTH_OPENING) for kind in set(map(type, items))):
                pending += reversed(items)


_WORTH_OPENING = (DataFrame, AnySession, dict, list, tuple)

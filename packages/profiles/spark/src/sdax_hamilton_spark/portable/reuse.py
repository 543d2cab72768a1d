"""Builds each column expression once a session, since each part of one is a call to the JVM.

An expression names its columns and belongs to no frame, so any run's frames can take it.
"""

import functools
from collections.abc import Callable, Iterator
from operator import methodcaller
from typing import Any
from weakref import WeakKeyDictionary

import narwhals as nw

from sdax_hamilton_dataframe.lowering import Rules


class ReusingRules(Rules):
    """Narwhals and the rules take part in a session's first run, and later runs repeat it."""

    @staticmethod
    def calling(method: str, expressions: list[nw.Expr]) -> Callable[[Any], Any]:
        return _Repeated(Rules.calling(method, expressions))

    def operations(self) -> Iterator[Callable[[Any], Any]]:
        for operation in super().operations():
            yield operation if isinstance(operation, _Repeated) else _Repeated(operation)


class _Repeated:
    """An operation that makes one call on the native frame."""

    def __init__(self, operation: Callable[[Any], Any]) -> None:
        self._operation = operation
        self._calls = WeakKeyDictionary[Any, methodcaller]()

    def __call__(self, frame: Any) -> Any:
        native = frame.to_native()
        if (call := self._calls.get(native.sparkSession)) is None:
            call = self._calls[native.sparkSession] = self._recorded(native)
        return nw.from_native(call(native))

    def _recorded(self, native: Any) -> methodcaller:
        calls = []

        def record(method: str, *arguments: Any) -> Any:
            calls.append(methodcaller(method, *arguments))
            return native

        stand_in = object.__new__(type(native))
        recorders = {m: functools.partial(record, m) for m in ("select", "where", "withColumns")}
        vars(stand_in).update(vars(native), **recorders)
        self._operation(nw.from_native(stand_in))
        [call] = calls
        return call

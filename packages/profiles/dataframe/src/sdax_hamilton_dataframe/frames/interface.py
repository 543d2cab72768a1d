"""What an engine supplies, so that schemas and sources work on its frames."""

from __future__ import annotations

import abc
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, ClassVar

from attrs import field, frozen

from sdax_hamilton_ir import Binding, Graph, tables

from ..counting import counter
from ..errors import Failure, SchemaError
from ..rules import Rule


@frozen
class Part:
    """Parquet files with one layout, to be read as one table.

    `columns` are those to read from them. `constants` are more, as Arrow scalars, that the names
    of their folders give. `layout` is the Arrow schema of each file. `int96` names the columns
    with timestamps in Spark's old encoding, which overflow unless they are read as `layout` says.
    `compiled` is where an engine may keep its preparations, for as long as the files don't change.
    """

    files: tuple[str, ...]
    columns: tuple[str, ...]
    constants: Mapping[str, Any]
    layout: Any
    int96: tuple[str, ...] = ()
    compiled: dict[str, Any] = field(factory=dict, init=False, eq=False, repr=False)


class Frame(abc.ABC):
    """Wraps one `native` frame, for the length of one check. It never changes that frame.

    An eager engine implements `failures`, and a lazy one `weave`.
    """

    lazy: ClassVar[bool] = False
    lenient: ClassVar[bool] = False
    """Whether floats may stand for integers, and fine time units for coarse, value by value."""
    filters: ClassVar[bool] = False
    """Whether `read` applies the whole of a scan's filter. If not, that is done afterwards."""
    reusable: ClassVar[bool] = False
    """Whether what `read` gives is an immutable plan, which many runs may share."""

    def __init__(self, native: Any) -> None:
        self.native = native

    @abc.abstractmethod
    def names(self) -> Sequence[str]:
        """The names of the columns, in order."""

    @abc.abstractmethod
    def type(self, column: tables.Column) -> tables.ColumnType:
        """The type that the frame has for a column, with nulls allowed at every depth."""

    @abc.abstractmethod
    def project(self, schema: tables.Schema, casts: Mapping[str, tables.ColumnType]) -> Any:
        """A native frame of just the schema's columns, in order: `native`, if it is one."""

    def failures(self, rules: Sequence[Rule]) -> Iterator[Failure]:
        """The rules that the data breaks, with how many rows do."""
        raise NotImplementedError

    def weave(self, rules: Sequence[Rule], error: Callable[..., SchemaError]) -> Any:
        """A native frame whose plan fails with `error(*broken)` at a row that breaks any."""
        raise NotImplementedError

    def reassure(self, rules: Sequence[Rule], error: Callable[..., SchemaError]) -> Any:
        """Like `weave`, for rules that held when the files were checked, and hold unless one is
        replaced before the plan runs. It must not keep a filter out of the scan."""
        return self.native

    @classmethod
    def source_bindings(cls, graph: Graph) -> tuple[Binding, ...]:
        """What `read` needs from the graph, such as a session. It gets them as keywords."""
        return ()

    @classmethod
    @abc.abstractmethod
    def read(cls, part: Part, scan: tables.Scan, **needs: Any) -> Any:
        """One part of a source, as a frame of any registered class that `join` takes."""

    @classmethod
    @abc.abstractmethod
    def join(cls, parts: Sequence[Any], schema: tables.Schema) -> Any:
        """One native frame with the rows of all `parts`, which have the schema's columns."""


class LocalFrame(Frame):
    """An eager frame whose columns can be had as Arrow arrays."""

    def __init__(self, native: Any) -> None:
        self.native = native
        self._converted: dict[str, Any] = {}

    @abc.abstractmethod
    def convert(self, column: tables.Column) -> Any:
        """A column as an Arrow array or chunked array."""

    @abc.abstractmethod
    def table(self, schema: tables.Schema, **options: Any) -> Any:
        """The whole frame as an Arrow table. `schema` describes any of its columns."""

    def values(self, column: tables.Column) -> Any:
        if column.name not in self._converted:
            self._converted[column.name] = self.convert(column)
        return self._converted[column.name]

    def count(self, rule: Rule) -> int:
        if isinstance(rule.test, tables.RowCheck):
            from ..transforms.predicates import count_false  # Which itself needs the adapters.

            return count_false(self.native, rule.test.predicate)
        if "arrow" not in rule.compiled:
            rule.compiled["arrow"] = counter(rule)
        return int(rule.compiled["arrow"](self.values(rule.column)))

    def failures(self, rules: Sequence[Rule]) -> Iterator[Failure]:
        for rule in rules:
            if rows := self.count(rule):
                yield Failure(rule.column.name, str(rule), rows)

"""Schemas and sources on Spark frames. Nothing here starts a job."""

import functools
import os
import re
import time
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import functions as F
from pyspark.sql.types import StructField, StructType

from sdax_hamilton_dataframe import Frame, Part, Rule, SchemaError, from_arrow
from sdax_hamilton_ir import (
    Binding,
    Graph,
    GraphError,
    Projection,
    Ref,
    diagnostic,
    tables,
    typed_leaves,
    types,
)

from .column_types import from_spark, literal, quoted, to_spark
from .handles import SESSION
from .weaving import weave

_GLOB = re.compile(r"[\\*?\[\]{}]")


class SparkFrame(Frame):
    lazy = True

    @functools.cached_property
    def _types(self) -> Mapping[str, Any]:
        return {field.name: field.dataType for field in self.native.schema}

    def names(self) -> Sequence[str]:
        return list(self.native.schema.names)

    def type(self, column: tables.Column) -> tables.ColumnType:
        return from_spark(self._types[column.name])

    def project(self, schema: tables.Schema, casts: Mapping[str, tables.ColumnType]) -> Any:
        wanted = {name: to_spark(target) for name, target in casts.items()}
        wanted = {name: type for name, type in wanted.items() if type != self._types[name]}
        if not wanted and list(schema.by_name) == self.names():
            return self.native
        return self.native.select(
            *(
                F.col(quoted(name)).cast(wanted[name]).alias(name)
                if name in wanted
                else quoted(name)
                for name in schema.by_name
            )
        )

    def weave(self, rules: Sequence[Rule], error: Callable[..., SchemaError]) -> Any:
        return weave(self.native, rules, lambda rule: f"{' '.join(str(error(rule)).split())}.")

    @classmethod
    def source_bindings(cls, graph: Graph) -> tuple[Binding, ...]:
        """The graph's one session, or the one called `spark`. With none, that is an input."""
        names = _session_names(graph)
        if len(names) > 1 and "spark" not in names:
            message = f"a Source could be read with any of the Spark sessions {names}"
            spans = ((graph[name].span, "this is one") for name in names if name in graph)
            remedy = "Name the one to read with 'spark'."
            raise GraphError([diagnostic("ambiguous-session", message, *spans, remedy=remedy)])
        return (Binding("spark", Ref(names[0] if len(names) == 1 else "spark"), SESSION),)

    @classmethod
    def read(cls, part: Part, scan: tables.Scan, **needs: Any) -> Any:
        spark: SparkSession = needs["spark"]
        layout = part.layout  # Spark would start a job to find it.
        fields = [StructField(n, to_spark(from_arrow(layout.field(n).type))) for n in part.columns]
        paths = ["file:" + _GLOB.sub(r"\\\g<0>", os.path.abspath(file)) for file in part.files]
        frame = spark.read.schema(StructType(fields)).parquet(*paths)
        frame = frame.union(_no_rows_unless_changed(spark, paths, fields))
        constants = part.constants.items()
        return frame.withColumns({n: literal(v.as_py(), from_arrow(v.type)) for n, v in constants})

    @classmethod
    def join(cls, parts: Sequence[Any], schema: tables.Schema) -> Any:
        return stacked(parts)


def _no_rows_unless_changed(
    spark: SparkSession, paths: list[str], fields: list[StructField]
) -> DataFrame:
    """Fails an action if a file has changed since now. Spark would misread it, without a word.

    A check on the rows would keep filters out of the scan, and could not see rows that are lost.
    `_metadata` is what Spark listed, and the other columns are what the task finds.
    """
    now = f"timestamp_micros({time.time_ns() // 1000})"
    changed = (
        "length != _metadata.file_size"
        f" or modificationTime > greatest(_metadata.file_modification_time, {now})"
    )
    failure = "raise_error('A file of a Source changed after it was checked. Run the plan again.')"
    files = spark.read.format("binaryFile").load(paths).where(f"if({changed}, {failure}, false)")
    # Null would let Spark fold this branch away. The limit keeps it out of size estimates.
    never = F.expr(failure)
    return files.coalesce(1).limit(1).select([never.cast(field.dataType) for field in fields])


def stacked(frames: Sequence[DataFrame]) -> DataFrame:
    """In halves, as Spark analyses the whole plan again for each union."""
    if not (half := len(frames) // 2):
        return frames[0]
    return stacked(frames[:half]).union(stacked(frames[half:]))


def _session_names(graph: Graph) -> list[str]:
    """The nodes that make a session, and the inputs that some node takes as one."""
    names = {
        node.name
        for node in graph.nodes
        if node.type == SESSION and not isinstance(node.operation, Projection)
    }
    for binding in (binding for node in graph.nodes for binding in node.bindings):
        for leaf, wanted in typed_leaves(binding):
            members = wanted.members if isinstance(wanted, types.Union) else (wanted,)
            if isinstance(leaf, Ref) and leaf.name not in graph and SESSION in members:
                names.add(leaf.name)
    return sorted(names)


ADAPTERS = {DataFrame: SparkFrame}

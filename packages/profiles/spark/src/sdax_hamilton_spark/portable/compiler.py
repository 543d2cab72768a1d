"""The transform compiler for `engine="spark"`. It builds plans, and never starts a job."""

import functools
from collections.abc import Iterator
from importlib.metadata import version
from typing import Any

from pyspark.sql import DataFrame

from sdax_hamilton_dataframe.lowering import NarwhalsCompiler
from sdax_hamilton_ir import tables
from sdax_hamilton_ir.transforms import (
    FUNCTIONS,
    KERNEL,
    RELATIONAL,
    Capabilities,
    CompilerInfo,
    Finding,
    Program,
    typed,
)

from ..column_types import from_spark
from .steps import SparkLowering

_NAME = "sdax-hamilton-spark"
_MISSING_TYPES = (tables.UINT8, tables.UINT16, tables.UINT32, tables.UINT64, tables.TIME)
_MAX_DEPTH = 64  # Spark's analysis takes quadratic time, and recurses.


class SparkCompiler(NarwhalsCompiler):
    lowering = SparkLowering
    frame_class = DataFrame

    @functools.cached_property
    def info(self) -> CompilerInfo:
        claims = Capabilities(profiles={KERNEL, RELATIONAL}, functions=FUNCTIONS, lazy=True)
        return CompilerInfo(name=_NAME, version=version(_NAME), engine="spark", capabilities=claims)

    def owns(self, frame: object) -> bool:
        return isinstance(frame, DataFrame)

    def schema(self, frame: Any) -> tables.Schema:
        columns = (tables.Column(f.name, from_spark(f.dataType), True) for f in frame.schema)
        return tables.Schema("", tuple(columns))

    def analyze(self, program: Program) -> tuple[Finding, ...]:
        own = {finding.requirement: finding for finding in _beyond_spark(program)}
        return (*super().analyze(program), *own.values())


def _beyond_spark(program: Program) -> Iterator[Finding]:
    values, depths = program.values(), dict[typed.Value, int]()
    for value in (*values, *(c for step in program.steps for c in step.columns.values())):
        span = getattr(value, "span", None)
        if value.type in _MISSING_TYPES or getattr(value.type, "unit", "us") != "us":
            yield Finding(f"type:{value.type}", f"Spark has no {value.type}", span)
        depths[value] = 1 + max((depths[a] for a in typed.arguments_of(value)), default=0)
        if depths[value] > _MAX_DEPTH:
            yield Finding("depth", f"Spark takes no expression over {_MAX_DEPTH} deep", span)

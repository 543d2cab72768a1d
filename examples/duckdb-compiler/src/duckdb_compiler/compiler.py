"""The protocol: what this engine claims, what it refuses, and how it runs."""

from collections.abc import Iterator, Mapping
from typing import Any

import duckdb
import pyarrow as pa

from sdax_hamilton_dataframe import from_arrow
from sdax_hamilton_ir import tables, transforms
from sdax_hamilton_ir.transforms import Compiled, EvaluationError, Finding, Program, typed

from .expressions import TYPES, unfolded_size
from .statements import Script

MAX_UNFOLDED_SIZE = 20_000

INFO = transforms.CompilerInfo(
    name="duckdb-compiler",
    version="0.1.0",
    engine="duckdb",
    capabilities=transforms.Capabilities(
        profiles={transforms.KERNEL, transforms.RELATIONAL},
        # DuckDB changes case letter by letter, so that "ß" does not become "SS".
        functions=transforms.FUNCTIONS - {"lower", "upper"},
        eager=True,
    ),
)

# The rewriter would turn `a * 2 > 0` into `a > 0`, which hides an overflow.
_SETTINGS: dict[str, Any] = {"disabled_optimizers": "expression_rewriter"}
_BAD_VALUES = (duckdb.ConversionException, duckdb.OutOfRangeException)


class DuckDBCompiler(transforms.BlockingCompiler):
    frame_class = pa.Table

    @property
    def info(self) -> transforms.CompilerInfo:
        return INFO

    def owns(self, frame: object) -> bool:
        return isinstance(frame, pa.Table)

    def schema(self, frame: Any) -> tables.Schema:
        columns = (
            tables.Column(field.name, from_arrow(field.type), True) for field in frame.schema
        )
        return tables.Schema("", tuple(columns))

    def analyze(self, program: Program) -> tuple[Finding, ...]:
        return (*super().analyze(program), *dict.fromkeys(_beyond_duckdb(program)))

    def compile(self, program: Program) -> Compiled:
        script = Script(program)
        return Compiled(str(script), program, script)

    def run(
        self, compiled: Compiled, inputs: Mapping[str, Any], parameters: Mapping[str, Any]
    ) -> Mapping[str, Any]:
        with duckdb.connect(config=_SETTINGS) as connection:
            try:
                script: Script = compiled.native
                return script.run(connection, inputs, parameters)
            except _BAD_VALUES:
                pass
        # Raised out here, it has no link to DuckDB's error, which shows the value.
        raise EvaluationError("A value overflowed, or text did not parse.")


def _beyond_duckdb(program: Program) -> Iterator[Finding]:
    columns = [column for step in program.steps for column in step.columns.values()]
    for value in (*columns, *program.values()):
        if value.type not in TYPES:
            yield Finding(f"type:{value.type}", f"the duckdb engine does not support {value.type}")
    for step in program.steps:
        if sum(map(unfolded_size, typed.values_of(step))) > MAX_UNFOLDED_SIZE:
            yield Finding("size", "the expressions of one step are too large to write as SQL")

"""Portable nodes on pandas, through the Arrow kernels that back its own Arrow dtypes.

NumPy's dtypes can't keep the semantics: they have no null integers and no three-valued logic.
"""

import functools
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from sdax_hamilton_ir import tables
from sdax_hamilton_ir.transforms import CompilerInfo, Finding, Program, typed

from ..frames.pandas import PandasFrame, arrow_array
from . import describe
from .arrow import ArrowCompiler, ArrowLowering, canonical, is_foreign, schema_with


class PandasLowering(ArrowLowering):
    def read(self, frame: Any, columns: Mapping[str, typed.Column]) -> Any:
        return pa.table(
            {n: canonical(_to_arrow(frame[c.name]), c.type) for n, c in columns.items()}
        )

    def write(self, frame: Any, columns: Sequence[tuple[str, typed.Column]]) -> Any:
        arrays = {
            column.name: pd.arrays.ArrowExtensionArray(canonical(frame[name], column.type))
            for name, column in columns
        }
        return pd.DataFrame(arrays, copy=False)


def _to_arrow(series: Any) -> Any:
    if isinstance(series.dtype, np.dtype) and series.dtype.kind in "iuf":
        return pa.array(series.to_numpy())  # No copy. The lowering deals with NaN.
    return arrow_array(series)


class PandasCompiler(ArrowCompiler):
    lowering = PandasLowering
    frame_class = pd.DataFrame

    @functools.cached_property
    def info(self) -> CompilerInfo:
        return describe("pandas", lazy=False)

    def schema(self, frame: Any) -> tables.Schema:
        names, adapter = frame.columns.tolist(), PandasFrame(frame)
        if not frame.columns.is_unique:
            return schema_with((name, tables.ANY) for name in names)
        pairs = zip(names, frame.dtypes.tolist(), strict=True)
        return schema_with((name, adapter.held_type(name, dtype)) for name, dtype in pairs)

    def analyze(self, program: Program) -> tuple[Finding, ...]:
        read = (c for s in program.steps if isinstance(s, typed.Input) for c in s.columns.values())
        refused = (
            Finding(
                f"type:{c.type}", f"the pandas engine can't read {c.name!r}, which has {c.type}"
            )
            for c in read
            if is_foreign(c.type)
        )
        return (*super().analyze(program), *refused)

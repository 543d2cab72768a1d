"""Type terms: how annotations become them, and what they say of edges and of values."""

from .assignability import Verdict, assignable, overlap
from .classes import contents
from .conformance import Checks, conforms, predicate
from .evaluation import evaluate
from .mismatches import Mismatch, mismatch
from .reading import TypeHook, TypeReader
from .terms import (
    ANY,
    NONE,
    Choice,
    Distinct,
    Field,
    Instance,
    Literal,
    Record,
    Recursive,
    Table,
    Tuple,
    Type,
    Union,
    Unknown,
    Within,
    instance,
    tables_in,
    union,
)

__all__ = [
    "ANY",
    "NONE",
    "Checks",
    "Choice",
    "Distinct",
    "Field",
    "Instance",
    "Literal",
    "Mismatch",
    "Record",
    "Recursive",
    "Table",
    "Tuple",
    "Type",
    "TypeHook",
    "TypeReader",
    "Union",
    "Unknown",
    "Verdict",
    "Within",
    "assignable",
    "conforms",
    "contents",
    "evaluate",
    "instance",
    "mismatch",
    "overlap",
    "predicate",
    "tables_in",
    "union",
]

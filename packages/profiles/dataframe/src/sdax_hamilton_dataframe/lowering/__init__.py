"""The one lowering of portable programs, through Narwhals. An engine subclasses what it must."""

from .compiler import NarwhalsCompiler
from .failures import fallible
from .rules import FAILURE, TICKS_PER_SECOND, Rules
from .scope import Scope, to_narwhals
from .steps import Lowering

__all__ = [
    "FAILURE",
    "TICKS_PER_SECOND",
    "Lowering",
    "NarwhalsCompiler",
    "Rules",
    "Scope",
    "fallible",
    "to_narwhals",
]

"""The suite that a transform compiler must pass, and generated queries to try it on."""

from .cases.notation import Case
from .generated.queries import queries
from .reference.evaluator import ReferenceCompiler
from .reports import ConformanceError, Failure, Report
from .suite import check_compiler

__all__ = [
    "Case",
    "ConformanceError",
    "Failure",
    "ReferenceCompiler",
    "Report",
    "check_compiler",
    "queries",
]

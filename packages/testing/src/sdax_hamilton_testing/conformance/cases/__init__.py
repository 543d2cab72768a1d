"""The cases: small tables, queries over them, and what the semantics say must come out."""

from . import decimals, errors, limits, numbers, steps, texts, times
from .notation import Case, Pack

CASES: tuple[Case | Pack, ...] = tuple(
    case
    for module in (numbers, decimals, texts, times, steps, errors, limits)
    for case in module.cases()
)

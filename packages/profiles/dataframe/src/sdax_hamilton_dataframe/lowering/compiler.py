"""A transform compiler, given a `Lowering`."""

import functools
import re
from collections.abc import Callable, Mapping
from typing import Any, ClassVar, TypeVar

from sdax_hamilton_ir.transforms import BlockingCompiler, Compiled, EvaluationError, Program

from .rules import FAILURE
from .steps import Lowering

T = TypeVar("T")

_PROBLEM = re.compile(rf"{FAILURE}([^.]*)\.")


class NarwhalsCompiler(BlockingCompiler):
    """A subclass adds `info`, `owns` and `schema`."""

    lowering: ClassVar[type[Lowering]]
    scan_class: ClassVar[type | None] = None
    """A lazy class for a `Source` that only a portable node reads. See `collect`."""
    value_errors: ClassVar[tuple[type[Exception], ...]] = ()
    """What the engine raises for a value that overflows or doesn't parse."""

    def compile(self, program: Program, *, keeps_nan: bool = False) -> Compiled:
        """`keeps_nan` is for a `Source`'s filter, which must leave values as they are."""

        @functools.lru_cache(maxsize=8)
        def lowered(parameters: tuple[tuple[str, Any], ...]) -> Lowering:
            return self.lowering(program, dict(parameters), keeps_nan)

        return Compiled(str(program), program, lowered)

    def run(
        self, compiled: Compiled, inputs: Mapping[str, Any], parameters: Mapping[str, Any]
    ) -> Mapping[str, Any]:
        lowering: Lowering = compiled.native(tuple(parameters.items()))
        return self.evaluating(lowering, inputs)

    def collect(self, frames: Mapping[str, Any]) -> Mapping[str, Any]:
        """Eager frames for those of `scan_class`."""
        return frames

    def evaluating(self, function: Callable[..., T], *arguments: Any) -> T:
        """Make a call that reads rows. The engine's own error is dropped, as it shows values."""
        try:
            return function(*arguments)
        except self.value_errors as error:
            found = _PROBLEM.search(str(error))
            if not (problem := found[1] if found else self.problem(error)):
                raise
        raise EvaluationError(f"In a portable query, {problem}.")

    def problem(self, error: Exception) -> str | None:
        """What one of `value_errors` means, or None if it is not about a value after all."""
        return "a value overflowed or did not parse"

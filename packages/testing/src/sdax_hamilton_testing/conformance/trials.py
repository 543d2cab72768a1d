"""Takes one case through a compiler, with one kind of frame."""

import asyncio
from collections.abc import Callable, Iterator, Mapping
from typing import Any

from attrs import frozen

from sdax_hamilton_ir import tables
from sdax_hamilton_ir.transforms import Compiled, EvaluationError, TransformCompiler

from .arrow import schema_of
from .cases.notation import Case
from .comparing import differences
from .reference.evaluator import ReferenceCompiler

_REFERENCE = ReferenceCompiler()


class Declined(Exception):
    """The engine's frames can't hold a fixture."""


@frozen
class Subject:
    """A compiler, with the ways into and out of one kind of its frames."""

    compiler: TransformCompiler
    to_frame: Callable[[Any], Any]
    to_arrow: Callable[[Any], Any]
    lazy: bool
    runner: asyncio.Runner

    def frames(self, case: Case) -> dict[str, Any]:
        frames = {}
        for name, fixture in case.inputs.items():
            try:
                frames[name] = self.to_frame(fixture)
                found = self.compiler.schema(frames[name])
            except Exception as error:
                raise Declined(f"loading a fixture raised {describe(error)}") from error
            wanted = schema_of(fixture)
            if _types(found) != _types(wanted):
                raise Declined(f"schema() gives {_types(found)}, not {_types(wanted)}")
        return frames

    def execute(self, compiled: Compiled, frames: Mapping[str, Any], case: Case) -> Any:
        given = {"inputs": dict(frames), "parameters": dict(case.arguments)}
        return self.runner.run(self.compiler.execute(compiled, **given))

    def faults(self, case: Case) -> Iterator[str]:
        """Why the case fails, if it does. Raises `Declined`, or whatever the compiler raises."""
        frames = self.frames(case)
        for name, frame in frames.items():
            if not self.compiler.owns(frame):
                yield "owns() denies a frame from to_frame"
            said, held = self.compiler.schema(frame), schema_of(case.inputs[name])
            if any(column.nullable > said[column.name].nullable for column in held.columns):
                yield "schema() says that a column with nulls or NaN is not nullable"
        compiled = self.compiler.compile(case.program)
        if compiled.text != self.compiler.compile(case.resolve()).text:
            yield "compiling twice gives different plans"
        # Reading a lazy frame costs an execution, so just one check does that.
        before = None if self.lazy else self.snapshot(frames)
        if case.fails:
            yield from self._raises(compiled, frames, case)
        else:
            yield from self.results(self.execute(compiled, frames, case), frames, case)
        if before and before != self.snapshot(frames):
            yield "an input frame was changed"

    def results(self, outputs: Any, frames: Mapping[str, Any], case: Case) -> Iterator[str]:
        if outputs.keys() != case.program.outputs.keys():
            yield f"gave the outputs {list(outputs)}, not {list(case.program.outputs)}"
            return
        kind = type(next(iter(frames.values())))
        for name, wanted in expected(case).items():
            if not isinstance(outputs[name], kind):
                yield f"gave a {type(outputs[name]).__name__} for a {kind.__name__}"
            else:
                got = self.to_arrow(outputs[name])
                for reason in differences(case, name, got, wanted, lazy=self.lazy):
                    yield f"{name} {reason}".lstrip()

    def snapshot(self, frames: Mapping[str, Any]) -> list[str]:
        """As text, in which NaN equals itself and differs from null."""
        contents = [self.to_arrow(frame) for frame in frames.values()]
        return [repr((table.schema.types, table.to_pydict())) for table in contents]

    def _raises(self, compiled: Compiled, frames: Mapping[str, Any], case: Case) -> Iterator[str]:
        try:
            outputs = self.execute(compiled, frames, case)
        except EvaluationError:
            return
        try:
            values = [self.to_arrow(frame).to_pydict() for frame in outputs.values()]
        except Exception:
            if self.lazy:
                return
            raise
        yield f"gave {values[0]}, not an error"


def expected(case: Case) -> Mapping[str, Any]:
    if case.expected is not None:
        return {"": case.expected}
    return _REFERENCE.run(Compiled("", case.program), case.inputs, case.arguments)


def describe(error: BaseException) -> str:
    return f"{type(error).__name__}: {' '.join(str(error).split())[:300]}"


def _types(schema: tables.Schema) -> list[str]:
    return [f"{column.name}: {tables.loosened(column.type)}" for column in schema.columns]

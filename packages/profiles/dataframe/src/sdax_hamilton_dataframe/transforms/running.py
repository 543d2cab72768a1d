"""The function of a portable node: it finds the engine, compiles once, and executes."""

import functools
from collections.abc import Collection, Mapping
from typing import Any

from attrs import evolve, field, frozen

from sdax_hamilton_ir import GraphError, Options, Span, raise_if_any, tables
from sdax_hamilton_ir.transforms import (
    Binder,
    BlockingCompiler,
    Compiled,
    EvaluationError,
    Query,
    TransformCompiler,
    prune,
    resolve,
)

from ..errors import Failure, SchemaError, TextError, has_surrogate
from ..frames import adapter_for
from .engines import compiler_of, is_lazy, mixed_engines, not_a_table, unsupported


@frozen(eq=False, slots=False)
class Runner:
    """Called with a query's inputs and parameters by name.

    It gives a coroutine if the engine has to await. A query is compiled for the types that the
    frames really have, so it is right even where a schema has been taken on trust.

    Args:
        schemas: What is known of the inputs. A column that no result needs may be absent.
        wanted: The tables to give and their columns, if not all.
        scanned: The inputs that are lazy only because we chose to read them so.
        fused: The other nodes whose steps the query has.
        keeps_nan: Whether to leave NaN in the results, which only our own engines can do.
    """

    name: str
    span: Span | None
    query: Query
    options: Options
    schemas: Mapping[str, tables.Schema | None] = field(factory=dict)
    wanted: Mapping[str, Collection[str]] | None = None
    scanned: Collection[str] = ()
    fused: Collection[str] = ()
    keeps_nan: bool = False

    def __call__(self, /, **arguments: Any) -> Any:
        try:
            return self._run(arguments)
        except EvaluationError as error:
            if self.fused:
                error.add_note(f"The query also has the steps of {list(self.fused)}.")
            raise

    def _run(self, arguments: Mapping[str, Any]) -> Any:
        inputs = {name: arguments[name] for name in self._inputs}
        classes = tuple(map(type, inputs.values()))
        if (compiler := self._compilers.get(classes)) is None:
            compiler = self._compilers[classes] = self._choose(inputs)
        compiled, bind = self._compile(classes, *map(compiler.schema, inputs.values()))
        parameters = bind(arguments)
        for name, value in parameters.items():
            if any(map(has_surrogate, value)) if type(value) is tuple else has_surrogate(value):
                raise TextError("parameter", name)
        if not isinstance(compiler, BlockingCompiler):
            return _awaited(compiler.execute(compiled, inputs=inputs, parameters=parameters))
        results = compiler.run(compiled, inputs, parameters)
        if self.scanned and not any(is_lazy(type(inputs[n])) for n in inputs.keys() - self.scanned):
            results = compiler.collect(results)  # type: ignore[attr-defined]
        return _unpacked(results)

    @functools.cached_property
    def _inputs(self) -> tuple[str, ...]:
        return self.query.inputs

    @functools.cached_property
    def _compilers(self) -> dict[tuple[type, ...], TransformCompiler]:
        return {}

    def _choose(self, inputs: Mapping[str, Any]) -> TransformCompiler:
        found = {}
        for name, frame in inputs.items():
            compiler = compiler_of(frame, self.options.engine, self.options.plugin_allowlist)
            if compiler is None:
                raise GraphError([not_a_table(self.name, self.span, name, frame)])
            found[name] = compiler
        engines = {name: compiler.info.engine for name, compiler in found.items()}
        if len(set(engines.values())) > 1:
            raise GraphError([mixed_engines(self.name, engines, [(self.span, "defined here")])])
        return found[self._inputs[0]]

    @functools.cached_property
    def _compile(self) -> Any:
        return functools.lru_cache(maxsize=16)(self._compile_anew)

    def _compile_anew(
        self, classes: tuple[type, ...], *held: tables.Schema
    ) -> tuple[Compiled, Binder]:
        compiler = self._compilers[classes]
        schemas = dict(
            zip(self._inputs, map(self._completed, self._inputs, classes, held), strict=True)
        )
        program = resolve(self.query, schemas)
        if self.wanted is not None:
            program = prune(program, self.wanted)
        raise_if_any(unsupported(self.name, self.span, compiler, program))
        options = {"keeps_nan": True} if self.keeps_nan else {}
        return compiler.compile(program, **options), Binder(program)

    def _completed(self, name: str, cls: type, held: tables.Schema) -> tables.Schema:
        """`held`, with the columns that were pruned away before they got here."""
        if (known := self.schemas.get(name)) is None:
            return held
        if adapter_for(cls) is None:  # No guard could look at it.
            failures = [
                Failure(
                    m.wanted.name,
                    f"is {m.given.type}, not {m.wanted.type}" if m.given else "is missing",
                )
                for m in tables.misfits(held, known)
                if m.reason != "nullable"
            ]
            if failures:
                raise SchemaError(f"The argument {name!r} of {self.name!r}", str(known), failures)
        absent = (column for column in known.columns if column.name not in held)
        return evolve(held, columns=(*held.columns, *absent))


def _unpacked(results: Mapping[str, Any]) -> Any:
    return results[""] if "" in results else dict(results)


async def _awaited(results: Any) -> Any:
    return _unpacked(await results)

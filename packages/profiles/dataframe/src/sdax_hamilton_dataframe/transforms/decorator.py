"""`@portable`, and what a direct call of a portable function does."""

import asyncio
import concurrent.futures
import contextvars
import functools
import inspect
import typing
from collections.abc import Callable, Iterable
from typing import Any

from sdax_hamilton_ir import Allowlist, Options, read_allowlist, tables
from sdax_hamilton_ir.transforms import Query

from ..authoring.reading import marks_of
from ..checking import TableCheck
from .promises import promised, prove
from .rewriting import projecting
from .running import Runner
from .table import Table
from .tracing import Traced, trace_function


class Portable:
    """A function that is traced when it is first needed, and never again."""

    def __init__(self, function: Callable[..., Any], options: Options) -> None:
        self.function = function
        self._options = options
        self._signature = inspect.signature(function)

    @functools.cached_property
    def traced(self) -> Traced:
        return trace_function(self.function)

    def call(self, *args: Any, **kwargs: Any) -> Any:
        bound = self._signature.bind(*args, **kwargs)
        bound.apply_defaults()
        if any(type(argument) is Table for argument in bound.arguments.values()):
            return self._inlined(bound)
        checks, runner, declared = self._parts
        result = runner(
            **{n: checks[n](v) if n in checks else v for n, v in bound.arguments.items()}
        )
        if inspect.iscoroutine(result):
            # On a thread of its own, since this one may be running a loop already.
            with concurrent.futures.ThreadPoolExecutor(1) as thread:
                result = thread.submit(contextvars.copy_context().run, asyncio.run, result).result()
        if not isinstance(result, dict):
            return declared[""](result)
        return {name: declared[name](table) for name, table in result.items()}

    def _inlined(self, bound: inspect.BoundArguments) -> Any:
        """Within another function's trace, its schemas are left for that one to prove."""
        hints = typing.get_type_hints(self.function, include_extras=True)
        for name, given in bound.arguments.items():
            if type(given) is Table:
                subject = f"the argument {name!r} of {self.function.__name__!r}"
                bound.arguments[name] = promised(given, subject, marks_of(hints.get(name))[0])

        def declared(output: str, table: Any) -> Any:
            if type(table) is not Table:
                return table
            schema = _result_schema(output, hints.get("return"))
            return promised(table, f"the {self._result_title(output)}", schema)

        result = self.function(*bound.args, **bound.kwargs)
        if isinstance(result, dict):
            return {name: declared(name, table) for name, table in result.items()}
        return declared("", result)

    def _result_title(self, output: str) -> str:
        return f"{f'table {output!r}' if output else 'result'} of {self.function.__name__!r}"

    @functools.cached_property
    def _parts(self) -> tuple[dict[str, TableCheck], Runner, dict[str, Callable[[Any], Any]]]:
        traced, name = self.traced, self.function.__name__
        checks = {
            parameter: TableCheck(schema, f"The argument {parameter!r} of {name!r}", "argument")
            for parameter, schema in traced.schemas.items()
            if schema
        }
        query = projecting(traced.query, traced.schemas, {})
        results = {o.name: _result_schema(o.name, traced.returns) for o in query.outputs}
        prove(name, traced.claims, traced.schemas, results)
        declared = {n: _result_check(f"The {self._result_title(n)}", s) for n, s in results.items()}
        return checks, Runner(name, None, query, self._options, traced.schemas), declared


def _result_schema(output: str, hint: Any) -> tables.Schema | None:
    if output and hasattr(hint, "__required_keys__"):  # A TypedDict, of `typing` or its backport.
        hint = typing.get_type_hints(hint, include_extras=True).get(output)
    elif output:
        hint = (None, *typing.get_args(hint))[-1]
    return marks_of(hint)[0]


def _result_check(subject: str, schema: tables.Schema | None) -> Callable[[Any], Any]:
    """What holds one table of a result to its schema, and gives it that order and those types."""
    if schema is None:
        return lambda table: table
    check = TableCheck(schema, subject, "result")
    arrange = TableCheck(schema, subject, "argument", known=schema)
    return lambda table: arrange(check(table))


def portable(
    function: Callable[..., Any] | None = None,
    *,
    plugin_allowlist: Allowlist | Iterable[str] | None = None,
) -> Callable[..., Any]:
    """Make a function of `Table`s a node that runs on any engine. Called with frames, it runs.

    Args:
        plugin_allowlist: The third-party engines for direct calls. A `Driver` has its own.
    """
    if function is None:
        return functools.partial(portable, plugin_allowlist=plugin_allowlist)
    held = Portable(function, Options(None, read_allowlist(plugin_allowlist)))

    @functools.wraps(function)
    def run(*args: Any, **kwargs: Any) -> Any:
        return held.call(*args, **kwargs)

    return run


def portable_of(function: object) -> Portable | None:
    """By its closure, which a copy of the function shares and a wrapper around it does not."""
    if not (inspect.isfunction(function) and function.__globals__ is globals()):
        return None
    held: Portable | None = inspect.getclosurevars(function).nonlocals.get("held")
    return held


def trace(function: Callable[..., Any]) -> Query:
    """The query of a function of `Table`s, portable or plain. Raises `GraphError`."""
    return (found.traced if (found := portable_of(function)) else trace_function(function)).query

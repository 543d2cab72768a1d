"""Runs a portable function once, with stand-ins, to get its query."""

import collections.abc as abc
import functools
import inspect
import traceback
import types
import typing
from collections.abc import Callable, Mapping
from typing import Any

from attrs import evolve, frozen

from sdax_hamilton_ir import GraphError, Label, Span, diagnostic, tables
from sdax_hamilton_ir.transforms import PYTHON_TYPES, Input, Parameter, Query

from ..authoring.reading import marks_of
from ..frames import adapter_for
from .places import span_at
from .promises import Claim, adopted, claims_of
from .symbols import Symbol
from .table import Table, query_of
from .watching import call_watched

_LISTS = (list, tuple, set, frozenset, abc.Sequence, abc.Collection, abc.Set)


@frozen
class Traced:
    """`schemas` are those that the function declares or adopts, for each table parameter."""

    query: Query
    schemas: Mapping[str, tables.Schema | None]
    returns: Any
    claims: tuple[Claim, ...]


def trace_function(function: Callable[..., Any]) -> Traced:
    """Raises `GraphError` if the function can't be portable."""
    inner = inspect.unwrap(function)
    first_line = evolve(span_at(inner.__code__, 0, inner.__globals__), column=1, width=0)
    try:
        return _trace(function, first_line)
    except GraphError as error:
        raise GraphError(_placed(found, first_line) for found in error.diagnostics) from None
    except Exception as error:
        span = first_line
        for frame, _ in traceback.walk_tb(error.__traceback__):
            if frame.f_code.co_filename == inner.__code__.co_filename:
                span = span_at(frame.f_code, frame.f_lasti, frame.f_globals)
        message = f"tracing {function.__name__!r} raised {type(error).__name__}: {error}"
        raise _invalid(message, "Use only portable operations on its tables.", span) from error


def _placed(found: Any, first_line: Span) -> Any:
    """A fault of the whole query arises after the function has returned, so point at that."""
    inside = found.code != "query-too-large" or "expression" in found.message
    return found if inside else evolve(found, labels=(Label(first_line, "defined here"),))


def _trace(function: Callable[..., Any], span: Span) -> Traced:
    hints = typing.get_type_hints(function, include_extras=True)
    signature = inspect.signature(function)
    arguments: dict[str, Any] = {}
    schemas, parameters = {}, []
    for name, declared in signature.parameters.items():
        hint = hints.get(name)
        variadic = declared.kind in (declared.VAR_POSITIONAL, declared.VAR_KEYWORD)
        if _is_table(hint) and not variadic:
            schemas[name], arguments[name] = marks_of(hint)[0], Table(Input((), name))
        elif (parameter := _parameter(name, hint, declared.default is None)) and not variadic:
            parameters.append(parameter)
            arguments[name] = Symbol(parameter)
        else:
            raise _invalid(
                f"{function.__name__!r} can't be portable with its parameter {name!r}",
                "Annotate it as a Table; as a bool, int, float, str, date or datetime, "
                "which may be None; or as a list of those.",
                span,
            )
    bound = inspect.BoundArguments(signature, arguments)
    call = functools.partial(function, *bound.args, **bound.kwargs)
    symbols = [arguments[parameter.name] for parameter in parameters]
    result = call_watched(call, symbols) if symbols else call()
    outputs = result if isinstance(result, dict) and "" not in result else {"": result}
    if not (outputs and all(type(k) is str and type(v) is Table for k, v in outputs.items())):
        if inspect.iscoroutine(result):
            result.close()
        message = f"{function.__name__!r} must return a Table, or a dict of them by name"
        raise _invalid(message, "Return what you made from its tables, from a plain def.", span)
    query = query_of(outputs, parameters)
    schemas = {name: s or adopted(outputs, arguments[name]) for name, s in schemas.items()}
    return Traced(query, schemas, hints.get("return"), claims_of(outputs, parameters))


def _invalid(message: str, remedy: str, span: Span) -> GraphError:
    return GraphError([diagnostic("invalid-portable", message, (span, "here"), remedy=remedy)])


def _bare(hint: Any) -> Any:
    return hint.__origin__ if hasattr(hint, "__metadata__") else hint


def _is_table(hint: Any) -> bool:
    cls = _bare(hint)
    return cls is Table or (isinstance(cls, type) and adapter_for(cls) is not None)


def _parameter(name: str, hint: Any, nullable: bool) -> Parameter | None:
    hint = _bare(hint)
    if many := typing.get_origin(hint) in _LISTS:
        hint = _bare(typing.get_args(hint)[0])
    if typing.get_origin(hint) in (typing.Union, types.UnionType):
        members = set(map(_bare, typing.get_args(hint)))
        nullable |= types.NoneType in members
        members -= {types.NoneType, int} if float in members else {types.NoneType}
        hint = members.pop() if len(members) == 1 else None
    if typing.get_origin(hint) is typing.Literal:
        classes = set(map(type, typing.get_args(hint)))
        hint = classes.pop() if len(classes) == 1 else None
    hint = getattr(hint, "__supertype__", hint)
    return Parameter(name, PYTHON_TYPES[hint], nullable, many) if hint in PYTHON_TYPES else None

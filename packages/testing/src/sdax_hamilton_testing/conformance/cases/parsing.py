"""Expressions written as text, since this package can't use a profile's authoring API."""

import ast
import datetime as dt
import functools
import math
from typing import Any

from sdax_hamilton_ir import tables, transforms
from sdax_hamilton_ir.tables import Datum

from ..arrow import SCALARS

_OPERATORS: dict[type, str] = {
    ast.Eq: "eq",
    ast.NotEq: "ne",
    ast.Lt: "lt",
    ast.LtE: "le",
    ast.Gt: "gt",
    ast.GtE: "ge",
    ast.BitAnd: "and",
    ast.BitOr: "or",
    ast.Invert: "not",
    ast.In: "is_in",
    ast.Add: "add",
    ast.Sub: "subtract",
    ast.Mult: "multiply",
    ast.USub: "negate",
    ast.Div: "divide",
    ast.FloorDiv: "floor_divide",
    ast.Mod: "modulo",
    ast.Pow: "power",
}
_TYPES = {str(type): type for type in SCALARS}
_NUMBERS = {"inf": math.inf, "nan": math.nan}
_MAKERS: dict[str, Any] = {
    "date": dt.date.fromisoformat,
    "datetime": dt.datetime.fromisoformat,
    "Timestamp": tables.Timestamp,
    "Decimal": tables.Decimal,
}


@functools.lru_cache(maxsize=4096)
def expression(text: str) -> transforms.Expression:
    """Python's syntax with the IR's function names. `given.x` is a parameter.

    A name or `col('name')` is a column. Equal parts become one term.

    >>> [type(term).__name__ for term in expression("cast(a * a, Int8) > given.least").terms]
    ['ColumnRef', 'Apply', 'Apply', 'ParameterRef', 'Apply']
    """
    places: dict[transforms.Term, int] = {}
    _place(ast.parse(text, mode="eval").body, places)
    return transforms.Expression(tuple(places))


def _place(node: ast.expr, places: dict[transforms.Term, int]) -> int:
    term = _leaf(node)
    if term is None:
        function, arguments = _application(node)
        to = _constant(arguments.pop()) if function == "cast" else None
        term = transforms.Apply(function, tuple([_place(a, places) for a in arguments]), to)
    return places.setdefault(term, len(places))


def _application(node: ast.expr) -> tuple[str, list[ast.expr]]:
    match node:
        case ast.Call(ast.Name(function), arguments):
            return function, list(arguments)
        case ast.BinOp(left, op, right) | ast.Compare(left, [op], [right]):
            return _OPERATORS[type(op)], [left, right]
        case ast.UnaryOp(sign, operand):
            return _OPERATORS[type(sign)], [operand]
    raise SyntaxError(f"{ast.unparse(node)} is not in the notation")


def _leaf(node: ast.expr) -> transforms.Term | None:
    match node:
        case ast.Constant(None):
            return transforms.Literal()
        case ast.Attribute(_, name):
            return transforms.ParameterRef(name)
        case ast.Call(ast.Name("col"), [argument]):
            return transforms.ColumnRef(_constant(argument))
        case ast.Name(name) if name not in _NUMBERS:
            return transforms.ColumnRef(name)
        case ast.List(items):
            return transforms.Literals(tuple(Datum.of(_constant(item)) for item in items))
    value = _constant(node)
    return None if value is None else transforms.Literal(Datum.of(value))


def _constant(node: ast.expr) -> Any:
    match node:
        case ast.Constant(value):
            return value
        case ast.Name(name):
            return (_NUMBERS | _TYPES).get(name)
        case ast.UnaryOp(ast.USub(), operand) if (number := _constant(operand)) is not None:
            return -number
        case ast.Call(ast.Name(maker), arguments) if maker in _MAKERS:
            return _MAKERS[maker](*map(_constant, arguments))
    return None

"""From a `TableSchema` class to the IR's `Schema`."""

import collections
import decimal
import inspect
import sys
import types
import typing
import weakref
import zoneinfo
from collections.abc import Iterator
from typing import Any

from attrs import frozen

from sdax_hamilton_ir import Diagnostic, Span, diagnostic, qualified_name, raise_if_any, tables
from sdax_hamilton_ir.transforms import check_predicate

from .column_types import PLAIN
from .constraints import constraints_of
from .declarations import ColumnOf, RowCheck, Source, TableField, TableSchema
from .spans import spans_of

_known: weakref.WeakKeyDictionary[type, tables.Schema] = weakref.WeakKeyDictionary()


@frozen
class _Declared:
    """One annotation in the body of `owner`."""

    owner: type[TableSchema]
    attribute: str
    annotation: Any
    span: Span | None

    def unwrap(self) -> tuple[Any, bool, list[object]]:
        alone = types.SimpleNamespace(__annotations__={"field": self.annotation})
        module = getattr(sys.modules.get(self.owner.__module__), "__dict__", {})
        hints = typing.get_type_hints(alone, module, self.owner.__neighbours__, include_extras=True)
        return _unwrap(hints["field"])


def is_schema(thing: object) -> typing.TypeGuard[type[TableSchema]]:
    return isinstance(thing, type) and issubclass(thing, TableSchema)


def marks_of(annotation: Any) -> tuple[tables.Schema | None, tables.Scan | None]:
    """The schema and the source that an `Annotated` gives a frame."""
    extras = getattr(annotation, "__metadata__", ())
    source = next((extra for extra in reversed(extras) if isinstance(extra, Source)), None)
    classes = [*filter(is_schema, extras)]
    if source and source.projection_schema:
        classes.append(source.projection_schema)
    return schema_of(classes[-1]) if classes else None, source.scan if source else None


def schema_of(cls: type[TableSchema]) -> tables.Schema:
    """The IR's terms for a schema. Raises `GraphError` with every field that is faulty."""
    if cls not in _known:
        _known[cls] = _read(cls)
    return _known[cls]


def _read(cls: type[TableSchema]) -> tables.Schema:
    columns, faults = [], []
    for declared in _fields(cls):
        try:
            columns.append(_column(declared, (cls,)))
        except Exception as error:  # Evaluating a postponed annotation can raise anything.
            faults.append(_fault(cls, declared.attribute, declared.span, str(error)))
    counts = collections.Counter(column.name for column in columns)
    faults += (
        _fault(cls, column.name, column.span, "another field has the same column name")
        for column in columns
        if counts[column.name] > 1
    )
    raise_if_any(faults)
    bases = tuple(map(qualified_name, _ancestry(cls)[1:]))
    doc = next((base.__doc__ for base in _ancestry(cls) if base.__doc__), "")
    span, _ = spans_of(cls)
    named = {name: item for owner in reversed(_ancestry(cls)) for name, item in vars(owner).items()}
    checks = (tables.RowCheck(n, c.predicate) for n, c in named.items() if isinstance(c, RowCheck))
    schema = tables.Schema(
        qualified_name(cls), tuple(columns), inspect.cleandoc(doc), bases, span, tuple(checks)
    )
    raise_if_any(f for check in schema.checks for f in check_predicate(check.predicate, schema))
    return schema


def _fault(cls: type, name: str, span: Span | None, problem: str) -> Diagnostic:
    return diagnostic(
        "invalid-schema",
        f"the field {name!r} of {cls.__name__} is faulty: {problem}",
        (span, "declared here"),
        remedy="Write it as `name: Type`, or as `name: Annotated[Type, TableField(...)]`.",
    )


def _ancestry(cls: type[TableSchema]) -> list[type[TableSchema]]:
    return [base for base in cls.__mro__ if is_schema(base) and base is not TableSchema]


def _fields(cls: type[TableSchema]) -> Iterator[_Declared]:
    fields = {}
    for owner in reversed(_ancestry(cls)):
        whole, spans = spans_of(owner)
        for attribute, annotation in inspect.get_annotations(owner).items():
            if not str(annotation).removeprefix("typing.").startswith("ClassVar"):
                span = spans.get(attribute, whole)
                fields[attribute] = _Declared(owner, attribute, annotation, span)
    return iter(fields.values())


def _column(declared: _Declared, enclosing: tuple[type, ...]) -> tables.Column:
    if declared.attribute in vars(declared.owner):
        raise ValueError("a field can't have a value")
    bare, nullable, extras = declared.unwrap()
    kind, fields = _type(bare, extras, enclosing), _table_fields(extras)
    return tables.Column(
        _name(declared.attribute, fields),
        kind,
        nullable,
        tuple(found for field in fields for found in constraints_of(field, kind)),
        next((inspect.cleandoc(field.doc) for field in reversed(fields) if field.doc), ""),
        tuple(_lineage(column) for field in fields for column in field.lineage),
        declared.span,
    )


def _table_fields(extras: list[object]) -> list[TableField]:
    return [extra for extra in extras if isinstance(extra, TableField)]


def _name(attribute: str, fields: list[TableField]) -> str:
    return next((field.name for field in reversed(fields) if field.name is not None), attribute)


def _lineage(column: ColumnOf) -> tables.Lineage:
    names = {
        declared.attribute: _name(declared.attribute, _table_fields(declared.unwrap()[2]))
        for declared in _fields(column.schema)
    }
    name = column.name if column.name in names.values() else names.get(column.name, column.name)
    return tables.Lineage(qualified_name(column.schema), name, tuple(names.values()))


def _unwrap(annotation: Any) -> tuple[Any, bool, list[object]]:
    """The type inside any `Annotated` and `| None`, whether it is nullable, and its metadata."""
    nullable = False
    extras: list[object] = []
    while True:
        origin, args = typing.get_origin(annotation), typing.get_args(annotation)
        if origin is typing.Annotated:
            annotation, extras = args[0], [*args[1:], *extras]
        elif type(annotation).__name__ == "TypeAliasType":
            annotation = annotation.__value__
        elif origin in (typing.Union, types.UnionType):
            annotation, *others = (arg for arg in args if arg is not types.NoneType)
            if others:
                raise ValueError("a column has one type, and only None can be joined to it")
            nullable = True
        else:
            return annotation, nullable or annotation is Any, extras


def _type(bare: Any, extras: list[object], enclosing: tuple[type, ...]) -> tables.ColumnType:
    if stated := [extra for extra in extras if isinstance(extra, tables.ColumnType)]:
        return _valid(stated[-1])
    if bare is Any:
        return tables.ANY
    if bare in PLAIN:
        return PLAIN[bare]
    if is_schema(bare):
        return _struct(bare, enclosing)
    match typing.get_origin(bare), typing.get_args(bare):
        case origin, (item,) if origin is list:
            return tables.List(*_inner(item, enclosing))
        case origin, (key, value) if origin is dict:
            return tables.Map(_inner(key, enclosing)[0], *_inner(value, enclosing))
    if bare is decimal.Decimal:
        raise ValueError("a decimal needs its digits, as in Annotated[Decimal, Decimal128(10, 2)]")
    raise ValueError(f"{getattr(bare, '__name__', bare)} is not a column type")


def _valid(kind: tables.ColumnType) -> tables.ColumnType:
    match kind:
        case tables.Timestamp(zone=str(zone)) if not zone.startswith(("UTC", "+", "-")):
            zoneinfo.ZoneInfo(zone)
        case tables.Decimal(precision, scale):
            if not 0 <= scale <= precision <= tables.MAX_PRECISION or not precision:
                raise ValueError("a decimal has 1 to 38 digits, and a scale from 0 to that many")
    return kind


def _inner(annotation: Any, enclosing: tuple[type, ...]) -> tuple[tables.ColumnType, bool]:
    bare, nullable, extras = _unwrap(annotation)
    kind = _type(bare, extras, enclosing)
    if any(constraints_of(field, kind) for field in _table_fields(extras)):
        raise ValueError("constraints apply to whole columns, not inside a list or a map")
    return kind, nullable


def _struct(cls: type[TableSchema], enclosing: tuple[type, ...]) -> tables.Struct:
    if cls in enclosing:
        raise ValueError(f"{cls.__name__} contains itself")
    columns = [_column(declared, (*enclosing, cls)) for declared in _fields(cls)]
    if any(column.constraints for column in columns):
        raise ValueError("constraints apply to whole columns, not inside a struct")
    return tables.Struct(tuple(tables.Member(c.name, c.type, c.nullable) for c in columns))

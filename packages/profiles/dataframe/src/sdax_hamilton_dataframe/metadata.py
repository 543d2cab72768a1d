"""A table's schema and docs, as stored in a Parquet file's metadata.

The format is JSON of its own, apart from the IR's, so that either can change without the other.
"""

import json
import os
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq
from attrs import evolve

from sdax_hamilton_ir import FormatError, tables
from sdax_hamilton_ir.transforms import Apply, ColumnRef, Literal, Literals, ParameterRef, Term

from .arrow_types import from_arrow

KEY = "sdax_hamilton.schema"
FORMAT_VERSION = 1


def stored_schema(path: str | os.PathLike[str]) -> tables.Schema:
    """The schema of a Parquet file, with the docs, constraints and lineage that were saved in it.

    If none were, the schema has no name, and just the columns that the footer lists.

    Raises:
        OSError: If the file can't be opened.
        FormatError: If it is not Parquet, or its metadata is malformed or from a newer release.
    """
    name = os.path.expanduser(path)
    with open(name, "rb") as file:
        try:
            footer = pq.ParquetFile(file)
            layout, text = footer.schema_arrow, (footer.metadata.metadata or {}).get(KEY.encode())
        except (OSError, pa.ArrowException) as error:
            raise FormatError(f"{name!r} can't be read as Parquet: {error}") from None
    found = tuple(tables.Column(f.name, from_arrow(f.type), f.nullable) for f in layout)
    if text is None:
        return tables.Schema("", found)
    try:
        data = json.loads(text)
        if (version := data["version"]) == FORMAT_VERSION:
            return _still_true(_read_schema(data), found)
    except (ArithmeticError, KeyError, RecursionError, TypeError, ValueError) as error:
        raise FormatError(f"The schema stored in {name!r} is malformed: {error!r}") from None
    raise FormatError(
        f"The schema stored in {name!r} has format version {version!r:.20}, and this release reads "
        f"{FORMAT_VERSION}. If a newer release wrote it, upgrade sdax-hamilton-dataframe."
    )


def _still_true(saved: tables.Schema, found: tuple[tables.Column, ...]) -> tables.Schema:
    """Other programs carry metadata over as they add, drop and cast columns."""
    columns = (
        saved[c.name] if c.name in saved and _same_type(c.type, saved[c.name].type) else c
        for c in found
    )
    schema = evolve(saved, columns=tuple(columns))
    kept = {column.name for column in schema.columns if column is saved.by_name.get(column.name)}
    return evolve(schema, checks=tuple(c for c in saved.checks if kept >= {*c.predicate.columns}))


def _same_type(found: tables.ColumnType, saved: tables.ColumnType) -> bool:
    # Writers differ in how they store nested types, and none stores a unit of seconds.
    if isinstance(saved, tables.List | tables.Map | tables.Struct):
        return isinstance(found, tables.List | tables.Map | tables.Struct)
    in_seconds = getattr(saved, "unit", None) == "s"
    return tables.widens(saved, found) if in_seconds else saved in (found, tables.ANY)


def encode(schema: tables.Schema) -> str:
    columns = [
        {
            "name": column.name,
            "type": _write_type(column.type),
            "nullable": column.nullable,
            "doc": column.doc,
            "constraints": [
                {"check": c.check, "operands": [[d.type, d.text] for d in c.operands]}
                for c in column.constraints
            ],
            "lineage": [{"schema": one.schema, "column": one.column} for one in column.lineage],
        }
        for column in schema.columns
    ]
    about = {"name": schema.name, "doc": schema.doc, "bases": schema.bases}
    checks = [
        {"name": check.name, "terms": [*map(_write_term, check.predicate.terms)]}
        for check in schema.checks
    ]
    return json.dumps({"version": FORMAT_VERSION, **about, "columns": columns, "checks": checks})


def _write_term(term: Term) -> Any:
    match term:
        case ColumnRef(name):
            return ["column", name]
        case ParameterRef(name):
            return ["parameter", name]
        case Literal(value):
            return ["literal", value and [value.type, value.text]]
        case Literals(values):
            return ["literals", *([value.type, value.text] for value in values)]
        case Apply(function, arguments, to):
            return ["apply", function, arguments, to and _write_type(to)]


def _read_term(data: Any) -> Term:
    match data:
        case ["column", str(name)]:
            return ColumnRef(name)
        case ["parameter", str(name)]:
            return ParameterRef(name)
        case ["literal", value]:
            return Literal(value and tables.Datum(*value))
        case ["literals", *values]:
            return Literals(tuple(tables.Datum(*value) for value in values))
        case ["apply", str(function), [*places], to]:
            return Apply(function, tuple(places), to and _read_type(to))
    raise ValueError("unknown term")


def _write_type(type: tables.ColumnType) -> Any:
    match type:
        case tables.Timestamp(unit, zone):
            return ["timestamp", unit, zone]
        case tables.Duration(unit):
            return ["duration", unit]
        case tables.Decimal(precision, scale):
            return ["decimal", precision, scale]
        case tables.List(item, nullable):
            return ["list", _write_type(item), nullable]
        case tables.Map(key, value, nullable):
            return ["map", _write_type(key), _write_type(value), nullable]
        case tables.Struct(members):
            return ["struct", *([m.name, _write_type(m.type), m.nullable] for m in members)]
    return str(type)


def _read_schema(data: Any) -> tables.Schema:
    columns = (
        tables.Column(
            _text(column["name"]),
            _read_type(column["type"]),
            bool(column["nullable"]),
            tuple(
                tables.Constraint(c["check"], tuple(tables.Datum(*pair) for pair in c["operands"]))
                for c in column["constraints"]
            ),
            _text(column["doc"]),
            tuple(
                tables.Lineage(_text(x["schema"]), _text(x["column"])) for x in column["lineage"]
            ),
        )
        for column in data["columns"]
    )
    bases = tuple(map(_text, data["bases"]))
    checks = tuple(
        tables.RowCheck(_text(c["name"]), tables.Expression(tuple(map(_read_term, c["terms"]))))
        for c in data.get("checks", ())
    )
    name, doc = _text(data["name"]), _text(data["doc"])
    return tables.Schema(name, tuple(columns), doc, bases, checks=checks)


def _text(value: object) -> str:
    if not isinstance(value, str):
        raise TypeError(f"expected text, got {type(value).__name__}")
    return value


def _read_type(data: Any) -> tables.ColumnType:
    match data:
        case str():
            return tables.Scalar(data)
        case ["timestamp", str(unit), str() | None as zone]:
            return tables.Timestamp(unit, zone)
        case ["duration", str(unit)]:
            return tables.Duration(unit)
        case ["decimal", int(precision), int(scale)]:
            return tables.Decimal(precision, scale)
        case ["list", item, bool(nullable)]:
            return tables.List(_read_type(item), nullable)
        case ["map", key, value, bool(nullable)]:
            return tables.Map(_read_type(key), _read_type(value), nullable)
        case ["struct", *members]:
            read = (tables.Member(_text(n), _read_type(t), bool(null)) for n, t, null in members)
            return tables.Struct(tuple(read))
    raise ValueError("unknown column type")

"""Expressions as SQL, with DuckDB's meanings corrected to the portable ones."""

from collections.abc import Callable

from sdax_hamilton_ir import tables
from sdax_hamilton_ir.transforms import typed

TYPES: dict[tables.ColumnType, str] = {
    tables.UINT8: "UTINYINT",
    tables.UINT16: "USMALLINT",
    tables.UINT32: "UINTEGER",
    tables.UINT64: "UBIGINT",
    tables.INT8: "TINYINT",
    tables.INT16: "SMALLINT",
    tables.INT32: "INTEGER",
    tables.INT64: "BIGINT",
    tables.FLOAT32: "FLOAT",
    tables.FLOAT64: "DOUBLE",
    tables.BOOL: "BOOLEAN",
    tables.STRING: "VARCHAR",
    tables.BINARY: "BLOB",
    tables.DATE: "DATE",
    tables.Timestamp(): "TIMESTAMP",
    **{tables.Decimal(p, s): f"DECIMAL({p}, {s})" for p in range(1, 39) for s in range(p + 1)},
}

# Floats from here up have no fraction, so adding this rounds a smaller one, half to even.
_WHOLE = f"{2**52}::DOUBLE"
_SCALED = "abs({0}) * pow(10, {1})"

_VARIADIC = ("coalesce", "least", "greatest")
_TEMPLATES = {
    **{name: name + "({0})" for name in ("abs", "floor", "ceil", "length")},
    **{name: name + "({0})" for name in ("year", "month", "day", "hour", "minute", "second")},
    **{name: name + "({0}, {1})" for name in ("contains", "starts_with", "ends_with")},
    "eq": "{0} = {1}",
    "ne": "{0} <> {1}",
    "lt": "{0} < {1}",
    "le": "{0} <= {1}",
    "gt": "{0} > {1}",
    "ge": "{0} >= {1}",
    "eq_missing": "{0} IS NOT DISTINCT FROM {1}",
    "and": "{0} AND {1}",
    "or": "{0} OR {1}",
    "not": "NOT {0}",
    "is_null": "{0} IS NULL",
    "is_in": "CASE WHEN {0} IS NOT NULL THEN list_contains({1}, {0}) END",
    "when": "CASE WHEN {0} THEN {1} ELSE {2} END",
    "null_if": "nullif({0}, {1})",
    "add": "{0} + {1}",
    "subtract": "{0} - {1}",
    "multiply": "{0} * {1}",
    "negate": "-{0}",
    "divide": "{0} / nullif({1}, 0)",
    "floor_divide": "floor({0} / nullif({1}, 0))",
    "modulo": "{0} - {1} * floor({0} / nullif({1}, 0))",
    "power": "CASE WHEN NOT ({0} = 0 AND {1} < 0) THEN pow({0}, {1}) END",
    "sqrt": "CASE WHEN {0} >= 0 THEN sqrt({0}) END",
    "round": f"CASE WHEN {_SCALED} < {_WHOLE} "
    f"THEN sign({{0}}) * ({_SCALED} + {_WHOLE} - {_WHOLE}) / pow(10, {{1}}) ELSE {{0}} END",
    "ordinal_day": "dayofyear({0})",
    "weekday": "isodow({0})",
    "replace": "replace({0}, {1}, {2})",
    "cast": "{0}",
    "format": "{0}",
}
# DuckDB's integer division rounds towards zero, and its 128 bits keep each part from overflowing.
_REMAINDER = "({0}::HUGEINT % nullif({1}, 0) + {1}) % nullif({1}, 0)"
_FOR_INTEGERS = {
    "modulo": _REMAINDER,
    "floor_divide": f"({{0}} - {_REMAINDER}) // nullif({{1}}, 0)",
}
_SYNTAX: dict[tables.ColumnType, str] = {
    tables.FLOAT64: r"[+-]?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][+-]?[0-9]+)?",
    tables.DATE: r"([1-9]\d\d\d|0[1-9]\d\d|00[1-9]\d|000[1-9])-\d\d-\d\d",
}


def to_sql(
    root: typed.Value, leaf: Callable[[typed.Column | typed.Constant | typed.Parameter], str]
) -> str:
    """`leaf` spells each column, constant and parameter."""

    def spell(value: typed.Value, arguments: list[str]) -> str:
        if isinstance(value, typed.Call):
            return exactly(_template(value).format(*arguments), value.type)
        return leaf(value)

    return typed.fold(root, spell)


def exactly(sql: str, type: tables.ColumnType) -> str:
    """`sql` as a value of `type`, which fails if it overflows and is null in place of NaN."""
    cast = f"({sql})::{TYPES[type]}"
    # Unlike nullif, this reads its argument once, which keeps nested arithmetic small.
    return f"list_filter([{cast}], lambda x: NOT isnan(x))[1]" if type in tables.FLOATS else cast


def unfolded_size(root: typed.Value) -> int:
    """How many terms the SQL has. It repeats shared values, so this can grow exponentially."""

    def size(value: typed.Value, sizes: list[int]) -> int:
        template = _template(value) if isinstance(value, typed.Call) else ""
        return 1 + sum(template.count(f"{{{place}}}") * n for place, n in enumerate(sizes))

    return typed.fold(root, size)


def _template(call: typed.Call) -> str:
    function, places = call.function, [f"{{{place}}}" for place in range(len(call.arguments))]
    if function in _VARIADIC:
        return f"{function}({', '.join(places)})"
    if function == "concat":
        return " || ".join(places)
    if function == "substring":
        rest = "CASE WHEN {1} < 0 THEN right({0}, -{1}) ELSE substring({0}, {1} + 1) END"
        return f"left({rest}, {{2}})" if places[2:] else rest
    if function == "parse":
        # DuckDB forgives more than the semantics do, so other text is swapped for some it can't.
        syntax = _SYNTAX.get(call.type, "[+-]?[0-9]+")
        return f"CASE WHEN NOT regexp_full_match({{0}}, '{syntax}') THEN '?' ELSE {{0}} END"
    first = call.arguments[0].type
    if isinstance(first, tables.Decimal) and function in ("add", "subtract", "multiply"):
        # DuckDB would keep the result of two short decimals to 18 digits.
        return _TEMPLATES[function].replace("{0}", f"{{0}}::DECIMAL(38, {first.scale})")
    if call.type in tables.INTEGERS:
        if call.arguments[0].type in tables.FLOATS:
            return "trunc({0})"
        if function in _FOR_INTEGERS:
            return _FOR_INTEGERS[function]
    return _TEMPLATES.get(function, "")

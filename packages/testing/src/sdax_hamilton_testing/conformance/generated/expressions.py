"""Random values and well-typed expressions."""

import datetime as dt
import math
import re
from collections.abc import Callable, Collection, Mapping
from typing import Any

from hypothesis import strategies as st

from sdax_hamilton_ir import tables, transforms
from sdax_hamilton_ir.tables import BOOL, DATE, FLOAT32, FLOAT64, INT64, STRING, ColumnType

from ..cases.notation import each
from ..cases.texts import CASED, SYNTAX, WORDS

MOMENT = tables.Timestamp()
_SIGNED = (tables.INT8, tables.INT16, tables.INT32, INT64)
_ODD_FLOATS = [0.0, -0.0, 0.5, 1.0, -1.0, 2.5, -3.0, math.inf, -math.inf, math.nan]

VALUES: dict[ColumnType, st.SearchStrategy[Any]] = {
    **{
        type: st.integers(-3, 3)
        | st.sampled_from([1, 2, 3, 10, -10, *tables.INTEGERS[type]])
        | st.integers(*tables.INTEGERS[type])
        for type in reversed(_SIGNED)
    },
    FLOAT64: st.sampled_from(_ODD_FLOATS) | st.floats(-1000, 1000) | st.floats(),
    FLOAT32: st.sampled_from(_ODD_FLOATS) | st.floats(width=32),
    BOOL: st.booleans(),
    STRING: st.sampled_from([*WORDS[1:], *CASED, *SYNTAX, "-7", "1e3", "2024-02-29"])
    | st.text("ab \u03a3\xdf\U0001f600", max_size=5),
    DATE: st.dates(dt.date(1969, 12, 30), dt.date(1970, 1, 2)) | st.dates(),
    MOMENT: st.sampled_from([dt.datetime(1970, 1, 1), dt.datetime.max]) | st.datetimes(),
}
"""For each type that every engine has. Few enough to collide, with the extremes among them."""

# Types that have a common type share a family, which is named for that of its literals.
FAMILIES: dict[ColumnType, str] = {
    **dict.fromkeys(_SIGNED, "int"),
    **dict.fromkeys((FLOAT32, FLOAT64), "float"),
    BOOL: "bool",
    STRING: "str",
    DATE: "date",
    MOMENT: "time",
}
_LITERAL_TYPES = {family: type for type, family in FAMILIES.items()}
_CHOICES = "coalesce(<{0}>, <{0}>); null_if(<{0}>, <{0}>); when(<bool>, <{0}>, <{0}>);"
_CHOICES += "least(<{0}>, <{0}>); greatest(<{0}>, <{0}>, <{0}>); when(<bool>, <{0}>, None)"
_ARITHMETIC = ["+", "-", "*", "//", "%"]
_FORMS = {
    "int": each("(<int> {} <int>)", _ARITHMETIC)
    + each("(-<int>); abs(<int>); floor(<int>); length(<str>); cast(<str>, Int64)")
    + each("cast(<{}>, {})", ["int", "float", "bool"], [tables.INT32, INT64])
    + each("{}(<date>)", transforms.DATE_PARTS)
    + each("{}(<time>)", [*transforms.DATE_PARTS, *transforms.TIME_PARTS]),
    "float": each("(<float> {0} <number>); (<int> {0} <float>)", _ARITHMETIC)
    + each("(<number> / <number>); (-<float>); sqrt(<number>); round(<float>, <places>)")
    + each("{}(<float>)", ["abs", "floor", "ceil"])
    + each("cast(<number>, Float32); cast(<number>, Float64); cast(<str>, Float64)")
    + each("coalesce(<int>, <float>); least(<float>, <int>)"),
    "bool": each("(<bool> & <bool>); (<bool> | <bool>); (~<bool>); cast(<number>, Bool)") * 3
    + each("(<number> {} <number>)", ["==", "!=", "<", "<=", ">", ">="])
    + each("(<{0}> <= <{0}>); eq_missing(<{0}>, <{0}>)", _LITERAL_TYPES)
    + each("is_null(<{0}>); (~is_null(<{0}>)); (<{0}> in <list_{0}>)", _LITERAL_TYPES)
    + each("{}(<str>, <needle>)", ["contains", "starts_with", "ends_with"]),
    "str": each("lower(<str>); upper(<str>); concat(<str>, <str>); substring(<str>, <offset>)")
    + each("substring(<str>, <offset>, <places>); replace(<str>, <needle>, <needle>)")
    + each("cast(<{}>, String)", ["int", "bool", "date"]),
    "date": each("cast(<time>, Date); cast(<str>, Date)"),
    "time": ["cast(<date>, Timestamp())"],
}


class Expressions:
    """Draws expressions that need only the `functions` given, and notes their parameters."""

    def __init__(self, draw: Callable[[Any], Any], functions: Collection[str]) -> None:
        self._draw = draw
        self._unclaimed = transforms.FUNCTIONS - set(functions)
        self.parameters: dict[str, tuple[ColumnType, Any]] = {}

    def of(self, family: str, columns: Mapping[str, ColumnType], depth: int) -> str:
        """`family` may also be `number`, or the name of a slot that takes only literals."""
        draw = self._draw
        if family == "number":
            family = draw(st.sampled_from(["int", "float"]))
        if family not in _FORMS:
            return self._fixed(family)
        if depth and draw(st.integers(0, 3)):
            return self.operation(family, columns, depth)
        names = [name for name, type in columns.items() if FAMILIES[type] == family]
        if names and draw(st.integers(0, 4)) < 4:
            return str(draw(st.sampled_from(names)))
        type = _LITERAL_TYPES[family]
        if draw(st.booleans()):
            return self._parameter(type, draw(VALUES[type] | st.none()))
        return _literal(draw(VALUES[type]))

    def operation(self, family: str, columns: Mapping[str, ColumnType], depth: int) -> str:
        forms = [f for f in _FORMS[family] + each(_CHOICES, [family]) if self.allows(f, family)]
        form = self._draw(st.sampled_from(forms))
        return re.sub(r"<(\w+)>", lambda slot: self.of(slot[1], columns, depth - 1), form)

    def allows(self, form: str, family: str = "") -> bool:
        function = form.partition("(")[0]
        if function == "cast":
            function = "parse" if "<str>" in form else "format" if family == "str" else function
        return function not in self._unclaimed

    def _fixed(self, slot: str) -> str:
        draw = self._draw
        if slot in ("places", "offset"):
            return str(draw(st.integers(-4 * (slot == "offset"), 4)))
        type: ColumnType
        if slot == "needle":
            type, value = STRING, draw(VALUES[STRING].filter(bool))
        else:
            type = _LITERAL_TYPES[slot.removeprefix("list_")]
            value = draw(st.lists(VALUES[type], max_size=3))
        return self._parameter(type, value) if draw(st.booleans()) else _literal(value)

    def _parameter(self, type: ColumnType, value: Any) -> str:
        name = f"p{len(self.parameters)}"
        self.parameters[name] = (type, value)
        return f"given.{name}"


def _literal(value: Any) -> str:
    if isinstance(value, list):
        return f"[{', '.join(map(_literal, value))}]"
    return f"{type(value).__name__}('{value}')" if isinstance(value, dt.date) else repr(value)

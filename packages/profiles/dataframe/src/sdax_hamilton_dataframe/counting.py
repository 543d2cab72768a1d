"""Counts the rows of an Arrow column that break a rule. All local engines check through this."""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from sdax_hamilton_ir import tables

from .arrow_types import to_arrow, to_scalar
from .rules import Lossless, NoNulls, NoNullsInside, Rule

Counter = Callable[[Any], int]
_Flags = Callable[[Any, tables.ColumnType, bool], Any]

_COMPARISONS = {
    "ge": pc.greater_equal,
    "gt": pc.greater,
    "le": pc.less_equal,
    "lt": pc.less,
    "ne": pc.not_equal,
}
_DENSE = 8  # Up to this many slots a row, a table of flags beats sorting.


def counter(rule: Rule) -> Counter:
    """A function from an Arrow array or chunked array to how many of its rows break `rule`."""
    kind = rule.column.type
    match rule.test:
        case NoNulls():
            return _nulls
        case NoNullsInside():
            return functools.partial(_count_deeply, kind, _forbidden_nulls)
        case Lossless(target):
            return functools.partial(_count_deeply, target, _lost)
        case tables.Constraint("unique"):
            return _repeats
        case tables.Constraint() as constraint:
            return functools.partial(_count_failing, to_arrow(kind), _test(constraint, kind))
    raise TypeError("A row check needs the whole frame.")


def _test(constraint: tables.Constraint, kind: tables.ColumnType) -> Callable[[Any], Any]:
    """A function that gives true for each good value, and false for each bad one."""
    if constraint.check == "pattern":
        whole = pc.MatchSubstringOptions(f"^(?:{constraint.values[0]})$")
        return lambda values: pc.match_substring_regex(values, options=whole)
    operands = [to_scalar(value, kind) for value in constraint.values]
    if constraint.check != "isin":
        compare = _COMPARISONS[constraint.check]
        return lambda values: compare(values, operands[0])
    choices = [*(operand.as_py() for operand in operands), None]
    if kind in tables.FLOATS and 0 in choices:
        choices += [0.0, -0.0]  # Arrow looks floats up by their bits.
    allowed = pc.SetLookupOptions(pa.array(choices, to_arrow(kind)))
    return lambda values: pc.is_in(values, options=allowed)


def _chunks(values: Any) -> list[Any]:
    return values.chunks if isinstance(values, pa.ChunkedArray) else [values]


def _decoded(values: Any) -> Any:
    if pa.types.is_dictionary(values.type):
        values = values.cast(pa.dictionary(values.type.index_type, _plain(values.type.value_type)))
        return values.cast(values.type.value_type)
    return values if (plain := _plain(values.type)) == values.type else values.cast(plain)


def _plain(type: Any) -> Any:
    """Few of Arrow's kernels take views."""
    if pa.types.is_string_view(type):
        return pa.large_string()
    return pa.large_binary() if pa.types.is_binary_view(type) else type


def _nulls(values: Any) -> int:
    encoded = pa.types.is_dictionary(values.type)
    if encoded and any(chunk.dictionary.null_count for chunk in _chunks(values)):
        values = _decoded(values)
    return int(values.null_count)


def _count_failing(type: Any, test: Callable[[Any], Any], values: Any) -> int:
    if pa.types.is_dictionary(values.type):
        if not any(_count_failing(type, test, chunk.dictionary) for chunk in _chunks(values)):
            return 0
        values = _decoded(values)
    if values.type != type:
        values = values.cast(type, safe=False)  # Another rule tests whether that loses anything.
    return sum(chunk.false_count for chunk in _chunks(test(values)))


def _repeats(values: Any) -> int:
    """How many rows share their value with another."""
    values = _decoded(values)
    if values.null_count:
        values = values.drop_null()
    if len(values) < 2:
        return 0
    if pa.types.is_integer(values.type) or pa.types.is_timestamp(values.type):
        if are_distinct(np.asarray(values)):
            return 0
    elif pa.types.is_floating(values.type):
        values = pc.add(values, 0.0)  # Makes -0.0 into 0.0.
        if are_distinct(np.asarray(values).view(f"i{values.type.byte_width}")):
            return 0
    counts = np.asarray(pc.value_counts(values).field("counts"))
    return int(counts[counts > 1].sum())


def are_distinct(numbers: Any) -> bool:
    """Are these integers or times all different? Each way here is several times hashing's speed."""
    if numbers.dtype.kind == "M":
        numbers = numbers.view("i8")
    if len(numbers) < 2 or (numbers[1:] > numbers[:-1]).all():
        return True
    least, greatest = int(numbers.min()), int(numbers.max())
    if greatest - least >= _DENSE * len(numbers) or numbers.itemsize < 4:
        ordered = np.sort(numbers)
        return not (ordered[1:] == ordered[:-1]).any()
    seen = np.zeros(greatest - least + 1, bool)
    seen[numbers - least if least else numbers] = True
    return int(np.count_nonzero(seen)) == len(numbers)


def _count_deeply(kind: tables.ColumnType, flags: _Flags, values: Any) -> int:
    return sum(int(_rows(chunk, kind, True, flags).sum()) for chunk in _chunks(values))


def _rows(values: Any, kind: tables.ColumnType, nullable: bool, flags: _Flags) -> Any:
    """For each row, whether `flags` marks it or anything in it."""
    values = _decoded(values)
    marked = np.zeros(len(values), bool) | flags(values, kind, nullable)
    if values.null_count == len(values):
        return marked
    if isinstance(kind, tables.Map):
        entry = (tables.Member("key", kind.key), tables.Member("value", kind.value, kind.nullable))
        kind = tables.List(tables.Struct(entry))
        if pa.types.is_map(values.type):
            values = values.cast(
                pa.list_(pa.struct([values.type.key_field, values.type.item_field]))
            )
    present = np.flatnonzero(np.asarray(values.is_valid()))
    if isinstance(kind, tables.List):
        values = values.drop_null()
        owners = np.repeat(present, np.asarray(pc.list_value_length(values)))
        marked[owners[_rows(values.flatten(), kind.item, kind.nullable, flags)]] = True
    elif isinstance(kind, tables.Struct):
        for member, inner in zip(kind.members, values.flatten(), strict=True):
            marked[present] |= _rows(inner, member.type, member.nullable, flags)[present]
    return marked


def _forbidden_nulls(values: Any, kind: tables.ColumnType, nullable: bool) -> Any:
    return False if nullable else np.asarray(values.is_null())


def _lost(values: Any, kind: tables.ColumnType, nullable: bool) -> Any:
    """Only times and floats have casts that can lose something."""
    floats = pa.types.is_floating(values.type) and kind in tables.INTEGERS
    if not (floats or isinstance(kind, tables.Timestamp | tables.Duration)):
        return False
    if floats:
        # From this size on, a float may have been rounded from some other integer.
        exact = tables.FLOATS[tables.FLOAT32 if values.type == pa.float32() else tables.FLOAT64] - 1
        least, greatest = tables.INTEGERS[kind]
        values = values.cast(pa.float64())
        lost = pc.not_equal(pc.floor(values), values)
        lost = pc.or_(lost, pc.less(values, float(max(least, -exact))))
        lost = pc.or_(lost, pc.greater(values, float(min(greatest, exact))))
    elif values.null_count < len(values):
        back = values.cast(to_arrow(kind), safe=False).cast(values.type, safe=False)
        lost = pc.not_equal(back, values)
    else:
        return False
    return np.asarray(lost.fill_null(False))

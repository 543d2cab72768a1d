"""How a result differs from the one expected."""

import math
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from sdax_hamilton_ir import tables
from sdax_hamilton_ir.transforms import Program, SortKey, output_schema, typed

from .arrow import Row, column_type, rows_of
from .cases.notation import Case
from .reference.evaluator import sorted_rows

_SHOWN_ROWS = 4


def differences(case: Case, output: str, got: Any, wanted: Any, *, lazy: bool) -> Iterator[str]:
    """Compare two Arrow tables, and the first with what inference says of it."""
    if got.column_names != wanted.column_names:
        yield f"has the columns {got.column_names}, not {wanted.column_names}"
        return
    program, place = case.program, case.program.outputs[output]
    comparable = []
    for column in output_schema(program, output).columns:
        name, label = column.name, case.labels.get(column.name, repr(column.name))
        found = column_type(got[name].type)
        type = case.types.get(name) or column_type(wanted[name].type)
        if column.type != type:
            yield f"{label} is inferred to be {column.type}, not {type}"
        if not column.nullable and wanted[name].null_count:
            yield f"{label} is inferred never to be null, but can be"
        if found == type:
            comparable.append(name)
        else:
            yield f"{label} has the type {found}, not {type}"
    plain = [name for name in got.column_names if name not in case.labels]
    if not set(plain) <= set(comparable):
        return
    ours, theirs = rows_of(got.select(comparable)), rows_of(wanted.select(comparable))
    inexact = _inexact(program)[place]
    if not _is_ordered(program, place, lazy):
        sortable = [n for n in comparable if not isinstance(column_type(got[n].type), tables.List)]
        keys = [SortKey(name) for name in sorted(sortable, key=inexact.__contains__)]
        ours, theirs = sorted_rows(ours, keys), sorted_rows(theirs, keys)

    def wrong(name: str) -> list[tuple[Row, Row]]:
        pairs = zip(ours, theirs, strict=True)
        return [(a, b) for a, b in pairs if not _agree(a[name], b[name], name in inexact)]

    if len(ours) != len(theirs) or any(map(wrong, plain)):
        yield _other_rows(ours, theirs, plain)
        return
    for name in comparable:
        if pairs := wrong(name):
            found_row, row = pairs[0]
            where = ", ".join(f"{key}={row[key]!r}" for key in plain) or "the one row"
            others = f" (and {len(pairs) - 1} more)" if pairs[1:] else ""
            values = f"{found_row[name]!r}, not {row[name]!r}"
            yield f"{case.labels[name]} gave {values}, at {where}{others}"


def _agree(found: Any, wanted: Any, roughly: bool) -> bool:
    if roughly and isinstance(found, float) and isinstance(wanted, float):
        return math.isclose(found, wanted, rel_tol=1e-12, abs_tol=1e-300)
    return bool(found == wanted)


def _other_rows(found: list[Row], wanted: list[Row], names: Sequence[str]) -> str:
    ours, theirs = ([repr([row[n] for n in names]) for row in rows] for rows in (found, wanted))
    extra, missing = Counter(ours) - Counter(theirs), Counter(theirs) - Counter(ours)
    if not (extra or missing):
        return f"has its rows in the order {_some(ours)}, not {_some(theirs)}"
    return f"in {list(names)}, lacks {_some(missing.elements())} and adds {_some(extra.elements())}"


def _some(given: Iterable[str]) -> str:
    rows = list(given)
    more = f" and {len(rows) - _SHOWN_ROWS} more" if rows[_SHOWN_ROWS:] else ""
    return " ".join(rows[:_SHOWN_ROWS]) + more or "no rows"


def _is_ordered(program: Program, place: int, lazy: bool) -> bool:
    step = program.steps[place]
    while isinstance(step, typed.Filter | typed.Select | typed.Limit):
        step = program.steps[step.inputs[0]]
    # A lazy frame may be spread over a cluster, with no order to keep.
    return isinstance(step, typed.Sort) or (isinstance(step, typed.Input) and not lazy)


def _inexact(program: Program) -> list[set[str]]:
    """For each step, the columns whose last digits the semantics leave open."""
    found: list[set[str]] = []
    for step in program.steps:
        names = {name for place in step.inputs for name in found[place]}
        if isinstance(step, typed.Aggregate):
            names |= {n for n, m in step.measures.items() if m.function in ("sum", "mean")}
        elif isinstance(step, typed.Select):
            names = {
                name
                for name, value in step.values.items()
                if any(_blurs(part, names) for part in typed.walk([value]))
            }
        found.append(names)
    return found


def _blurs(value: typed.Value, inexact: set[str]) -> bool:
    if isinstance(value, typed.Call):
        return value.function == "power" or isinstance(value.arguments[0].type, tables.Decimal)
    return isinstance(value, typed.Column) and value.name in inexact

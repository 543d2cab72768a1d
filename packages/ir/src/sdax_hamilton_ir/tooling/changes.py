"""A change, and the changes between two types."""

from collections.abc import Iterator, Sequence
from typing import Any

from attrs import asdict, evolve, fields, frozen, has

from ..diagnostics import Span
from ..tables import ANY, Column, Scan, Schema, widens
from ..types import Field, Record, Type, Verdict, assignable, tables_in
from .columns import schemas_in

_Prefixed = list[tuple[str, Schema]]


@frozen
class Change:
    """`message` follows `name`, that of a node, input or config key. `code` is stable."""

    code: str
    name: str
    message: str
    breaking: bool = False

    def __str__(self) -> str:
        return f"{self.name!r} {self.message}"


def differ(old: Any, new: Any) -> bool:
    """Other than in where their parts are in the source."""
    if old == new or isinstance(old or new, Span):
        return False
    if type(old) is not type(new):
        return True
    if isinstance(old, tuple | list):
        return len(old) != len(new) or any(map(differ, old, new))
    return not has(type(old)) or any(
        differ(getattr(old, field.name), getattr(new, field.name))
        for field in fields(type(old))
        if field.eq
    )


def given_type_changes(name: str, old: Type, new: Type) -> Iterator[Change]:
    """An output may promise more than it did, but not less."""
    if not differ(old, new):
        return
    before, after = schemas_in(old), schemas_in(new)
    paired = [key for key in before if len(before[key]) == len(after.get(key, ()))]
    for prefix in paired:
        for was, now in zip(before[prefix], after[prefix], strict=True):
            yield from _table_changes(name, [(prefix, was)], [(prefix, now)], given=True)
    is_compared = before and len(paired) == len(before)
    fits = _fits(new, old) if is_compared else assignable(new, old) is Verdict.YES
    if not fits or str(old) != str(new) or _without_columns(old) != _without_columns(new):
        yield Change("output-type", name, f"now gives {_instead(new, old)}", not fits)


def taken_type_changes(name: str, old: Sequence[Type], new: Sequence[Type]) -> Iterator[Change]:
    """An input, which must have all of its types, may ask for less than it did, but not more."""
    if old == new:
        return
    before, after = (
        [(key, s) for term in side for key, found in schemas_in(term).items() for s in found]
        for side in (old, new)
    )
    yield from _table_changes(name, before, after, given=False)
    had, asks = (dict.fromkeys(map(_without_columns, side)) for side in (old, new))
    if not (old and new) or had == asks:
        return
    narrowed = [term for term in new if not any(_fits(was, term) for was in had)]
    for term in narrowed:
        yield Change("input-narrowed", name, f"now needs {_instead(term, old[0])}", breaking=True)
    if not narrowed:
        yield Change("input-widened", name, f"now takes {' & '.join(dict.fromkeys(map(str, new)))}")


def _fits(given: Type, wanted: Type) -> bool:
    """Columns aside, since they are compared one by one."""
    given, wanted = _without_columns(given), _without_columns(wanted)
    return given == wanted or assignable(given, wanted) is Verdict.YES


def _without_columns(part: Any) -> Any:
    if isinstance(part, Schema):
        return Schema("", ())
    if isinstance(part, Scan):
        return None
    if isinstance(part, tuple):
        return tuple(map(_without_columns, part))
    if isinstance(part, Type) and any(tables_in(part)):
        parts = asdict(part, recurse=False)
        return type(part)(**{key: _without_columns(value) for key, value in parts.items()})
    return evolve(part, type=_without_columns(part.type)) if isinstance(part, Field) else part


def _instead(new: Type, old: Type) -> str:
    if str(new) != str(old):
        return f"{new}, not {old}"
    if isinstance(new, Record) and isinstance(old, Record):
        names = sorted({field.name for field in {*new.fields} ^ {*old.fields}})
        return f"a {new} that differs in {', '.join(map(repr, names)) or 'its module'}"
    return f"another {new} than before"


def _by_name(schemas: _Prefixed) -> dict[str, list[Column]]:
    found: dict[str, list[Column]] = {}
    for prefix, schema in schemas:
        for column in schema.columns:
            found.setdefault(prefix + column.name, []).append(column)
    return found


def _table_changes(name: str, old: _Prefixed, new: _Prefixed, *, given: bool) -> Iterator[Change]:
    yield from _column_changes(name, _by_name(old), _by_name(new), given=given)
    had, holds = ([check for _, schema in side for check in schema.checks] for side in (old, new))
    for checks, others, is_new in ((had, holds, False), (holds, had, True)):
        for check in checks:
            if all(differ(check, other) for other in others):
                message = f"{'now' if is_new else 'no longer'} has the row check {check.name!r}"
                yield Change("row-check", name, message, is_new != given)


def _column_changes(
    name: str, old: dict[str, list[Column]], new: dict[str, list[Column]], *, given: bool
) -> Iterator[Change]:
    """Each side lists every declaration of each column, all of which hold."""
    for key in old | new:
        if key not in new:
            yield Change("column-removed", name, f"has lost the column {key!r}", given)
        elif key not in old:
            yield Change("column-added", name, f"has a new column {key!r}", not given)
        else:
            for code, what, loosened, tightened in _differences(old[key], new[key]):
                breaking = loosened if given else tightened
                yield Change(code, name, f"has a column {key!r} that {what}", breaking)


def _differences(old: list[Column], new: list[Column]) -> Iterator[tuple[str, str, bool, bool]]:
    """A code, a description, and whether the change lets more values in, or keeps more out."""
    was, now = (all(column.nullable for column in side) for side in (old, new))
    if was != now:
        yield "column-nullable", f"is {'now' if now else 'no longer'} nullable", now, was
    before, after = (dict.fromkeys(column.type for column in side) for side in (old, new))
    if before != after:
        what = f"is now {' and '.join(map(str, after))}, not {' and '.join(map(str, before))}"
        yield "column-type", what, not _implies(new, old), not _implies(old, new)
    had, holds = (dict.fromkeys(c for x in side for c in x.constraints) for side in (old, new))
    for constraint in had | holds:
        if (constraint in had) != (is_new := constraint in holds):
            what = f"{'now' if is_new else 'no longer'} has {constraint}"
            yield "column-constraint", what, not is_new, is_new
    if old[0].doc != new[0].doc:
        yield "column-docs", "has other docs", False, False


def _implies(known: list[Column], wanted: list[Column]) -> bool:
    types = [column.type for column in known if column.type != ANY]
    return all(c.type == ANY or any(widens(t, c.type) for t in types) for c in wanted)

"""Reaches the tables inside a value, going by its type."""

import copy
from collections.abc import Callable, Iterator, Mapping, MutableMapping
from typing import Any

from sdax_hamilton_ir import types

Guard = Callable[[Any], Any]


def reaching(term: types.Type, guard_for: Callable[[types.Table], Guard]) -> Guard | None:
    """A function that passes each table with a schema through its guard. None if there are none.

    A container is rebuilt only if a guard gave back another frame, and is never changed.
    """
    if not any(table.schema for table in types.tables_in(term)):
        return None
    match term:
        case types.Table():
            return guard_for(term)
        case types.Distinct(base=inner) | types.Within(bound=inner):
            return reaching(inner, guard_for)
        case types.Union(members):
            return _first_that_fits([(types.predicate(m), reaching(m, guard_for)) for m in members])
        case types.Tuple(items):
            guards = [reaching(item, guard_for) or unchanged for item in items]
            return lambda value: _rebuilt(value, [g(v) for g, v in zip(guards, value, strict=True)])
        case types.Record(fields=fields):
            by_key = {field.name: reaching(field.type, guard_for) or unchanged for field in fields}
            return lambda value: _remapped(value, lambda key: by_key.get(key, unchanged))
        case types.Instance():
            of_items, of_values = (reaching(part, guard_for) for part in types.contents(term))
            if of_values:
                return lambda value: _remapped(value, lambda _: of_values)
            return each(of_items) if of_items else None
    return None


def unchanged(value: Any) -> Any:
    return value


def each(guard: Guard) -> Guard:
    def apply(items: Any) -> Any:
        if isinstance(items, Iterator):
            return (guard(item) for item in items)
        return _rebuilt(items, [guard(item) for item in items])

    return apply


def _first_that_fits(options: list[tuple[Callable[[object], bool], Guard | None]]) -> Guard:
    def apply(value: Any) -> Any:
        errors = []
        for guard in (guard for fits, guard in options if fits(value)):
            try:
                return guard(value) if guard else value
            except TypeError as error:
                errors.append(error)
        if errors:
            raise errors[0]
        return value

    return apply


def _rebuilt(items: Any, checked: list[Any]) -> Any:
    if all(new is old for new, old in zip(checked, items, strict=True)):
        return items
    if isinstance(items, tuple):
        return getattr(items, "_make", tuple)(checked)
    return checked


def _remapped(mapping: Mapping[Any, Any], guard_at: Callable[[Any], Guard]) -> Any:
    changed = {k: new for k, old in mapping.items() if (new := guard_at(k)(old)) is not old}
    if not changed:
        return mapping
    result = copy.copy(mapping) if isinstance(mapping, MutableMapping) else dict(mapping)
    result.update(changed)
    return result

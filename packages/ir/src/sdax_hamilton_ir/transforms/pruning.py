"""Leaves out the steps and columns that no output needs."""

from collections.abc import Collection, Iterable, Mapping

from attrs import evolve

from . import typed
from .typed import Program, Step


def prune(program: Program, wanted: Mapping[str, Collection[str]] | None = None) -> Program:
    """`wanted` names the outputs and columns to keep, if not all. A step keeps at least one."""
    ends = {name: program.outputs[name] for name in wanted or program.outputs}
    needs: dict[int, set[str]] = {}
    for name, place in ends.items():
        columns = (wanted or {}).get(name, program.steps[place].columns)
        needs.setdefault(place, set()).update(columns)
    kept: dict[int, Step] = {}
    for place in reversed(range(len(program.steps))):
        if place in needs:
            step = kept[place] = _narrowed(program.steps[place], needs[place])
            read = set(_reads(step))
            for source in step.inputs:
                needs.setdefault(source, set()).update(read & program.steps[source].columns.keys())
    moved = {old: new for new, old in enumerate(sorted(kept))}
    steps = (evolve(kept[old], inputs=tuple(moved[i] for i in kept[old].inputs)) for old in moved)
    outputs = {name: moved[place] for name, place in ends.items()}
    return Program(tuple(steps), outputs, program.actions)


def _narrowed(step: Step, needed: set[str]) -> Step:
    if isinstance(step, typed.Aggregate):
        needed = {*needed, *step.keys}
    names = [name for name in step.columns if name in needed] or list(step.columns)[:1]
    step = evolve(step, columns={name: step.columns[name] for name in names})
    if isinstance(step, typed.Select):
        return evolve(step, values={name: step.values[name] for name in names})
    if isinstance(step, typed.Aggregate):
        return evolve(step, measures={n: step.measures[n] for n in names if n in step.measures})
    return step


def columns_read(values: Iterable[typed.Value]) -> list[str]:
    return [value.name for value in typed.walk(values) if isinstance(value, typed.Column)]


def _reads(step: Step) -> Iterable[str]:
    match step:
        case typed.Select():
            return columns_read(step.values.values())
        case typed.Aggregate():
            return [*step.keys, *(m.column for m in step.measures.values() if m.column)]
        case typed.Filter():
            return [*step.columns, *columns_read([step.predicate])]
        case typed.Join():
            return [*step.columns, *step.left_on, *step.right_on]
        case typed.Sort():
            return [*step.columns, *(key.column for key in step.keys)]
        case typed.Deduplicate():
            return [*step.columns, *step.keys, *(key.column for key in step.order)]
    return step.columns

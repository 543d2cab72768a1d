"""Repeats a condition on the input that it is about, if a check would keep it from the scan."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from attrs import evolve

from sdax_hamilton_dataframe.lowering import fallible
from sdax_hamilton_ir.transforms import Program, columns_read, typed

_MAX_TERMS = 32
_SIDES_KEPT_WHOLE = {"inner": (0, 1), "cross": (0, 1), "right": (1,), "full": ()}


class _Condition(NamedTuple):
    """It can't fail, and a row that it isn't true of reaches no output."""

    value: typed.Value
    crossed_a_check: bool = False


def filtered_early(program: Program) -> Program:
    conditions, steps, moved = _conditions(program), list[typed.Step](), dict[int, int]()
    for place, step in enumerate(program.steps):
        steps.append(evolve(step, inputs=tuple(moved[source] for source in step.inputs)))
        for condition in conditions[place] if isinstance(step, typed.Input) else ():
            if condition.crossed_a_check:
                steps.append(typed.Filter((len(steps) - 1,), step.columns, condition.value))
        moved[place] = len(steps) - 1
    outputs = {name: moved[place] for name, place in program.outputs.items()}
    return evolve(program, steps=tuple(steps), outputs=outputs)


def _conditions(program: Program) -> dict[int, list[_Condition]]:
    """Those on each step's result. A step with several readers has none."""
    readers = Counter([*program.outputs.values(), *(i for s in program.steps for i in s.inputs)])
    conditions = defaultdict[int, list[_Condition]](list)
    for place, step in reversed(list(enumerate(program.steps))):
        checks = bool(fallible(typed.walk(typed.values_of(step))))
        passed = [
            _Condition(value, crossed or checks)
            for value, crossed in _on_inputs(step, conditions[place])
            if len(terms := typed.walk([value])) <= _MAX_TERMS and not fallible(terms)
        ]
        for source in _filterable_inputs(step):
            if readers[source] == 1:
                columns = program.steps[source].columns.keys()
                conditions[source] = [c for c in passed if {*columns_read([c.value])} <= columns]
    return conditions


def _on_inputs(step: typed.Step, conditions: list[_Condition]) -> list[_Condition]:
    if isinstance(step, typed.Select):
        return [c._replace(value=_substituted(c.value, step.values)) for c in conditions]
    if isinstance(step, typed.Filter):
        return [*map(_Condition, _conjuncts(step.predicate)), *conditions]
    return conditions


def _filterable_inputs(step: typed.Step) -> tuple[int, ...]:
    if isinstance(step, typed.Join):
        return tuple(step.inputs[side] for side in _SIDES_KEPT_WHOLE.get(step.how, (0,)))
    keeps_rows = isinstance(step, typed.Select | typed.Filter | typed.Sort | typed.Union)
    return step.inputs if keeps_rows else ()


def _conjuncts(predicate: typed.Value) -> Iterator[typed.Value]:
    pending, seen = [predicate], set[typed.Value]()
    while pending:
        if (value := pending.pop()) not in seen:
            seen.add(value)
            if isinstance(value, typed.Call) and value.function == "and":
                pending += reversed(value.arguments)
            else:
                yield value


def _substituted(root: typed.Value, values: Mapping[str, typed.Value]) -> typed.Value:
    def visit(value: typed.Value, arguments: list[typed.Value]) -> typed.Value:
        if isinstance(value, typed.Call):
            return evolve(value, arguments=tuple(arguments))
        return values[value.name] if isinstance(value, typed.Column) else value

    return typed.fold(root, visit)

"""Which input columns the values of each output column are computed from."""

from attrs import frozen

from . import typed
from .pruning import columns_read


@frozen(order=True)
class Origin:
    """A column of the table that is bound to the parameter `input`."""

    input: str
    column: str


@frozen
class Derivation:
    """Columns that only choose or order rows, as a filter's do, are not among `origins`."""

    output: str
    column: str
    origins: tuple[Origin, ...] = ()


def lineage(program: typed.Program) -> tuple[Derivation, ...]:
    found: list[dict[str, frozenset[Origin]]] = []
    for step in program.steps:
        sources = [found[place] for place in step.inputs]
        found.append({name: _origins(step, name, sources) for name in step.columns})
    return tuple(
        Derivation(output, column, tuple(sorted(origins)))
        for output, place in program.outputs.items()
        for column, origins in found[place].items()
    )


def _origins(
    step: typed.Step, name: str, sources: list[dict[str, frozenset[Origin]]]
) -> frozenset[Origin]:
    read: list[str | None] = [name]
    if isinstance(step, typed.Input):
        return frozenset({Origin(step.name, name)})
    if isinstance(step, typed.Select):
        read = [*columns_read([step.values[name]])]
    elif isinstance(step, typed.Aggregate) and name in step.measures:
        read = [step.measures[name].column]
    return frozenset().union(*(source[n] for source in sources for n in read if n in source))

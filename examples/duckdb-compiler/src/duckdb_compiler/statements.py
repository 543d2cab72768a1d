"""Steps as SQL statements, in which nothing that a user wrote appears.

Columns get made-up names, and literals are bound like parameters. Each step fills a table of its
own, so that DuckDB can't move an expression that may fail to rows that an earlier step removes.
"""

from collections.abc import Iterable, Mapping
from typing import Any

from sdax_hamilton_ir.transforms import Program, SortKey, typed

from .expressions import TYPES, exactly, to_sql

Slot = typed.Constant | typed.Parameter

_MEASURES = {"distinct_count": "count(DISTINCT {})", "row_count": "count(*)"}


class Script:
    def __init__(self, program: Program) -> None:
        self._program = program
        names = dict.fromkeys(name for step in program.steps for name in step.columns)
        self._aliases = {name: f"c{place}" for place, name in enumerate(names)}
        self._slots: list[dict[Slot, str]] = []
        self._statements: list[str] = []
        for place, step in enumerate(program.steps):
            self._slots.append({})
            self._statements.append(f"CREATE TEMP TABLE t{place} AS {self._select(step)}")

    def __str__(self) -> str:
        return ";\n".join(self._statements)

    def run(
        self, connection: Any, inputs: Mapping[str, Any], parameters: Mapping[str, Any]
    ) -> dict[str, Any]:
        steps = self._program.steps
        for step, statement, slots in zip(steps, self._statements, self._slots, strict=True):
            if isinstance(step, typed.Input):
                table = inputs[step.name].select(list(step.columns))
                aliases = [self._aliases[name] for name in step.columns]
                connection.register("source", table.rename_columns(aliases))
            connection.execute(statement, [_bound(value, parameters) for value in slots])
        return {
            name: connection.table(f"t{place}")
            .to_arrow_table()
            .rename_columns(list(steps[place].columns))
            for name, place in self._program.outputs.items()
        }

    def _select(self, step: typed.Step) -> str:
        aliases, sources = self._aliases, [f"t{place}" for place in step.inputs]
        kept = f"SELECT {self._listed(step.columns)} FROM"
        match step:
            case typed.Input():
                read = {name: exactly(aliases[name], c.type) for name, c in step.columns.items()}
                return f"SELECT {self._named(read)} FROM source"
            case typed.Select():
                values = {name: to_sql(value, self._leaf) for name, value in step.values.items()}
                return f"SELECT {self._named(values)} FROM {sources[0]} s"
            case typed.Filter():
                return f"{kept} {sources[0]} s WHERE {to_sql(step.predicate, self._leaf)}"
            case typed.Join():
                keys = zip(step.left_on, step.right_on, strict=True)
                on = " AND ".join(f"{aliases[left]} = {aliases[right]}" for left, right in keys)
                return (
                    f"{kept} {sources[0]} {step.how.upper()} JOIN {sources[1]} {on and 'ON'} {on}"
                )
            case typed.Union():
                return " UNION ALL ".join(f"{kept} {source}" for source in sources)
            case typed.Aggregate():
                values = {key: aliases[key] for key in step.keys}
                for name, measure in step.measures.items():
                    template = _MEASURES.get(measure.function, measure.function + "({})")
                    call = template.format(measure.column and aliases[measure.column])
                    values[name] = exactly(call, step.columns[name].type)
                groups = self._listed(step.keys) or "()"
                return f"SELECT {self._named(values)} FROM {sources[0]} GROUP BY {groups}"
            case typed.Sort():
                return f"{kept} {sources[0]} {self._order(step.keys, step.nulls_last)}"
            case typed.Deduplicate():
                order = self._order(step.order, step.nulls_last)
                window = f"PARTITION BY {self._listed(step.keys)} {order}"
                return f"{kept} {sources[0]} QUALIFY row_number() OVER ({window}) = 1"
            case typed.Limit():
                return f"{kept} {sources[0]} LIMIT least({self._leaf(step.count)}, {2**61})"

    def _leaf(self, value: typed.Column | Slot) -> str:
        if isinstance(value, typed.Column):
            return f"s.{self._aliases[value.name]}"
        slots = self._slots[-1]
        slot = slots.setdefault(value, f"${len(slots) + 1}")
        many = value.many if isinstance(value, typed.Parameter) else isinstance(value.value, tuple)
        return f"{slot}::{TYPES[value.type]}{'[]' * many}"

    def _listed(self, names: Iterable[str]) -> str:
        return ", ".join(self._aliases[name] for name in names)

    def _named(self, values: Mapping[str, str]) -> str:
        return ", ".join(f"{sql} AS {self._aliases[name]}" for name, sql in values.items())

    def _order(self, keys: Iterable[SortKey], nulls_last: bool) -> str:
        nulls = "NULLS LAST" if nulls_last else "NULLS FIRST"
        terms = [
            f"{self._aliases[k.column]} {'DESC' if k.descending else 'ASC'} {nulls}" for k in keys
        ]
        return f"ORDER BY {', '.join(terms)}" if terms else ""


def _bound(value: Slot, parameters: Mapping[str, Any]) -> Any:
    return value.value if isinstance(value, typed.Constant) else parameters[value.name]

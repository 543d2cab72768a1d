"""Random queries whose outcome the semantics settle."""

from collections.abc import Callable
from typing import Any

from attrs import evolve
from hypothesis import assume
from hypothesis import strategies as st

from sdax_hamilton_ir import transforms
from sdax_hamilton_ir.tables import ColumnType
from sdax_hamilton_ir.transforms import Capabilities, EvaluationError, typed

from ..cases.notation import Case, Relation, table
from ..reference.evaluator import ReferenceCompiler
from ..trials import expected
from .expressions import FAMILIES, VALUES, Expressions

_FAMILY = st.sampled_from(list(FAMILIES.values()))
# Quarters of modest size, whose sum is the same in any order.
_ADDABLE = "when(({0} > -1e6) & ({0} < 1e6), cast({0} * 4, Int64) / 4, None)"


def queries(claims: Capabilities) -> st.SearchStrategy[Case]:
    """Queries within `claims`, with their data, for the `only` of `check_compiler`.

    Most have several steps. The rest have one operation, which may be one that must fail.
    """
    return st.one_of(_pipelines(claims), _operations(claims))


@st.composite
def _pipelines(draw: st.DrawFn, claims: Capabilities) -> Case:
    maker = _Maker(draw, claims)
    relation = maker.table()
    for _ in range(draw(st.integers(1, 5))):
        relation = maker.step(relation)
    case = maker.case(maker.inexact(relation))
    # An engine need not compute what the result doesn't use, so an error in here is optional.
    assume(not _raises(case))
    return case


@st.composite
def _operations(draw: st.DrawFn, claims: Capabilities) -> Case:
    maker = _Maker(draw, claims)
    source = maker.table()
    text = maker.expressions.operation(draw(_FAMILY), maker.columns(source), 1)
    case = maker.case(source.with_columns(result=text))
    return evolve(case, fails=_raises(case))


def _raises(case: Case) -> bool:
    try:
        for value in case.program.values():
            if not any(isinstance(part, typed.Column) for part in typed.walk([value])):
                ReferenceCompiler().value(value, {}, case.arguments, {})
    except EvaluationError:
        # An engine may work such a value out even if no row needs it.
        assume(False)
    try:
        expected(case)
    except EvaluationError:
        return True
    return False


class _Maker:
    def __init__(self, draw: Callable[[Any], Any], claims: Capabilities) -> None:
        self._draw, self._claims, self._count = draw, claims, 0
        self.expressions = Expressions(draw, claims.functions)

    def case(self, relation: Relation) -> Case:
        return Case("generated", relation, parameters=dict(self.expressions.parameters))

    def columns(self, relation: Relation) -> dict[str, ColumnType]:
        schema = transforms.output_schema(self.case(relation).program)
        return {column.name: column.type for column in schema.columns}

    def table(self, **types: ColumnType) -> Relation:
        if not types:
            drawn = self._draw(st.lists(st.sampled_from(list(VALUES)), min_size=3, max_size=6))
            types = {self._name(): type for type in drawn}
        count, columns = self._pick([3, 6, 1, 5, 0, 8]), {}
        for name, type in types.items():
            values = VALUES[type] | st.none() if self._pick([True, False]) else VALUES[type]
            columns[name] = (type, self._draw(st.lists(values, min_size=count, max_size=count)))
        return table(self._name("t"), **columns)

    def step(self, source: Relation) -> Relation:
        columns = self.columns(source)
        match self._pick(sorted(self._claims.actions) + ["with_columns"] * 3):
            case "filter":
                return source.filter(self.expressions.operation("bool", columns, 2))
            case "select":
                return source.select(*self._some(columns, 0), **{self._name(): self._any(columns)})
            case "with_columns":
                names = self._some([self._name(), self._name(), self._pick(columns)])
                return source.with_columns(**{name: self._any(columns) for name in names})
            case "drop":
                return source.drop(*self._some(columns)[1:])
            case "rename":
                names = self._some(columns)
                return source.rename(**dict(zip(names, [*names[1:], self._name()], strict=True)))
            case "join":
                return self._join(source, columns)
            case "union":
                other = self.table(**{name: self._kin(type) for name, type in columns.items()})
                return source.union(self._pick([other, source]), by_name=self._pick([True, False]))
            case "aggregate":
                return self._aggregate(source, columns)
            case "distinct":
                return source.select(*self._some(columns)).distinct()
            case "deduplicate":
                keys, order = self._some(columns), self._order(columns)
                return source.deduplicate(*keys, order=order, nulls_last=self._pick([True, False]))
            case action:
                ranked = source.sort(*self._order(columns), nulls_last=self._pick([True, False]))
                return ranked.limit(self._pick(range(6))) if action == "limit" else ranked

    def inexact(self, source: Relation) -> Relation:
        """Maybe add a step whose last digits are open. No other can follow it."""
        columns = self.columns(source)
        function = self._pick([None, None, None, "power", "mean"])
        if function not in self._claims.functions:
            return source
        a, b = (self.expressions.of("number", columns, 0) for _ in range(2))
        if function == "power":
            return source.with_columns(result=f"power({a}, {b})")
        if "aggregate" not in self._claims.actions:
            return source
        return source.aggregate(*self._some(columns, 0), result=f"mean({_ADDABLE.format(a)})")

    def _join(self, source: Relation, columns: dict[str, ColumnType]) -> Relation:
        how = self._pick(transforms.JOINS)
        ours = [] if how == "cross" else self._some(columns)[:2]
        keys = {name: self._pick([name, self._name()]) for name in ours}
        if ours and self._pick([True, False]):
            # The same rows again, so that keys of any type have matches.
            extra = {self._name(): self._any(columns)}
            other = source.select(**{theirs: name for name, theirs in keys.items()}, **extra)
        else:
            types = {theirs: self._kin(columns[name]) for name, theirs in keys.items()}
            other = self.table(**types, **{self._name(): self._pick(VALUES)})
        return source.join(other, how, **keys)

    def _aggregate(self, source: Relation, columns: dict[str, ColumnType]) -> Relation:
        calls = ["row_count()", *(f"{f}({{}})" for f in ("min", "max", "count", "distinct_count"))]
        calls = [
            call for call in [*calls, "sum(int)", "sum(float)"] if self.expressions.allows(call)
        ]
        measures = {}
        for call in self._some(calls) if calls else ():
            if call.startswith("sum"):
                argument = self.expressions.of(call[4:-1], columns, 1)
                call = f"sum({_ADDABLE.format(argument) if 'float' in call else argument})"
            elif "{}" in call:
                call = call.format(self._any(columns))
            measures[self._name()] = call
        return source.aggregate(*self._some(columns, 0 if measures else 1), **measures)

    def _any(self, columns: dict[str, ColumnType]) -> str:
        return self.expressions.of(self._draw(_FAMILY), columns, self._pick([1, 2, 3]))

    def _order(self, columns: dict[str, ColumnType]) -> list[str]:
        """By every column, so that only equal rows tie."""
        return [self._pick(["", "-"]) + name for name in self._draw(st.permutations([*columns]))]

    def _kin(self, type: ColumnType) -> ColumnType:
        numbers = ("int", "float")
        families = numbers if FAMILIES[type] in numbers else [FAMILIES[type]]
        kin: ColumnType = self._pick([type, *(t for t in VALUES if FAMILIES[t] in families)])
        return kin

    def _pick(self, choices: Any) -> Any:
        return self._draw(st.sampled_from(list(choices)))

    def _some(self, choices: Any, least: int = 1) -> list[str]:
        some = st.lists(st.sampled_from(list(choices)), min_size=least, max_size=3, unique=True)
        return list(self._draw(some))

    def _name(self, prefix: str = "c") -> str:
        self._count += 1
        return f"{prefix}{self._count}"

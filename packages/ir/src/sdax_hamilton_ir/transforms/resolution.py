"""From a query and its inputs' schemas to typed steps, with a diagnostic for each fault."""

from collections.abc import Mapping

from attrs import evolve

from ..tables import ANY, BOOL, FLOAT64, INT64, NULL, Constraint, Decimal, Schema
from . import decimals, queries, typed
from .coercion import Mistyped, cast, constant, is_number, is_ordered, unify
from .functions import apply, is_list, number_type
from .names import Names, Unresolved, column_of, nulls_of, present_where_true
from .typed import Column, Nulls, Value

_UNIQUE = Constraint("unique")


class Resolver:
    """`places` holds each step's place among the typed `steps`, or None if it has no schema."""

    def __init__(self, query: queries.Query, schemas: Mapping[str, Schema | None]) -> None:
        self.steps: list[typed.Step] = []
        self.places: list[int | None] = []
        self._names = Names(query)
        self.faults = self._names.faults
        self._schemas = schemas
        for step in query.steps:
            self._names.span = step.span
            known = [place for i in step.inputs if (place := self.places[i]) is not None]
            try:
                complete = len(known) == len(step.inputs)
                self.places.append(self._step(step, known) if complete else None)
            except Unresolved:
                self.places.append(None)
            except Mistyped as error:
                self._names.mistyped(type(step).__name__.lower(), error, None)
                self.places.append(None)

    def _step(self, step: queries.Step, inputs: list[int]) -> int | None:
        if isinstance(step, queries.Input):
            if (schema := self._schemas.get(step.name)) is None:
                return None
            read = (
                Column(c.type, nulls_of(c.nullable), c.name, c.constraints) for c in schema.columns
            )
            return self._add(typed.Input((), {c.name: c for c in read}, step.name))
        source = inputs[0]
        have = self.steps[source].columns
        match step:
            case queries.Filter():
                return self._filter(source, self._names.value(step.predicate, have))
            case queries.Select():
                return self._select(source, self._names.named(step.columns, have))
            case queries.WithColumns():
                return self._select(source, {**have, **self._names.named(step.columns, have)})
            case queries.Drop():
                dropped = self._names.find(step.columns, have)
                return self._select(source, {n: c for n, c in have.items() if n not in dropped})
            case queries.Rename():
                renamed = dict(zip(self._names.find(step.old, have), step.new, strict=False))
                pairs = [(renamed.get(name, name), column) for name, column in have.items()]
                return self._select(source, self._names.distinctly(pairs))
            case queries.Join():
                return self._join(step, *inputs)
            case queries.Union():
                return self._union(inputs, step.by_name)
            case queries.Aggregate():
                return self._aggregate(step, source)
            case queries.Sort():
                return self._add(
                    typed.Sort((source,), have, self._names.order(step.keys, have), step.nulls_last)
                )
            case queries.Distinct():
                return self._add(typed.Deduplicate((source,), have, self._names.keys(have, have)))
            case queries.Deduplicate():
                keys, order = self._names.keys(step.keys, have), self._names.order(step.order, have)
                return self._add(typed.Deduplicate((source,), have, keys, order, step.nulls_last))
            case queries.Limit():
                given = step.count
                count = self._names.parameter(given) if isinstance(given, str) else constant(given)
                if count.type != INT64 or count.nulls or is_list(count):
                    raise Mistyped("it takes an int", "Annotate the parameter as int.")
                return self._add(typed.Limit((source,), have, count))

    def _add(self, step: typed.Step) -> int:
        self.steps.append(step)
        return len(self.steps) - 1

    def _select(self, source: int, values: Mapping[str, Value]) -> int:
        if not values:
            raise Mistyped("it leaves no column", "Keep at least one.")
        if list(values.items()) == list(self.steps[source].columns.items()):
            return source
        columns = {name: column_of(name, value) for name, value in values.items()}
        return self._add(typed.Select((source,), columns, values))

    def _filter(self, source: int, predicate: Value) -> int:
        if predicate.type not in (BOOL, NULL, ANY):
            raise Mistyped(f"it takes a Bool, not {predicate.type}", "Compare it with something.")
        columns = dict(self.steps[source].columns)
        for name in present_where_true(predicate):
            columns[name] = evolve(columns[name], nulls=Nulls.NEVER)
        return self._add(typed.Filter((source,), columns, cast(predicate, BOOL)))

    def _join(self, step: queries.Join, left: int, right: int) -> int:
        """Keys are copied to columns of their own, which a last step merges or leaves out."""
        ours, theirs = self.steps[left].columns, self.steps[right].columns
        self._names.keys(step.left_on, ours), self._names.keys(step.right_on, theirs)
        pairs = list(dict.fromkeys(zip(step.left_on, step.right_on, strict=True)))
        merged = {a for a, b in pairs if a == b}
        filters = step.how in ("semi", "anti")
        carried = {} if filters else {n: c for n, c in theirs.items() if n not in merged}
        self._names.distinctly([*ours.items(), *carried.items()])
        sides: tuple[dict[str, Value], dict[str, Value]] = (dict(ours), dict(carried))
        taken = {*ours, *theirs}
        keys = [(_fresh(taken), _fresh(taken)) for _ in pairs]
        for (a, b), (x, y) in zip(pairs, keys, strict=True):
            sides[0][x], sides[1][y] = unify([ours[a], theirs[b]], step.span)
        inputs = (self._select(left, sides[0]), self._select(right, sides[1]))
        columns = dict(self.steps[inputs[0]].columns)
        if not filters:
            columns = {}
            for place, optional in zip(inputs, ("right", "left"), strict=True):
                for name, column in self.steps[place].columns.items():
                    nulls = Nulls.MAYBE if step.how in (optional, "full") else column.nulls
                    columns[name] = _repeated(evolve(column, nulls=nulls))
        left_on, right_on = tuple(x for x, _ in keys), tuple(y for _, y in keys)
        result: dict[str, Value] = {name: columns[name] for name in (*ours, *carried)}
        for (a, b), (x, y) in zip(pairs, keys, strict=True):
            if a == b and step.how == "full":
                absent = apply("is_null", [columns[x]], None, step.span)
                either = apply("when", [absent, columns[y], columns[x]], None, step.span)
                result[a] = evolve(either, nulls=max(ours[a].nulls, theirs[b].nulls))
            elif a == b and not filters:
                result[a] = columns[y if step.how == "right" else x]
            if step.how in ("inner", "semi"):
                result |= {n: evolve(result[n], nulls=Nulls.NEVER) for n in (a, b)[: 2 - filters]}
        joined = self._add(typed.Join(inputs, columns, step.how, left_on, right_on))
        return self._select(joined, result)

    def _union(self, inputs: list[int], by_name: bool) -> int:
        tables = [self.steps[place].columns for place in inputs]
        first = tables[0]
        for other in tables[1:]:
            if other.keys() != first.keys() if by_name else len(other) != len(first):
                message = f"a union has tables with the columns {list(first)} and {list(other)}"
                self._names.fault("union-mismatch", message, "Select the same columns from each.")
                raise Unresolved
        rows = [[t[name] for name in first] if by_name else list(t.values()) for t in tables]
        stacks = dict(zip(first, map(unify, zip(*rows, strict=True)), strict=True))
        aligned = tuple(
            self._select(place, {name: stack[i] for name, stack in stacks.items()})
            for i, place in enumerate(inputs)
        )
        columns = {
            name: _stacked([self.steps[place].columns[name] for place in aligned]) for name in first
        }
        return self._add(typed.Union(aligned, columns))

    def _aggregate(self, step: queries.Aggregate, source: int) -> int:
        have = self.steps[source].columns
        keys = self._names.named(step.keys, have)
        taken = {*keys, *(measure.name for measure in step.measures)}
        feed, measures, results = dict(keys), {}, []
        for measure in step.measures:
            argument, result = None, Column(INT64, Nulls.NEVER, measure.name)
            if measure.argument:
                value = self._names.value(measure.argument, have)
                try:
                    value, result = _measured(measure, value, grouped=bool(keys))
                except Mistyped as error:
                    self._names.mistyped(measure.function, error, measure.span)
                    result = evolve(result, type=ANY)
                feed[argument := _fresh(taken)] = value
            measures[measure.name] = typed.Measure(measure.function, argument)
            results.append(result)
        if not feed:
            feed[_fresh(taken)] = next(iter(have.values()), constant(True))
        fed = self.steps[source := self._select(source, feed)].columns
        grouped = [fed[name] for name in self._names.keys(keys, fed)]
        if len(grouped) == 1:
            grouped = [evolve(c, constraints=(*_repeated(c).constraints, _UNIQUE)) for c in grouped]
        columns = self._names.distinctly([(column.name, column) for column in (*grouped, *results)])
        if not columns:
            raise Mistyped("it leaves no column", "Give a key or an aggregate.")
        return self._add(typed.Aggregate((source,), columns, tuple(keys), measures))


def _stacked(columns: list[Column]) -> Column:
    first = _repeated(columns[0])
    shared = tuple(c for c in first.constraints if all(c in each.constraints for each in columns))
    return evolve(first, nulls=max(column.nulls for column in columns), constraints=shared)


def _repeated(column: Column) -> Column:
    return evolve(column, constraints=tuple(c for c in column.constraints if c != _UNIQUE))


def _fresh(taken: set[str]) -> str:
    number = len(taken)
    while (name := f"_{number}") in taken:
        number += 1
    taken.add(name)
    return name


def _measured(measure: queries.Measure, value: Value, *, grouped: bool) -> tuple[Value, Column]:
    """The value to aggregate, and the column that results."""
    function, given = measure.function, value.type
    if function != "count" and not is_ordered(given):
        raise Mistyped(f"it can't take a {given}", "Use another column.")
    if function in ("count", "distinct_count"):
        return value, Column(INT64, Nulls.NEVER, measure.name)
    nulls = value.nulls if grouped else Nulls.MAYBE
    if function == "sum" and isinstance(given, Decimal):
        value = decimals.summand(value, measure.span)
    elif function in ("sum", "mean"):
        if not (is_number(given) or isinstance(given, Decimal) or given in (BOOL, NULL, ANY)):
            raise Mistyped(f"it takes numbers, not {given}", "Cast the argument first.")
        type = INT64 if given == BOOL else number_type([value])
        nulls = max(nulls, Nulls.FOR_NAN) if type == FLOAT64 else nulls
        value = cast(value, FLOAT64 if function == "mean" else type, measure.span)
    return value, Column(value.type, nulls, measure.name)

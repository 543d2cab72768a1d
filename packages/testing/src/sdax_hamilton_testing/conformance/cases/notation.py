"""How a case is written: a fixture, steps on it, and an outcome."""

import functools
import itertools
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import pyarrow as pa
from attrs import evolve, field, frozen

from sdax_hamilton_ir import transforms
from sdax_hamilton_ir.tables import INT64, ColumnType, Schema
from sdax_hamilton_ir.transforms import Named, Program, Query, SortKey, typed

from ..arrow import arrow_type, schema_of
from .parsing import expression

Values = tuple[ColumnType, Sequence[Any]]


@frozen(eq=False)
class Relation:
    """A step on other relations, or an input that holds `data`. `text` shows how it was made."""

    text: str
    step: transforms.Step
    sources: tuple["Relation", ...] = ()
    data: Any = None

    def _then(self, text: str, step: transforms.Step, *others: "Relation") -> "Relation":
        return Relation(f"{self.text}.{text}", step, (self, *others))

    def filter(self, predicate: str) -> "Relation":
        return self._then(f"filter({predicate})", transforms.Filter((), expression(predicate)))

    def select(self, /, *names: str, **texts: str) -> "Relation":
        step = transforms.Select((), _named(names, texts))
        return self._then(f"select({_listed(names, texts)})", step)

    def with_columns(self, /, **texts: str) -> "Relation":
        step = transforms.WithColumns((), _named((), texts))
        return self._then(f"with_columns({_listed((), texts)})", step)

    def drop(self, *names: str) -> "Relation":
        return self._then(f"drop({_listed(names, {})})", transforms.Drop((), names))

    def rename(self, /, **new: str) -> "Relation":
        step = transforms.Rename((), tuple(new), tuple(new.values()))
        return self._then(f"rename({_listed((), new)})", step)

    def join(self, other: "Relation", how: str, /, **keys: str) -> "Relation":
        step = transforms.Join((), how, tuple(keys), tuple(keys.values()))
        return self._then(f"join({other.text}, {_listed([how], keys)})", step, other)

    def union(self, *others: "Relation", by_name: bool = True) -> "Relation":
        text = f"union({', '.join(other.text for other in others)}, {by_name=})"
        return self._then(text, transforms.Union((), by_name), *others)

    def aggregate(self, /, *keys: str, **calls: str) -> "Relation":
        """Each call is like `sum(a * b)`."""
        measures = []
        for name, call in calls.items():
            function, _, argument = call.removesuffix(")").partition("(")
            parsed = expression(argument) if argument else None
            measures.append(transforms.Measure(name, function, parsed))
        step = transforms.Aggregate((), _named(keys, {}), tuple(measures))
        return self._then(f"aggregate({_listed(keys, calls)})", step)

    def sort(self, *keys: str, nulls_last: bool = True) -> "Relation":
        """A minus sign makes a key descend. The keys must leave no ties between unlike rows."""
        step = transforms.Sort((), _order(keys), nulls_last)
        return self._then(f"sort({_listed(keys, {})}, {nulls_last=})", step)

    def distinct(self) -> "Relation":
        return self._then("distinct()", transforms.Distinct(()))

    def deduplicate(
        self, *keys: str, order: Sequence[str] = (), nulls_last: bool = True
    ) -> "Relation":
        step = transforms.Deduplicate((), keys, _order(order), nulls_last)
        return self._then(f"deduplicate({_listed(keys, {})}, {order=}, {nulls_last=})", step)

    def limit(self, count: int | str) -> "Relation":
        return self._then(f"limit({count})", transforms.Limit((), count))


def _named(names: Iterable[str], texts: Mapping[str, str]) -> tuple[Named, ...]:
    texts = {**{name: f"col({name!r})" for name in names}, **texts}
    return tuple(Named(name, expression(text)) for name, text in texts.items())


def _order(keys: Iterable[str]) -> tuple[SortKey, ...]:
    return tuple(SortKey(key.removeprefix("-"), key.startswith("-")) for key in keys)


def _listed(names: Iterable[str], texts: Mapping[str, str]) -> str:
    return ", ".join([*names, *(f"{name}={text}" for name, text in texts.items())])


def arrow(**columns: Values) -> Any:
    return pa.table({n: pa.array(values, arrow_type(t)) for n, (t, values) in columns.items()})


def table(name: str = "t", /, **columns: Values) -> Relation:
    return Relation(name, transforms.Input((), name), data=arrow(**columns))


def numbered(**columns: Values) -> Relation:
    """A table that starts with an `id`, by which rows are matched. Short columns repeat."""
    count = max(len(values) for _, values in columns.values())
    filled = {
        name: (type, list(itertools.islice(itertools.cycle(values), count)))
        for name, (type, values) in columns.items()
    }
    return table(id=(INT64, range(count)), **filled)


def every_pair(a: Values, b: Values | None = None) -> Relation:
    """A row for each value of `a` with each of `b`, which is `a` again by default."""
    b = b or a
    return numbered(a=(a[0], [value for value in a[1] for _ in b[1]]), b=b)


@frozen(eq=False, slots=False, repr=False)
class Case:
    """A query with its inputs.

    Attributes:
        parameters: The type and value of each. A list is for `is_in`.
        expected: The one output, written out. By default the `ReferenceCompiler` gives it.
        types: Written-out types of some columns of that output.
        labels: What to call some of those columns in a report.
        fails: Whether the semantics call for an error.
        optional: Whether an engine may refuse it, though it needs nothing unclaimed.
    """

    name: str
    outputs: Relation | Mapping[str, Relation]
    expected: Any = None
    parameters: Mapping[str, tuple[ColumnType, Any]] = field(factory=dict)
    types: Mapping[str, ColumnType] = field(factory=dict)
    labels: Mapping[str, str] = field(factory=dict)
    fails: bool = False
    optional: bool = False

    @property
    def _ends(self) -> Mapping[str, Relation]:
        return {"": self.outputs} if isinstance(self.outputs, Relation) else self.outputs

    @functools.cached_property
    def _places(self) -> dict[Relation, int]:
        places: dict[Relation, int] = {}
        pending = list(self._ends.values())
        while pending:
            if waiting := [source for source in pending[-1].sources if source not in places]:
                pending += waiting
            else:
                places.setdefault(pending.pop(), len(places))
        return places

    @functools.cached_property
    def inputs(self) -> dict[str, Any]:
        """Arrow tables by name."""
        return {item.text: item.data for item in self._places if not item.sources}

    @functools.cached_property
    def query(self) -> Query:
        places = self._places
        return Query(
            tuple(evolve(r.step, inputs=tuple(places[s] for s in r.sources)) for r in places),
            tuple(transforms.Output(name, places[end]) for name, end in self._ends.items()),
            tuple(
                transforms.Parameter(name, type, _is_missing(value), isinstance(value, list))
                for name, (type, value) in self.parameters.items()
            ),
        )

    @functools.cached_property
    def program(self) -> Program:
        return self.resolve()

    def resolve(self) -> Program:
        schemas = {item.text: _schema(item) for item in self._places if not item.sources}
        return transforms.resolve(self.query, schemas)

    @functools.cached_property
    def arguments(self) -> dict[str, Any]:
        """The parameters as a compiler gets them."""
        given = {name: value for name, (_, value) in self.parameters.items()}
        return transforms.Binder(self.program)(given)

    @functools.cached_property
    def requirements(self) -> frozenset[str]:
        """The actions and functions that it uses, spelled as in a `Finding`."""
        steps = [step for step in self.program.steps if isinstance(step, typed.Aggregate)]
        used = [measure.function for step in steps for measure in step.measures.values()]
        used += [value.function for value in self.program.values() if isinstance(value, typed.Call)]
        return requirements(self.program.actions, used)

    def __repr__(self) -> str:
        lines = [f"{name or 'result'} = {end.text}" for name, end in self._ends.items()]
        for name, data in self.inputs.items():
            lines += [
                f"{name}.{f.name}: {f.type} = {data[f.name].to_pylist()}" for f in data.schema
            ]
        lines += [f"given.{name} = {value!r}" for name, (_, value) in self.parameters.items()]
        return "\n".join(lines)


def requirements(actions: Iterable[str], functions: Iterable[str]) -> frozenset[str]:
    return frozenset([*(f"action:{a}" for a in actions), *(f"function:{f}" for f in functions)])


def _is_missing(value: Any) -> bool:
    return bool(value is None or value != value)


@functools.lru_cache(maxsize=256)
def _schema(fixture: Relation) -> Schema:
    return schema_of(fixture.data)


@frozen(eq=False, slots=False)
class Pack:
    """Many expressions, by their types, that share one execution, since some engines start slowly.

    With `keys`, even none, they are aggregates.
    """

    name: str
    source: Relation
    expressions: Mapping[ColumnType, Sequence[str]]
    keys: Sequence[str] | None = None
    parameters: Mapping[str, tuple[ColumnType, Any]] = field(factory=dict)
    optional: bool = False

    @functools.cached_property
    def parts(self) -> list[Case]:
        """A case for each expression alone."""
        typed_texts = [(type, text) for type, texts in self.expressions.items() for text in texts]
        return [
            self._case({f"c{place}": text}, {f"c{place}": type})
            for place, (type, text) in enumerate(typed_texts)
        ]

    def joined(self, parts: Sequence[Case]) -> Case:
        texts = {name: text for part in parts for name, text in part.labels.items()}
        return self._case(texts, {name: t for part in parts for name, t in part.types.items()})

    def _case(self, texts: Mapping[str, str], types: Mapping[str, ColumnType]) -> Case:
        if self.keys is None:
            output = self.source.with_columns(**texts)
        else:
            output = self.source.aggregate(*self.keys, **texts)
        return Case(self.name, output, None, self.parameters, types, texts, optional=self.optional)


def each(templates: str, *fillings: Iterable[object]) -> list[str]:
    """Templates, parted by semicolons, with every combination of `fillings`.

    >>> each("{0} + {1}; abs({0})", "ab", [1])
    ['a + 1', 'abs(a)', 'b + 1', 'abs(b)']
    """
    combinations = itertools.product(*fillings)
    return [text.strip().format(*parts) for parts in combinations for text in templates.split(";")]

"""A program as a list of operations on Narwhals frames.

Columns get plain names of our own on the way in, and their real ones on the way out. So no engine
takes a name for a pattern or a path, and a step that only picks or renames columns costs nothing.
"""

import itertools
from collections.abc import Iterable, Mapping, Sequence
from operator import methodcaller
from typing import Any, ClassVar

import narwhals as nw
from attrs import evolve, frozen

from sdax_hamilton_ir.tables import BOOL, FLOAT64, FLOATS, INT64
from sdax_hamilton_ir.transforms import Program, SortKey, typed

from .failures import fallible
from .rules import Rules
from .scope import Operation
from .values import Held, Lowered, lower_values


@frozen
class _Relation:
    """The frame that operation number `slot` gives. If `tidy`, it has just the `held` columns."""

    slot: int
    held: Mapping[str, Held]
    tidy: bool = False


class Lowering:
    """One program with one set of parameters. Call it with native frames, any number of times.

    An engine implements `read` and `write`, and may override the other public methods.
    """

    rules: ClassVar[type[Rules]] = Rules
    library: ClassVar[Any] = nw
    """Where `col`, `len` and `concat` come from, for the frames that `rules.wrapped` gives."""
    optimizes: ClassVar[bool] = True
    """Whether the engine itself leaves out the columns that nothing reads."""
    sums_to_null: ClassVar[bool] = False
    """Whether `aggregate` gives null, and not zero, as the sum of no values."""
    joins_whole: ClassVar[bool] = False
    """Whether `join` keeps the keys of both sides, and takes one key twice."""

    def __init__(self, program: Program, parameters: Mapping[str, Any], keeps_nan: bool) -> None:
        self._keeps_nan = keeps_nan
        self._parameters = parameters
        self._names = (f"c{number}" for number in itertools.count())
        self._operations: list[tuple[Operation, Sequence[int]]] = [(dict, ())]
        self._combines = False
        read = [place for step in program.steps for place in step.inputs]
        self._forks = len(set(read)) < len(read)
        relations: list[_Relation] = []
        for step in program.steps:
            self._combines |= not isinstance(step, typed.Input | typed.Select | typed.Filter)
            lower = getattr(self, f"_{type(step).__name__.lower()}")
            relations.append(lower(step, *(relations[place] for place in step.inputs)))
        self._outputs = {
            name: self._output(program.steps[place], relations[place])
            for name, place in program.outputs.items()
        }
        last_uses = {s: slot for slot, (_, used) in enumerate(self._operations) for s in used}
        self._schedule = [
            (operation, used, {source for source in used if last_uses[source] == slot})
            for slot, (operation, used) in enumerate(self._operations)
        ][1:]

    def __call__(self, inputs: Mapping[str, Any]) -> dict[str, Any]:
        frames: list[Any] = [inputs]
        for operation, used, finished in self._schedule:
            frames.append(operation(*[frames[slot] for slot in used]))
            for slot in finished:
                frames[slot] = None
        return {name: frames[slot] for name, slot in self._outputs.items()}

    def read(self, frame: Any, columns: Mapping[str, typed.Column]) -> Any:
        """From an input, a frame for Narwhals to wrap, with `columns` under their keys."""
        raise NotImplementedError

    def write(self, frame: Any, columns: Sequence[tuple[str, typed.Column]]) -> Any:
        """From the native frame, an output: each column named first becomes the second."""
        raise NotImplementedError

    def rules_for(self, step: typed.Step) -> Rules:
        """Those that lower the values of one step."""
        return self.rules(self._names)

    def join(self, left: Any, right: Any, how: str, left_on: list[str], right_on: list[str]) -> Any:
        """The sides share no name. `how` is never `right`."""
        if how == "cross":
            return left.join(right, how=how)
        return left.join(right, left_on=left_on, right_on=right_on, how=how)

    def stack(self, *frames: Any) -> Any:
        return self.library.concat(frames)

    def sort(self, frame: Any, keys: Sequence[SortKey], nulls_last: bool) -> Any:
        descending = [key.descending for key in keys]
        return frame.sort([k.column for k in keys], descending=descending, nulls_last=nulls_last)

    def first_rows(
        self, frame: Any, keys: list[str], order: Sequence[SortKey], nulls_last: bool
    ) -> Any:
        """The first row for each key. Narwhals can go by an `order` only for an eager frame."""
        if not order:
            return frame.unique(keys, keep="any")
        return self.sort(frame, order, nulls_last).unique(keys, keep="first")

    def aggregate(self, frame: Any, keys: list[str], parts: Mapping[str, typed.Measure]) -> Any:
        """Each part's function is Narwhals' sum, mean, min, max, count, n_unique or len."""
        col, rows = self.library.col, self.library.len
        columns = [
            (getattr(col(part.column), part.function)() if part.column else rows()).alias(name)
            for name, part in parts.items()
        ]
        if not columns:
            return frame.select(keys).unique()
        return frame.group_by(keys).agg(columns) if keys else frame.select(columns)

    def head(self, frame: Any, rows: int) -> Any:
        return frame.head(rows)

    def _emit(self, operation: Operation, *sources: int) -> int:
        self._operations.append((operation, sources))
        return len(self._operations) - 1

    def _values(self, step: typed.Step, source: _Relation) -> tuple[Rules, list[Lowered]]:
        rules, values = self.rules_for(step), list(typed.values_of(step))
        return rules, lower_values(values, source.held, self._parameters, rules)

    def _computed(self, source: _Relation, rules: Rules, held: Mapping[str, Held]) -> _Relation:
        slot = source.slot
        for operation in rules.operations():
            slot = self._emit(operation, slot)
        same = {h.name for h in held.values()} == {h.name for h in source.held.values()}
        return _Relation(slot, held, source.tidy and same and slot == source.slot)

    def _exact(self, source: _Relation, names: Iterable[str], *, hashed: bool = False) -> _Relation:
        """`source`, with null for NaN in some columns."""
        rules, held = self.rules(self._names), dict(source.held)
        made: dict[str, Held] = {}
        for name in names:
            if (old := source.held[name]).name not in made:
                rules.at_depth(0)
                value = Lowered(rules.column(old.name), old.raw, 0).exact(rules)
                value = rules.key(value, old.type) if hashed else value
                made[old.name] = Held(rules.name_of(value), old.type)
            held[name] = made[old.name]
        return self._computed(source, rules, held)

    def _only(self, source: _Relation, names: Iterable[str]) -> _Relation:
        held = {name: source.held[name] for name in names}
        kept = list(dict.fromkeys(column.name for column in held.values()))
        if self.optimizes or (source.tidy and set(kept) == {h.name for h in source.held.values()}):
            return _Relation(source.slot, held, source.tidy and len(held) == len(source.held))
        return _Relation(self._emit(methodcaller("select", kept), source.slot), held, True)

    def _renamed(self, source: _Relation, names: Iterable[tuple[str, str]]) -> int:
        columns = [nw.col(source.held[old].name).alias(new) for old, new in names]
        return self._emit(self.rules.calling("select", columns), source.slot)

    def _input(self, step: typed.Input) -> _Relation:
        columns = {next(self._names): column for column in step.columns.values()}
        wrapped = self.rules.wrapped
        slot = self._emit(lambda given: wrapped(self.read(given[step.name], columns)), 0)
        return _Relation(
            slot, {c.name: Held(n, c.type, c.type in FLOATS) for n, c in columns.items()}, True
        )

    def _output(self, step: typed.Step, source: _Relation) -> int:
        source = self._exact(source, () if self._keeps_nan else step.columns)
        columns = [(source.held[name].name, column) for name, column in step.columns.items()]
        return self._emit(
            lambda frame: self.write(self.rules.unwrapped(frame), columns), source.slot
        )

    def _select(self, step: typed.Select, source: _Relation) -> _Relation:
        rules, values = self._values(step, source)
        held = {}
        for name, value in zip(step.values, values, strict=True):
            rules.at_depth(value.depth + 1)
            held[name] = Held(rules.name_of(value.expression), step.columns[name].type, value.raw)
        return self._computed(source, rules, held)

    def _filter(self, step: typed.Filter, source: _Relation) -> _Relation:
        rules, [value] = self._values(step, source)
        predicate, held = value.expression, {name: source.held[name] for name in step.columns}
        # An engine would move a condition ahead of a group or a join, to rows that were removed.
        must_stay = self._combines and fallible(typed.walk([step.predicate]))
        if must_stay or not self.optimizes or rules.is_literal(predicate):
            mask = Held(rules.name_of(predicate), BOOL)
            predicate = nw.col(mask.name)
            computed = self._computed(source, rules, {h.name: h for h in (*held.values(), mask)})
            slot = self._only(computed, computed.held).slot
        else:
            slot = self._computed(source, rules, held).slot
        return _Relation(self._emit(rules.calling("filter", [predicate]), slot), held)

    def _join(self, step: typed.Join, *sources: _Relation) -> _Relation:
        sides = list(zip(sources, (step.left_on, step.right_on), strict=True))
        if step.how == "right":
            sides.reverse()
        held, slots, on = dict[str, Held](), [], []
        for is_first, (source, keys) in zip((True, False), sides, strict=True):
            source = self._exact(source, keys, hashed=True)
            if self.joins_whole and not self._forks:
                held |= {name: source.held[name] for name in step.columns if name in source.held}
                on.append([source.held[key].name for key in keys])
                slots.append(source.slot)
                continue
            # New names, as the sides may stem from one frame. Only the first side's keys survive.
            on.append([next(self._names) for _ in keys])
            names = list(zip(keys, on[-1], strict=True))
            kept = {source.held[old].name: new for old, new in names} if is_first else {}
            for name in (name for name in step.columns if name in source.held):
                if (old := source.held[name]).name not in kept:
                    kept[old.name] = next(self._names)
                    names.append((name, kept[old.name]))
                held[name] = evolve(old, name=kept[old.name])
            any_column = [(next(iter(source.held)), next(self._names))]
            slots.append(self._renamed(source, names or any_column))
        how = "left" if step.how == "right" else step.how
        return _Relation(self._emit(lambda a, b: self.join(a, b, how, *on), *slots), held)

    def _union(self, step: typed.Union, *sources: _Relation) -> _Relation:
        names = [(name, next(self._names)) for name in step.columns]
        slot = self._emit(self.stack, *(self._renamed(source, names) for source in sources))
        held = {
            old: Held(new, step.columns[old].type, any(s.held[old].raw for s in sources))
            for old, new in names
        }
        return _Relation(slot, held, True)

    def _aggregate(self, step: typed.Aggregate, source: _Relation) -> _Relation:
        counted = [m.column or "" for m in step.measures.values() if m.function == "distinct_count"]
        source = self._exact(source, [*step.keys, *counted], hashed=True)
        measured = {m.column: None for m in step.measures.values() if m.column}
        source = self._exact(source, measured)
        before, after = self.rules(self._names), self.rules(self._names)
        parts: dict[tuple[str, str | None], str] = {}
        wide: dict[str, str] = {}

        def part(function: str, column: str | None) -> nw.Expr:
            return after.column(parts.setdefault((function, column), next(self._names)))

        held = {name: source.held[name] for name in step.keys}
        for name, measure in step.measures.items():
            column = measure.column and source.held[measure.column].name
            type = step.columns[name].type
            before.at_depth(0)
            after.at_depth(0)
            if column and measure.function == "sum":
                if type == INT64 and column not in wide:
                    wide[column] = before.name_of(before.widened(before.column(column)))
                result: nw.Expr = (
                    after.narrowed(part("sum", wide[column]))
                    if type == INT64
                    else part("sum", column)
                )
                if not self.sums_to_null:
                    result = nw.when(part("count", column) > 0).then(result)
            elif measure.function == "distinct_count":
                has_null = (part("count", column) < part("len", None)).cast(nw.Int64)
                result = part("n_unique", column).cast(nw.Int64) - has_null
            elif measure.function in ("count", "row_count"):
                result = part("count" if column else "len", column).cast(nw.Int64)
            else:
                result = part(measure.function, column)
            raw = type == FLOAT64 and measure.function in ("sum", "mean")
            held[name] = Held(after.name_of(result), type, raw)
        keys = list(dict.fromkeys(source.held[name].name for name in step.keys))
        measures = {name: typed.Measure(*part) for part, name in parts.items()}
        slot = self._computed(source, before, source.held).slot
        slot = self._emit(lambda frame: self.aggregate(frame, keys, measures), slot)
        return self._computed(_Relation(slot, held), after, held)

    def _sort(self, step: typed.Sort, source: _Relation) -> _Relation:
        source, order = self._ordered(source, step.keys, step.columns)
        slot = self._emit(lambda frame: self.sort(frame, order, step.nulls_last), source.slot)
        return evolve(source, slot=slot)

    def _deduplicate(self, step: typed.Deduplicate, source: _Relation) -> _Relation:
        source = self._exact(source, step.keys, hashed=True)
        source, order = self._ordered(source, step.order, [*step.columns, *step.keys])
        keys = list(dict.fromkeys(source.held[name].name for name in step.keys))
        slot = self._emit(lambda f: self.first_rows(f, keys, order, step.nulls_last), source.slot)
        return evolve(source, slot=slot)

    def _ordered(
        self, source: _Relation, keys: Sequence[SortKey], others: Iterable[str]
    ) -> tuple[_Relation, list[SortKey]]:
        names = [key.column for key in keys]
        source = self._only(self._exact(source, names), [*others, *names])
        order: dict[str, SortKey] = {}
        for key in keys:
            name = source.held[key.column].name
            order.setdefault(name, SortKey(name, key.descending))
        return source, list(order.values())

    def _limit(self, step: typed.Limit, source: _Relation) -> _Relation:
        count = step.count
        rows = count.value if isinstance(count, typed.Constant) else self._parameters[count.name]
        return evolve(source, slot=self._emit(lambda frame: self.head(frame, rows), source.slot))

"""Runs a program over lists of rows."""

import decimal
from collections.abc import Iterable, Mapping, Sequence
from operator import itemgetter
from typing import Any
from zoneinfo import ZoneInfo

import pyarrow as pa

from sdax_hamilton_ir import tables, transforms
from sdax_hamilton_ir.transforms import Compiled, EvaluationError, Program, SortKey, typed

from ..arrow import Row, arrow_type, rows_of, schema_of
from .functions import AGGREGATES, FUNCTIONS, Meaning, convert, fitted

_READ_IN_ZONE = {*transforms.DATE_PARTS, *transforms.TIME_PARTS, "cast"}


class ReferenceCompiler(transforms.BlockingCompiler):
    """A slow engine for Arrow tables that claims everything. It is the suite's oracle."""

    functions: Mapping[str, Meaning] = FUNCTIONS | AGGREGATES

    @property
    def info(self) -> transforms.CompilerInfo:
        claims = transforms.Capabilities(
            profiles=transforms.PROFILE_ACTIONS, functions=transforms.FUNCTIONS, eager=True
        )
        return transforms.CompilerInfo(
            name="reference", version="1", engine="reference", capabilities=claims
        )

    def owns(self, frame: object) -> bool:
        return isinstance(frame, pa.Table)

    def schema(self, frame: Any) -> tables.Schema:
        return schema_of(frame)

    def compile(self, program: Program) -> Compiled:
        return Compiled(str(program), program)

    def run(
        self, compiled: Compiled, inputs: Mapping[str, Any], parameters: Mapping[str, Any]
    ) -> Mapping[str, Any]:
        with decimal.localcontext(prec=80):  # Python would round to 28 digits.
            return self._run(compiled.program, inputs, parameters)

    def _run(
        self, program: Program, inputs: Mapping[str, Any], parameters: Mapping[str, Any]
    ) -> Mapping[str, Any]:
        results = list[list[Row]]()
        for step in program.steps:
            if isinstance(step, typed.Input):
                rows = [
                    {name: self.fitted(row[name], c.type) for name, c in step.columns.items()}
                    for row in rows_of(inputs[step.name])
                ]
            else:
                rows = self.step(step, [results[place] for place in step.inputs], parameters)
            # An outer join leaves out the columns of a side that is missing.
            results.append([{name: row.get(name) for name in step.columns} for row in rows])
        return {
            name: _table(results[place], program.steps[place].columns.values())
            for name, place in program.outputs.items()
        }

    def step(
        self, step: typed.Step, sources: Sequence[list[Row]], parameters: Mapping[str, Any]
    ) -> list[Row]:
        rows = sources[0]
        match step:
            case typed.Filter():
                return [row for row in rows if self.value(step.predicate, row, parameters, {})]
            case typed.Select():
                return [
                    {name: self.value(v, row, parameters, {}) for name, v in step.values.items()}
                    for row in rows
                ]
            case typed.Join():
                return self._join(step, *sources)
            case typed.Aggregate():
                groups = _groups(rows, step.keys) if step.keys else [rows]
                return [self._measures(step, group) for group in groups]
            case typed.Sort():
                return sorted_rows(rows, step.keys, step.nulls_last)
            case typed.Deduplicate():
                ranked = sorted_rows(rows, step.order, step.nulls_last)
                return [group[0] for group in _groups(ranked, step.keys)]
            case typed.Limit():
                return rows[: self.value(step.count, {}, parameters, {})]
        return [row for source in sources for row in source]

    def value(
        self,
        value: typed.Value,
        row: Row,
        parameters: Mapping[str, Any],
        known: dict[typed.Value, Any],
    ) -> Any:
        match value:
            case typed.Column():
                return row[value.name]
            case typed.Constant():
                return value.value
            case typed.Parameter():
                return parameters[value.name]
        if value in known:
            return known[value]
        if value.function == "when":
            condition, then, otherwise = value.arguments
            taken = then if self.value(condition, row, parameters, known) else otherwise
            result = self.value(taken, row, parameters, known)
        else:
            given = [self.value(argument, row, parameters, known) for argument in value.arguments]
            result = self.fitted(self.call(value, given), value.type)
        known[value] = result
        return result

    def call(self, call: typed.Call, given: list[Any]) -> Any:
        zone = getattr(call.arguments[0].type, "zone", None)
        if zone and given[0] and call.function in _READ_IN_ZONE:
            given = [given[0].astimezone(ZoneInfo(zone))]
        if call.function not in ("cast", "parse"):
            return self.functions[call.function](*given)
        try:
            return None if given[0] is None else convert(given[0], call.type)
        except (ValueError, OverflowError):
            raise EvaluationError(f"A value can't be converted to {call.type}.") from None

    def fitted(self, value: Any, type: tables.ColumnType) -> Any:
        return fitted(value, type)

    def matches(self, left: list[Any], right: list[Any]) -> bool:
        return left == right and None not in left

    def _join(self, step: typed.Join, left: list[Row], right: list[Row]) -> list[Row]:
        pairs = [
            (i, j)
            for i, ours in enumerate(left)
            for j, theirs in enumerate(right)
            if self.matches([ours[k] for k in step.left_on], [theirs[k] for k in step.right_on])
        ]
        ours_met, theirs_met = {i for i, _ in pairs}, {j for _, j in pairs}
        if step.how == "semi":
            return [left[i] for i in ours_met]
        rows = [] if step.how == "anti" else [left[i] | right[j] for i, j in pairs]
        if step.how in ("left", "full", "anti"):
            rows += [row for i, row in enumerate(left) if i not in ours_met]
        if step.how in ("right", "full"):
            rows += [row for j, row in enumerate(right) if j not in theirs_met]
        return rows

    def _measures(self, step: typed.Aggregate, group: list[Row]) -> Row:
        result = {key: group[0][key] for key in step.keys}
        for name, measure in step.measures.items():
            values = group if measure.column is None else [row[measure.column] for row in group]
            total = self.functions[measure.function](values)
            result[name] = self.fitted(total, step.columns[name].type)
        return result


def sorted_rows(rows: list[Row], keys: Sequence[SortKey], nulls_last: bool = True) -> list[Row]:
    for key in reversed(keys):
        nulls = [row for row in rows if row[key.column] is None]
        rest = [row for row in rows if row[key.column] is not None]
        rest.sort(key=itemgetter(key.column), reverse=key.descending)
        rows = rest + nulls if nulls_last else nulls + rest
    return rows


def _groups(rows: list[Row], keys: Sequence[str]) -> list[list[Row]]:
    groups: dict[tuple[Any, ...], list[Row]] = {}
    for row in rows:
        groups.setdefault(tuple(row[key] for key in keys), []).append(row)
    return list(groups.values())


def _table(rows: list[Row], columns: Iterable[typed.Column]) -> Any:
    return pa.table(
        {c.name: pa.array([row[c.name] for row in rows], arrow_type(c.type)) for c in columns}
    )

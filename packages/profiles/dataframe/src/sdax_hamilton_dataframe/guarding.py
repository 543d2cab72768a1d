"""Puts a plan's run-time checks in place: on results, on arguments and on supplied values."""

import contextlib
import functools
from collections.abc import Callable, Iterator, Mapping
from typing import Any

from attrs import evolve

from sdax_hamilton_ir import (
    Argument,
    Binding,
    Collect,
    Demand,
    Diagnostic,
    Function,
    Gate,
    GraphError,
    Group,
    Input,
    Node,
    Plan,
    Projection,
    Save,
    Value,
    diagnostic,
    raise_if_any,
    tables,
    typed_leaves,
    types,
)

from .checking import Role, TableCheck
from .containers import Guard, each, reaching, unchanged
from .errors import SchemaError
from .writing import INFERS_SCHEMA, Described

Preflight = Callable[[Mapping[str, object]], None]
_NOTHING = tables.Schema("", ())


class Guarding:
    """Guards one plan.

    Args:
        declared: The type of each node in the whole graph, those that the plan replaces included.
        proven: By node, a schema that its result is sure to fit, without any check.
    """

    def __init__(
        self, plan: Plan, declared: Mapping[str, Demand], proven: Mapping[str, tables.Schema]
    ) -> None:
        self._plan = plan
        self._declared = declared
        self._proven = proven
        self._roles = {
            **dict.fromkeys(plan.graph.config, "config"),
            **{supplied.name: "input" for supplied in plan.inputs},
            **{supplied.name: "override" for supplied in plan.overrides},
        }

    def apply(self) -> Plan:
        graph = evolve(self._plan.graph, nodes=tuple(map(self._node, self._plan.graph.nodes)))
        preflight = self._plan.preflight
        if checks := list(self._supplied_checks()):
            preflight += (functools.partial(_check_supplied, checks),)
        config = {name: self._config(name, fixed) for name, fixed in graph.config.items()}
        return evolve(
            self._plan,
            graph=evolve(graph, config=config),
            inputs=tuple(map(self._input, self._plan.inputs)),
            overrides=tuple(map(self._input, self._plan.overrides)),
            preflight=preflight,
        )

    def _input(self, supplied: Input) -> Input:
        guard = self._returned_guard(supplied.name)
        return evolve(supplied, guards=(*supplied.guards, guard)) if guard else supplied

    def _config(self, name: str, fixed: Value) -> Value:
        if guard := self._returned_guard(name):
            with contextlib.suppress(SchemaError):  # The preflight reports it.
                return evolve(fixed, value=guard(fixed.value))
        return fixed

    def _returned_guard(self, name: str) -> Guard | None:
        """A lazy frame that is supplied, and handed back, meets no other guard on its way."""
        if name not in self._plan.outputs:
            return None
        wanted = dict.fromkeys(demand.type for demand in self._demands[name])
        return _chained(*(self._weaving(name, term) for term in wanted))

    def _weaving(self, name: str, term: types.Type) -> Guard | None:
        """The preflight has checked an eager frame, but it can't weave checks into a lazy one."""
        about = f"The {self._roles.get(name)} {name!r}"
        return reaching(term, lambda table: _check(table, about, "supplied", None, table.schema))

    def _node(self, node: Node) -> Node:
        bindings = tuple(self._binding(node, binding) for binding in node.bindings)
        guard = self._result_guard(node) if self._plan.check_outputs else None
        if guard is None and all(a is b for a, b in zip(bindings, node.bindings, strict=True)):
            return node
        return evolve(node, bindings=bindings, guards=(*_functions(guard), *node.guards))

    def _result_guard(self, node: Node) -> Guard | None:
        if isinstance(node.type, types.Table) and node.type.scan:
            return None  # Its reader checks it.
        graph, subject = self._plan.graph, f"The result of {node.name!r}"
        known = self._proven.get(node.name)
        passes_on = isinstance(node.operation, Gate | Projection)
        if passes_on and any(n in graph and graph[n].type == node.type for n in node.dependencies):
            known = _sole_schema(node.type, node.type)
        return reaching(node.type, lambda table: _check(table, subject, "result", known))

    def _binding(self, node: Node, binding: Binding) -> Binding:
        subject = f"The argument {binding.parameter!r} of {node.name!r}"
        guards = [self._leaf_guard(node, *pair, subject) for pair in typed_leaves(binding)]
        if not any(guards):
            return binding
        guard = _assembled(binding.argument, iter(guards))
        return evolve(binding, guards=(*_functions(guard), *binding.guards))

    def _leaf_guard(
        self, node: Node, leaf: Argument, wanted: types.Type, subject: str
    ) -> Guard | None:
        assert not isinstance(leaf, Group)
        if isinstance(leaf, Value):
            return reaching(wanted, lambda table: _check(table, subject, "argument"))
        declared = self._declared.get(leaf.name)
        if leaf.name in self._plan.graph:
            given = self._plan.graph[leaf.name].type
            known = _sole_schema(given, wanted)
            guard = reaching(wanted, lambda table: _check(table, subject, "argument", known))
            if isinstance(node.operation, Save):
                return _chained(
                    self._before_saving(given, subject), guard, self._describing(node, leaf.name)
                )
            return guard
        first = self._weaving(leaf.name, declared.type) if declared else None
        known = _sole_schema(declared.type, wanted) if declared else None
        second = reaching(
            wanted, lambda table: _check(table, subject, "argument", known, table.schema)
        )
        return _chained(first, second)

    def _before_saving(self, given: types.Type, subject: str) -> Guard | None:
        """An eager frame is checked afresh, since another consumer may have changed it."""
        checked = self._plan.check_outputs
        return reaching(
            given,
            lambda table: _check(
                table, subject, "result", table.schema if checked else None, _NOTHING
            ),
        )

    def _describing(self, saver: Node, name: str) -> Guard | None:
        """Hands a saver the schema that was inferred for its table."""
        table = self._plan.graph[name].type
        if not (INFERS_SCHEMA in saver.tags and isinstance(table, types.Table) and table.schema):
            return None
        return functools.partial(Described, schema=table.schema)

    @functools.cached_property
    def _demands(self) -> dict[str, dict[Demand, bool]]:
        """What is asked of each supplied value, and whether by a node that it replaces."""
        demands: dict[str, dict[Demand, bool]] = {name: {} for name in self._roles}
        for name in self._roles.keys() & self._declared.keys():
            demands[name][self._declared[name]] = True
        for node in self._plan.graph.nodes:
            for binding in node.bindings:
                for leaf, wanted in typed_leaves(binding):
                    if not isinstance(leaf, Value) and leaf.name in demands:
                        demands[leaf.name].setdefault(Demand(wanted, binding.span), False)
        return demands

    def _supplied_checks(self) -> Iterator[tuple[str, str, Demand, Guard]]:
        for name, role in self._roles.items():
            met: list[types.Type] = []
            for demand, replaces in self._demands[name].items():
                if demand.type not in met:
                    known = _sole_schema(met[0], demand.type) if met else None
                    make = functools.partial(_supplied, f"the {role} {name!r}", replaces, known)
                    if guard := reaching(demand.type, make):
                        met.append(demand.type)
                        yield name, role, demand, guard


def _check(
    table: types.Table,
    subject: str,
    role: Role,
    known: tables.Schema | None = None,
    known_if_eager: tables.Schema | None = None,
) -> Guard:
    assert table.schema
    return TableCheck(table.schema, subject, role, known, known_if_eager)


def _supplied(
    subject: str, replaces: bool, known: tables.Schema | None, table: types.Table
) -> Guard:
    """What replaces a result is held to the same rules. A source's stand-in may be wider."""
    return _check(table, subject, "result" if replaces and not table.scan else "supplied", known)


def _sole_schema(given: types.Type, wanted: types.Type) -> tables.Schema | None:
    """The schema that each table which flows from `given` into `wanted` is sure to fit."""
    schemas = {table.schema for table in types.tables_in(given)}
    if len(schemas) != 1:
        return None
    sure = isinstance(given, types.Table) or types.assignable(given, wanted) is types.Verdict.YES
    return schemas.pop() if sure else None


def _chained(*steps: Guard | None) -> Guard | None:
    guards = [guard for guard in steps if guard]
    if len(guards) < 2:
        return next(iter(guards), None)
    return lambda value: functools.reduce(lambda passed, guard: guard(passed), guards, value)


def _functions(guard: Guard | None) -> tuple[Function, ...]:
    return (Function("sdax_hamilton_dataframe.TableCheck", target=guard),) if guard else ()


def _assembled(argument: Argument, guards: Iterator[Guard | None]) -> Guard:
    """One guard for a whole argument, from those of its leaves."""
    if not isinstance(argument, Group):
        guard = next(guards) or unchanged
        return each(guard) if isinstance(argument, Collect) else guard
    parts = [_assembled(item, guards) for item in argument.items]
    if (keys := argument.keys) is None:
        return lambda values: [part(value) for part, value in zip(parts, values, strict=True)]
    return lambda values: {key: part(values[key]) for key, part in zip(keys, parts, strict=True)}


def _check_supplied(checks: list[tuple[str, str, Demand, Guard]], given: Mapping[str, Any]) -> None:
    faults: list[Diagnostic] = []
    for name, role, demand, guard in checks:
        if name in given:
            try:
                guard(given[name])
            except SchemaError as error:
                faults += (
                    diagnostic(
                        f"{role}-mismatch",
                        f"{error.subject} does not fit {error.schema}: {failure}",
                        (demand.span, f"needs {demand.type}"),
                        remedy="Pass a table that fits the schema.",
                    )
                    for failure in error.failures
                )
    raise_if_any(faults)


def all_at_once(checks: list[Preflight], given: Mapping[str, object]) -> None:
    """Run every check, and raise one `GraphError` with all that they find."""
    faults: list[Diagnostic] = []
    for check in checks:
        try:
            check(given)
        except GraphError as error:
            faults += error.diagnostics
    raise_if_any(faults)

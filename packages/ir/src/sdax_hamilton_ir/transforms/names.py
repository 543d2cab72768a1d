"""Looks up names and types expressions, recording a diagnostic for each fault."""

from collections.abc import Collection, Iterable, Mapping, Sequence

from ..diagnostics import Diagnostic, Span, diagnostic, suggestion
from ..tables import ANY, FLOAT64, Expression
from ..tables.expressions import Apply, ColumnRef, Literal, Literals, ParameterRef, Term
from . import queries, typed
from .coercion import Mistyped, constant, constants, is_ordered
from .functions import COMPARISONS, apply, is_list
from .typed import Call, Column, Constant, Nulls, Value

Columns = Mapping[str, Column]

_UNKNOWN = Constant(ANY, Nulls.NEVER, None)


class Unresolved(Exception):
    """A step's columns can't be known. Its fault has been recorded."""


class Names:
    """`span` is that of the step at hand."""

    def __init__(self, query: queries.Query) -> None:
        self.faults: list[Diagnostic] = []
        self._parameters = {
            p.name: typed.Parameter(p.type, nulls_of(p.nullable, p.type == FLOAT64), p.name, p.many)
            for p in query.parameters
        }
        self.span: Span | None = None

    def named(self, columns: Sequence[queries.Named], have: Columns) -> dict[str, Value]:
        self.distinctly([(column.name, column_of("", _UNKNOWN)) for column in columns])
        return {column.name: self.value(column.expression, have) for column in columns}

    def distinctly(self, pairs: Sequence[tuple[str, Column]]) -> dict[str, Column]:
        found: dict[str, Column] = {}
        for name, column in pairs:
            if name in found:
                message = f"two columns would be named {name!r}"
                self.fault("column-collision", message, "Rename or drop one of them first.")
            found[name] = column
        if len(found) < len(pairs):
            raise Unresolved
        return found

    def find(self, names: Iterable[str], have: Columns) -> list[str]:
        names = list(names)
        if _UNKNOWN in [self._read(name, have, None) for name in names]:
            raise Unresolved
        return names

    def keys(self, names: Iterable[str], have: Columns) -> tuple[str, ...]:
        for name in (names := self.find(names, have)):
            if not is_ordered(have[name].type):
                reason = f"{name!r} is a {have[name].type}, which can't be a key"
                raise Mistyped(reason, "Use other columns.")
        return tuple(dict.fromkeys(names))

    def order(self, keys: Sequence[queries.SortKey], have: Columns) -> tuple[queries.SortKey, ...]:
        first = {key.column: key for key in reversed(keys)}
        return tuple(first[name] for name in self.keys((key.column for key in keys), have))

    def value(self, expression: Expression, have: Columns) -> Value:
        values: list[Value] = []
        for term in expression.terms:
            try:
                values.append(self._term(term, values, have))
            except Mistyped as error:
                what, span = (
                    (term.function, term.span) if isinstance(term, Apply) else ("lit", None)
                )
                self.mistyped(what, error, span)
                values.append(_UNKNOWN)
        if is_list(values[-1]):
            raise Mistyped("it can't take a list", "Use the list in is_in.")
        return values[-1]

    def _term(self, term: Term, earlier: list[Value], have: Columns) -> Value:
        match term:
            case ColumnRef():
                return self._read(term.name, have, term.span)
            case Literal():
                return constant(term.value and term.value.value)
            case Literals():
                return constants([datum.value for datum in term.values])
            case ParameterRef():
                return self.parameter(term.name)
            case Apply():
                arguments = [earlier[place] for place in term.arguments]
                if _UNKNOWN in arguments:
                    return _UNKNOWN
                return apply(term.function, arguments, term.to, term.span)

    def parameter(self, name: str) -> typed.Parameter:
        if name not in self._parameters:
            raise Mistyped(f"there is no parameter {name!r}", "Declare it.")
        return self._parameters[name]

    def _read(self, name: str, have: Columns, span: Span | None) -> Value:
        if name not in have:
            remedy = suggestion(name, have, f"The columns here are {list(have)}.")
            self.fault("unknown-column", f"there is no column {name!r}", remedy, span)
        return have.get(name, _UNKNOWN)

    def mistyped(self, what: str, error: Mistyped, span: Span | None) -> None:
        reason, remedy = error.args
        self.fault("expression-type", f"{what} can't be applied: {reason}", remedy, span)

    def fault(self, code: str, message: str, remedy: str, span: Span | None = None) -> None:
        self.faults.append(diagnostic(code, message, (span or self.span, "here"), remedy=remedy))


def nulls_of(nullable: bool, may_be_nan: bool = False) -> Nulls:
    return Nulls.MAYBE if nullable else Nulls.FOR_NAN if may_be_nan else Nulls.NEVER


def column_of(name: str, value: Value) -> Column:
    constraints = value.constraints if isinstance(value, Column) else ()
    return Column(value.type, value.nulls, name, constraints)


def present_where_true(predicate: Value) -> Collection[str]:
    """The columns that can't be null in a row that passes."""

    def visit(value: Value, below: list[frozenset[str]]) -> frozenset[str]:
        if not isinstance(value, Call):
            return frozenset()
        if value.function == "and":
            return below[0] | below[1]
        first = value.arguments[0]
        if value.function == "not" and isinstance(first, Call) and first.function == "is_null":
            tested = first.arguments
        else:
            tested = value.arguments if value.function in (*COMPARISONS, "is_in") else ()
        bare = (
            v.arguments[0] if isinstance(v, Call) and v.function == "cast" else v for v in tested
        )
        return frozenset(v.name for v in bare if isinstance(v, Column))

    return typed.fold(predicate, visit)

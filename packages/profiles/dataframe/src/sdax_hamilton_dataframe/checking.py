"""Holds a frame of any engine to a schema."""

from collections import Counter
from typing import Any, Literal

from sdax_hamilton_ir import tables

from .casts import cast_between
from .errors import Failure, SchemaError
from .frames import Frame, frame_of
from .rules import Lossless, Rule, rules_of

Role = Literal["result", "argument", "supplied"]


class TableCheck:
    """A function that checks a frame, and returns the one to pass on.

    A frame of an engine that nobody has registered is returned as it came.

    Args:
        subject: What the frame is, to begin an error's message.
        role: A `result` may have no extra columns. An `argument` is cut down to the schema's
            columns, and cast to their types. A `supplied` table is only checked.
        known: A schema that the frame is sure to fit, whose demands need no second test.
        known_if_eager: The same, where a lazy frame has had no such check.
    """

    def __init__(
        self,
        schema: tables.Schema,
        subject: str,
        role: Role,
        known: tables.Schema | None = None,
        known_if_eager: tables.Schema | None = None,
    ) -> None:
        self.schema = schema
        self.subject = subject
        self._role = role
        self._lazy_rules = _rules(schema, known)
        self._eager_rules = _rules(schema, known_if_eager) if known_if_eager else self._lazy_rules

    def __call__(self, native: Any) -> Any:
        if (frame := frame_of(native)) is None:
            return native
        rules, targets, failures = self._examine(frame)
        if not frame.lazy:
            failures += frame.failures(rules)
        if failures:
            raise SchemaError(self.subject, str(self.schema), failures)
        if frame.lazy and rules:
            frame = type(frame)(frame.weave(rules, self.error))
        return frame.project(self.schema, targets) if self._role == "argument" else frame.native

    def error(self, *broken: Rule) -> SchemaError:
        """What a lazy frame raises when it meets rows that break these rules."""
        failures = (Failure(rule.column.name, str(rule)) for rule in broken)
        return SchemaError(self.subject, str(self.schema), failures)

    def _examine(
        self, frame: Frame
    ) -> tuple[list[Rule], dict[str, tables.ColumnType], list[Failure]]:
        """From columns and types alone: the rules to test, the casts to make, and what is wrong."""
        by_column = self._lazy_rules if frame.lazy else self._eager_rules
        counts = Counter(frame.names())
        rules, targets, failures = [], {}, []
        for column in self.schema.columns:
            name = column.name
            if (count := counts.pop(name, 0)) != 1:
                failures.append(Failure(name, f"appears {count} times" if count else "is missing"))
                continue
            actual = frame.type(column)
            if actual != column.type:
                if (cast := cast_between(actual, column.type, lenient=frame.lenient)) is None:
                    failures.append(Failure(name, f"is {actual}, not {column.type}"))
                    continue
                if cast.target != actual:
                    targets[name] = cast.target
                if cast.risky:
                    rules.append(Rule(column, Lossless(cast.target)))
            rules += by_column[name]
        if failures:  # A row check may read a column that is missing or mistyped.
            rules = [rule for rule in rules if not isinstance(rule.test, tables.RowCheck)]
        if self._role == "result":
            failures += (Failure(str(name), "is not in the schema") for name in counts)
        return rules, targets, failures


def _rules(schema: tables.Schema, known: tables.Schema | None) -> dict[str, list[Rule]]:
    remaining = tables.unproven(known, schema) if known else schema
    rules = {column.name: list(rules_of(column)) for column in remaining.columns}
    for check in remaining.checks:
        first = schema[check.predicate.columns[0]]
        rules[first.name].append(Rule(first, check))
    return rules

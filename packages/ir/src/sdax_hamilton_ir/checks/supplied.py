"""The inputs and overrides of one run."""

from collections.abc import Iterator, Mapping, Sequence

from ..diagnostics import Diagnostic, diagnostic, suggestion
from ..plan import Input, Plan
from ..types import mismatch
from .names import switched_off


def check_supplied(
    plan: Plan, inputs: Mapping[str, object], overrides: Mapping[str, object]
) -> Iterator[Diagnostic]:
    """Every name that is missing or unknown, and every value of the wrong type."""
    yield from _supplied(plan, "input", plan.inputs, inputs)
    yield from _supplied(plan, "override", plan.overrides, overrides)


def _supplied(
    plan: Plan, role: str, expected: Sequence[Input], given: Mapping[str, object]
) -> Iterator[Diagnostic]:
    if not isinstance(given, Mapping):
        raise TypeError(f"{role}s must be a mapping of names to values, not {type(given).__name__}")
    names = dict.fromkeys(wanted.name for wanted in expected)
    for name in given:
        if name not in names:
            message = f"this plan takes no {role} {name!r}"
            yield diagnostic(f"unknown-{role}", message, remedy=_instead(plan, name, list(names)))
    for wanted in expected:
        if wanted.name in given:
            for demand in wanted.demands:
                if found := mismatch(given[wanted.name], demand.type):
                    yield diagnostic(
                        f"{role}-mismatch",
                        f"the {role} {wanted.name!r} has the wrong type: {found}",
                        (demand.span, f"needs {demand.type}"),
                        remedy="Pass a value of that type. Values are never converted.",
                    )
                    break
        elif wanted.required:
            variants, remedy = switched_off(plan.graph, wanted.name)
            yield diagnostic(
                f"missing-{role}",
                f"the {role} {wanted.name!r} is missing",
                *((demand.span, f"needs {demand.type}") for demand in wanted.demands[:1]),
                *variants,
                remedy=remedy or f"Pass it in {role}s=.",
            )


def _instead(plan: Plan, name: str, names: list[str]) -> str:
    if name in plan.graph:
        return (
            "It is a node. Name it in override_nodes when you prepare, and pass it in overrides=."
        )
    if name in plan.graph.config:
        return "It is set by the config, which is fixed when the Driver is built."
    for role, expected in (("inputs", plan.inputs), ("overrides", plan.overrides)):
        if any(wanted.name == name for wanted in expected):
            return f"Pass it in {role}=."
    return suggestion(name, names, "Remove it.")

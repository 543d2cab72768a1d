"""Validators, and the gate that waits for their results."""

from typing import Any

from hamilton.data_quality.base import DataValidationLevel

from sdax_hamilton_ir import Gate, Validation

from ..judging import Judge
from ..steps import Arguments, Step
from .binding import Closure


def validation(closure: Closure, arguments: Arguments) -> Step:
    validator, (value,) = closure["validator_to_call"], arguments.values()
    operation = Validation(validator.name(), validator.importance.value)
    return Step(
        validator.validate, {"value": value}, operation, positional=True, hints={"value": Any}
    )


def gate(closure: Closure, arguments: Arguments) -> Step:
    name, validators = closure["node_"].name, closure["validator_name_map"]
    judge = Judge(
        name,
        tuple(check.removeprefix(f"{name}_") for check in validators),
        tuple(v.importance is not DataValidationLevel.WARN for v in validators.values()),
    )
    passed = {key: arguments[key] for key in (closure["raw_node"].name, *validators)}
    hints = dict.fromkeys(passed, Any)
    return Step(judge, passed, Gate(), positional=True, hints=hints, borrows=True)

"""Finds the tests of a parameter that call none of its methods: `x is None` and `type(x)`.

They would quietly take one branch. Python does not show an instruction's operands, but it lets go
of them. So a parameter was tested if it loses a reference across one of those instructions,
whichever variable, container or call it came from. It also loses one if the operand was a temporary
that held it. Ruling that out takes a search of the heap, so it is left to a second call.
"""

import contextlib
import dis
import functools
import gc
import sys
from collections.abc import Callable, Container, Iterator, Sequence
from types import CodeType, FrameType
from typing import Any, NamedTuple, TypeVar

from attrs import evolve

from sdax_hamilton_ir import Diagnostic, GraphError, Label

from .expressions import symbolic
from .places import span_at
from .stepping import call_stepping
from .symbols import Symbol, is_ours

T = TypeVar("T")


def call_watched(function: Callable[[], T], symbols: Sequence[Symbol]) -> T:
    """Raises `GraphError` if the call tests one of `symbols`."""
    first = _Watch(symbols, doubted=())
    try:
        result = first.call(function)
        if not first.faults:
            return result
    except Exception:
        if not first.faults:
            raise
    second = _Watch(symbols, doubted=first.faults)
    try:
        return second.call(function)
    finally:
        # Only now, so that the function can't catch it. It outranks the branch's own error.
        if second.faults:
            raise GraphError([second.faults[min(second.faults)]]) from None


class _Step(NamedTuple):
    """An instruction. `offsets` are those of its prefixes, and lastly its own."""

    name: str
    argument: Any
    stack_effect: int = 0
    offsets: tuple[int, ...] = ()


_NONE = _Step("LOAD_CONST", None)
_TYPE = ("LOAD_GLOBAL", "type")
_UNKNOWN = object()


class _Watch:
    """Tests go by number, in the order that they are made."""

    def __init__(self, symbols: Sequence[Symbol], doubted: Container[int]) -> None:
        self._symbols, self._doubted = symbols, doubted
        self.faults: dict[int, Diagnostic] = {}
        self._number = 0
        self._holders: list[object] = []
        self._code: CodeType | None = None
        self._tests: dict[int, tuple[_Step, ...]] = {}
        self._pending: tuple[_Step, list[Symbol], list[int]] | None = None

    def call(self, function: Callable[[], T]) -> T:
        with _no_collection():
            return call_stepping(function, self)

    def wants(self, frame: FrameType) -> bool:
        return not is_ours(frame) and bool(_tests(frame.f_code))

    def step(self, frame: FrameType, offset: int) -> None:
        if self._pending:
            self._conclude(frame, *self._pending)
            self._pending = None
        if frame.f_code is not self._code:  # Hashing it takes as long as the function is.
            self._code, self._tests = frame.f_code, _tests(frame.f_code)
        if operands := self._tests.get(offset):
            operand, suspects = self._suspects(frame, operands)
            self._number += 1
            in_doubt = self._number in self._doubted and not self.faults
            self._holders = gc.get_referrers(*suspects) if in_doubt else []
            self._pending = operand, suspects, _references(suspects)

    def _conclude(
        self, frame: FrameType, operand: _Step, suspects: list[Symbol], before: list[int]
    ) -> None:
        for symbol, was, now in zip(suspects, before, _references(suspects), strict=True):
            # From Python 3.14, loading a variable may make no reference.
            if now < was or _loaded(operand, frame) is symbol:
                label = Label(span_at(frame.f_code, operand.offsets[-1], frame.f_globals), "here")
                [fault] = symbolic(symbol.parameter.name).diagnostics
                self.faults.setdefault(self._number, evolve(fault, labels=(label,)))

    def _suspects(self, frame: FrameType, operands: Sequence[_Step]) -> tuple[_Step, list[Symbol]]:
        """The operand under test, and the parameters for which a run might get another answer."""
        if len(operands) == 1:
            return operands[0], list(self._symbols)
        for operand, other in (operands, reversed(operands)):
            if (value := _loaded(other, frame)) is None:
                return operand, [symbol for symbol in self._symbols if symbol.parameter.nullable]
            if type(value) is bool:
                return operand, list(self._symbols)
        return operands[0], []  # No value is a sentinel, such as a dataclass has for a default.


def _references(symbols: Sequence[Symbol]) -> list[int]:
    return list(map(sys.getrefcount, symbols))


@contextlib.contextmanager
def _no_collection() -> Iterator[None]:
    """The collector might free something that holds a parameter, just as that is counted."""
    with contextlib.ExitStack() as stack:
        if gc.isenabled():
            gc.disable()
            stack.callback(gc.enable)
        yield


def _loaded(step: _Step, frame: FrameType) -> object:
    """What a step gives, if it just loads a constant or a variable."""
    if step.name == "LOAD_CONST":
        return step.argument
    if step.name == "LOAD_GLOBAL":
        return frame.f_globals.get(step.argument, _UNKNOWN)
    if step.name.startswith(("LOAD_FAST", "LOAD_DEREF")):
        return frame.f_locals.get(step.argument, _UNKNOWN)
    return _UNKNOWN


@functools.lru_cache(maxsize=1024)
def _tests(code: CodeType) -> dict[int, tuple[_Step, ...]]:
    """By offset, the last step of each operand: two for an `is`, and one for a `type(...)`."""
    steps = list(_steps(code))
    found: dict[int, tuple[_Step, ...]] = {}
    for place, step in enumerate(steps):
        operands: tuple[_Step, ...]
        if step.name.startswith("POP_JUMP") and step.name.endswith("_NONE"):
            operands = steps[place - 1], _NONE
        elif step.name == "IS_OP":
            operands = _before_operand(steps, place), steps[place - 1]
        elif step[:2] == ("CALL", 1) and _before_operand(steps, place)[:2] == _TYPE:
            operands = (steps[place - 1],)
        else:
            continue
        found |= dict.fromkeys(step.offsets, operands)
    return found


def _before_operand(steps: Sequence[_Step], place: int) -> _Step:
    """The step before those that compute the last operand of the one at `place`."""
    pushed = 0
    while pushed < 1 and place > 1:
        place -= 1
        pushed += steps[place].stack_effect
    return steps[place - 1]


def _steps(code: CodeType) -> Iterator[_Step]:
    """The instructions, with what differs between Python's versions evened out."""
    effect, offsets = 0, []
    for found in dis.get_instructions(code):
        effect += dis.stack_effect(found.opcode, found.arg, jump=False)
        offsets.append(found.offset)
        if found.opname in ("EXTENDED_ARG", "PRECALL"):
            continue
        if "_LOAD_FAST" in found.opname:  # Two instructions in one.
            yield _Step(found.opname, found.argval[0], effect - 1, (found.offset,))
            yield _Step("LOAD_FAST", found.argval[1], 1, (found.offset,))
        else:
            yield _Step(found.opname, found.argval, effect, tuple(offsets))
        effect, offsets = 0, []

"""Stand-ins for a portable function's scalar parameters, which refuse to give a value."""

import concurrent.futures
import contextvars
import dis
import sys
from collections.abc import Callable, Mapping
from types import CodeType, FrameType
from typing import Any, NoReturn, TypeVar

from attrs import evolve

from sdax_hamilton_ir import GraphError, Label
from sdax_hamilton_ir.transforms import Parameter, ParameterRef

from .expressions import Expr, Tree, symbolic
from .places import span_at

T = TypeVar("T")


class Symbol(Expr):
    __slots__ = ("_parameter", "nullable")

    def __init__(self, parameter: Parameter) -> None:
        super().__init__(Tree(ParameterRef(parameter.name)))
        self._parameter = parameter.name
        self.nullable = parameter.nullable

    @property  # type: ignore[misc]
    def __class__(self) -> type:
        """`isinstance` and `match` ask for this before they answer no."""
        frame = sys._getframe(1)
        while frame.f_back and frame.f_globals.get("__name__") == "abc":
            frame = frame.f_back
        return Symbol if _is_ours(frame) else self._refuse()

    def _refuse(self, *_: object) -> NoReturn:
        raise symbolic(self._parameter)

    __str__ = __format__ = __hash__ = __index__ = __int__ = __float__ = _refuse
    __iter__ = __len__ = __contains__ = __getitem__ = _refuse

    def __repr__(self) -> str:
        return f"<the parameter {self._parameter!r}>"


def call_watched(function: Callable[[], T]) -> T:
    """No method sees `x is None` or `type(x)`, which would quietly take one branch.

    So look for them in the code of each function that gets a parameter while this one runs.
    """
    if sys.getprofile() is not None:
        # A thread has one hook, and a profiler's can't always be put back.
        def alone() -> T:
            sys.setprofile(None)
            return call_watched(function)

        with concurrent.futures.ThreadPoolExecutor(1) as thread:
            return thread.submit(contextvars.copy_context().run, alone).result()
    sys.setprofile(_watch)
    try:
        return function()
    finally:
        sys.setprofile(None)


def _is_ours(frame: FrameType) -> bool:
    return str(frame.f_globals.get("__name__")).startswith(f"{__name__.partition('.')[0]}.")


def _watch(frame: FrameType, event: str, _: object) -> None:
    if event not in ("call", "return") or _is_ours(frame):
        return
    held = {name: value for name, value in frame.f_locals.items() if type(value) is Symbol}
    if event == "return":  # For the variables that were given a parameter on the way.
        code = frame.f_code
        arguments = code.co_varnames[: code.co_argcount + code.co_kwonlyargcount]
        held = {name: s for name, s in held.items() if s.nullable and name not in arguments}
    if held:
        _refuse_tests(frame.f_code, frame.f_globals, held)


def _refuse_tests(code: CodeType, namespace: dict[str, Any], held: Mapping[str, Symbol]) -> None:
    steps = [s for s in dis.get_instructions(code) if s.opname not in ("EXTENDED_ARG", "PRECALL")]
    for before, load, first, second in zip(steps, steps[1:], steps[2:], steps[3:], strict=False):
        # One instruction may load two variables.
        name = load.argval[-1] if isinstance(load.argval, tuple) and load.argval else load.argval
        loads = "LOAD_FAST" in load.opname or load.opname == "LOAD_DEREF"
        tests = (
            first.opname.endswith("_NONE")
            or (first.opname, second.opname) == ("LOAD_CONST", "IS_OP")
            or (before.opname, first.opname) == ("LOAD_CONST", "IS_OP")
            or (before.opname, before.argval, first.opname) == ("LOAD_GLOBAL", "type", "CALL")
        )
        if loads and tests and name in held:
            label = Label(span_at(code, load.offset, namespace), "here")
            faults = symbolic(held[name]._parameter).diagnostics
            raise GraphError(evolve(fault, labels=(label,)) for fault in faults)

"""Stand-ins for a portable function's scalar parameters, which refuse to give a value."""

import contextlib
import dis
import sys
from collections.abc import Collection, Iterator
from types import CodeType, FrameType
from typing import Any, NoReturn

from attrs import evolve

from sdax_hamilton_ir import GraphError, Label
from sdax_hamilton_ir.transforms import ParameterRef

from .expressions import Expr, Tree, symbolic
from .places import span_at


class Symbol(Expr):
    __slots__ = ("_parameter",)

    def __init__(self, parameter: str) -> None:
        super().__init__(Tree(ParameterRef(parameter)))
        self._parameter = parameter

    def _refuse(self, *_: object) -> NoReturn:
        raise symbolic(self._parameter)

    __str__ = __format__ = __hash__ = __index__ = __int__ = __float__ = _refuse
    __iter__ = __len__ = __contains__ = __getitem__ = _refuse

    def __repr__(self) -> str:
        return f"<the parameter {self._parameter!r}>"


@contextlib.contextmanager
def refusing_identity_tests(function: Any, names: Collection[str]) -> Iterator[None]:
    """No method sees `x is None`, which would quietly take one branch. So look for it in the code.

    That covers the function, and the helpers that it passes a parameter to.
    """

    def inspect_call(frame: FrameType, event: str, _: object) -> None:
        if event == "call" and not str(frame.f_globals.get("__name__")).startswith(_TRUSTED):
            held = [name for name, value in frame.f_locals.items() if type(value) is Symbol]
            if held:
                _refuse_tests(frame.f_code, frame.f_globals, held)

    _refuse_tests(function.__code__, function.__globals__, names)
    watches = bool(names) and sys.getprofile() is None
    if watches:
        sys.setprofile(inspect_call)
    try:
        yield
    finally:
        if watches:
            sys.setprofile(None)


_TRUSTED = (__name__.partition(".")[0], "abc")


def _refuse_tests(code: CodeType, namespace: dict[str, Any], names: Collection[str]) -> None:
    steps = [step for step in dis.get_instructions(code) if step.opname != "EXTENDED_ARG"]
    for load, first, second in zip(steps, steps[1:], steps[2:], strict=False):
        # One instruction may load two variables.
        name = load.argval[-1] if isinstance(load.argval, tuple) and load.argval else load.argval
        if ("LOAD_FAST" in load.opname or load.opname == "LOAD_DEREF") and name in names:
            compared = first.opname == "LOAD_CONST" and second.opname == "IS_OP"
            if compared or first.opname.endswith("_NONE"):
                label = Label(span_at(code, load.offset, namespace), "here")
                raise GraphError(evolve(d, labels=(label,)) for d in symbolic(name).diagnostics)

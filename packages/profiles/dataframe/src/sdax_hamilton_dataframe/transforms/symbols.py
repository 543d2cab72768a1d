"""Stand-ins for a portable function's scalar parameters, which refuse to give a value."""

import sys
from types import FrameType
from typing import NoReturn

from sdax_hamilton_ir.transforms import Parameter, ParameterRef

from .expressions import Expr, Tree, symbolic

_OURS = ("sdax_hamilton_dataframe.", "sdax_hamilton_ir.")


class Symbol(Expr):
    __slots__ = ("parameter",)

    def __init__(self, parameter: Parameter) -> None:
        super().__init__(Tree(ParameterRef(parameter.name)))
        self.parameter = parameter

    @property  # type: ignore[misc]
    def __class__(self) -> type:
        """`isinstance` and `match` ask for this before they answer no."""
        frame = sys._getframe(1)
        while frame.f_back and frame.f_globals.get("__name__") == "abc":
            frame = frame.f_back
        return Symbol if is_ours(frame) else self._refuse()

    def _refuse(self, *_: object) -> NoReturn:
        raise symbolic(self.parameter.name)

    __str__ = __format__ = __hash__ = __index__ = __int__ = __float__ = _refuse
    __iter__ = __len__ = __contains__ = __getitem__ = _refuse

    def __repr__(self) -> str:
        return f"<the parameter {self.parameter.name!r}>"


def is_ours(frame: FrameType) -> bool:
    return str(frame.f_globals.get("__name__")).startswith(_OURS)

"""Diagnostics for a function that can't be expanded."""

import traceback
from collections.abc import Iterator

from attrs import evolve
from hamilton.function_modifiers import base

from sdax_hamilton_ir import Diagnostic, GraphError, Label, Span, diagnostic

from .signatures import Signature
from .spans import file_of

_HELPER = "If it is a helper, start its name with an underscore."
_EXPLAINED = (base.InvalidDecoratorException, base.MissingConfigParametersException, ValueError)


class Refusal(Exception):
    """A fault in the decorator that is being applied."""

    def __init__(self, code: str, message: str, remedy: str) -> None:
        self.code, self.message, self.remedy = code, message, remedy


def refused(error: Exception, name: str, span: Span | None) -> Iterator[Diagnostic]:
    """What to report when the decorator at `span` raises `error`."""
    if isinstance(error, Refusal):
        yield diagnostic(error.code, error.message, (span, "here"), remedy=error.remedy)
    elif isinstance(error, GraphError):
        here = (Label(span, "needed here"),) if span else ()
        yield from (evolve(fault, labels=fault.labels or here) for fault in error.diagnostics)
    elif _is_safe_to_show(error):
        yield diagnostic(
            "invalid-declaration",
            f"Hamilton can't make nodes of {name!r}: {' '.join(str(error).split())}",
            (span, "refused here"),
            remedy="Correct the decorator's arguments, or the config that it reads.",
        )
    else:
        *_, (frame, line) = traceback.walk_tb(error.__traceback__)
        yield diagnostic(
            "invalid-declaration",
            f"a decorator of {name!r} raised {type(error).__name__}",
            (span, "applied here"),
            (Span(file_of(frame.f_globals), line, path=frame.f_code.co_filename), "raised here"),
            remedy="Correct it. Its message is left out, because that may hold a value.",
        )


def _is_safe_to_show(error: BaseException) -> bool:
    """Hamilton's messages hold names and types, except where it builds or validates a decorator.

    That happens under `resolve`, which alone leaves a frame with `decorate_with` in its code.
    """
    frames = [frame for frame, _ in traceback.walk_tb(error.__traceback__)]
    if not frames or not frames[-1].f_globals.get("__name__", "").startswith("hamilton."):
        return False
    if any("decorate_with" in frame.f_code.co_names for frame in frames[:-1]):
        return False
    cause = error.__cause__
    return isinstance(error, _EXPLAINED) and (cause is None or _is_safe_to_show(cause))


def signature_faults(name: str, signature: Signature) -> Iterator[Diagnostic]:
    for parameter in signature.parameters.values():
        if parameter.kind is parameter.VAR_POSITIONAL:
            yield diagnostic(
                "invalid-declaration",
                f"{name!r} takes *{parameter.name}, which names no node",
                (signature.place.parameter(parameter.name), "can't be bound"),
                remedy=f"Take a list, and bind it with group(). {_HELPER}",
            )
        elif parameter.name not in signature.hints:
            yield diagnostic(
                "missing-annotation",
                f"the parameter {parameter.name!r} of {name!r} has no type",
                (signature.place.parameter(parameter.name), "needs an annotation"),
                remedy=f"Annotate it. {_HELPER}",
            )
    if "return" not in signature.hints:
        yield diagnostic(
            "missing-annotation",
            f"{name!r} has no return type",
            (signature.place.name, "needs an annotation"),
            remedy=f"Annotate it. {_HELPER}",
        )

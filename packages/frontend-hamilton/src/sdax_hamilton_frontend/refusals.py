"""Diagnostics for a function that can't be expanded."""

import traceback
from collections.abc import Iterator
from types import FrameType

from attrs import evolve

from sdax_hamilton_ir import Diagnostic, GraphError, Label, Span, diagnostic

from .signatures import Signature
from .spans import file_of

_HELPER = "If it is a helper, start its name with an underscore."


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
            remedy="Correct it. Its message may hold a value, so it is not repeated here.",
        )


def users_own(error: BaseException | None) -> BaseException | None:
    """The exception, or its cause, that neither we nor Hamilton worded."""
    while error and (isinstance(error, Refusal | GraphError) or _is_hamiltons(error)):
        error = error.__cause__
    return error


def _is_hamiltons(error: BaseException) -> bool:
    modules = [frame.f_globals.get("__name__", "") for frame in _frames(error)]
    worded = isinstance(error, ValueError) or type(error).__module__.startswith("hamilton.")
    return worded and "".join(modules[-1:]).startswith("hamilton.")


def _frames(error: BaseException) -> list[FrameType]:
    return [frame for frame, _ in traceback.walk_tb(error.__traceback__)]


def _is_safe_to_show(error: BaseException) -> bool:
    """Hamilton's messages hold names and types, except where it builds or validates a decorator.

    That happens under `resolve`, which alone leaves a frame with `decorate_with` in its code.
    """
    resolving = any("decorate_with" in frame.f_code.co_names for frame in _frames(error)[:-1])
    return not resolving and users_own(error) is None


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

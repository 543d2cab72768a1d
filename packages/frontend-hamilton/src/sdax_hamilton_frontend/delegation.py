"""Does the helper of a `does` fit its placeholder?

The node has the placeholder's types, and one helper often serves several. So it is at fault only
where no value could have both types.
"""

import inspect
import typing
from collections.abc import Iterator

from sdax_hamilton_ir import Diagnostic, Span, diagnostic, types

from .decorators import is_resource
from .signatures import Signature, Signatures, collected, fanned_out, takes_positions
from .steps import Step


def helper_faults(step: Step, signatures: Signatures) -> Iterator[Diagnostic]:
    """A wrapped helper is passed over, since it shows the annotations of what it wraps."""
    if step.declared is None or step.declared is step.function:
        return
    if not takes_positions(step.function):
        return
    own, helper = signatures(step.declared), signatures(step.function)
    names = f"{step.declared.__name__!r} and its helper {step.function.__name__!r}"
    pairs = [
        (name, taker, repr(name), own.place.parameter(name), helper.place.parameter(taker))
        for passed, name in step.spelled.items()
        if (taker := _taker(passed, helper)) and collected(own.hints.get(name)) is None
    ]
    if not is_resource(step.function) and fanned_out(own.hints.get("return")) is None:
        pairs.append(
            ("return", "return", "the result", own.place.returns(), helper.place.returns())
        )
    for name, taker, what, here, there in pairs:
        if name in own.hints and taker in helper.hints:
            ends = (here, own.read(own.hints[name])), (there, helper.read(helper.hints[taker]))
            yield from _conflict(f"{names} disagree on {what}", *ends)


def _taker(name: str, helper: Signature) -> str | None:
    """The parameter that gets the keyword `name`. Many annotate `**kwargs` as the whole dict."""
    if name in helper.parameters:
        return name
    for parameter in helper.parameters.values():
        if parameter.kind is inspect.Parameter.VAR_KEYWORD:
            hint = helper.hints.get(parameter.name)
            return None if (typing.get_origin(hint) or hint) is dict else parameter.name
    return None


def _conflict(message: str, *ends: tuple[Span | None, types.Type]) -> Iterator[Diagnostic]:
    (_, first), (_, second) = ends
    if not types.overlap(first, second):
        yield diagnostic(
            "helper-mismatch",
            f"{message}: it can't be both {first} and {second}",
            *((span, f"declared as {term}") for span, term in ends),
            remedy="Change one of the annotations.",
        )

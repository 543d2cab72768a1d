"""Promises of the protocol that no single result shows."""

import contextlib
import logging
import logging.handlers
import traceback
from collections.abc import Callable, Iterator

from sdax_hamilton_ir import transforms
from sdax_hamilton_ir.tables import INT64, STRING

from .cases import limits
from .cases.notation import Case, numbered
from .trials import Subject

_SOURCE = numbered(a=(INT64, [3, None, 1]), s=(STRING, ["x", "y", None]))
_SECRETS = {"number": (INT64, 7_314_159_265_358_979_323), "text": (STRING, "open sesame")}


def _identity(subject: Subject) -> Iterator[str]:
    if subject.compiler.info != subject.compiler.info:
        yield "info differs from one reading to the next"
    if any(map(subject.compiler.owns, (None, object(), {"a": [1]}))):
        yield "owns() accepts what is no frame"


def _reuse(subject: Subject) -> Iterator[str]:
    query = _SOURCE.with_columns(a="a + given.n")
    first = Case("", query, parameters={"n": (INT64, 1)})
    other_rows = numbered(a=(INT64, [None, 8]), s=(STRING, [None])).with_columns(a="a + given.n")
    second = Case("", other_rows, parameters={"n": (INT64, 2)})
    compiled = subject.compiler.compile(first.program)
    frames = {case: subject.frames(case) for case in (first, second)}
    before = subject.snapshot(frames[first])
    # Both run before either is read, as when two runs of a plan overlap.
    outputs = {case: subject.execute(compiled, frames[case], case) for case in frames}
    for case in frames:
        yield from subject.results(outputs[case], frames[case], case)
    if before != subject.snapshot(frames[first]):
        yield "an input frame was changed"


def _secrecy(subject: Subject) -> Iterator[str]:
    compiler, reports = subject.compiler, dict[str, str]()
    log = logging.handlers.BufferingHandler(capacity=2**20)
    logging.root.addHandler(log)
    try:
        for text in ("a < given.number", "a * given.number > 0", "cast(given.text, Int64) > a"):
            case = Case("", _SOURCE.filter(f"(s != given.text) & ({text})"), parameters=_SECRETS)
            if compiler.analyze(case.program):
                continue
            compiled = compiler.compile(case.program)
            try:
                subject.execute(compiled, subject.frames(case), case)
            except transforms.EvaluationError as error:
                reports[f"the error from {text}"] = "".join(traceback.format_exception(error))
            later = compiler.compile(case.program), compiler.analyze(case.program), compiler.info
            reports[f"the plan of {text}"] = repr((compiled, later))
    finally:
        logging.root.removeHandler(log)
    reports["the log"] = "\n".join(map(log.format, log.buffer))
    for place, report in reports.items():
        if any(str(value) in report for _, value in _SECRETS.values()):
            yield f"{place} shows a parameter's value"


def _limits(subject: Subject) -> Iterator[str]:
    compiler = subject.compiler
    for build, limit in ((limits.deep, transforms.MAX_DEPTH), (limits.long, transforms.MAX_STEPS)):
        with contextlib.suppress(ValueError):
            if not compiler.analyze(Case("", build(limit + 1)).program):
                yield f"a query that is too {build.__name__} is not refused"
    longest = Case("", limits.long(transforms.MAX_STEPS)).program
    if not compiler.analyze(longest):
        compiler.compile(longest)


CHECKS: dict[str, Callable[[Subject], Iterator[str]]] = {
    "a compiler knows itself and its frames": _identity,
    "a plan can be run again": _reuse,
    "parameters appear in no report": _secrecy,
    "oversized plans are refused": _limits,
}

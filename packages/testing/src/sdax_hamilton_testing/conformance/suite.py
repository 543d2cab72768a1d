"""Picks the cases that a compiler's claims make mandatory, and runs them."""

import asyncio
from collections.abc import Callable, Iterable, Iterator
from typing import Any

import pyarrow as pa

from sdax_hamilton_ir import transforms
from sdax_hamilton_ir.transforms import TransformCompiler

from .cases import CASES
from .cases.notation import Case, Pack, requirements
from .protocol import CHECKS
from .reports import ConformanceError, Failure, Report
from .trials import Declined, Subject, describe


def check_compiler(
    compiler: TransformCompiler,
    to_frame: Callable[[Any], Any],
    *,
    to_arrow: Callable[[Any], Any] = pa.table,
    to_lazy_frame: Callable[[Any], Any] | None = None,
    only: str | Case = "",
) -> Report:
    """Check that a compiler does all that it claims, exactly, and refuses the rest.

    It runs an event loop of its own, so call it from a sync test.

    Args:
        to_frame: Makes one of the engine's frames from an Arrow table: an eager one, if the
            compiler claims those.
        to_arrow: Makes an Arrow table from a frame, collecting it if it is lazy.
        to_lazy_frame: Needed if the compiler claims both kinds. Each case then runs on both.
        only: Narrows the suite to the cases with this in their names, or to one generated case.

    Raises:
        ConformanceError: With every failing case, and why it fails.
    """
    __tracebackhide__ = True
    info = compiler.info
    claims, tally = info.capabilities, _Tally(info.capabilities)
    factories = {"eager" if claims.eager else "lazy": to_frame}
    if claims.eager and claims.lazy and to_lazy_frame:
        factories["lazy"] = to_lazy_frame
    cases = [only] if isinstance(only, Case) else [case for case in CASES if only in case.name]
    checks = {name: run for name, run in CHECKS.items() if isinstance(only, str) and only in name}
    if not (cases or checks):
        raise ValueError(f"No case has {only!r} in its name.")
    # With a factory, the runner leaves the thread's current loop as it was.
    with asyncio.Runner(loop_factory=asyncio.new_event_loop) as runner:
        for kind, factory in factories.items():
            subject = Subject(compiler, factory, to_arrow, kind == "lazy", runner)
            suffix = f" [{kind}]" if len(factories) > 1 else ""
            for case in cases:
                tally.try_case(subject, case, case.name + suffix)
            for name, check in checks.items() if claims.profiles else ():
                tally.record(name + suffix, _or_crash(check(subject)))
    if not only:
        tally.record("claims", _unfounded(info, tally.tried, factories))
    report = Report(info.engine, tuple(tally.passed), tally.declined, tuple(tally.failures))
    if report.failures:
        raise ConformanceError(report)
    return report


class _Tally:
    """`tried` are the actions and functions that some mandatory case has used."""

    def __init__(self, claims: transforms.Capabilities) -> None:
        self.claimed = _claimed(claims)
        self.tried: set[str] = set()
        self.passed: list[str] = []
        self.declined: dict[str, str] = {}
        self.failures: list[Failure] = []

    def record(self, name: str, faults: Iterable[str], *, ran: bool = True) -> None:
        reasons = dict.fromkeys(faults)
        self.failures += [Failure(name, reason) for reason in reasons]
        if ran and not reasons:
            self.passed.append(name)

    def try_case(self, subject: Subject, case: Case | Pack, name: str) -> None:
        accepted: list[Case] = []
        parts = case.parts if isinstance(case, Pack) else [case]
        faults = list(_or_crash(self._analyze(subject.compiler, parts, name, accepted)))
        ran = bool(accepted)
        try:
            faults += _run(subject, case, accepted) if accepted else []
        except Declined as reason:
            ran = False
            if case.optional:
                self.declined[name] = str(reason)
            else:
                faults.append(str(reason))
        if ran and not case.optional:
            self.tried.update(*(part.requirements for part in accepted))
        self.record(name, faults, ran=ran)

    def _analyze(
        self, compiler: TransformCompiler, parts: list[Case], name: str, accepted: list[Case]
    ) -> Iterator[str]:
        for part in parts:
            findings = compiler.analyze(part.program)
            if findings != compiler.analyze(part.program):
                yield "analyzing twice gives different findings"
            if unclaimed := part.requirements - self.claimed:
                for missed in sorted(unclaimed - {finding.requirement for finding in findings}):
                    yield f"{missed} is neither claimed nor refused"
            elif not findings:
                accepted.append(part)
            elif part.optional:
                self.declined[name] = findings[0].reason
            else:
                yield f"{_label(part)}claimed, but refused: {findings[0].reason}"


def _run(subject: Subject, case: Case | Pack, parts: list[Case]) -> list[str]:
    whole = case.joined(parts) if isinstance(case, Pack) else case
    try:
        return list(subject.faults(whole))
    except Declined:
        raise
    except Exception as error:
        if not (isinstance(case, Pack) and parts[1:]):
            return [f"{_label(whole)}raised {describe(error)}"]
        # One expression spoils the whole execution, so find it, and judge the others too.
        halves = parts[: len(parts) // 2], parts[len(parts) // 2 :]
        faults = [fault for half in halves for fault in _run(subject, case, half)]
        return faults or [f"raised {describe(error)}"]


def _label(case: Case) -> str:
    return "".join(f"{text}: " for text in case.labels.values())


def _or_crash(faults: Iterable[str]) -> Iterator[str]:
    try:
        yield from faults
    except Exception as error:
        yield f"raised {describe(error)}"


def _claimed(claims: transforms.Capabilities) -> frozenset[str]:
    operators = transforms.OPERATORS if claims.profiles else frozenset()
    return requirements(claims.actions, claims.functions | operators)


def _unfounded(
    info: transforms.CompilerInfo, tried: set[str], kinds: Iterable[str]
) -> Iterator[str]:
    claims = info.capabilities
    if info.protocol != transforms.PROTOCOL_VERSION:
        yield f"it speaks protocol {info.protocol}, not {transforms.PROTOCOL_VERSION}"
    if not claims.profiles:
        yield "it claims no profile"
    if not (claims.eager or claims.lazy):
        yield "it claims neither eager nor lazy frames"
    if claims.lazy and "lazy" not in kinds:
        yield "lazy frames are claimed, but no case can try them without to_lazy_frame"
    for claim in sorted(_claimed(claims) - tried):
        yield f"{claim} is claimed, but no mandatory case could try it"

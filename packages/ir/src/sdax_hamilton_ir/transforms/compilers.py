"""The protocol that an engine implements to run portable queries."""

import abc
from collections.abc import Iterable, Iterator, Mapping
from typing import Any, ClassVar

from attrs import field, frozen

from ..diagnostics import Span
from ..liveness import live
from ..tables import Schema
from . import typed
from .functions import OPERATORS, SCALAR_FUNCTIONS
from .queries import AGGREGATES

PROTOCOL_VERSION = 1

KERNEL = "kernel/1"
RELATIONAL = "relational/1"

PROFILE_ACTIONS: Mapping[str, frozenset[str]] = {
    KERNEL: frozenset({"filter", "select", "with_columns", "drop", "rename"}),
    RELATIONAL: frozenset(
        {"join", "union", "aggregate", "sort", "distinct", "deduplicate", "limit"}
    ),
}

FUNCTIONS = SCALAR_FUNCTIONS | frozenset(AGGREGATES)
"""What a compiler claims one by one."""


class EvaluationError(ValueError):
    """A value overflowed, or text did not parse. The message shows no value."""


def _names(given: Iterable[str]) -> frozenset[str]:
    return frozenset(given)


@frozen(kw_only=True)
class Capabilities:
    """Exactly what a compiler does. A profile is claimed whole, with its actions and the operators.

    `eager` and `lazy` say which kinds of frame it takes and gives.
    """

    profiles: frozenset[str] = field(default=frozenset(), converter=_names)
    functions: frozenset[str] = field(default=frozenset(), converter=_names)
    lazy: bool = False
    eager: bool = False

    def __attrs_post_init__(self) -> None:
        if unknown := (self.profiles - PROFILE_ACTIONS.keys()) | (self.functions - FUNCTIONS):
            raise ValueError(f"These are not profiles or functions to claim: {sorted(unknown)}.")
        if (self.profiles or self.functions) and KERNEL not in self.profiles:
            raise ValueError(f"Every other claim needs the profile {KERNEL!r}.")

    @property
    def actions(self) -> frozenset[str]:
        return frozenset().union(*(PROFILE_ACTIONS[profile] for profile in self.profiles))


@frozen(kw_only=True)
class CompilerInfo:
    """`engine` is also the name of the compiler's entry point."""

    name: str
    version: str
    engine: str
    capabilities: Capabilities
    protocol: int = PROTOCOL_VERSION


@frozen
class Finding:
    """Something that a compiler can't do exactly, such as `function:lower` or `type:UInt8`."""

    requirement: str
    reason: str
    span: Span | None = None


@frozen
class Compiled:
    """`text` describes the plan, the same way every time. `native` is never serialized."""

    text: str
    program: typed.Program = live()
    native: Any = live()


class TransformCompiler(abc.ABC):
    """One engine. Only `execute` may read rows, and nothing may change a frame that it is given."""

    frame_class: ClassVar[type | None] = None
    """The class that it takes and gives, if there is one. With it, `analyze` runs before a run
    does, and a `Source` can be read for this engine."""

    @property
    @abc.abstractmethod
    def info(self) -> CompilerInfo: ...

    @abc.abstractmethod
    def owns(self, frame: object) -> bool:
        """Is this one of the engine's frames?"""

    @abc.abstractmethod
    def schema(self, frame: Any) -> Schema:
        """The columns of a frame. Each is nullable unless the frame guarantees otherwise."""

    def analyze(self, program: typed.Program) -> tuple[Finding, ...]:
        """What keeps `program` from running, in a fixed order. Override this to refuse more."""
        first: dict[str, Finding] = {}
        for finding in _unclaimed(program, self.info):
            first.setdefault(finding.requirement, finding)
        return tuple(first.values())

    @abc.abstractmethod
    def compile(self, program: typed.Program) -> Compiled:
        """Plan a program in which `analyze` found nothing."""

    @abc.abstractmethod
    async def execute(
        self, compiled: Compiled, *, inputs: Mapping[str, Any], parameters: Mapping[str, Any]
    ) -> Mapping[str, Any]:
        """The output frames by name: lazy if any input is, and otherwise eager.

        `inputs` have the schemas that the program was resolved for, and `parameters` come from
        a `Binder`. Raises `EvaluationError` where the semantics call for an error.
        """


class BlockingCompiler(TransformCompiler):
    """A compiler that never awaits, and so needs no event loop."""

    @abc.abstractmethod
    def run(
        self, compiled: Compiled, inputs: Mapping[str, Any], parameters: Mapping[str, Any]
    ) -> Mapping[str, Any]:
        """What `execute` does."""

    async def execute(
        self, compiled: Compiled, *, inputs: Mapping[str, Any], parameters: Mapping[str, Any]
    ) -> Mapping[str, Any]:
        return self.run(compiled, inputs, parameters)


def _unclaimed(program: typed.Program, info: CompilerInfo) -> Iterator[Finding]:
    claims, subject = info.capabilities, f"the {info.engine} engine does not support"
    for action in sorted(program.actions - claims.actions):
        yield Finding(f"action:{action}", f"{subject} {action}")
    used = [(v.function, v.span) for v in program.values() if isinstance(v, typed.Call)]
    for step in program.steps:
        if isinstance(step, typed.Aggregate):
            used += [(measure.function, None) for measure in step.measures.values()]
    claimed = claims.functions | OPERATORS if claims.profiles else frozenset()
    for function, span in used:
        if function not in claimed:
            yield Finding(f"function:{function}", f"{subject} {function}", span)

"""What can be done to a run. A schedule is at most one failure and one cancellation."""

import enum

from attrs import frozen


class InjectedError(Exception):
    """A failure that no policy retries unless it names `Exception`."""


class Kind(enum.Enum):
    ERROR = "fails"
    LATE_ERROR = "fails after doing its work"
    RETRYABLE = "fails with an exception that may be retried"
    CANCELLED = "raises CancelledError of its own"
    EXIT = "raises SystemExit"
    INTERRUPT = "raises KeyboardInterrupt"
    WRONG_TYPE = "returns a value of the wrong type"
    TIMEOUT = "runs past its timeout"
    STALL = "is still waiting when the caller is cancelled"


@frozen
class Site:
    """The call, or the release, of a node for the `number`th time in a run."""

    node: str
    releasing: bool = False
    number: int = 1

    def __str__(self) -> str:
        subject = f"the release of {self.node!r}" if self.releasing else f"node {self.node!r}"
        return subject if self.number == 1 else f"{subject} (call {self.number})"


BODY = Site("the body of open()")


@frozen
class Failure:
    site: Site
    kind: Kind

    def __str__(self) -> str:
        return f"{BODY.node if self.site == BODY else self.site} {self.kind.value}"


class Way(enum.Enum):
    ONCE = "the caller is cancelled"
    REPEATEDLY = "the caller is cancelled on every tick, starting"
    SCOPE = "the caller's anyio scope is cancelled"
    EVERY_TASK = "every task is cancelled, as when a loop closes,"


@frozen
class Moment:
    """Some ticks of the loop after a step of the run: the start or the end of a call.

    Counting from a step keeps a moment in its place when real waits vary from run to run.
    """

    step: int
    ticks: int
    after: str

    def __str__(self) -> str:
        return f"{self.ticks} tick{'s' * (self.ticks != 1)} after {self.after}"


@frozen
class Cancellation:
    way: Way
    moment: Moment

    def __str__(self) -> str:
        return f"{self.way.value} {self.moment}"


@frozen
class Schedule:
    opened: bool
    failure: Failure | None = None
    cancellation: Cancellation | None = None

    def __str__(self) -> str:
        faults = " and ".join(str(fault) for fault in (self.failure, self.cancellation) if fault)
        return f"in {'open' if self.opened else 'execute'}(), when {faults or 'nothing fails'}"

"""How a call is run: its timeout, retries, thread and concurrency."""

import math
from typing import Any

import attrs

from .liveness import live

DEFAULT_CONCURRENCY = 16


def _number(least: float, *, strict: bool = False, whole: bool = False) -> Any:
    kinds, noun = ((int,), "an integer") if whole else ((int, float), "a finite number")

    def validate(_: object, field: "attrs.Attribute[Any]", value: Any) -> None:
        if value is None and field.default is None:
            return
        rule = f"{field.name} must be {noun} {'above' if strict else 'of at least'} {least}"
        if isinstance(value, bool) or not isinstance(value, kinds):
            raise TypeError(f"{rule}, not {type(value).__name__}")
        if not math.isfinite(value) or value < least or (strict and value == least):
            raise ValueError(f"{rule}, not {value}")

    return validate


@attrs.frozen(kw_only=True)
class Policy:
    """Times are in seconds. `retryable` names `exceptions`; None means the backend's defaults."""

    timeout: float | None = attrs.field(default=None, validator=_number(0, strict=True))
    retries: int = attrs.field(default=0, validator=_number(0, whole=True))
    initial_delay: float = attrs.field(default=1.0, validator=_number(0))
    backoff_factor: float = attrs.field(default=2.0, validator=_number(0, strict=True))
    max_delay: float | None = attrs.field(default=None, validator=_number(0))
    retryable: tuple[str, ...] | None = None
    thread: bool | str = False
    concurrency: int | None = attrs.field(default=None, validator=_number(1, whole=True))
    exceptions: tuple[type[BaseException], ...] | None = live()

    def delay(self, retry: int) -> float:
        """The longest wait before retry number `retry`, counted from 0.

        >>> [Policy().delay(retry) for retry in (0, 1, 2, 5000)]
        [1.0, 2.0, 4.0, 60.0]
        """
        cap = max(60.0, self.initial_delay) if self.max_delay is None else self.max_delay
        try:
            return min(cap, self.initial_delay * float(self.backoff_factor) ** retry)
        except OverflowError:
            return cap if self.initial_delay else 0.0


NO_POLICY = Policy()

"""Our decorators. They only attach metadata, so a direct call stays an ordinary call."""

import asyncio
import inspect
from collections.abc import Callable, Collection, Iterable
from typing import Any, TypeVar

from attrs import frozen

from sdax_hamilton_ir import Policy, qualified_name

F = TypeVar("F", bound=Callable[..., Any])
Targets = str | Collection[str] | None
Exceptions = type[BaseException] | Iterable[type[BaseException]] | None

_EXECUTIONS = "__sdax_hamilton_executions__"
_SHUTDOWNS = "__sdax_hamilton_shutdowns__"
_LOCAL_SHUTDOWNS = "__sdax_hamilton_local_shutdowns__"
_RESOURCE = "__sdax_hamilton_resource__"
_NEVER_RETRIED = (asyncio.CancelledError, KeyboardInterrupt, SystemExit, GeneratorExit)


@frozen
class Declared:
    """A policy for the nodes named in `targets`, or for the only candidate if that is None."""

    targets: tuple[str, ...] | None
    policy: Policy
    of: Callable[..., Any] | None = None


def execution(
    *,
    target_: Targets = None,
    timeout: float | None = None,
    retries: int = 0,
    retryable_exceptions: Exceptions = None,
    initial_delay: float = 1.0,
    backoff_factor: float = 2.0,
    max_delay: float | None = None,
    thread: bool | str = False,
    concurrency: int | None = None,
) -> Callable[[F], F]:
    """Set how a node runs. Times are in seconds.

    Args:
        target_: The generated node, or nodes, that this is for. Needed only if there are several.
        timeout: The limit on one attempt. On a sync function it implies `thread=True`.
        retries: How many attempts may follow the first.
        retryable_exceptions: By default `TimeoutError`, `ConnectionError` and
            `sdax.RetryableException`.
        initial_delay: Wait `k`, from 0, is `initial_delay * backoff_factor**k`, capped at
            `max_delay`, times a uniform draw from 0.5 to 1.
        backoff_factor: See `initial_delay`.
        max_delay: By default 60, or `initial_delay` if that is larger.
        thread: True runs a sync function on a worker thread. A name keeps all of a run's nodes
            with that name on one thread.
        concurrency: For a `Parallelizable` function, the most items in flight. By default 16.
    """
    if not isinstance(thread, bool | str):
        raise TypeError(f"thread must be True, False or a name, not {type(thread).__name__}")
    if thread == "":
        raise ValueError("thread must not be an empty name")
    policy = _policy(
        retryable_exceptions,
        timeout=timeout,
        retries=retries,
        initial_delay=initial_delay,
        backoff_factor=backoff_factor,
        max_delay=max_delay,
        thread=thread,
        concurrency=concurrency,
    )
    return _attaching(_EXECUTIONS, Declared(_targets(target_), policy))


def shutdown(
    *,
    of: Callable[..., Any],
    target_: Targets = None,
    timeout: float | None = None,
    retries: int = 0,
    retryable_exceptions: Exceptions = None,
    initial_delay: float = 1.0,
    backoff_factor: float = 2.0,
    max_delay: float | None = None,
) -> Callable[[F], F]:
    """Mark a function as the release of what `of` acquires.

    It takes one `Acquisition`, and runs once if the acquisition was started, even if that failed.
    The other arguments are those of `execution`, and apply to the release alone.
    """
    if not callable(of):
        raise TypeError(f"of must be the function that acquires, not {type(of).__name__}")
    policy = _policy(
        retryable_exceptions,
        timeout=timeout,
        retries=retries,
        initial_delay=initial_delay,
        backoff_factor=backoff_factor,
        max_delay=max_delay,
    )
    mark = _attaching(_SHUTDOWNS, Declared(_targets(target_), policy, of))

    def attach(function: F) -> F:
        # No module holds a local pair, so the one must lead to the other.
        if all("<locals>" in qualified_name(part) for part in (function, of)):
            _attaching(_LOCAL_SHUTDOWNS, function)(of)
        return mark(function)

    return attach


def resource(function: F) -> F:
    """Mark a generator that yields once as a resource. The node's value is what it yields.

    The run's first failure, if there is one, is thrown in at the `yield`. The generator may be
    async, and may be under `contextlib.contextmanager` or `asynccontextmanager`.
    """
    inner = inspect.unwrap(function)
    if not (inspect.isgeneratorfunction(inner) or inspect.isasyncgenfunction(inner)):
        raise TypeError(
            f"@resource needs a generator that yields once, but {qualified_name(function)} is "
            "not a generator. To release what a plain function returns, use @shutdown."
        )
    setattr(function, _RESOURCE, True)
    return function


def executions_of(function: object) -> tuple[Declared, ...]:
    return tuple(getattr(function, _EXECUTIONS, ()))


def shutdowns_of(function: object) -> tuple[Declared, ...]:
    """What `function` releases. It is a shutdown function if there is anything."""
    return tuple(getattr(function, _SHUTDOWNS, ()))


def local_shutdowns_for(function: object) -> tuple[Callable[..., Any], ...]:
    return tuple(getattr(function, _LOCAL_SHUTDOWNS, ()))


def is_resource(function: object) -> bool:
    return hasattr(function, _RESOURCE)


def _attaching(attribute: str, declared: object) -> Callable[[F], F]:
    def attach(function: F) -> F:
        setattr(function, attribute, (*getattr(function, attribute, ()), declared))
        return function

    return attach


def _targets(given: Targets) -> tuple[str, ...] | None:
    if given is None:
        return None
    names = list(given) if isinstance(given, Collection) and not isinstance(given, str) else [given]
    if not all(isinstance(name, str) for name in names):
        raise TypeError("target_ must be a node's name or a collection of names")
    if not names:
        raise ValueError("target_ must name at least one node")
    return tuple(sorted(set(names)))


def _policy(retryable: Exceptions, **settings: Any) -> Policy:
    if retryable is None:
        return Policy(**settings)
    classes = tuple(retryable) if isinstance(retryable, Collection) else (retryable,)
    exceptions = tuple(c for c in classes if isinstance(c, type) and issubclass(c, BaseException))
    if len(exceptions) != len(classes):
        raise TypeError("retryable_exceptions must be exception classes")
    for cls in exceptions:
        if issubclass(cls, _NEVER_RETRIED) or cls is BaseException:
            raise ValueError(f"{cls.__name__} covers cancellation or exit, so it can't be retried")
    if settings["retries"] and not exceptions:
        raise ValueError("retries needs at least one of retryable_exceptions")
    names = tuple(sorted(map(qualified_name, exceptions)))
    return Policy(**settings, retryable=names, exceptions=exceptions)

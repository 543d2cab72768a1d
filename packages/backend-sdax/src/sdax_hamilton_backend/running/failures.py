"""Which exception a failed run raises, and what it says of the others."""

import asyncio
import textwrap
import traceback
from collections.abc import Iterable
from types import TracebackType

from sdax import RetryableException

_OTHERS = "_sdax_hamilton_failures"
_ALSO = "The run also failed"
_MOST_SHOWN = 10
_PLUMBING = f"{__package__}."


class NodeError(RuntimeError):
    """Carries, as its cause, an exception that callers would mistake or fail to catch."""


def failures(error: BaseException) -> tuple[BaseException, ...]:
    """The other failures of the run that raised `error`, in the order they happened."""
    return tuple(vars(error).get(_OTHERS, ()))


def ordinary(error: BaseException) -> BaseException:
    """`error`, wrapped if it is not an `Exception` and yet does not mean to stop the caller."""
    if isinstance(error, asyncio.CancelledError):
        wrapper = NodeError("A call was cancelled, although its run was not.")
    elif isinstance(error, RetryableException):
        wrapper = NodeError("A call asked to be retried, and has no retry left.")
    else:
        return error
    wrapper.__cause__ = error
    return wrapper


def annotate(error: BaseException, note: str) -> None:
    """Add a note once, since a program may raise one exception object in run after run."""
    notes = vars(error).setdefault("__notes__", [])  # `add_note` fails on a frozen class.
    if note not in notes:
        notes.append(note)


def hide_plumbing(error: BaseException) -> None:
    """Take our frames out of its traceback, and those of its causes, unless they raised it."""
    seen: set[int] = set()
    link: BaseException | None = error
    while link is not None and id(link) not in seen:
        seen.add(id(link))
        entries, trace = [], link.__traceback__
        while trace:
            if not (trace.tb_next and _is_plumbing(trace)):
                entries.append(trace)
            trace = trace.tb_next
        for entry in reversed(entries):
            trace = TracebackType(trace, entry.tb_frame, entry.tb_lasti, entry.tb_lineno)
        BaseException.with_traceback(link, trace)
        link = link.__cause__ or link.__context__


def _is_plumbing(trace: TracebackType) -> bool:
    return str(trace.tb_frame.f_globals.get("__name__")).startswith(_PLUMBING)


def foremost(cancellation: BaseException | None, errors: list[BaseException]) -> BaseException:
    """The exception to raise, with the rest attached: a cancellation, an exit, or the first."""
    exits = (error for error in errors if isinstance(error, SystemExit | KeyboardInterrupt))
    chosen = cancellation or next(exits, errors[0])
    others = {id(error): error for error in errors if error is not chosen}.values()
    state = vars(chosen)
    state[_OTHERS] = tuple(others)
    if "__notes__" in state:
        state["__notes__"] = [note for note in state["__notes__"] if not note.startswith(_ALSO)]
    for note in _described(state[_OTHERS]):
        annotate(chosen, note)
    return chosen


def _described(others: tuple[BaseException, ...]) -> Iterable[str]:
    for other in others[:_MOST_SHOWN]:
        text = "".join(traceback.format_exception(other, chain=isinstance(other, NodeError)))
        yield f"{_ALSO} with:\n{textwrap.indent(text.rstrip(), '  | ')}"
    if len(others) > _MOST_SHOWN:
        yield f"{_ALSO} in {len(others) - _MOST_SHOWN} more ways. See `failures()`."

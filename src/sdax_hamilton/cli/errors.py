"""How a command fails: what it prints, and its exit status."""

import re
import signal
import sys
import traceback
from collections.abc import Iterable, Iterator

from attrs import evolve

from sdax_hamilton_backend import failures
from sdax_hamilton_ir import Diagnostic, GraphError, render

from .terminal import say

FAILURE, MISUSE = 1, 2

DIAGNOSTIC_STYLES = {
    r"^error(\[.*?\])?:": "bold red",
    r"^ +\d* *[│╭├╰]─?(\[.*\]$)?": "blue",
    r"(?<=│) +\^+ .*": "bold yellow",
    r"(?<=[ ─] )help:": "bold cyan",
}
_TRACEBACK_STYLES = {r"^\w[\w.]*(?=: |$)": "bold red", r"^In .*": "bold", r'^  File ".*': "dim"}

_OF_THE_COMMAND_LINE = {
    *("unknown-output", "unknown-input", "unknown-override", "unknown-name", "internal-node"),
    *("missing-input", "missing-override", "input-mismatch", "override-mismatch"),
    *("resource-escapes", "uncollected-output", "unknown-engine", "plugin-not-allowed"),
}
_FLAGS = {
    "Name it in override_nodes when you prepare, and pass it in overrides=": "Use --override",
    "Use `async with plan.open.*`": "Select a node that uses it instead",
    "in inputs=": "with --input",
    "in overrides=": "with --override",
    r"plugin_allowlist=\[(.*)\]": r"--allow-plugin \1",
    r"Driver\(engine=\.\.\.\)": "--engine",
    "name it in override_nodes": "use --override",
    "plugin_allowlist": "--allow-plugin",
}
_PLUMBING = (
    *("sdax", "hamilton", "typer", "click", "asyncio", "concurrent", "contextlib", "importlib"),
    *("threading", "runpy"),
)


class Misuse(Exception):
    """The command line, or a file that it names, is wrong."""


class Failure(Exception):
    """The command could not do its job, for a reason that needs no traceback."""


class ImportFailure(Exception):
    """A module raised this exception's cause."""


class Terminated(KeyboardInterrupt):
    """SIGTERM arrived."""


def in_flags(diagnostics: Iterable[Diagnostic]) -> Iterator[Diagnostic]:
    """With remedies that name the command's flags, in place of Python's arguments."""
    for fault in diagnostics:
        remedy = fault.remedy
        for python, flag in _FLAGS.items():
            remedy = re.sub(python, flag, remedy)
        message = fault.message.replace("plugin_allowlist", "--allow-plugin")
        yield evolve(fault, message=message, remedy=remedy)


def status_of(diagnostics: Iterable[Diagnostic]) -> int:
    codes = {fault.code for fault in diagnostics}
    return FAILURE if codes - _OF_THE_COMMAND_LINE else MISUSE if codes else 0


def report(error: BaseException) -> int:
    """Print `error`, and return the exit status for it."""
    if isinstance(error, GraphError) and not hasattr(error, "__notes__"):
        say(_rendered(error), DIAGNOSTIC_STYLES, error=True)
        return status_of(error.diagnostics)
    if isinstance(error, ImportFailure) and error.__cause__:
        _show_traceback(error.__cause__)
        error = Failure(f"{error} can't be imported")
    if isinstance(error, Misuse | Failure):
        say(f"error: {error}", DIAGNOSTIC_STYLES, error=True)
        return MISUSE if isinstance(error, Misuse) else FAILURE
    if isinstance(error, KeyboardInterrupt):
        for other in (*failures(error), *failures(error.__context__ or Exception())):
            if isinstance(other, Exception):
                _show_traceback(other)
        number = signal.SIGTERM if isinstance(error, Terminated) else signal.SIGINT
        say(f"error: stopped by {number.name}", DIAGNOSTIC_STYLES, error=True)
        return 128 + number
    for failure in (error, *failures(error)[:10]):
        _show_traceback(failure)
    return FAILURE


def users_frames(frames: Iterable[traceback.FrameSummary]) -> list[traceback.FrameSummary]:
    """Without those of the compiler, and of what it runs on."""
    places = ["<frozen ", "<sdax-hamilton ", sys.argv[0]]
    for name, module in list(sys.modules.items()):
        if name in _PLUMBING or (name.startswith("sdax_hamilton") and "." not in name):
            places.append((getattr(module, "__file__", None) or "<").removesuffix("__init__.py"))
    return [frame for frame in frames if not frame.filename.startswith(tuple(places))]


def _rendered(error: GraphError) -> str:
    return "\n\n".join(map(render, in_flags(error.diagnostics)))


def _show_traceback(error: BaseException) -> None:
    summary = traceback.TracebackException.from_exception(error)
    pending = [summary]
    while pending:
        part = pending.pop()
        part.stack[:] = users_frames(part.stack)
        # This note repeats the other failures, with our frames in them.
        notes = getattr(part, "__notes__", None) or ()
        part.__notes__ = [n for n in notes if not str(n).startswith("The run also failed with")]
        pending += filter(None, [part.__cause__, part.__context__, *(part.exceptions or ())])
    if isinstance(error, GraphError) and not summary.stack:  # As when a frame lacks a column.
        say(
            "\n".join([_rendered(error), *(summary.__notes__ or ())]), DIAGNOSTIC_STYLES, error=True
        )
    else:
        say("".join(summary.format()).rstrip("\n"), _TRACEBACK_STYLES, error=True)

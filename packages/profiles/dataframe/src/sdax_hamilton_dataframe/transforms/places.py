"""Where in a user's source a portable operation was written."""

import functools
import linecache
import sys
from types import CodeType, FrameType

from sdax_hamilton_ir import Span

_OURS = f"{__name__.partition('.')[0]}."


def caller() -> Span | None:
    frame: FrameType | None = sys._getframe(1)
    while frame and str(frame.f_globals.get("__name__")).startswith((_OURS, "functools")):
        frame = frame.f_back
    return span_at(frame.f_code, frame.f_lasti, frame.f_globals) if frame else None


def span_at(code: CodeType, offset: int, namespace: dict[str, object]) -> Span:
    """The source of the instruction at `offset`, as far as its first line goes."""
    line, last_line, start, end = _positions(code, code.co_filename)[offset // 2]
    line = line or code.co_firstlineno
    raw = (
        linecache.getline(code.co_filename, line, namespace).rstrip().encode()
    )  # Offsets are bytes.
    before, marked = raw[: start or 0], raw[start : end if last_line == line else None]
    column, width = (len(part.decode(errors="replace")) for part in (before, marked))
    stem = str(namespace.get("__name__")).replace(".", "/")
    file = f"{stem}/__init__.py" if "__path__" in namespace else f"{stem}.py"
    return Span(file, line, column + 1, width, code.co_filename)


@functools.lru_cache(maxsize=32)
def _positions(code: CodeType, path: str) -> list[tuple[int | None, ...]]:
    return list(code.co_positions())

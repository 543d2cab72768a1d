"""Diagnostics as text."""

import itertools
import linecache
import os
import unicodedata
from collections.abc import Iterator

from .diagnostics import Diagnostic, Label, Span


def render(diagnostic: Diagnostic) -> str:
    """The message, each labelled source line, and the remedy."""
    lines = [f"error[{diagnostic.code}]: {diagnostic.message}"]
    margin = " " * max((len(str(label.span.line)) for label in diagnostic.labels), default=0)
    for index, label in enumerate(diagnostic.labels):
        lines += _excerpt(label, margin, "├" if index else "╭")
    if diagnostic.remedy:
        corner = f" {margin} ╰─" if diagnostic.labels else " "
        lines.append(f"{corner} help: {diagnostic.remedy}")
    return "\n".join(map(printable, lines))


def printable(text: str) -> str:
    """`text` with control characters escaped, so that it can't drive a terminal."""
    return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text)


def _excerpt(label: Label, margin: str, corner: str) -> Iterator[str]:
    span = label.span
    yield f" {margin} {corner}─[{_place(span)}:{span.line}:{span.column}]"
    text = linecache.getline(span.path or "", span.line) if span.text is None else span.text
    text = text.rstrip().replace("\t", " ")
    if not text:
        yield f" {margin} │ {label.text}"
        return
    start = span.column - 1 if span.width else len(text) - len(text.lstrip())
    marked = text[start : start + span.width] if span.width else text[start:]
    yield f" {span.line:>{len(margin)}} │ {text}"
    yield f" {margin} │ {' ' * _cells(text[:start])}{'^' * _cells(marked)} {label.text}"


def _place(span: Span) -> str:
    place = span.path or span.file
    try:
        return place.removeprefix(os.getcwd() + os.sep)
    except OSError:  # The working folder has been deleted.
        return place


def _cells(text: str) -> int:
    """How wide `text` is on a terminal."""
    visible = itertools.filterfalse(unicodedata.combining, printable(text))
    return sum(2 if unicodedata.east_asian_width(c) in "WF" else 1 for c in visible)

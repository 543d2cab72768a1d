"""Faults as data: what is wrong, where in the source, and what to do about it."""

import difflib
from collections.abc import Iterable

from attrs import frozen

from .liveness import live


@frozen
class Span:
    """A stretch of one source line. Lines and columns count characters from 1.

    `file` is relative to the import root, so it is the same in every checkout. `path` is where
    the text can be read now.
    """

    file: str
    line: int
    column: int = 1
    width: int = 0
    path: str | None = live()

    def __str__(self) -> str:
        return f"{self.path or self.file}:{self.line}"


@frozen
class Label:
    span: Span
    text: str


@frozen
class Diagnostic:
    """One fault. `code` is stable across releases, and the first label is the place to look."""

    code: str
    message: str
    labels: tuple[Label, ...] = ()
    remedy: str = ""


def diagnostic(
    code: str, message: str, *labels: tuple[Span | None, str], remedy: str
) -> Diagnostic:
    """Build a `Diagnostic`, leaving out the labels that have no source."""
    return Diagnostic(code, message, tuple(Label(at, text) for at, text in labels if at), remedy)


def suggestion(name: object, known: Iterable[str], otherwise: str) -> str:
    """A remedy that offers the nearest known name, if one is near."""
    nearest = difflib.get_close_matches(str(name), list(known), n=1)
    return f"Did you mean {nearest[0]!r}?" if nearest else otherwise

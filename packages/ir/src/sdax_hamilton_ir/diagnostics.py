"""Faults as data: what is wrong, where in the source, and what to do about it."""

import difflib
from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING

from attrs import fields_dict, frozen

from .liveness import live


class _Deferrable:
    __slots__ = ("_find",)

    if not TYPE_CHECKING:  # Or a type checker would allow any attribute.

        def __getattr__(self, name: str) -> object:
            fields = fields_dict(type(self))
            if name not in fields:
                raise AttributeError(name)
            found = self._find()
            for field in fields:
                object.__setattr__(self, field, getattr(found, field))
            return getattr(found, name)


@frozen
class Span(_Deferrable):
    """A stretch of one source line. Lines and columns count characters from 1.

    `file` is relative to the import root, so it is the same in every checkout. `path` is where
    the file was found, and `text` is the line as it was then.
    """

    file: str
    line: int
    column: int = 1
    width: int = 0
    path: str | None = live()
    text: str | None = live()

    @classmethod
    def deferred(cls, find: Callable[[], "Span"]) -> "Span":
        """A span that calls `find` when it is first read. Most spans never are."""
        span = object.__new__(cls)
        object.__setattr__(span, "_find", find)
        return span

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

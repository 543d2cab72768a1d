"""Python source under construction, and the objects that it refers to."""

import itertools
import linecache
import weakref
from collections.abc import Iterable
from typing import Any

_serial = itertools.count(1)


class Source:
    """Generated code. Objects enter through `name`, so no user's text is ever parsed as code."""

    def __init__(self, title: str) -> None:
        self.filename = f"<sdax-hamilton {title} {next(_serial)}>"
        self.lines: list[str] = []
        self.namespace: dict[str, Any] = {}
        self._names: dict[int, str] = {}

    def name(self, thing: object, prefix: str = "k") -> str:
        """The global name under which the code can reach `thing`."""
        if id(thing) not in self._names:
            name = self._names[id(thing)] = f"{prefix}{len(self._names)}"
            self.namespace[name] = thing
        return self._names[id(thing)]

    def add(self, lines: Iterable[str]) -> None:
        self.lines.extend(lines)

    @property
    def text(self) -> str:
        return "".join(f"{line}\n" for line in self.lines)

    def load(self) -> dict[str, Any]:
        """Run the code and return its globals. Tracebacks show its lines while `self` lives."""
        text = self.text
        exec(compile(text, self.filename, "exec"), self.namespace)
        linecache.cache[self.filename] = (len(text), None, text.splitlines(True), self.filename)
        weakref.finalize(self, linecache.cache.pop, self.filename, None)
        return self.namespace

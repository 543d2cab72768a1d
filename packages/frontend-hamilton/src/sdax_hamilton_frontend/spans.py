"""Where the parts of a function are in its source.

A file's text is taken as the graph is built, and parsed only once one of its spans is read.
"""

import ast
import linecache
import os
import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import cached_property, partial
from types import CodeType
from typing import Any

from sdax_hamilton_ir import Span

_Definition = ast.FunctionDef | ast.AsyncFunctionDef


class _File:
    def __init__(self, path: str, namespace: dict[str, Any]) -> None:
        linecache.checkcache(path)
        self.name = file_of(namespace)
        self.path = os.path.abspath(path) if os.path.isfile(path) else path
        self.lines = linecache.getlines(path, namespace)

    def span(self, line: int, column: int = 1, width: int = 0) -> Span:
        return Span(self.name, line, column, width, self.path, "".join(self.lines[line - 1 : line]))

    @cached_property
    def definitions(self) -> dict[tuple[str, int], _Definition]:
        """By name and first line, which is that of the first decorator."""
        try:
            with warnings.catch_warnings(action="ignore"):  # Importing it gave them already.
                pending: list[ast.AST] = [ast.parse("".join(self.lines))]
        except (SyntaxError, ValueError):  # It has changed, or is a notebook cell with magics.
            return {}
        found = {}
        while pending:
            if isinstance(tree := pending.pop(), _Definition):
                found[tree.name, min(part.lineno for part in (tree, *tree.decorator_list))] = tree
            for field in ("body", "orelse", "finalbody", "handlers", "cases"):
                pending += getattr(tree, field, ())
        return found


class Place:
    """One function's spans. Without its source, each is just the function's first line."""

    def __init__(self, source: tuple[_File, CodeType] | None) -> None:
        self._source = source
        self.name = self._span(lambda parts: None)

    def returns(self) -> Span | None:
        return self._span(lambda parts: parts.tree.returns)

    def parameter(self, name: str) -> Span | None:
        return self._span(lambda parts: parts.parameters.get(name))

    def default(self, name: str) -> Span | None:
        return self._span(lambda parts: parts.defaults.get(name))

    def decorator(self, name: str) -> Span | None:
        """The first decorator whose dotted name has `name` in it."""
        return self._span(lambda parts: parts.decorators.get(name))

    def decorator_calls(self) -> list[ast.Call]:
        """Each call in its decorators, those inside others' arguments too."""
        decorators = self._parts.tree.decorator_list if self._source and self._parts else []
        return [tree for root in decorators for tree in ast.walk(root) if type(tree) is ast.Call]

    def bound(self, key: str, groups: Sequence[str], decorator: str) -> Span | None:
        """What a decorator gives as `key`, by keyword or in a dict, best under one of `groups`."""

        def find(parts: _Parts) -> ast.expr | None:
            trees = (parts.keyed.get((group, key)) for group in (*groups, None))
            return next(filter(None, trees), parts.decorators.get(decorator))

        return self._span(find)

    def _span(self, find: "_Find") -> Span | None:
        return Span.deferred(partial(self._found, find)) if self._source else None

    def _found(self, find: "_Find") -> Span:
        assert self._source
        file, code = self._source
        if not self._parts:
            return file.span(code.co_firstlineno)
        if tree := find(self._parts):
            line = tree.lineno
            raw = file.lines[line - 1].rstrip().encode()  # Offsets count bytes.
            end = tree.end_col_offset if tree.end_lineno == line else None
            before, marked = raw[: tree.col_offset].decode(), raw[tree.col_offset : end].decode()
            column = len(before)
        else:
            line, marked = self._parts.tree.lineno, code.co_name
            text = file.lines[line - 1]
            column = max(text.find(marked, text.find("def") + 3), 0)
        return file.span(line, column + 1, len(marked))

    @cached_property
    def _parts(self) -> "_Parts | None":
        assert self._source
        file, code = self._source
        tree = file.definitions.get((code.co_name, code.co_firstlineno))
        return _Parts(tree) if tree else None


class _Parts:
    def __init__(self, tree: _Definition) -> None:
        given = tree.args
        ordered = [*given.posonlyargs, *given.args]
        every = filter(None, (*ordered, *given.kwonlyargs, given.vararg, given.kwarg))
        defaulted = (*ordered[len(ordered) - len(given.defaults) :], *given.kwonlyargs)
        defaults = zip(defaulted, (*given.defaults, *given.kw_defaults), strict=True)
        self.tree = tree
        self.parameters = {parameter.arg: parameter for parameter in every}
        self.defaults = {parameter.arg: default for parameter, default in defaults}
        self.decorators = {
            name: decorator
            for decorator in reversed(tree.decorator_list)
            for name in ast.unparse(getattr(decorator, "func", decorator)).split(".")
        }

    @cached_property
    def keyed(self) -> dict[tuple[object, object], ast.expr]:
        found: dict[tuple[object, object], ast.expr] = {}
        for decorator in self.tree.decorator_list:
            for group, tree in _entries(decorator):
                found.setdefault((None, group), tree)
                for key, inner in _entries(tree):
                    found.setdefault((group, key), inner)
        return found


_Find = Callable[[_Parts], ast.expr | ast.arg | None]


def _entries(root: ast.AST) -> Iterator[tuple[object, ast.expr]]:
    for tree in ast.walk(root):
        if isinstance(tree, ast.keyword):
            yield tree.arg, tree.value
        elif isinstance(tree, ast.Dict):
            pairs = zip(tree.keys, tree.values, strict=True)
            yield from ((key.value, value) for key, value in pairs if isinstance(key, ast.Constant))


class Places:
    def __init__(self) -> None:
        self._files: dict[str, _File] = {}

    def __call__(self, function: Callable[..., Any]) -> Place:
        """`function` is no wrapper."""
        if not (code := getattr(function, "__code__", None)):
            return Place(None)
        if code.co_filename not in self._files:
            self._files[code.co_filename] = _File(code.co_filename, function.__globals__)
        return Place((self._files[code.co_filename], code))


def file_of(namespace: Mapping[str, Any]) -> str:
    """Where a module's source is, relative to the import root."""
    stem = str(namespace.get("__name__")).replace(".", "/")
    return f"{stem}/__init__.py" if "__path__" in namespace else f"{stem}.py"

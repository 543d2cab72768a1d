"""Where the parts of a function are in its source. Each file is parsed once."""

import ast
import functools
import inspect
import linecache
import warnings
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any

from sdax_hamilton_ir import Span

_Definition = ast.FunctionDef | ast.AsyncFunctionDef


class Place:
    """One function's spans. Without its source, each is just the function's first line."""

    def __init__(self, whole: Span | None, tree: _Definition | None, lines: list[str]) -> None:
        self._whole = whole
        self._tree = tree
        self._lines = lines

    @property
    def name(self) -> Span | None:
        if not (self._tree and self._whole):
            return self._whole
        line, name = self._tree.lineno, self._tree.name
        text = self._lines[line - 1]
        column = max(text.find(name, text.find("def") + 3), 0)
        return Span(self._whole.file, line, column + 1, len(name), self._whole.path)

    @property
    def returns(self) -> Span | None:
        return self._span(self._tree.returns if self._tree else None)

    def parameter(self, name: str) -> Span | None:
        return self._span(next((p for p, _ in self._parameters() if p.arg == name), None))

    def default(self, name: str) -> Span | None:
        return self._span(next((d for p, d in self._parameters() if p.arg == name), None))

    def decorator(self, name: str) -> Span | None:
        """The first decorator whose dotted name has `name` in it."""
        return self._decorators.get(name) or self.name

    def bound(self, key: str, groups: Iterable[str]) -> Span | None:
        """What a decorator gives as `key`, by keyword or in a dict, best under one of `groups`."""
        trees = (self._keyed.get((group, key)) for group in (*groups, None))
        return next((self._span(tree) for tree in trees if tree), None)

    @functools.cached_property
    def _decorators(self) -> dict[str, Span | None]:
        trees = reversed(self._tree.decorator_list if self._tree else ())
        return {
            name: self._span(tree)
            for tree in trees
            for name in ast.unparse(getattr(tree, "func", tree)).split(".")
        }

    @functools.cached_property
    def _keyed(self) -> dict[tuple[object, object], ast.expr]:
        found: dict[tuple[object, object], ast.expr] = {}
        for decorator in self._tree.decorator_list if self._tree else ():
            for group, tree in _entries(decorator):
                found.setdefault((None, group), tree)
                for key, inner in _entries(tree):
                    found.setdefault((group, key), inner)
        return found

    def _parameters(self) -> Iterator[tuple[ast.arg, ast.expr | None]]:
        if self._tree:
            arguments = self._tree.args
            ordered = [*arguments.posonlyargs, *arguments.args]
            padding = [None] * (len(ordered) - len(arguments.defaults))
            yield from zip(ordered, [*padding, *arguments.defaults], strict=True)
            yield from zip(arguments.kwonlyargs, arguments.kw_defaults, strict=True)

    def _span(self, tree: ast.expr | ast.arg | None) -> Span | None:
        if not (tree and self._whole):
            return self.name
        raw = self._lines[tree.lineno - 1].rstrip().encode()  # Offsets count bytes.
        end = tree.end_col_offset if tree.end_lineno == tree.lineno else None
        before, marked = raw[: tree.col_offset].decode(), raw[tree.col_offset : end].decode()
        return Span(self._whole.file, tree.lineno, len(before) + 1, len(marked), self._whole.path)


def _entries(root: ast.AST) -> Iterator[tuple[object, ast.expr]]:
    for tree in ast.walk(root):
        if isinstance(tree, ast.keyword):
            yield tree.arg, tree.value
        elif isinstance(tree, ast.Dict):
            pairs = zip(tree.keys, tree.values, strict=True)
            yield from ((key.value, value) for key, value in pairs if isinstance(key, ast.Constant))


class Places:
    def __init__(self) -> None:
        self._files: dict[str, tuple[list[str], dict[tuple[str, int], _Definition]]] = {}

    def __call__(self, function: Callable[..., Any]) -> Place:
        inner = inspect.unwrap(function)
        if not (code := getattr(inner, "__code__", None)):
            return Place(None, None, [])
        path, namespace = code.co_filename, inner.__globals__
        if path not in self._files:
            linecache.checkcache(path)
            lines = linecache.getlines(path, namespace)
            self._files[path] = lines, dict(_definitions(lines))
        lines, definitions = self._files[path]
        whole = Span(file_of(namespace), code.co_firstlineno, path=path)
        return Place(whole, definitions.get((code.co_name, code.co_firstlineno)), lines)


def file_of(namespace: Mapping[str, Any]) -> str:
    """Where a module's source is, relative to the import root."""
    stem = str(namespace.get("__name__")).replace(".", "/")
    return f"{stem}/__init__.py" if "__path__" in namespace else f"{stem}.py"


def _definitions(lines: list[str]) -> Iterator[tuple[tuple[str, int], _Definition]]:
    try:
        with warnings.catch_warnings(action="ignore"):  # Importing the module gave them already.
            pending: list[ast.AST] = [ast.parse("".join(lines))]
    except (SyntaxError, ValueError):  # The file has changed, or is a notebook cell with magics.
        return
    while pending:
        if isinstance(tree := pending.pop(), _Definition):
            yield (tree.name, min(part.lineno for part in (tree, *tree.decorator_list))), tree
        for field in ("body", "orelse", "finalbody", "handlers", "cases"):
            pending += getattr(tree, field, ())

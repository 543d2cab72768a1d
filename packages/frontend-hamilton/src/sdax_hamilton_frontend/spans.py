"""Where the parts of a function are in its source. Each file is parsed once."""

import ast
import inspect
import linecache
import warnings
from collections.abc import Callable, Iterator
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
        for tree in self._tree.decorator_list if self._tree else ():
            if name in ast.unparse(getattr(tree, "func", tree)).split("."):
                return self._span(tree)
        return self.name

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
        stem = str(namespace.get("__name__")).replace(".", "/")
        file = f"{stem}/__init__.py" if "__path__" in namespace else f"{stem}.py"
        whole = Span(file, code.co_firstlineno, path=path)
        return Place(whole, definitions.get((code.co_name, code.co_firstlineno)), lines)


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

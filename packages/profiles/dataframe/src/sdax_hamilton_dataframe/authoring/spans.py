"""Where a schema and its fields are in the source."""

import ast
import functools
import linecache
import warnings

from attrs import evolve

from sdax_hamilton_ir import Span

from .declarations import TableSchema


def spans_of(cls: type[TableSchema]) -> tuple[Span | None, dict[str, Span]]:
    """The span of the class's name, and that of each field that it declares itself."""
    whole = cls.__span__
    if whole is None or whole.path is None:
        return whole, {}
    linecache.checkcache(whole.path)
    lines = linecache.getlines(whole.path)
    tree = _classes("".join(lines)).get((cls.__name__, whole.line))
    if tree is None:
        return whole, {}
    text = lines[tree.lineno - 1]
    column = text.find(tree.name, text.find("class") + len("class")) + 1
    fields = {
        part.target.id: evolve(whole, line=part.lineno)
        for part in tree.body
        if isinstance(part, ast.AnnAssign) and isinstance(part.target, ast.Name)
    }
    return evolve(whole, column=column, width=len(tree.name)), fields


@functools.lru_cache(maxsize=8)
def _classes(text: str) -> dict[tuple[str, int], ast.ClassDef]:
    try:
        with warnings.catch_warnings(action="ignore"):  # Importing the module gave them already.
            module = ast.parse(text)
    except (SyntaxError, ValueError):  # The file has changed, or is a notebook cell with magics.
        return {}
    return {(t.name, t.lineno): t for t in ast.walk(module) if isinstance(t, ast.ClassDef)}

"""Postponed annotations, some of whose names may exist only for a type checker."""

import builtins
from collections.abc import Mapping
from typing import Any


class Unresolved(type):
    """Stands for a name that is not defined, and for its attributes and subscripts."""

    def __getattr__(cls, name: str) -> "Unresolved":
        if name.startswith("_"):
            raise AttributeError(name)
        return Unresolved(name, (), {})

    def __getitem__(cls, arguments: object) -> "Unresolved":
        return cls


class _Scope(dict[str, Any]):
    def __init__(self, *namespaces: Mapping[str, Any]) -> None:
        self._namespaces = namespaces

    def __missing__(self, name: str) -> Any:
        homes = (namespace for namespace in self._namespaces if name in namespace)
        home = next(homes, None)
        return Unresolved(name, (), {}) if home is None else home[name]


def evaluate(text: str, *namespaces: Mapping[str, Any]) -> Any:
    """The annotation that `text` spells, as far as it can be made out.

    >>> evaluate("list[int]")
    list[int]
    >>> evaluate("list[pd.Series[int]]").__origin__
    <class 'list'>
    """
    try:
        return eval(text.strip(), {}, _Scope(*namespaces, vars(builtins)))
    except Exception:
        return Unresolved("Any", (), {})

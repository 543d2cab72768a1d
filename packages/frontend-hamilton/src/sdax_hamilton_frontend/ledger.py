"""The step behind each callable that we have given to Hamilton."""

from collections.abc import Callable
from typing import Any

from .steps import Step


class Ledger:
    """Keyed by `id`, since a decorator's callables need not be hashable."""

    def __init__(self) -> None:
        self.steps: dict[int, Step] = {}
        self._copies: set[int] = set()
        self._alive: list[object] = []  # So that no id is used again.

    def enter(self, function: Callable[..., Any], step: Step, *, is_copy: bool) -> None:
        self.steps[id(function)] = step
        self._alive.append(function)
        if is_copy:
            self._copies.add(id(function))

    def step_of(self, node: Any) -> Step:
        return self.steps[id(node.callable)]

    def original(self, private: object) -> Callable[..., Any] | None:
        """The user's function, if `private` is our copy of one."""
        return self.steps[id(private)].declared if id(private) in self._copies else None

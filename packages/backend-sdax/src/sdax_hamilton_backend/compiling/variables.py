"""Where generated code keeps values, so that each is dropped after its last use."""

from collections import Counter
from collections.abc import Iterable

from .blocks import Key


class Variables:
    """The locals of one function. Names are reused, which keeps frames small."""

    def __init__(self, reads: Iterable[Key]) -> None:
        self._reads_left = Counter(reads)
        self._names: dict[Key, str] = {}
        self._free: list[str] = []
        self._stale: list[str] = []
        self._count = 0

    def __getitem__(self, key: Key) -> str:
        return self._names[key]

    def __contains__(self, key: Key) -> bool:
        return key in self._names

    def bind(self, key: Key) -> str:
        """A name to assign `key` to. Assigning over a spent value drops that value."""
        if spare := self._stale or self._free:
            self._names[key] = spare.pop()
        else:
            self._names[key] = f"v{self._count}"
            self._count += 1
        return self._names[key]

    def read(self, keys: Iterable[Key]) -> None:
        for key in keys:
            self._reads_left[key] -= 1
            self.retire_if_spent(key)

    def retire_if_spent(self, key: Key) -> None:
        if self._reads_left[key] <= 0 and key in self._names:
            self._stale.append(self._names.pop(key))

    def deletions(self) -> list[str]:
        """The statement, if any, that drops the spent values."""
        stale, self._stale = self._stale, []
        self._free += stale
        return [f"del {', '.join(stale)}"] if stale else []

"""Functions for generated nodes. A result is a digest of the node's name and all its arguments,
so a value that goes astray anywhere changes the outputs."""

import asyncio
import contextlib
import zlib
from collections.abc import AsyncIterator, Callable, Coroutine, Iterator
from typing import Any, Literal

from attrs import define, field, frozen

from sdax_hamilton_ir import Acquisition


@define
class Handle:
    """A resource. Using it after its release is an error."""

    label: str
    closed: bool = field(default=False, eq=False)

    def __repr__(self) -> str:
        if self.closed:
            raise RuntimeError(f"{self.label} was used after its release")
        return f"Handle({self.label!r})"


def marked(value: object) -> object:
    """A guard or a repair that leaves a trace."""
    return f"{value}'" if isinstance(value, str) else value


@frozen
class Behaviour:
    """Each method is one way to write a node. Async ones wait for `ticks` turns of the loop."""

    name: str
    ticks: int = 0
    on_cancel: Literal["stop", "linger", "ignore"] = "stop"
    items: int = 0

    def compute(self, *args: object, **kwargs: object) -> str:
        return f"{self.name}:{zlib.crc32(repr((args, sorted(kwargs.items()))).encode()):x}"

    def open(self, *args: object, **kwargs: object) -> Handle:
        return Handle(self.compute(*args, **kwargs))

    def close(self, acquired: Acquisition[Handle]) -> None:
        if acquired.is_valid:
            acquired.value.closed = True

    def listed(self, *args: object, **kwargs: object) -> list[str]:
        return list(self.generate(*args, **kwargs))

    def generate(self, *args: object, **kwargs: object) -> Iterator[str]:
        for index in range(self.items):
            yield self.compute(index, *args, **kwargs)

    async def generate_slowly(self, *args: object, **kwargs: object) -> AsyncIterator[str]:
        try:
            for item in self.generate(*args, **kwargs):
                await self._wait()
                yield item
        finally:
            await self._wait()

    @contextlib.contextmanager
    def manage(self, *args: object, **kwargs: object) -> Iterator[Handle]:
        handle = self.open(*args, **kwargs)
        try:
            yield handle
        finally:
            handle.closed = True

    @contextlib.asynccontextmanager
    async def manage_slowly(self, *args: object, **kwargs: object) -> AsyncIterator[Handle]:
        await self._wait()
        with self.manage(*args, **kwargs) as handle:
            try:
                yield handle
            finally:
                await self._wait()

    def slowly(self, function: Callable[..., Any]) -> Callable[..., Coroutine[Any, Any, Any]]:
        async def wait_then_call(*args: object, **kwargs: object) -> Any:
            await self._wait()
            return function(*args, **kwargs)

        return wait_then_call

    async def _wait(self) -> None:
        try:
            for _ in range(self.ticks):
                await asyncio.sleep(0)
        except asyncio.CancelledError:
            if self.on_cancel == "linger":
                await asyncio.sleep(0)
            if self.on_cancel != "ignore":
                raise

import asyncio
import sys
from collections.abc import Iterator

from sdax_hamilton import Driver, execution, resource

released = []


@resource
def scale() -> Iterator[int]:
    yield 2
    released.append("scale")


@execution(timeout=60)
async def left(scale: int, number: int) -> int:
    await asyncio.sleep(0)
    return scale * number


async def right(scale: int) -> int:
    return scale


def total(left: int, right: int) -> int:
    return left + right


if __name__ == "__main__":
    plan = Driver(sys.modules[__name__]).prepare(["total"])
    assert plan.run(inputs={"number": 20}) == {"total": 42}
    assert released == ["scale"]

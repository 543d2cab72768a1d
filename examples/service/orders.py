"""The dataflow: price each line of an order, and store all of the order or none of it."""

from collections.abc import AsyncIterator, Awaitable, Callable

import asyncpg
from fastapi import HTTPException
from hamilton.htypes import Collect, Parallelizable
from pydantic import BaseModel, PositiveInt

from sdax_hamilton import execution, resource

PriceOf = Callable[[str], Awaitable[int | None]]
"""Asks another service for a product's price in cents. None means that there is no such product."""

Row = tuple[str, int, int]


class Line(BaseModel):
    product: str
    quantity: PositiveInt


class Order(BaseModel):
    reference: str
    lines: list[Line]


@resource
async def pool(dsn: str) -> AsyncIterator[asyncpg.Pool]:
    async with asyncpg.create_pool(dsn, min_size=1, max_size=10) as opened:
        yield opened


@resource
async def transaction(pool: asyncpg.Pool) -> AsyncIterator[asyncpg.Connection]:
    """The run's first failure is raised at the `yield`, which rolls the transaction back."""
    async with pool.acquire() as connection, connection.transaction():
        yield connection


async def order_id(transaction: asyncpg.Connection, order: Order) -> int:
    try:
        return await transaction.fetchval(
            "INSERT INTO orders (reference) VALUES ($1) RETURNING id", order.reference
        )
    except asyncpg.UniqueViolationError:
        raise HTTPException(409, "An order with this reference exists.") from None


@execution(concurrency=4)
def line(order: Order) -> Parallelizable[Line]:
    yield from order.lines


@execution(timeout=0.5, retries=2, initial_delay=0.05)
async def priced(line: Line, price_of: PriceOf) -> Row:
    if (cents := await price_of(line.product)) is None:
        raise HTTPException(404, f"There is no product {line.product!r}.")
    return line.product, line.quantity, cents


async def receipt(
    transaction: asyncpg.Connection, order_id: int, priced: Collect[Row]
) -> dict[str, int]:
    await transaction.executemany(
        "INSERT INTO order_lines VALUES ($1, $2, $3, $4, $5)",
        [(order_id, position, *row) for position, row in enumerate(priced)],
    )
    return {"id": order_id, "cents": sum(quantity * cents for _, quantity, cents in priced)}

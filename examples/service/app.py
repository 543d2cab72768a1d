"""The service: one pool for its lifetime, and one run for each request."""

import asyncio
import contextlib
import os
from collections.abc import AsyncIterator, Iterable, Iterator
from pathlib import Path
from typing import Any

import anyio
from fastapi import FastAPI, HTTPException, Request

from sdax_hamilton import Driver, Observer

from . import orders


def create_app(dsn: str, price_of: orders.PriceOf, observers: Iterable[Observer] = ()) -> FastAPI:
    driver = Driver(orders, config={"dsn": dsn, "price_of": price_of}, observers=observers)
    lifetime = driver.prepare("pool")
    placing = driver.prepare("receipt", override_nodes="pool")

    @contextlib.asynccontextmanager
    async def lifespan(app: FastAPI) -> AsyncIterator[None]:
        async with lifetime.open() as values:
            app.state.pool = values["pool"]
            await app.state.pool.execute(Path(__file__).with_name("schema.sql").read_text())
            yield

    app = FastAPI(lifespan=lifespan)

    @app.post("/orders", status_code=201)
    async def place_order(order: orders.Order, request: Request) -> Any:
        with _until_disconnect(request):
            try:
                values = await placing.execute(
                    inputs={"order": order}, overrides={"pool": app.state.pool}
                )
            except TimeoutError:
                raise HTTPException(504, "Pricing took too long.") from None
            return values["receipt"]
        raise HTTPException(499, "The client went away.")

    return app


@contextlib.contextmanager
def _until_disconnect(request: Request) -> Iterator[None]:
    """Cancel the block if the client goes away, which neither uvicorn nor FastAPI does."""

    async def watch() -> None:
        while (await request.receive())["type"] != "http.disconnect":
            pass
        scope.cancel()

    with anyio.CancelScope() as scope:
        watcher = asyncio.create_task(watch())
        try:
            yield
        finally:
            watcher.cancel()


def demo() -> FastAPI:
    """The service on the database at DATABASE_URL, with a short price list."""

    async def price_of(product: str) -> int | None:
        return {"tea": 350, "scone": 275}.get(product)

    return create_app(os.environ["DATABASE_URL"], price_of)

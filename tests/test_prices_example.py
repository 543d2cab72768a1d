import asyncio
import contextlib
import sqlite3
import subprocess
import sys
from pathlib import Path

import httpx
import pytest
from examples.prices import nodes, shops

from sdax_hamilton import Driver

EXAMPLE = Path(nodes.__file__).parent


@pytest.fixture
def inputs(tmp_path):
    with shops.serving() as url:
        yield {"url": url, "path": str(tmp_path / "quotes.db"), "shops": [*shops.PRICES]}


def stored(inputs):
    with contextlib.closing(sqlite3.connect(inputs["path"])) as connection:
        return dict(connection.execute("SELECT shop, cents FROM quotes"))


def test_the_script_retries_one_call_and_prints_the_cheapest():
    done = subprocess.run([sys.executable, EXAMPLE / "main.py"], capture_output=True, text=True)
    assert done.stdout == "Saved 3 quotes. The cheapest is harbour, at 11.90.\n", done.stderr
    assert done.stderr.count("Retrying node 'quote'") == 1


async def test_the_shops_are_asked_at_once_and_their_quotes_are_committed(inputs):
    asked, all_asked = set(), asyncio.Event()

    async def wait_for_the_others(request):
        asked.add(request.url.path)
        if len(asked) == len(shops.PRICES):
            all_asked.set()
        await all_asked.wait()

    plan, hooks = Driver(nodes).prepare(["count"], override_nodes=["client"]), [wait_for_the_others]
    url = inputs.pop("url")
    async with httpx.AsyncClient(
        base_url=url, event_hooks={"request": hooks}, trust_env=False
    ) as client:
        assert await plan.execute(inputs=inputs, overrides={"client": client}) == {"count": 3}
    assert stored(inputs) == shops.PRICES


async def test_a_shop_that_stays_down_leaves_no_row(inputs):
    inputs["shops"].append("closed")
    with pytest.raises(httpx.HTTPStatusError):
        await Driver(nodes).prepare(["count"]).execute(inputs=inputs)
    assert stored(inputs) == {}

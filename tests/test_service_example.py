"""The example service, under uvicorn, on a PostgreSQL of its own."""

import asyncio
import contextlib
import glob
import os
import random
import shutil
import socket
import subprocess
import tempfile
from collections import Counter, defaultdict
from pathlib import Path

import asyncpg
import httpx
import pytest
import uvicorn
from examples.service.app import create_app, demo

pytestmark = pytest.mark.xdist_group("postgres")

LINES = 7
FAULTS_IN_THE_DATABASE = """
    CREATE FUNCTION misbehave() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
        IF NEW.product LIKE TG_ARGV[0] THEN RAISE 'injected'; END IF;
        IF NEW.product LIKE TG_ARGV[1] THEN PERFORM pg_advisory_xact_lock_shared(1); END IF;
        RETURN NEW;
    END $$;
    CREATE TRIGGER on_insert BEFORE INSERT ON order_lines
        FOR EACH ROW EXECUTE FUNCTION misbehave('bad_insert %', 'stalled_insert %');
    CREATE CONSTRAINT TRIGGER on_commit AFTER INSERT ON order_lines INITIALLY DEFERRED
        FOR EACH ROW EXECUTE FUNCTION misbehave('bad_commit %', 'stalled_commit %');
    SELECT pg_advisory_lock(1);
"""
SESSIONS = """
    SELECT coalesce(nullif(wait_event, 'ClientRead'), state) FROM pg_stat_activity
    WHERE backend_type = 'client backend' AND pid <> pg_backend_pid()
"""


@pytest.fixture(scope="module")
def dsn():
    folders = os.pathsep.join([*glob.glob("/usr/lib/postgresql/*/bin"), os.environ["PATH"]])
    if not (initdb := shutil.which("initdb", path=folders)):
        (pytest.fail if os.environ.get("CI") else pytest.skip)("PostgreSQL is not installed.")
    user = "nobody" if os.geteuid() == 0 else None  # PostgreSQL refuses to run as root.
    with tempfile.TemporaryDirectory() as home:

        def run(program, *arguments):
            command = [Path(initdb).with_name(program), "-D", "data", *arguments]
            subprocess.run(command, user=user, cwd=home, check=True)

        if user:
            shutil.chown(home, user)
        run("initdb", "--no-sync", "--no-locale", "--auth=trust", "--username=test")
        run("pg_ctl", "start", "-l", "log", "-o", f"-F -k {home} -c listen_addresses=")
        try:
            yield f"postgresql://test@/postgres?host={home}"
        finally:
            run("pg_ctl", "stop", "--mode=immediate")


async def eventually(condition):
    """PostgreSQL has no event for a change in its sessions."""
    async with asyncio.timeout(100):
        while not await condition():
            await asyncio.sleep(0.01)


class Shop:
    """The pricing service, the observer and the clients. An order's reference names its fate."""

    def __init__(self, database):
        self.database = database
        self.quoted = defaultdict(asyncio.Event)
        self.calls, self.in_flight, self.endings = Counter(), Counter(), Counter()
        self.most_in_flight = self.running = 0

    async def price_of(self, product):
        fate, number = product.split()
        self.calls[product] += 1
        self.in_flight[number] += 1
        self.most_in_flight = max(self.most_in_flight, self.in_flight[number])
        try:
            await asyncio.sleep(0)
            if fate != "plain":
                self.quoted[product].set()
            if fate == "slow":
                await asyncio.Event().wait()
            if fate == "flaky" and self.calls[product] == 1:
                raise ConnectionError
            if fate == "crash":
                raise RuntimeError
            return None if fate == "unknown" else 100
        finally:
            self.in_flight[number] -= 1

    def observe(self, event):
        self.running += (event.kind == "run_started") - (event.kind == "run_finished")
        if event.kind == "run_finished":
            self.endings[event.error] += 1

    async def order(self, reference):
        products = [f"plain {reference.split()[1]}"] * LINES
        products[-2] = reference
        lines = [{"product": product, "quantity": 2} for product in products]
        return await self.client.post("/orders", json={"reference": reference, "lines": lines})

    async def abandon(self, reference, moment):
        request = asyncio.create_task(self.order(reference))
        await moment()
        request.cancel()
        await asyncio.wait([request])

    async def sessions(self):
        return [state for (state,) in await self.database.fetch(SESSIONS)]

    async def is_stalled(self):
        return "advisory" in await self.sessions()

    async def stored(self):
        """The number of lines of each order, once only the service's own run is left."""

        async def settled():
            return self.running == 1

        await eventually(settled)
        joined = "orders LEFT JOIN order_lines ON id = order_id"
        query = f"SELECT reference, count(position) FROM {joined} GROUP BY reference"
        return dict(await self.database.fetch(query))


@contextlib.asynccontextmanager
async def serving(app):
    async def started():
        return server.started or serve.done()

    server = uvicorn.Server(uvicorn.Config(app, lifespan="on", log_config=None, ws="none"))
    with socket.create_server(("127.0.0.1", 0), backlog=512) as listener:
        url = f"http://127.0.0.1:{listener.getsockname()[1]}"
        serve = asyncio.create_task(server.serve([listener]))
        await eventually(started)
        limits = httpx.Limits(max_connections=None, max_keepalive_connections=0)
        try:
            async with httpx.AsyncClient(
                base_url=url, limits=limits, timeout=None, trust_env=False
            ) as client:
                yield client
        finally:
            server.should_exit = True
            await serve


@pytest.fixture
async def shop(dsn):
    """Afterwards, every connection must be back in the pool, and then closed with it."""
    shop = Shop(database := await asyncpg.connect(dsn))
    await database.execute("DROP SCHEMA public CASCADE; CREATE SCHEMA public")
    app = create_app(dsn, shop.price_of, [shop.observe])

    async def all_closed():
        return not await shop.sessions()

    async with serving(app) as shop.client:
        await database.execute(FAULTS_IN_THE_DATABASE)
        yield shop
        assert app.state.pool.get_idle_size() == app.state.pool.get_size()
        assert set(await shop.sessions()) <= {"idle"}
    await eventually(all_closed)
    await database.close()


async def test_200_clients_with_faults_leave_whole_orders_or_nothing(shop):
    statuses = {"good": 201, "flaky": 201, "unknown": 404, "slow": 504}
    statuses |= {"crash": 500, "bad_insert": 500, "bad_commit": 500}
    counts = {"good": 55, "slow": 5, "stalled_insert": 20, "impatient": 40}
    fates = list(Counter(dict.fromkeys(statuses, 16) | counts).elements())
    chance = random.Random(4)
    chance.shuffle(fates)
    references = [f"{fate} {number}" for number, fate in enumerate(fates)]

    async def client(fate, reference):
        async def some_time_into_the_run():
            await shop.quoted[reference].wait()
            await asyncio.sleep(chance.choice([0, chance.uniform(0, 2)]))

        if fate in statuses:
            return (await shop.order(reference)).status_code
        return await shop.abandon(reference, some_time_into_the_run)

    answers = await asyncio.gather(*map(client, fates, references))
    stored = await shop.stored()

    assert len(answers) == 200
    assert answers == [statuses.get(fate) for fate in fates]
    assert set(stored.values()) == {LINES}
    placed = {
        reference for reference, answer in zip(references, answers, strict=True) if answer == 201
    }
    assert {reference for reference in stored if "impatient" not in reference} == placed
    assert shop.endings["CancelledError"] >= counts["stalled_insert"]
    assert shop.most_in_flight == 4


async def test_a_nodes_http_exception_is_the_answer(shop):
    assert (await shop.order("good 1")).json() == {"id": 1, "cents": LINES * 200}
    again, unknown = await shop.order("good 1"), await shop.order("unknown 2")
    assert again.status_code == 409
    assert unknown.json() == {"detail": "There is no product 'unknown 2'."}
    assert await shop.stored() == {"good 1": LINES}


async def test_a_disconnect_in_the_middle_of_a_query_cancels_it_and_rolls_back(shop):
    await shop.abandon("stalled_insert 1", lambda: eventually(shop.is_stalled))
    assert await shop.stored() == {}
    assert shop.endings == {"CancelledError": 1}


async def test_a_disconnect_after_the_commit_point_lets_the_commit_finish(shop):
    await shop.abandon("stalled_commit 1", lambda: eventually(shop.is_stalled))
    await shop.order("good 2")  # By its end, the server has seen the disconnect.
    await shop.database.execute("SELECT pg_advisory_unlock(1)")
    assert await shop.stored() == {"stalled_commit 1": LINES, "good 2": LINES}
    assert shop.endings == {"CancelledError": 1, None: 1}


async def test_the_readmes_demo_takes_an_order(dsn, monkeypatch):
    monkeypatch.setenv("DATABASE_URL", dsn)
    order = {"reference": "a1", "lines": [{"product": "tea", "quantity": 2}]}
    async with serving(demo()) as client:
        assert (await client.post("/orders", json=order)).json()["cents"] == 700

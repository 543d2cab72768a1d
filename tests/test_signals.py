"""Exits, in real processes."""

import contextlib
import os
import signal
import subprocess
import sys
import textwrap
from signal import SIGINT, SIGTERM

import pytest
from tests.forking import FORKER, Process

pytestmark = [
    pytest.mark.skipif(not hasattr(os, "fork"), reason="needs POSIX signals"),
    pytest.mark.xdist_group("signals"),
]
each_signal = pytest.mark.parametrize("number", [SIGINT, SIGTERM], ids=["SIGINT", "SIGTERM"])

PRELUDE = """
import asyncio, os, signal, sys, threading, time
from collections.abc import AsyncIterator, Iterator
from hamilton.htypes import Collect, Parallelizable
from sdax_hamilton import Acquisition, Driver, execution, resource, shutdown

def _say(*words):
    os.write(1, " ".join(words).encode() + b"\\n")

def _block(word):
    _say(word)
    while True:
        time.sleep(0.05)

def _say_once_idle(loop, word, ticks=100):
    if ticks:
        loop.call_soon_threadsafe(_say_once_idle, loop, word, ticks - 1)
    else:
        _say(word)

async def _wait(word):
    _say_once_idle(asyncio.get_running_loop(), word)
    while True:
        await asyncio.sleep(0.05)

def _plan():
    return Driver(sys.modules["__main__"]).prepare("work")

def pool() -> int:
    return 1

@shutdown(of=pool)
async def close_pool(pool: Acquisition[int]) -> None:
    await asyncio.sleep(0)
    _say("released", type(pool.error).__name__)
"""

ROLLED_BACK = "released CancelledError"


@pytest.fixture(scope="module")
def forker():
    environment = {**os.environ, "HAMILTON_AUTOLOAD_EXTENSIONS": "0", "PYTHONUNBUFFERED": ""}
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", FORKER], env=environment, text=True, **pipes) as p:
        yield p


@pytest.fixture
def start(forker, tmp_path):
    started = []

    def start(*parts, main="_plan().run()"):
        script = tmp_path / "script.py"
        script.write_text("\n".join(map(textwrap.dedent, (PRELUDE, *parts, main))))
        started.append(Process(forker, script))
        return started[-1]

    yield start
    for process in started:
        if process.code is None:
            with contextlib.suppress(ProcessLookupError):
                os.kill(process.pid, signal.SIGKILL)
            process.ending()
        for noise in ("never awaited", "never retrieved", "was destroyed", "Exception ignored"):
            assert noise not in process.errors


WAITING = "async def work(pool: int) -> None: await _wait('working')"
USING_FILE = "async def work(file: int) -> None: await _wait('working')"
BUSY_NODES = {
    "async": WAITING,
    "sync": "def work(pool: int) -> None: _block('working')",
    "retried sync": "@execution(retries=3)\ndef work(pool: int) -> None: _block('working')",
    "sync beside async": """
        async def idle(pool: int) -> None: await asyncio.Event().wait()
        async def quick(pool: int) -> None: await asyncio.sleep(0)
        def busy(quick: None) -> None: _block('working')
        def work(idle: None, busy: None) -> None: _say('too far')
    """,
    "sync item": """
        def item(pool: int) -> Parallelizable[int]: yield from range(9)
        def busy(item: int) -> int: _block('working')
        def work(busy: Collect[int]) -> None: _say('too far')
    """,
    "sync generator": """
        def item(pool: int) -> Parallelizable[int]: yield _block('working')
        def work(item: Collect[int]) -> None: _say('too far')
    """,
    "sync resource": """
        @resource
        def file(pool: int) -> Iterator[int]: yield _block('working')
        def work(file: int) -> None: _say('too far')
    """,
    "sync that swallows it": """
        def busy(pool: int) -> None:
            try: _block('working')
            except BaseException: pass
        async def work(busy: None) -> None: await asyncio.Event().wait()
    """,
}


@each_signal
@pytest.mark.parametrize("nodes", BUSY_NODES)
def test_a_signal_stops_the_nodes_cleans_up_and_ends_the_process_as_it_would(start, nodes, number):
    process = start(BUSY_NODES[nodes])
    process.signal_at("working", number)
    assert process.ending() == [ROLLED_BACK, -number]


@each_signal
def test_a_signal_stops_a_run_that_needs_no_loop_and_loses_no_output(start, number):
    process = start("def work() -> None: print('buffered'); _block('working')")
    process.signal_at("working", number)
    assert process.ending() == ["buffered", -number]


def test_a_signal_that_lands_in_an_observer_stops_the_next_sync_node(start):
    main = """
        def _observer(event):
            if (event.kind, event.node) == ('node_started', 'work'):
                signal.raise_signal(signal.SIGTERM)
        Driver(sys.modules['__main__'], observers=[_observer]).prepare('work').run()
    """
    process = start("def work(pool: int) -> None: _say('too far')", main=main)
    assert process.ending() == [ROLLED_BACK, -SIGTERM]


def test_a_signal_that_the_system_gives_to_another_thread_wakes_the_loop(start):
    process = start("""
        def _signal_this_thread():
            signal.pthread_kill(threading.get_ident(), signal.SIGTERM)

        async def work(pool: int) -> None:
            threading.Timer(0.02, _signal_this_thread).start()
            await asyncio.Event().wait()
    """)
    assert process.ending() == [ROLLED_BACK, -SIGTERM]


def test_a_signal_waits_for_a_threaded_acquisition_and_releases_what_it_returns(start):
    process = start("""
        _watching, _stopping = threading.Event(), threading.Event()

        async def watcher() -> None:
            _watching.set()
            try: await asyncio.Event().wait()
            finally: _stopping.set()

        @execution(thread=True)
        def file(pool: int) -> str:
            _watching.wait()
            _say('opening')
            _stopping.wait()
            return 'late file'

        @shutdown(of=file)
        def close(file: Acquisition[str]) -> None: _say(file.value)

        def work(watcher: None, file: str) -> None: _say('too far')
    """)
    process.signal_at("opening", SIGTERM)
    assert process.ending() == ["late file", ROLLED_BACK, -SIGTERM]


def stuck(is_async):
    return "await _wait('stuck')" if is_async else "_block('stuck')"


def releasing(body, where=lambda way: True):
    """Each way to write a release of `file`, with `body(is_async)` as its code."""
    plain, threaded = "def file(pool: int) -> int: return 1\n", "@execution(thread=True)\n"
    close = "@shutdown(of=file)\n{}def close(file: Acquisition[int]) -> None: {}"
    managed = "@resource\n{}def file(pool: int) -> int:\n try: yield 1\n finally: {}"
    ways = {
        "sync shutdown": plain + close.format("", body(False)),
        "async shutdown": plain + close.format("async ", body(True)),
        "threaded shutdown": threaded + plain + close.format("", body(False)),
        "sync resource": managed.format("", body(False)),
        "async resource": managed.format("async ", body(True)),
        "threaded resource": threaded + managed.format("", body(False)),
    }
    ways = {way: code for way, code in ways.items() if where(way)}
    return pytest.mark.parametrize("release", ways.values(), ids=ways)


@releasing(lambda _: "os.kill(os.getpid(), signal.SIGTERM); time.sleep(0.01); _say('committed')")
def test_a_first_signal_during_cleanup_waits_for_it_and_changes_no_outcome(start, release):
    process = start(release, "def work(file: int) -> None: pass")
    assert process.ending() == ["committed", "released NoneType", -SIGTERM]


@each_signal
@releasing(stuck)
def test_a_second_signal_breaks_a_stuck_release_and_the_rest_still_run(start, release, number):
    process = start(release, USING_FILE)
    process.signal_at("working", number)
    process.signal_at("stuck", number)
    assert process.ending() == [ROLLED_BACK, -number]


def test_a_second_signal_breaks_a_node_that_is_stuck_in_unwinding(start):
    process = start("""
        async def work(pool: int) -> None:
            try: await _wait('working')
            finally: await _wait('stuck')
    """)
    process.signal_at("working", SIGINT)
    process.signal_at("stuck", SIGINT)
    assert process.ending() == [ROLLED_BACK, -SIGINT]


def test_a_second_signal_gives_up_on_a_thread_that_uses_a_resource(start):
    process = start("""
        _watching = threading.Event()

        @execution(thread=True)
        def busy(pool: int) -> None: _watching.wait(); _block('working')

        async def watcher() -> None:
            _watching.set()
            try: await asyncio.Event().wait()
            finally: _say_once_idle(asyncio.get_running_loop(), 'stuck')

        def work(watcher: None, busy: None) -> None: pass
    """)
    process.signal_at("working", SIGTERM)
    process.signal_at("stuck", SIGTERM)
    assert process.ending() == [ROLLED_BACK, -SIGTERM]


def test_a_release_that_fails_after_sigterm_is_shown_before_the_process_ends(start):
    failing = "@resource\ndef file(pool: int) -> int:\n try: yield 1\n finally: raise OSError"
    process = start(failing, USING_FILE)
    process.signal_at("working", SIGTERM)
    assert process.ending() == [ROLLED_BACK, -SIGTERM]
    assert "OSError" in process.errors


def test_the_programs_own_handler_runs_after_cleanup_and_is_put_back(start):
    main = """
        def _mine(*_): _say('mine')
        signal.signal(signal.SIGTERM, _mine)
        try: _plan().run()
        finally: _say(str(signal.getsignal(signal.SIGTERM) is _mine))
    """
    process = start(WAITING, main=main)
    process.signal_at("working", SIGTERM)
    assert process.ending() == [ROLLED_BACK, "mine", "True", 128 + SIGTERM]


def test_an_ignored_signal_stays_ignored(start):
    process = start(
        "def work(pool: int) -> None: signal.raise_signal(signal.SIGINT)",
        "signal.signal(signal.SIGINT, signal.SIG_IGN)",
    )
    assert process.ending() == ["released NoneType", 0]


def test_a_signal_cleans_up_a_run_inside_a_node_and_then_the_outer_run(start):
    process = start("""
        async def inner(pool: int) -> None: await _wait('working')
        def work(pool: int) -> None: Driver(sys.modules['__main__']).prepare('inner').run()
    """)
    process.signal_at("working", SIGTERM)
    assert process.ending() == [ROLLED_BACK, ROLLED_BACK, -SIGTERM]


@pytest.mark.parametrize("loops", ["asyncio", "uvloop"])
def test_run_can_be_interrupted_inside_a_running_loop_which_then_goes_on(start, loops):
    main = f"""
        import {loops}
        async def _cell():
            try: _plan().run()
            except KeyboardInterrupt: _say('interrupted')
            await asyncio.create_task(asyncio.sleep(0.001))
            _say('next cell')
        {loops}.new_event_loop().run_until_complete(_cell())
    """
    process = start(WAITING, main=main)
    process.signal_at("working", SIGINT)
    assert process.ending() == [ROLLED_BACK, "interrupted", "next cell", 0]


def test_run_works_off_the_main_thread(start):
    main = "_t = threading.Thread(target=lambda: _say(_plan().run()['work']))\n_t.start();_t.join()"
    process = start("async def work(pool: int) -> str: return 'done'", main=main)
    assert process.ending() == ["released NoneType", "done", 0]


EXITS = {
    "SystemExit(3)": ["released SystemExit", 3],
    "KeyboardInterrupt": ["released KeyboardInterrupt", -SIGINT],
}
EXECUTE = "asyncio.run(_plan().execute())"


@pytest.mark.parametrize("main", ["_plan().run()", EXECUTE], ids=["run", "execute"])
@pytest.mark.parametrize("exit_", EXITS)
@pytest.mark.parametrize("head", ["def", "async def", "@execution(thread=True)\ndef"])
def test_an_exit_raised_in_a_node_releases_everything(start, head, exit_, main):
    others = """
        async def idle(pool: int) -> None: await asyncio.Event().wait()
        def work(idle: None, leaving: None) -> None: pass
    """
    process = start(f"{head} leaving(pool: int) -> None: raise {exit_}", others, main=main)
    assert process.ending() == EXITS[exit_]


@pytest.mark.parametrize("exit_", EXITS)
@releasing(lambda _: "raise _exit")
def test_an_exit_raised_in_a_release_skips_no_other(start, release, exit_):
    process = start(f"_exit = {exit_}", release, "def work(file: int) -> None: pass", main=EXECUTE)
    assert process.ending() == EXITS[exit_]


@pytest.mark.parametrize("main", ["_plan().run()", EXECUTE], ids=["run", "execute"])
def test_an_abandoned_thread_does_not_hold_up_the_exit(start, main):
    process = start("@execution(timeout=0.01)\ndef work() -> None: time.sleep(999)", main=main)
    assert process.ending() == [1]
    assert "TimeoutError" in process.errors


def test_ctrl_c_under_plain_asyncio_run_cleans_up(start):
    process = start(WAITING, main=EXECUTE)
    process.signal_at("working", SIGINT)
    assert process.ending() == [ROLLED_BACK, -SIGINT]


@releasing(stuck, where=lambda way: "threaded" not in way)
def test_a_second_ctrl_c_under_plain_asyncio_run_still_releases_the_rest(start, release):
    process = start(release, USING_FILE, main=EXECUTE)
    process.signal_at("working", SIGINT)
    process.signal_at("stuck", SIGINT)
    assert process.ending() == [ROLLED_BACK, -SIGINT]


@releasing(
    lambda _: "_say_once_idle(_loop, 'slow'); _closing.wait(); _say('done')",
    where=lambda way: "threaded" in way,
)
def test_a_closing_loop_waits_for_a_release_on_a_thread_before_the_rest(start, release):
    main = """
        _closing = threading.Event()
        async def _notice_closing():
            try:
                while True: await asyncio.sleep(0.05)
            finally: _closing.set()
        async def _main():
            global _loop
            _loop = asyncio.get_running_loop()
            noticing = asyncio.create_task(_notice_closing())
            await _plan().execute()
        asyncio.run(_main())
    """
    process = start(release, USING_FILE, main=main)
    process.signal_at("working", SIGINT)
    process.signal_at("slow", SIGINT)
    assert process.ending() == ["done", ROLLED_BACK, -SIGINT]

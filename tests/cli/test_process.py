"""The installed command: its start-up, signals, pipes and terminals."""

import os
import pty
import signal
import subprocess
import sys
from pathlib import Path

import pytest

COMMAND = str(Path(sys.executable).with_name("sdax-hamilton"))

WAITING = """
import asyncio, pathlib
from collections.abc import Iterator
from hamilton.htypes import Collect, Parallelizable
from sdax_hamilton import execution, resource

_failures = [ConnectionError()]

@resource
def held() -> Iterator[int]:
    try:
        yield 1
    finally:
        pathlib.Path("released").touch()

def page(held: int) -> Parallelizable[int]: yield from range(3)

@execution(retries=1, initial_delay=0)
async def fetched(page: int) -> int:
    if page == 2:
        if _failures:
            raise _failures.pop()
        print("waiting", flush=True)
        await asyncio.Event().wait()
    return page

def out(fetched: Collect[int]) -> int: return sum(fetched)
"""


def test_help_imports_no_heavy_library():
    done = subprocess.run(
        [sys.executable, "-X", "importtime", COMMAND, "--help"], capture_output=True, text=True
    )
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert done.returncode == 0 and "lineage" in done.stdout and "typer" in imported
    assert not imported & {"hamilton", "pandas", "numpy", "narwhals", "rich"}


def test_sigterm_cleans_up(save, tmp_path):
    save("flow.py", WAITING)
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen([COMMAND, "run", "flow.py", "-o", "out"], cwd=tmp_path, **pipes) as run:
        assert run.stdout.readline() == "waiting\n"
        run.terminate()
        assert run.communicate()[1].endswith("error: stopped by SIGTERM\n")
    assert run.returncode == 143 and (tmp_path / "released").exists()


@pytest.fixture
def on_terminal(tmp_path):
    """Starts the command. Gives it, and a function that reads the screen up to some text."""
    ours, theirs = pty.openpty()
    environment = {**os.environ, "TERM": "xterm", "NO_COLOR": "", "COLUMNS": "100"}
    started, screen = [], bytearray()

    def read_until(text):
        while text.encode() not in screen:
            screen.extend(os.read(ours, 4096))
        return screen.decode(errors="replace")

    def start(line):
        run = subprocess.Popen(
            [COMMAND, *line.split()],
            cwd=tmp_path,
            env=environment,
            stdout=theirs,
            stderr=theirs,
            preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
        )
        os.close(theirs)
        started.append(run)
        return run, read_until

    yield start
    for run in started:
        run.kill()
        run.wait()
    os.close(ours)


def test_a_terminal_shows_progress_and_ctrl_c_cleans_up(save, tmp_path, on_terminal):
    save("flow.py", WAITING)
    run, read_until = on_terminal("run flow.py -o out")
    read_until("page: 2 of 3 items done")
    read_until("fetched: 1 retry after ConnectionError")
    run.send_signal(signal.SIGINT)
    screen = read_until("stopped by SIGINT")
    assert run.wait() == 130 and (tmp_path / "released").exists()
    assert "1 of 3 nodes done" in screen and "Traceback" not in screen
    assert screen.rindex("\x1b[?25h") > screen.rindex("\x1b[?25l"), "the cursor is back"


def test_diagnostics_are_coloured_on_a_terminal(save, on_terminal):
    save("flow.py", "def a() -> str: ...\ndef b(a: int) -> int: ...")
    run, read_until = on_terminal("check flow.py")
    assert "\x1b[1;31merror[edge-mismatch]:" in read_until("Found 1 fault.")
    assert run.wait() == 1


def test_a_closed_pipe_is_no_error(save, tmp_path):
    save("flow.py", "def out() -> str: return 'x' * 1_000_000")
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen([COMMAND, "run", "flow.py", "-o", "out"], cwd=tmp_path, **pipes) as run:
        assert run.stdout.read(6) == b"out: x"
        run.stdout.close()
        assert run.stderr.read() == b""
    assert run.returncode == 0

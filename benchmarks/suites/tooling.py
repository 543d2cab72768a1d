"""The command's whole process beside a stock Hamilton script, and saved IR beside plain JSON."""

import functools
import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

from sdax_hamilton import Driver
from sdax_hamilton_ir import dumps, loads, tooling

from .. import graphs
from ..timing import Result, Timer, race, timer

COMMAND = str(Path(sys.executable).with_name("sdax-hamilton"))
# Importing any of Hamilton's decorators imports every dataframe library that is installed.
HEADERS = {"plain": "", "decorated": "from hamilton.function_modifiers import tag\n@tag(a='b')\n"}
SCRIPT = """
import argparse, json
from hamilton import driver
import flow

parser = argparse.ArgumentParser()
parser.add_argument("--x", type=int)
inputs = vars(parser.parse_args())
print(json.dumps(driver.Builder().with_modules(flow).build().execute(["out"], inputs=inputs)))
"""


def _commands() -> Iterator[Result]:
    with tempfile.TemporaryDirectory() as folder:
        # An installed package has its bytecode, so neither side is timed compiling its imports.
        caching = {"PYTHONDONTWRITEBYTECODE": "", "PYTHONPYCACHEPREFIX": f"{folder}/bytecode"}
        run = functools.partial(subprocess.run, cwd=folder, env=os.environ | caching, check=True)

        def output(words: list[str]) -> bytes:
            return run(words, capture_output=True).stdout

        def timers(lines: dict[str, list[str]]) -> dict[str, Timer]:
            return {name: timer(lambda w=words: output(w)) for name, words in lines.items()}

        Path(folder, "script.py").write_text(SCRIPT)
        script = [sys.executable, "script.py"]
        for size, kind in [(20, "plain"), (1000, "plain"), (20, "decorated")]:
            Path(folder, "flow.py").write_text(HEADERS[kind] + graphs.irregular(size, 8).source)
            lines = {
                "ours": [COMMAND, "run", "flow.py", "-o", "out", "-i", "x=1", "--json"],
                "Hamilton script": [*script, "--x", "1"],
            }
            assert len(set(map(output, lines.values()))) == 1
            yield Result(f"`run`, {size:,} nodes, {kind} module", race(timers(lines), rounds=2))
        lines = {
            "ours": [COMMAND, "--help"],
            "importing Typer": [sys.executable, "-c", "import typer"],
            "bare Python": [sys.executable, "-c", ""],
        }
        yield Result("`--help`", race(timers(lines), rounds=3))


def _saved_ir(size: int) -> Iterator[Result]:
    graph, other = (Driver(graphs.irregular(size, seed).load()).graph for seed in (8, 9))
    text = dumps(graph)
    data, loaded, other = json.loads(text), loads(text), loads(dumps(other))
    assert loaded == graph and not tooling.diff(graph, loaded) and tooling.diff(loaded, other)

    def write() -> str:
        return json.dumps(data, sort_keys=True, separators=(",", ":"))

    assert write() == text
    writing, reading = {"json.dumps": timer(write)}, {"json.loads": timer(lambda: json.loads(text))}
    jobs = {
        "Dump": (lambda: dumps(graph), writing),
        "Load": (lambda: loads(text), reading),
        "Diff, no change": (lambda: tooling.diff(graph, loaded), reading),
        "Diff, all changed": (lambda: tooling.diff(loaded, other), reading),
        "DOT": (lambda: tooling.to_dot(loaded), writing),
        "Mermaid": (lambda: tooling.to_mermaid(loaded), writing),
    }
    for title, (job, plain) in jobs.items():
        yield Result(f"{title}, {size:,} nodes", race({"ours": timer(job), **plain}, rounds=3))


def measure() -> Iterator[Result]:
    yield from _commands()
    for size in (1000, 10_000):
        yield from _saved_ir(size)

"""Runs the command in a process of its own, forked from one that has done the slow imports."""

import json
import multiprocessing
import textwrap
from dataclasses import dataclass

import pytest

_SLOW_IMPORTS = [
    *("sdax_hamilton.cli", "sdax_hamilton_frontend.building", "sdax_hamilton_dataframe"),
    *("hamilton.function_modifiers", "typer._adapters", "narwhals", "rich.table", "pytest"),
]
_START = """
import os, sys
os.chdir(folder)
os.environ.pop("FORCE_COLOR", None)
sys.path[:] = [entry for entry in sys.path if entry not in ("", root)]
for number, name in enumerate(["in", "out", "err"]):
    os.dup2(os.open(f".{name}", os.O_RDWR | os.O_CREAT), number)
sys.stdin = open(0, closefd=False)
sys.argv = ["sdax-hamilton", *arguments]
from sdax_hamilton.cli import main
main()
"""


@dataclass
class Done:
    status: int
    out: str
    err: str

    @property
    def json(self):
        assert self.status == 0, self.err
        return json.loads(self.out)


@pytest.fixture
def save(tmp_path):
    def write(name, text):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(textwrap.dedent(text).lstrip("\n"), encoding="utf-8")

    return write


@pytest.fixture
def command(tmp_path, pytestconfig):
    """Takes the words of a command line as one string, and then those with spaces in them."""
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload(_SLOW_IMPORTS)

    def run(line, *more, stdin=""):
        for name, text in {".in": stdin, ".out": "", ".err": ""}.items():
            (tmp_path / name).write_text(text)
        arguments, root = [*line.split(), *more], str(pytestconfig.rootpath)
        names = {"folder": str(tmp_path), "arguments": arguments, "root": root}
        process = context.Process(target=exec, args=(_START, names))
        process.start()
        process.join()
        out, err = ((tmp_path / name).read_text(errors="replace") for name in (".out", ".err"))
        assert "sdax_hamilton/" not in err, err
        return Done(process.exitcode, out, err)

    return run

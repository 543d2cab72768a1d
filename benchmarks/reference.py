"""Times `sdax-hamilton` 0.2.0. It has our import name, so it gets its own environment.

Run as a module, this is the other end of the pipe.
"""

import atexit
import dataclasses
import functools
import json
import subprocess
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

from . import contenders
from .contenders import Contender, Workload


@functools.cache
def _process() -> subprocess.Popen[str]:
    folder = tempfile.TemporaryDirectory()
    python = str(Path(folder.name, "bin", "python"))
    for command in (
        ["venv", "--python", sys.executable, folder.name],
        ["pip", "install", "--python", python, "sdax-hamilton==0.2.0"],
    ):
        subprocess.run(["uv", "--quiet", *command], check=True, cwd=folder.name)
    process = subprocess.Popen(
        [python, "-m", __name__],
        cwd=Path(__file__).parent.parent,
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        text=True,
    )
    atexit.register(folder.cleanup)
    atexit.register(process.communicate)
    return process


def _ask(*request: object) -> Any:
    process = _process()
    print(json.dumps(request), file=process.stdin, flush=True)
    return json.loads(process.stdout.readline())


class Reference:
    """Stands in for the `Contender` that `make` returns over there."""

    def __init__(
        self, workload: Workload, make: Callable[[Workload], Contender] = contenders.compiled
    ) -> None:
        self._index = _ask("make", make.__name__, dataclasses.asdict(workload))

    def timer(self, count: int) -> float:
        return _ask("timer", self._index, count)

    def answer(self) -> Any:
        return _ask("answer", self._index)

    def peak_bytes(self) -> int:
        return _ask("peak_bytes", self._index)


def _serve() -> None:
    made: list[Contender] = []
    for line in sys.stdin:
        action, subject, *arguments = json.loads(line)
        if action == "make":
            made.append(getattr(contenders, subject)(Workload(**arguments[0])))
            reply = len(made) - 1
        else:
            reply = getattr(made[subject], action)(*arguments)
        print(json.dumps(reply), flush=True)


if __name__ == "__main__":
    _serve()

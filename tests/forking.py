"""Runs scripts in processes that are forked from one that has paid for the imports."""

import os

FORKER = """
import gc, os, runpy, signal, sys, types
sys.modules["pandera"] = None  # Hamilton would import it, slowly.
from sdax_hamilton import Driver
Driver(types.ModuleType("empty"))
signal.signal(signal.SIGINT, signal.default_int_handler)  # Background jobs start with it ignored.
gc.freeze()
while script := sys.stdin.readline().strip():
    if not os.fork():
        os.write(1, b"%d\\n" % os.getpid())
        os.dup2(os.open(script + ".err", os.O_WRONLY | os.O_CREAT), 2)
        runpy.run_path(script, run_name="__main__")
        break
    os.write(1, b"exit %d\\n" % os.waitstatus_to_exitcode(os.wait()[1]))
"""


class Process:
    def __init__(self, forker, script):
        print(script, file=forker.stdin, flush=True)
        self._lines, self._script = forker.stdout, script
        self.pid, self.code = int(self._lines.readline()), None

    def _read(self):
        line = self._lines.readline().strip()
        if line.startswith("exit "):
            self.code = int(line.split()[1])
        return line

    def signal_at(self, line, number):
        assert self._read() == line, self.errors
        os.kill(self.pid, number)

    def ending(self):
        """The lines not yet read, and then the exit code, which is negative for a signal."""
        lines = []
        while self.code is None:
            lines.append(self._read())
        return [*lines[:-1], self.code]

    @property
    def errors(self):
        return self._script.with_suffix(".py.err").read_text()

import json
import textwrap
from dataclasses import dataclass

import pytest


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
def command(tmp_path, forked):
    """Takes the words of a command line as one string, and then those with spaces in them."""

    def run(line, *more, stdin=""):
        streams = [tmp_path / name for name in (".in", ".out", ".err")]
        for path, text in zip(streams, [stdin, "", ""], strict=True):
            path.write_text(text)
        status = forked(["sdax-hamilton", *line.split(), *more], tmp_path, streams)
        out, err = (path.read_text(errors="replace") for path in streams[1:])
        assert "sdax_hamilton/" not in err, err
        return Done(status, out, err)

    return run

"""Runs the examples of each page, in order, in a scratch folder.

    python title="nodes.py"   is saved as that file (any language and name will do)
    python                    is run as a script of its own
    text title="Output"       is the standard output of the script before it
    console                   has commands after "$ ", each followed by all that it prints

In expected output, a line of "..." stands for any lines. A command must succeed, unless its
output is shown. A page that mentions examples/ has a copy of that folder.
"""

import os
import re
import shlex
import shutil
import subprocess
import sys
import textwrap
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent
PATTERNS = ["README.md", "docs/*.md", "packages/*/README.md", "packages/profiles/*/README.md"]
PAGES = sorted(
    page for pattern in [*PATTERNS, "examples/*/README.md"] for page in ROOT.glob(pattern)
)
FENCE = re.compile(
    r"^(?P<fence> *```+)(?P<language>\w*)(?: +title=\"(?P<title>[^\"]*)\")?[^\n]*\n"
    r"(?P<body>.*?)^(?P=fence)$",
    re.MULTILINE | re.DOTALL,
)
COMMAND = re.compile(r"^\$ ((?:.*\\\n)*.*)\n", re.MULTILINE)
# These need no shell, so they can skip the seconds that importing Hamilton takes.
FORKABLE = re.compile(
    r"(?P<words>(?:sdax-hamilton|python \S+\.py)(?: +(?:[\w./=,:-]|'[^']*')+)*)"
    r"(?: > (?P<target>[\w.-]+))?"
)
SPARK = [
    pytest.mark.xdist_group("spark"),
    pytest.mark.skipif(not (shutil.which("java") or "CI" in os.environ), reason="needs Java"),
]


def assert_shows(expected, actual, place):
    wanted, got = (
        "".join(f"{line.rstrip()}\n" for line in text.strip("\n").splitlines())
        for text in (expected, actual)
    )
    parts = re.split(r"(?m)^ *\.\.\.\n", wanted)
    if not re.fullmatch(r"(?:.*\n)*?".join(map(re.escape, parts)), got):
        assert got == wanted, f"{place} printed:\n{got}"


@pytest.fixture
def shell(forked, tmp_path, tmp_path_factory):
    """Runs a command in `tmp_path`. Unless `apart`, its errors are among its output."""
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    variables = {"PATH": path, "COLUMNS": "100", "PYTHONUNBUFFERED": "1", "PYTHONUTF8": "1"}
    # Hamilton imports PySpark wherever it is installed, whether or not an example uses it.
    variables["PYTHONWARNINGS"] = "ignore:PySpark does not yet fully support pandas"
    variables["SPARK_LOCAL_IP"] = "127.0.0.1"
    variables["SPARK_SUBMIT_OPTS"] = "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC"

    def run(command, apart=False):
        out, err = (tmp_path_factory.mktemp("stream") / "text" for _ in range(2))
        for stream in (out, err):
            stream.touch()
        streams = [os.devnull, out, err if apart else out]
        if found := FORKABLE.fullmatch(command):
            if found["target"]:
                streams[1] = tmp_path / found["target"]
                streams[1].write_text("")
            status = forked(shlex.split(found["words"]), tmp_path, streams, **variables)
        else:
            with out.open("w") as file:
                status = subprocess.call(
                    ["bash", "-c", command],
                    cwd=tmp_path,
                    env={k: v for k, v in os.environ.items() if k != "FORCE_COLOR"} | variables,
                    stdin=subprocess.DEVNULL,
                    stdout=file,
                    stderr=file,
                )
        return status, out.read_text(encoding="utf-8"), err.read_text(encoding="utf-8")

    return run


def run_examples(text, folder, shell, name):
    printed = None
    for fence in FENCE.finditer(text):
        line = text.count("\n", 0, fence.start()) + 1
        place, body = f"{name}:{line}", textwrap.dedent(fence["body"])
        if fence["title"] == "Output":
            assert printed is not None, f"{place} follows no script"
            assert_shows(body, printed, place)
            printed = None
        elif fence["title"]:
            (folder / fence["title"]).parent.mkdir(parents=True, exist_ok=True)
            (folder / fence["title"]).write_text(body, encoding="utf-8")
        elif fence["language"] == "python":
            (folder / "example.py").write_text(body, encoding="utf-8")
            status, printed, errors = shell("python example.py", apart=True)
            assert status == 0, f"{place} failed:\n{errors}"
        elif fence["language"] == "console":
            steps = COMMAND.split(body)[1:]
            assert steps, f"{place} has no command"
            for command, expected in zip(steps[::2], steps[1::2], strict=True):
                status, shown, _ = shell(command)
                assert_shows(expected, shown, f"{place}: {command}")
                is_shown = expected.strip(". \n")
                assert status == 0 or is_shown, f"{place} failed:\n{shown}"


def case(page):
    name = page.relative_to(ROOT).as_posix()
    return pytest.param(page, id=name, marks=SPARK if "spark" in name else [])


@pytest.mark.timeout(300)
@pytest.mark.parametrize("page", list(map(case, PAGES)))
def test_examples_do_what_the_page_says(page, tmp_path, shell):
    if "examples/" in (text := page.read_text(encoding="utf-8")):
        shutil.copytree(ROOT / "examples", tmp_path / "examples")
    run_examples(text, tmp_path, shell, page.relative_to(ROOT))


@pytest.mark.parametrize(
    "page",
    [
        '```python\nprint(1)\n```\n```text title="Output"\n2\n```',
        '```python\nprint(1)\n```\n```text title="Output"\n...\n2\n```',
        "```python\nraise SystemExit(1)\n```",
        "```python\nimport example_that_is_missing\n```",
        "```console\n$ sdax-hamilton check missing.py\n...\n```",
        "```console\n$ echo 1\n2\n```",
        "```console\n$ echo 1; false\n...\n```",
    ],
)
def test_a_wrong_example_is_caught(page, tmp_path, shell):
    with pytest.raises(AssertionError):
        run_examples(page, tmp_path, shell, "page")


def test_each_example_starts_afresh(tmp_path, shell):
    script = "```python\nimport json\nassert not hasattr(json, 'mark')\njson.mark = 1\n```\n"
    run_examples(script * 2, tmp_path, shell, "page")

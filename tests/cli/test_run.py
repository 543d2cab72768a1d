"""What `run` imports, prints and saves, and how it fails."""

import json

import pytest


def test_json_is_all_that_reaches_standard_output(command, save):
    save(
        "flow.py",
        """
        import os
        print("importing")
        def out() -> int:
            print("printing")
            os.system("echo child")
            return 1
        """,
    )
    done = command("run flow.py -o out --json")
    assert done.json == {"out": 1}
    assert done.err.split() == ["importing", "printing", "child"]


def test_common_values_have_a_json_form(command, save):
    save(
        "flow.py",
        """
        import dataclasses, datetime, decimal, numpy
        @dataclasses.dataclass
        class Point:
            x: float
        def out() -> list:
            day = datetime.date(2024, 1, 31)
            return [Point(float("nan")), {day: {10, 9}}, decimal.Decimal("1.10"), b"a",
                    numpy.array([1, 2]), numpy.float32("inf"), iter([True])]
        def opaque() -> list: return [object()]
        """,
    )
    assert command("run flow.py -o out --json").json["out"] == [
        *({"x": None}, {"2024-01-31": [9, 10]}, "1.10", "YQ==", [1, 2], "Infinity", [True])
    ]
    done = command("run flow.py -o out -o opaque --json")
    assert (done.status, done.out) == (1, "")
    assert "'opaque' has no JSON form" in done.err


def test_text_can_not_drive_the_terminal(command, save):
    save("flow.py", r"def out() -> str: return '[red]a\x1b[2J'")
    assert command("run flow.py -o out").out == "out: [red]a\\x1b[2J\n"


@pytest.mark.parametrize(
    "modules",
    ["src/my-flow.py", "src/select.py", "src/pkg/flow.py", "top", "top.py top", "a/n.py b/n.py"],
)
def test_modules_are_found_with_their_neighbours(command, save, modules):
    node = "def out() -> int: return ONE\n"
    for name in ("src/near.py", "src/pkg/__init__.py", "near.py"):
        save(name, "ONE = 1")
    for name in ("src/my-flow.py", "src/select.py", "top.py"):
        save(name, f"from near import ONE\n{node}")
    save("src/pkg/flow.py", f"from . import ONE\n{node}")
    save("a/n.py", "def one() -> int: return 1")
    save("b/n.py", "def out(one: int) -> int: return one")
    assert command(f"run {modules} -o out --json").json == {"out": 1}


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("none.py -o a", "no file 'none.py'"),
        ("no.such -o a", "no module or .py file 'no.such'"),
        (". -o a", "not a .py file or a package"),
        ("empty.py -o a", "no public functions"),
        ("flow.py", "--output"),
        ("flow.py -o totl", "Did you mean 'total'?"),
        ("flow.py -o held", "Select a node that uses it"),
        ("flow.py --save total=a.xlsx", ".parquet, .csv, .json"),
        ("flow.py --save total=a.csv", "only a table"),
        ("flow.py --save total=none/a.json", "none is not a folder"),
    ],
)
def test_misuse_is_refused_before_any_node_runs(command, save, line, cause):
    save("empty.py", "")
    save(
        "flow.py",
        """
        from collections.abc import Iterator
        from sdax_hamilton import resource
        def total() -> int: print("ran")
        @resource
        def held() -> Iterator[int]: yield print("ran")
        """,
    )
    done = command(f"run {line}")
    assert (done.status, done.out) == (2, "")
    assert cause in done.err


def test_a_failure_shows_the_node_and_only_the_users_frames(command, save):
    save(
        "flow.py",
        """
        from collections.abc import Iterator
        from sdax_hamilton import execution, resource

        def _divide(n): return 1 / n

        @resource
        def held() -> Iterator[int]:
            try:
                yield 0
            finally:
                raise OSError("also this")

        @execution(thread=True)
        def out(held: int) -> float: return _divide(held)
        """,
    )
    done = command("run flow.py -o out")
    assert done.status == 1
    frames = [line for line in done.err.splitlines() if "File " in line]
    assert frames and all("flow.py" in line for line in frames)
    assert all(x in done.err for x in ("in _divide", "In node 'out'", "OSError: also this"))


@pytest.mark.parametrize(
    ("source", "cause"),
    [
        ("def out() -> int: raise SystemExit(0)", "In node 'out'"),
        ("def out() -> int: raise BrokenPipeError(32, 'pipe')", "In node 'out'"),
        ("def out() -> int: raise EOFError", "In node 'out'"),
        ("def out() -> int: return ''", "wrong type"),
        ("def out(:", "SyntaxError"),
        ("import no_such_library", "no_such_library"),
        ("raise SystemExit(0)", "can't be imported"),
    ],
)
def test_faulty_code_gives_status_1(command, save, source, cause):
    save("flow.py", source)
    done = command("run flow.py -o out")
    assert done.status == 1
    assert cause in done.err


def test_a_failed_save_leaves_the_old_file(command, save, tmp_path):
    save("flow.py", "def good() -> list: return [1]\ndef bad() -> list: return [1, object()]")
    assert command("run flow.py --save good=out.json").status == 0
    assert command("run flow.py --save bad=out.json").status == 1
    assert [json.loads(path.read_text()) for path in tmp_path.glob("*.json")] == [[1]]

"""The commands that run no node."""

import json

import pytest

from sdax_hamilton_ir import loads

FLOW = """
print("importing")
class Order: ...
def order(n: int) -> Order: ...
def total(order: Order) -> int: ...
def other(m: int) -> int: ...
"""


def test_check_gives_every_fault_with_its_place(command, save, tmp_path):
    save("flow.py", "def a() -> str: ...\ndef b(a: int) -> int: ...\ndef c(b: list) -> int: ...")
    done = command("check flow.py --json")
    faults = json.loads(done.out)["diagnostics"]
    assert done.status == 1 and [fault["code"] for fault in faults] == ["edge-mismatch"] * 2
    place = {"file": str(tmp_path / "flow.py"), "line": 2, "column": 7, "width": 6}
    assert faults[0]["labels"][0] == {**place, "text": "needs int"}
    assert command("check flow.py -o a").out == "No faults found.\n"


def test_check_reports_a_syntax_error_as_a_diagnostic(command, save):
    save("flow.py", "x = 1\ndef a(:")
    done = command("check flow.py --json")
    [fault] = json.loads(done.out)["diagnostics"]
    assert (done.status, fault["code"], fault["labels"][0]["line"]) == (1, "import-failed", 2)


def test_check_needs_only_the_inputs_of_the_given_outputs(command, save):
    save("flow.py", FLOW)
    assert command("check flow.py -i n=1 --json").json == {"diagnostics": []}
    assert "the input 'm' is missing" in command("check flow.py -i n=1 -o total -o other").out


def test_saved_ir_serves_in_place_of_modules(command, save):
    save("flow.py", FLOW)
    save("graph.json", command("plan flow.py").out)
    assert loads(command("plan graph.json -o total").out).outputs == ("total",)
    assert command("graph graph.json -f dot").out == command("graph flow.py -f dot").out
    assert command("lineage graph.json -n total --json").json == ["n", "order"]
    assert command("lineage graph.json -n n --downstream").out == "order\ntotal\n"
    assert command("check graph.json").status == 0


def test_explain_shows_regions_and_code(command, save):
    save("flow.py", FLOW)
    text = command("plan flow.py -o total --explain").out
    assert "region 0: 'order', 'total'" in text and "def " in text


def test_diff_fails_only_for_a_breaking_change(command, save):
    save("old.py", FLOW)
    save("new.py", FLOW.replace("m: int", "m: bool") + "def extra() -> int: ...")
    assert command("diff old.py new.py -o total").out == "No changes.\n"
    done = command("diff old.py new.py")
    assert done.status == 1
    assert done.out.startswith("breaking  'm' now needs bool, not int\nsafe      'extra' is a new")


def test_diff_imports_each_versions_own_neighbours(command, save):
    for folder, kind in {"old": "int", "new": "str"}.items():
        save(f"{folder}/kinds.py", f"Kind = {kind}")
        save(f"{folder}/flow.py", "from kinds import Kind\ndef a() -> Kind: ...")
    assert "'a' now gives str, not int" in command("diff old/flow.py new/flow.py").out


def test_a_saved_plan_is_compared_with_the_same_outputs(command, save):
    save("flow.py", FLOW)
    saved = command("plan flow.py -o total").out
    assert command("diff - flow.py --json", stdin=saved).json == {"changes": []}
    save("flow.py", FLOW.replace("total", "renamed"))
    assert "'total' is no longer an output" in command("diff - flow.py", stdin=saved).out


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("graph bad.json", "bad.json: This is not valid JSON"),
        ("graph flow.py -f gif", "gif"),
        ("graph flow.py bad.json", "either modules or one file"),
        ("plan flow.py --explain", "--output"),
        ("run bad.json -o a", "no functions"),
        ("lineage flow.py -n totl", "Did you mean 'total'?"),
        ("lineage flow.py -n total --column x", "no column 'x'"),
    ],
)
def test_misuse_names_its_cause(command, save, line, cause):
    save("flow.py", FLOW)
    save("bad.json", "{")
    done = command(line)
    assert (done.status, done.out) == (2, "")
    assert cause in done.err


def test_diff_tells_versions_apart_whose_folder_is_on_the_path_already(
    command, save, monkeypatch, tmp_path
):
    for folder, kind in {"old": "int", "new": "str"}.items():
        save(f"{folder}/kinds.py", f"Kind = {kind}")
        save(f"{folder}/flow.py", "from kinds import Kind\ndef a() -> Kind: ...")
    monkeypatch.syspath_prepend(tmp_path / "old")
    assert "'a' now gives str, not int" in command("diff old/flow.py new/flow.py").out

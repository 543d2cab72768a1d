"""What a mistake looks like to the person who made it."""

import linecache
import sys
import textwrap
import traceback
from types import ModuleType

import pytest

from sdax_hamilton import Driver, GraphError, TypeCheckError

CONFIG = {"limit": "hunter2", "hamilton.enable_power_user_mode": True}
EDGE = """
def count() -> str:
    return "1"

def out(count: int) -> int:
    return count
"""
MISTAKES = {
    "edge": EDGE,
    "edge through a gate and a subdag": """
        @check_output(allow_none=False)
        def count() -> str: ...
        def _inner(n: int) -> int: ...
        @subdag(_inner, inputs={"n": source("count")})
        def out(_inner: int) -> int: ...
    """,
    "literal": """
        @parameterize(
            other={"sizes": value([1])},
            out={"sizes": value([1, 2.5])},
        )
        def f(sizes: list[int]) -> int: ...
    """,
    "default": "def out(größe: int = 1.5) -> int: ...",
    "config": "def out(limit: int) -> int: ...",
    "cycle": """
        def a(out: int) -> int: ...
        def b(a: int) -> int: ...
        def out(b: int) -> int: ...
    """,
    "duplicate": """
        @extract_fields({"out": int})
        def f() -> dict: ...
        def out() -> int: ...
    """,
    "unknown output": "def outs() -> int: ...",
    "unmatched config": """
        @config.when(region="eu")
        @extract_fields({"rate": int})
        def rates__eu() -> dict: ...
        def out(rate: int) -> int: ...
    """,
    "unmatched config in a subdag": """
        @config.when(region="eu")
        def _rate__eu() -> int: ...
        @subdag(_rate__eu, config={"region": "us"})
        def out(_rate: int) -> int: ...
    """,
    "ambiguous target": """
        @execution(retries=1)
        @parameterize(out={}, other={})
        def f() -> int: ...
    """,
    "unknown target": """
        @execution(retries=1, target_="outs")
        def out() -> int: ...
    """,
    "missing shutdown": """
        @parameterize(out={}, other={})
        def f() -> int: ...
        @shutdown(of=f, target_="other")
        def close(acquired: Acquisition[int]) -> None: ...
    """,
    "doubled shutdown": """
        def out() -> int: ...
        @shutdown(of=out)
        def close(acquired: Acquisition[int]) -> None: ...
        @shutdown(of=out)
        def release(acquired: Acquisition[int]) -> None: ...
    """,
    "invalid shutdown": """
        def out() -> int: ...
        @shutdown(of=out)
        def close(connection: int) -> None: ...
    """,
    "missing annotations, all at once": """
        def out(a, b: int): ...
        def other(*rest: int) -> int: ...
    """,
    "refused by Hamilton": """
        @tag(a="b", target_="absent")
        def out() -> int: ...
    """,
    "a predicate that raises": """
        def _large(settings):
            return int(settings["limit"]) > 1
        @config(_large)
        def out() -> int: ...
    """,
}


def failure(module):
    with pytest.raises(GraphError) as caught:
        Driver(module, config=CONFIG).prepare(["out"]).run()
    return caught.value


@pytest.mark.parametrize("source", MISTAKES.values(), ids=MISTAKES)
def test_a_mistake_is_shown_in_the_source(flow, source, snapshot, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    text = str(failure(flow(source, "nodes")))
    assert "hunter2" not in text
    assert text == snapshot


def executed(source, filename, monkeypatch):
    monkeypatch.setitem(sys.modules, "made", module := ModuleType("made"))
    exec(compile(textwrap.dedent(source), filename, "exec"), vars(module))
    return module


def test_without_source_the_places_remain(snapshot, monkeypatch):
    assert str(failure(executed(EDGE, "<string>", monkeypatch))) == snapshot


def test_a_notebook_cell_is_quoted(snapshot, monkeypatch):
    """IPython keeps a cell's text in `linecache`, under a name that is no file."""
    cell = "<ipython-input-3-abc>"
    monkeypatch.setitem(linecache.cache, cell, (len(EDGE), None, EDGE.splitlines(True), cell))
    assert str(failure(executed(EDGE, cell, monkeypatch))) == snapshot


def test_a_file_that_has_changed_still_gives_a_diagnostic(flow, tmp_path):
    module = flow(EDGE, "nodes")
    (tmp_path / "nodes.py").write_text("def broken(")
    assert "'out' needs int for 'count', but 'count' gives str" in str(failure(module))


@pytest.mark.parametrize(
    "decorator",
    [
        "resolve_from_config(decorate_with=lambda limit: inject(v=limit))",
        "resolve_from_config(decorate_with=lambda limit: pipe_input(step(_same, limit)))",
        "subdag(_same, config={'v': group(value(SECRET))})",
    ],
)
def test_hamiltons_own_messages_show_no_value(flow, decorator, caplog):
    module = flow(f"""
        SECRET = "hunter2"
        def _same(v: int) -> int: ...
        @{decorator}
        def _inner(v: int) -> int: ...
        @subdag(_inner)
        def out(_inner: int) -> int: ...
    """)
    error = failure(module)
    assert [fault.code for fault in error.diagnostics] == ["invalid-declaration"]
    assert "hunter2" not in "".join(traceback.format_exception(error)) + caplog.text


def test_the_users_own_exception_is_the_cause(flow):
    assert isinstance(failure(flow(MISTAKES["a predicate that raises"])).__cause__, ValueError)


def test_a_wrong_result_gives_the_node_the_types_and_the_path(run):
    with pytest.raises(TypeCheckError) as caught:
        run('def out() -> list[tuple[int, int]]: return [(1, 2), (3, "hunter2")]', "out")
    assert str(caught.value).endswith("'out' has the wrong type: expected int, got str at [1][1]")


def test_names_that_only_a_type_checker_sees_are_no_fault(module_from, run):
    module = module_from("""
        from __future__ import annotations
        from typing import TYPE_CHECKING
        import pandas as pd
        from hamilton.htypes import Collect, Parallelizable, column
        if TYPE_CHECKING:
            from decimal import Decimal
        def a(n: int = None) -> Parallelizable[Decimal]: yield from range(n or 2)
        def b(a: Collect[Decimal]) -> column[pd.Series, int]: return pd.Series(a)
        def out(b: pd.Series) -> list[Decimal]: return b.tolist()
    """)
    assert run(module, "out") == [0, 1]


def test_a_driver_quotes_the_source_that_it_was_built_from(flow, tmp_path, monkeypatch):
    driver = Driver(flow(EDGE, "nodes"))
    (tmp_path / "nodes.py").write_text("# rewritten\n" * 9)
    linecache.checkcache()
    (gone := tmp_path / "gone").mkdir()
    monkeypatch.chdir(gone)
    gone.rmdir()
    text = str(GraphError(driver.check()))
    monkeypatch.chdir(tmp_path)
    assert "def out(count: int) -> int:" in text
    assert f"{tmp_path / 'nodes.py'}:" in text


def test_a_relative_path_outlasts_a_change_of_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "relative.py").write_text(EDGE)
    driver = Driver(executed(EDGE, "relative.py", monkeypatch))
    monkeypatch.chdir(tmp_path.parent)
    assert f"[{tmp_path.name}/relative.py:5:9]" in str(GraphError(driver.check()))


def test_a_decorator_without_its_profile_names_the_extra(flow, monkeypatch):
    pytest.importorskip("pydantic")
    monkeypatch.setattr("sdax_hamilton_ir.activation.installed_plugins", lambda group: ())
    module = flow("""
        import pydantic
        from hamilton.plugins import h_pydantic
        class Order(pydantic.BaseModel):
            count: int
        @h_pydantic.check_output()
        def out() -> Order: return Order(count=1)
    """)
    [fault] = (error := failure(module)).diagnostics
    assert fault.code == "missing-profile"
    assert "[pydantic]" in fault.remedy
    assert "@h_pydantic.check_output()" in str(error)

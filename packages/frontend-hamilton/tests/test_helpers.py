"""Functions that are no nodes themselves: `does` helpers, and what subdags mount."""

import pytest

from sdax_hamilton import Driver


@pytest.mark.parametrize(
    "helper", ["(v: str) -> int", "(v: int) -> str", "(**given: str) -> int", "(v: list[int])"]
)
def test_a_helper_that_cannot_fit_its_placeholder_is_refused(codes, helper):
    source = f"""
        def _helper{helper}: return 1
        @does(_helper, v="x")
        def out(x: int) -> int: pass
    """
    assert codes(source) == ["helper-mismatch"]


@pytest.mark.parametrize(
    "helper",
    [
        "(v)",
        "(v: float) -> float",
        "(v: bool) -> int | None",
        "(v: Any) -> object",
        "(**given: int) -> int",
        "(**given: dict[str, int]) -> int",
    ],
)
def test_a_helper_may_be_looser_or_tighter_than_its_placeholder(agree, helper):
    source = f"""
        def _helper{helper}: return 1
        @does(_helper, v="x")
        def out(x: int) -> int: pass
    """
    assert agree(source, x=1)[1] == {"out": 1}


@pytest.mark.parametrize("output", ["out", "outer"])
def test_each_user_of_an_absent_subdag_input_gets_its_own_default(flow, run, output):
    module = flow("""
        def _low(n: int = 1) -> int: return n
        def _high(n: int = 2) -> int: return n
        @subdag(_low, _high, inputs={"n": source("given")})
        def out(_low: int, _high: int) -> tuple: return _low, _high
        @subdag(out, inputs={"given": source("given")})
        def outer(out: tuple) -> tuple: return out
    """)
    assert run(module, output) == (1, 2)
    assert run(module, output, given=5) == (5, 5)
    assert run(module, output, {"given": 7}) == (7, 7)


def test_a_cached_function_is_mounted(flow, run):
    flow("@functools.cache\ndef double(x: int) -> int: return 2 * x", "parts")
    module = flow("""
        import parts
        @parameterized_subdag(parts, a={"inputs": {"x": value(2)}})
        def each(double: int) -> int: return double
        @subdag(parts, parts.double, inputs={"x": value(3)})
        def b(double: int) -> int: return double
    """)
    assert (run(module, "a"), run(module, "b")) == (4, 6)


@pytest.mark.parametrize(("mark", "name"), [("@hamilton_exclude", "connect"), ("", "_connect")])
def test_a_shutdown_that_a_direct_call_would_skip_is_refused(flow, codes, mark, name):
    source = f"""
        {mark}
        def {name}() -> list: return []
        @shutdown(of={name})
        def close(acquired: Acquisition[list]) -> None: pass
    """
    assert Driver(flow(source)).check() == ()
    source += f"    def out() -> int: return len({name}())"
    assert codes(source) == ["unreachable-shutdown"]


@pytest.mark.parametrize("path", ["None", "3.5", "{'a': 1}"])
def test_hamiltons_own_adapter_refuses_what_is_no_path(codes, path):
    source = f"""
        @load_from.json(path=value({path}))
        def out(data: dict) -> dict: return data
    """
    assert codes(source, ["out"]) == ["literal-mismatch"]


def test_hamiltons_own_adapter_takes_a_path_object(run, tmp_path):
    (file := tmp_path / "data.json").write_text('{"a": 1}')
    source = f"""
        import pathlib
        @load_from.json(path=value(pathlib.Path({str(file)!r})))
        def out(data: dict) -> dict: return data
    """
    assert run(source, "out") == {"a": 1}


def test_a_cached_helper_never_breaks_what_hamilton_builds(flow):
    helpers = """
        @functools.cache
        def client() -> str: return "a helper"
        @functools.cache
        def joined(*parts: str) -> str: return "".join(parts)
    """
    nodes = """
        @functools.cache
        def count() -> str: return "a helper"
        @extract_fields({"count": int})
        def fields() -> dict: return {"count": 1}
    """
    driver = Driver(flow(helpers), flow(helpers), flow(nodes))
    assert {node.name for node in driver.graph.nodes} == {"count", "fields"}
    assert driver.prepare("count").run() == {"count": 1}


def test_a_context_manager_is_not_the_generator_inside_it(run):
    source = """
        from contextlib import asynccontextmanager, contextmanager
        @contextmanager
        def one() -> Iterator[int]: yield 1
        @asynccontextmanager
        async def two() -> AsyncIterator[int]: yield 2
        async def out(one: ContextManager[int], two: Any) -> int:
            with one as first:
                async with two as second: return first + second
    """
    assert run(source, "out") == 3

"""Faults in Hamilton 1.90 that we correct or diagnose."""

import logging
from pathlib import Path

import pytest
from hamilton.data_quality.base import DataValidationError

from sdax_hamilton import Driver, GraphError
from sdax_hamilton_ir import dumps

POWER = {"hamilton.enable_power_user_mode": True}

# Source text, and the value of its node `out` when the input `x` is 3.
CORRECTED = {
    "async under pipe_output": ("""
        def _double(v: int) -> int: return 2 * v
        @pipe_output(step(_double))
        async def out(x: int) -> int: return x
    """, 6),
    "async under inject and extract_fields": ("""
        @extract_fields({"out": int, "spare": int}, fill_with=0)
        @inject(v=source("x"))
        async def f(v: int) -> dict: return {"out": v}
    """, 3),
    "async under does and unpack_fields": ("""
        async def _pair(x): return x, -x
        @unpack_fields("first", "out")
        @does(_pair)
        def f(x: int) -> tuple[int, int]: pass
    """, -3),
    "async under transform_output": ("""
        class negated(base.NodeTransformer):
            def validate(self, fn): pass
            def transform_node(self, node, config, fn):
                return [node.transform_output(lambda result, inputs: -result, int)]
        @negated(None)
        @inject(v=source("x"))
        async def out(v: int) -> int: return v
    """, -3),
    "a reused extract_fields": ("""
        fields = extract_fields("out")
        @fields
        def f(x: int) -> dict[str, int]: return {"out": x}
        @config.when(never=True)
        @fields
        def g() -> dict[str, str]: return {"out": ""}
    """, 3),
    "one source twice in a pipe step": ("""
        def _times(a: int, b: int) -> int: return a * b
        @pipe_input(step(_times, b=source("x")))
        def out(x: int) -> int: return x
    """, 9),
    "an absent optional source": ("""
        @inject(v=source("absent"))
        def out(v: int = 7) -> int: return v
    """, 7),
    "a default under check_output": ("""
        @check_output(range=(0, 9))
        def out(absent: int = 7) -> int: return absent
    """, 7),
    "save_to on a node named path": ("""
        import tempfile
        @save_to.json(path=source("target"), output_name_="saved")
        def path(x: int) -> dict: return {"x": x}
        def target() -> str: return __file__ + ".json"
        def out(saved: dict, target: str) -> str: return open(target).read()
    """, '{"x": 3}'),
    "a subdag's config of value() and configuration()": ("""
        def _inner(k: int, j: str) -> str: return j * k
        @subdag(_inner, config={"k": value(2), "j": configuration("mode")})
        def out(_inner: str) -> str: return _inner
    """, "aa"),
    "a source that only the mounting function uses": ("""
        def _inner() -> int: return 1
        @parameterized_subdag(_inner, out={"inputs": {"v": source("x")}})
        def f(_inner: int, v: int) -> int: return _inner + v
    """, 4),
    "an optional source in nested subdags": ("""
        def _inner(v: int = 5) -> int: return v
        @subdag(_inner, inputs={"v": source("w")})
        def _middle(_inner: int) -> int: return _inner
        @subdag(_middle, inputs={"w": source("absent")})
        def out(_middle: int) -> int: return _middle
    """, 5),
    "a subdag's input that is used as two types": ("""
        def _a(v: int) -> int: return v
        def _b(v: float) -> float: return v / 2
        def seed(x: int) -> int: return x
        @subdag(_a, _b, inputs={"v": source("seed")})
        def out(_a: int, _b: float) -> float: return _a + _b
    """, 4.5),
    "reassign_columns=False": ("""
        import pandas as pd
        @parameterize_extract_columns(
            ParameterizedExtract(("a", "b"), {"v": source("x")}), reassign_columns=False)
        def f(v: int) -> pd.DataFrame: return pd.DataFrame({"b": [0], "a": [v]})
        def out(a: pd.Series) -> int: return a[0]
    """, 3),
    "three check_output": ("""
        @check_output(range=(0, 9), importance="fail")
        @check_output(range=(1, 5))
        @check_output(range=(2, 4), importance="fail")
        def out(x: int) -> int: return x
    """, 3),
    "two pipe_output": ("""
        def _append(v: str, end: str) -> str: return v + end
        @pipe_output(step(_append, "c"))
        @pipe_output(step(_append, "a"), step(_append, "b"))
        def out(x: int) -> str: return str(x)
    """, "3abc"),
    "two pipe_input that share a helper": ("""
        def _add(v: int, n: int) -> int: return v + n
        @pipe_input(step(_add, 10), on_input="x")
        @pipe_input(step(_add, 100), on_input="y")
        def out(x: int, y: int) -> list[int]: return [x, y]
        def y() -> int: return 0
    """, [13, 100]),
    "resolve on a variant that is off": ("""
        @config.when(mode="b")
        @resolve_from_config(decorate_with=lambda only_for_b: inject(v=value(only_for_b)))
        def out__b(v: int) -> int: return v
        @config.when(mode="a")
        def out__a(x: int) -> int: return x
    """, 3),
    "functools.cache": ("""
        @functools.cache
        @inject(v=source("x"))
        def out(v: int) -> int: return helper(v)
        @functools.lru_cache
        def helper(untyped): return untyped
    """, 3),
    "Collect and Parallelizable on one function": ("""
        def a(x: int) -> Parallelizable[int]: yield from range(x)
        def b(a: Collect[int]) -> Parallelizable[int]: yield from reversed(a)
        def c(b: int) -> int: return 10 * b
        def out(c: Collect[int]) -> list[int]: return c
    """, [20, 10, 0]),
    "check_output on a fan-out": ("""
        @check_output(range=(0, 2), importance="fail")
        def a(x: int) -> Parallelizable[int]: yield from range(x)
        def out(a: Collect[int]) -> list[int]: return a
    """, [0, 1, 2]),
    "a fan-out in a subdag": ("""
        async def _a(n: int) -> Parallelizable[int]:
            for item in range(n): yield item
        def _b(_a: int) -> int: return -_a
        @subdag(_a, _b, inputs={"n": source("x")})
        def out(_b: Collect[int]) -> list[int]: return _b
    """, [0, -1, -2]),
    "a subdag in a fan-out, and one that collects it": ("""
        def a(x: int) -> Parallelizable[int]: yield from range(x)
        def _square(v: int) -> int: return v * v
        @subdag(_square, inputs={"v": source("a")})
        def b(_square: int) -> int: return _square
        def _sum(items: Collect[int]) -> int: return sum(items)
        @subdag(_sum, inputs={"items": source("b")})
        def out(_sum: int) -> int: return _sum
    """, 5),
    "fan-outs under parameterize and pipe_output": ("""
        def _text(v: int) -> str: return str(v)
        @pipe_output(step(_text))
        @parameterize(a={"n": source("x")}, b={"n": value(1)})
        def f(n: int) -> Parallelizable[int]: yield from range(n)
        @parameterize(c={"items": source("a")}, d={"items": source("b")})
        def g(items: Collect[str]) -> str: return "".join(items)
        def out(c: str, d: str) -> str: return f"{c} {d}"
    """, "012 0"),
    "a fan-out of None": ("""
        def a(x: int) -> Parallelizable[None]: yield from [None] * x
        def out(a: Collect[None]) -> int: return len(a)
    """, 3),
    "a generator as a value": ("""
        def a(x: int) -> Iterator[int]: yield from range(x)
        async def b(a: Iterable[int]) -> AsyncIterator[int]:
            for item in a: yield item
        async def out(b: AsyncIterable[int]) -> list[int]: return [item async for item in b]
    """, [0, 1, 2]),
}  # fmt: skip

DIAGNOSED = {
    "configuration() in inject": ("""
        @inject(v=configuration("mode"))
        def out(v: str) -> str: return v
    """, "misplaced-configuration"),
    "a typo in on_input": ("""
        def _same(v: int) -> int: return v
        @pipe_input(step(_same), on_input="secnd")
        def out(first: int, second: int) -> int: return first
    """, "unknown-target"),
    "resolve without power-user mode": ("""
        @resolve_from_config(decorate_with=lambda: tag(a="b"))
        def out() -> int: return 1
    """, "power-user-mode"),
    "a literal in a group": ("""
        @inject(v=group(value(1), value("2")))
        def out(v: list[int]) -> int: return 1
    """, "literal-mismatch"),
    "a literal in a pipe step": ("""
        def _add(v: int, n: int) -> int: return v + n
        @pipe_input(step(_add, "1"))
        def out(x: int) -> int: return x
    """, "literal-mismatch"),
    "a literal in a subdag": ("""
        def _inner(v: list[int]) -> int: return 1
        @subdag(_inner, inputs={"v": value(["1"])})
        def out(_inner: int) -> int: return 1
    """, "literal-mismatch"),
    "one source for two types": ("""
        def x() -> int: return 1
        @inject(a=source("x"), b=source("x"))
        def out(a: str, b: int) -> int: return b
    """, "edge-mismatch"),
    "a subdag that mounts itself": ("""
        def out(x: int) -> int: return x
        parameterized_subdag(out, a={}, b={})(out)
    """, "recursive-subdag"),
}  # fmt: skip


@pytest.mark.parametrize(("source", "expected"), CORRECTED.values(), ids=CORRECTED)
def test_a_fault_is_corrected(flow, source, expected):
    plan = Driver(flow(source), config={"mode": "a", **POWER}).prepare(["out"])
    assert plan.run(inputs={"x": 3} if plan.required_inputs else {}) == {"out": expected}


@pytest.mark.parametrize(("source", "code"), DIAGNOSED.values(), ids=DIAGNOSED)
def test_a_fault_is_diagnosed(codes, source, code):
    assert codes(source, ["out"]) == [code]


def test_building_twice_leaves_the_functions_as_they_were(flow, run):
    module = flow("""
        import pandas as pd
        from hamilton.plugins.h_pandas import with_columns
        @config.when(mode="a")
        def _b__a(a: pd.Series) -> pd.Series: return a
        @config.when(mode="b")
        def _c__b(a: pd.Series) -> pd.Series: return a
        def frame() -> pd.DataFrame: return pd.DataFrame({"a": [1]})
        @config.when_in(mode=["a", "b"])
        @with_columns(_b__a, _c__b, columns_to_pass=["a"], config_required=["mode"])
        def out__any(frame: pd.DataFrame) -> list[str]: return sorted(frame)
    """)

    def state():
        functions = (module._b__a, module._c__b, module.out__any)
        modifier = vars(module.out__any.inject[0])
        return repr([[(f.__name__, vars(f), f.__annotations__) for f in functions], modifier])

    before = state()
    assert run(module, "out", {"mode": "a"}) == ["_b", "a"]
    assert run(module, "out", {"mode": "b"}) == ["_c", "a"]
    assert state() == before


def test_a_driver_is_a_snapshot(flow):
    module = flow("""
        parts, fields, mounted = group(value(1), value(2)), {"a": int}, {"v": value(10)}
        @extract_fields(fields, fill_with=0)
        @inject(items=parts)
        def f(items: list[int]) -> dict: return {"a": sum(items)}
        def _inner(v: int) -> int: return v
        @subdag(_inner, inputs=mounted)
        def g(_inner: int) -> int: return _inner
    """)
    config = {"k": 1}
    driver = Driver(module, config=config)
    module.parts.sources.clear()
    module.fields["b"] = int
    module.mounted["v"].value = config["k"] = 0
    assert driver.prepare(["f", "g", "k"]).run() == {"f": {"a": 3}, "g": 10, "k": 1}


def test_predicates_and_resolvers_run_once_in_each_context(flow):
    module = flow("""
        @config(lambda settings: not log.append(("when", settings.get("n"))))
        @resolve_from_config(decorate_with=lambda n=0: log.append(("resolve", n)) or tag(a="b"))
        def inner() -> int: return 1
        @parameterized_subdag(inner, a={"config": {"n": 1}}, b={"config": {"n": 2}})
        def outer(inner: int) -> int: return inner
    """)
    Driver(module, config={"n": 0, **POWER}).prepare(["a", "b", "inner"]).run()
    assert module.log == [(kind, n) for n in range(3) for kind in ("when", "resolve")]


@pytest.mark.parametrize("decorator", ["model", "dynamic_transform"])
def test_a_model_gets_its_config(run, decorator):
    source = f"""
        import pandas as pd
        from hamilton import models
        class Linear(models.BaseModel):
            def get_dependents(self): return list(self.config_parameters)
            def predict(self, **columns):
                return sum(weight * columns[n] for n, weight in self.config_parameters.items())
        @execution(retries=1)
        @{decorator}(Linear, "weights")
        def out() -> pd.Series: pass
        def a() -> pd.Series: return pd.Series([1, 2])
    """
    assert list(run(source, "out", {"weights": {"a": 3}})) == [3, 6]


def test_a_load_step_has_its_tuple_type_the_right_way_round(flow, tmp_path):
    (path := Path(tmp_path, "data.json")).write_text('{"a": 1}')
    driver = Driver(flow(f"""
        import pathlib
        @load_from.json(path=value(pathlib.Path({str(path)!r})))
        def out(data: dict[str, int]) -> int: return data["a"]
    """))  # fmt: skip
    assert str(driver.graph["out.load_data.data"].type) == "tuple[dict[str, int], dict[str, Any]]"
    assert driver.prepare(["out"]).run() == {"out": 1}


VALIDATED = """
    @check_output(range=(0, 1), importance="{}")
    def f(x: int) -> int: return x
    def out(f: int) -> int: return f
"""


def test_a_failed_validation_keeps_the_value_out_of_all_text(flow, caplog):
    plan = Driver(flow(VALIDATED.format("fail"))).prepare(["out"], check_outputs=False)
    with pytest.raises(DataValidationError) as caught:
        plan.run(inputs={"x": 424242})
    assert str(caught.value) == "'f' failed validation: range_validator"
    assert "424242" not in caplog.text
    assert "424242" in caught.value.results["range_validator"].message


def test_a_warning_is_logged_without_the_value(run, caplog):
    assert run(VALIDATED.format("warn"), "out", x=424242) == 424242
    assert caplog.record_tuples == [
        ("sdax_hamilton", logging.WARNING, "'f' failed validation: range_validator")
    ]


@pytest.mark.parametrize("name", ["f", "f_raw", "f_range_validator"])
def test_a_gate_cannot_be_bypassed(flow, codes, name):
    module = flow(VALIDATED.format("fail"))
    assert codes(module, config={name: 1}) == ["gate-bypass"]
    with pytest.raises(GraphError, match="gate-bypass"):
        Driver(module).prepare(["out"], override_nodes=[name])
    if name != "f":
        assert codes(module, [name]) == ["internal-node"]


def test_no_bound_value_reaches_the_json(flow):
    graph = Driver(flow('''
        @check_output(values_in=["hunter2"])
        @parameterize(a={"password": value("hunter2")})
        def f(password: str, spare: str = "hunter2") -> str:
            """Logs in with {password}."""
            return password
        @subdag(f, config={"spare": "hunter2"})
        def g(a: str) -> str: return a
    '''), config={"key": "hunter2"}).graph  # fmt: skip
    assert graph["a"].doc == "Logs in with {password}."
    assert "hunter2" not in dumps(graph)


@pytest.mark.parametrize(
    ("decorator", "returns", "result"),
    [
        ('unpack_fields("a", "out")', "tuple[str, ...]", '("hunter2",)'),
        ('extract_fields("out")', "dict[str, int]", '{"hunter2": 1}'),
        ('extract_columns("out")', "pd.DataFrame", 'pd.DataFrame({"hunter2": [1]})'),
    ],
)
def test_a_missing_part_is_named_without_showing_the_rest(run, decorator, returns, result):
    with pytest.raises(Exception, match="The result of 'f' has no") as caught:
        run(f"import pandas as pd\n@{decorator}\ndef f() -> {returns}: return {result}", "out")
    assert "hunter2" not in str(caught.value)


@pytest.mark.parametrize(
    ("decorator", "returns", "body"),
    [
        ("extract_columns('out')", "Annotated[pd.DataFrame, 'm']", "pd.DataFrame({'out': [1]})"),
        ("extract_fields('out')", "Annotated[dict[str, Marked], 'm']", "{'out': pd.Series([1])}"),
        ("unpack_fields('out')", "tuple[Marked, ...]", "(pd.Series([1]),)"),
    ],
)
def test_annotated_types_can_be_taken_apart(run, decorator, returns, body):
    source = f"""
        import pandas as pd
        Marked = column[pd.Series, int]
        @check_output(data_type=int, target_="out")
        @{decorator}
        def f() -> {returns}: return {body}
    """
    assert run(source, "out").tolist() == [1]

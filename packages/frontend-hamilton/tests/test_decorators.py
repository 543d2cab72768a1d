"""Each of Hamilton's decorators gives stock Hamilton's graph, and is peeled to direct calls."""

import pytest

from sdax_hamilton_ir import Call, dumps, loads

POWER = {"hamilton.enable_power_user_mode": True}

# `DEF` is `def`, and then `async def`.
CASES = {
    "config": """
        @config.when(mode="a")
        DEF f__a(x: int) -> int: return x + 1
        @config.when_not(mode="a")
        DEF f__b(x: int) -> int: return x + 2
        @config.when_in(mode=["a", "b"])
        DEF g__in(f: int, mode: str) -> str: return mode * f
        @config.when_not_in(mode=["a"])
        DEF g__out() -> str: return ""
        @config(lambda settings: settings["mode"] == "a", target_name="named")
        DEF h(f: int) -> int: return f
        @hamilton_exclude
        def helper(x): return x
    """,
    "tags": """
        from hamilton.function_modifiers.metadata import ray_remote_options
        @tag(owner="us", areas=["a", "b"])
        @cache(behavior="recompute", format="json")
        @ray_remote_options(num_cpus=2)
        DEF f(x: int) -> int: return x
        @tag_outputs(a={"unit": "m"})
        @extract_fields({"a": int, "b": int})
        DEF g(f: int) -> dict: return {"a": f, "b": 2}
    """,
    "parameterize": """
        @parameterize(a={"v": value(1)}, b=({"v": source("x")}, "Its own doc."))
        DEF f(v: int, w: int = 5) -> int: return v * w
        @parameterize_values("v", {("c", "doc"): 4})
        DEF g(v: int) -> int: return v
        @parameterize_sources(d={"v": "c"})
        DEF h(v: int) -> int: return -v
    """,
    "legacy aliases": """
        @parametrized("v", {("a", "doc"): 4})
        DEF f(v: int) -> int: return v
        @parametrized_input("v", {"a": ("b", "doc")})
        DEF g(v: int) -> int: return v + 1
        @parameterized_inputs(c={"v": "b"})
        DEF h(v: int) -> int: return v + 1
    """,
    "groups": """
        @inject(items=group(source("x"), value(2)), named=group(p=source("x"), q=value(7)))
        DEF f(items: list[int], named: dict[str, int]) -> str: return f"{items} {named}"
    """,
    "extract_fields": """
        class Pair(TypedDict):
            c: int
            d: str
        @extract_fields({"a": int, "b": int}, fill_with=0)
        DEF f(x: int) -> dict: return {"a": x}
        @extract_fields()
        DEF g(a: int) -> Pair: return {"c": a, "d": "d"}
    """,
    "unpack_fields": """
        @unpack_fields("a", "b")
        DEF f(x: int) -> tuple[int, str]: return x, "b"
    """,
    "extract_columns": """
        import pandas as pd
        @schema.output(("a", "int"), target_="f")
        @extract_columns("a", "b", fill_with=0)
        DEF f(x: int) -> pd.DataFrame: return pd.DataFrame({"a": [x]})
    """,
    "parameterize_extract_columns": """
        import pandas as pd
        @parameterize_extract_columns(
            ParameterizedExtract(("a", "b"), {"v": value(1)}),
            ParameterizedExtract(("c", "d"), {"v": source("x")}),
        )
        DEF f(v: int) -> pd.DataFrame: return pd.DataFrame({"p": [v], "q": [-v]})
    """,
    "does": """
        DEF _total(**terms): return sum(terms.values())
        def _minus(left: int, right: int) -> int: return left - right
        @does(_total)
        def f(x: int, y: int = 4) -> int: pass
        @does(_minus, left="x", right="f")
        def g(f: int, x: int) -> int: pass
    """,
    "pipe_input": """
        DEF _add(v: int, by: int = 1) -> int: return v + by
        @pipe_input(step(_add), step(_add, by=source("x")), step(_add, 9).when(mode="b"))
        DEF f(x2: int) -> int: return x2
        @pipe(step(_add, by=value(3)).named("more"), on_input="f")
        DEF g(x: int, f: int) -> int: return x * f
        DEF x2(x: int) -> int: return 2 * x
    """,
    "pipe_output and mutate": """
        DEF _text(v: int) -> str: return str(v)
        @pipe_output(step(_text))
        DEF f(x: int) -> int: return x
        def g(x: int) -> int: return x
        @mutate(g, by=source("x"))
        DEF add(v: int, by: int) -> int: return v + by
    """,
    "subdag": """
        def _parts():
            DEF a(v: int, k: int, x: int) -> int: return v + k + x
            @config.when(kind="big")
            DEF b__big(a: int, w: int) -> int: return 100 * a + w
            return a, b__big
        @subdag(*_parts(), inputs={"v": source("x"), "w": value(2)},
                config={"kind": "big", "k": 1}, external_inputs=["x"])
        DEF f(b: int, x: int) -> int: return b + x
    """,
    "nested subdags": """
        DEF _leaf(v: int) -> int: return v + 1
        @subdag(_leaf, inputs={"v": source("w")})
        DEF _middle(_leaf: int) -> int: return 2 * _leaf
        @parameterized_subdag(_middle, a={"inputs": {"w": value(1)}},
                              b={"inputs": {"w": source("x")}})
        DEF f(_middle: int) -> int: return -_middle
    """,
    "resolve": """
        @resolve(when=ResolveAt.CONFIG_AVAILABLE, decorate_with=lambda mode: inject(v=value(mode)))
        DEF f(v: str) -> str: return v
        @resolve_from_config(decorate_with=lambda mode: extract_fields({mode: int}))
        DEF g(x: int) -> dict: return {"a": x}
    """,
    "check_output": """
        @check_output(range=(0, 9), data_type=int, importance="fail")
        DEF f(x: int) -> int: return x
        @check_output(range=(0, 1), target_="a")
        @extract_fields({"a": int})
        DEF g(f: int) -> dict: return {"a": f}
    """,
    "load_from and save_to": """
        from memory import *
        @SaveToDecorator([Memory], key=value(1))
        @LoadFromDecorator([Memory], key=source("x"), scale=2)
        DEF f(data: int) -> int: return data + 1
    """,
    "dataloader and datasaver": """
        @dataloader()
        DEF f(x: int) -> tuple[int, dict]: return x, {"rows": 1}
        @datasaver()
        DEF g(f: int) -> dict: return {"saved": f}
    """,
    "wrapped functions": """
        def _doubling(function):
            @functools.wraps(function)
            def wrapper(**inputs): return 2 * function(**inputs)
            return wrapper
        @_doubling
        @inject(v=source("x"))
        def f(v: "int") -> "int": return v
    """,
}
RUNS = [
    pytest.param(source.replace("DEF", keyword), id=f"{name}, {keyword}")
    for name, source in CASES.items()
    for keyword in ("def", "async def")
    if keyword == "def" or "DEF" in source
]


@pytest.mark.parametrize("source", RUNS)
def test_a_decorator_agrees_with_stock_hamilton(agree, memory, source):
    driver, _ = agree(source, {"mode": "a", **POWER}, x=3)

    for node in driver.graph.nodes:
        assert node.operation != Call(opaque=True)
        assert not node.function.name.startswith("hamilton.function_modifiers")
    assert dumps(loads(dumps(driver.graph))) == dumps(driver.graph)

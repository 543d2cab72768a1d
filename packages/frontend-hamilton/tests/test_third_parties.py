"""Decorators that we have never seen give stock Hamilton's graph and values."""

import pytest

CASES = {
    "a subclass of each kind": """
        class mine(parameterize):
            def expand_node(self, *given): return super().expand_node(*given)[:1]
        class mount(subdag): pass
        @mine(a={"v": source("x")}, b={"v": value(1)})
        async def f(v: int) -> int: return v
        def _inner(a: int) -> int: return -a
        @mount(_inner)
        def g(_inner: int) -> int: return _inner
    """,
    "a wrapper between two of Hamilton's decorators": """
        class logged(base.NodeTransformer):
            def validate(self, fn): pass
            def transform_node(self, node, config, fn):
                @functools.wraps(node.callable)
                def wrapper(**inputs): return node.callable(**inputs)
                return [node.copy_with(callabl=wrapper)]
        @extract_fields({"a": int, "b": int}, fill_with=0)
        @logged(None)
        @check_output(allow_none=False)
        @inject(v=group(source("x"), value(1)))
        async def f(v: list[int], w: int = 2) -> dict: return {"a": sum(v) * w}
    """,
    "an expander of partial calls": """
        class each(base.NodeExpander):
            def validate(self, fn): pass
            def expand_node(self, node, config, fn):
                return [
                    node.copy_with(name=f"n{n}", callabl=functools.partial(node.callable, n=n),
                                   input_types={"x": int})
                    for n in range(2)
                ]
        @each()
        def f(x: int, n: int) -> int: return x + n
    """,
    "inputs for **kwargs": """
        class taking(base.NodeExpander):
            def validate(self, fn): pass
            def expand_node(self, node, config, fn):
                return [node.copy_with(input_types={"x": int, "y": int})]
        def y() -> int: return 1
        @taking()
        def f(**terms: int) -> int: return sum(terms.values())
    """,
    "a creator that resolves other functions itself": """
        @check_output(range=(0, 9))
        def _part(x: int) -> int: return x
        class borrowed(base.NodeCreator):
            def validate(self, fn): pass
            def generate_nodes(self, fn, config):
                return [*base.resolve_nodes(_part, config), base.node.Node.from_fn(fn)]
        @borrowed()
        def f(_part: int) -> int: return _part
    """,
    "a resolver that swaps the function": """
        class swapped(base.NodeResolver):
            def validate(self, fn): pass
            def resolve(self, fn, config): return functools.wraps(fn)(lambda x: fn(x) + 1)
        @execution(retries=1)
        @swapped()
        def f(x: int) -> int: return x
    """,
    "with_columns": """
        import pandas as pd
        from hamilton.plugins.h_pandas import with_columns
        @parameterize(b={"by": source("x")}, c={"by": value(2)})
        def _scaled(a: pd.Series, by: int) -> pd.Series: return a * by
        def frame() -> pd.DataFrame: return pd.DataFrame({"a": [1, 2]})
        @with_columns(_scaled, columns_to_pass=["a"], select=["b", "c"])
        async def f(frame: pd.DataFrame) -> pd.DataFrame: return frame
    """,
    "parameterize_frame": """
        import pandas as pd
        from hamilton.experimental.decorators.parameterize_frame import parameterize_frame
        table = pd.DataFrame([["a", "x", 2]], columns=[["o", "v", "n"], ["out", "source", "value"]])
        @parameterize_frame(table)
        def f(v: int, n: int) -> pd.DataFrame: return pd.DataFrame({"p": [v * n]})
    """,
    "a wrapper around every node": """
        class logged(base.NodeTransformer):
            def validate(self, fn): pass
            def transform_node(self, node, config, fn):
                return [node.copy_with(callabl=lambda **inputs: node(**inputs))]
        async def _total(**terms): return sum(terms.values())
        @logged(...)
        @check_output(range=(0, 9))
        @does(_total)
        def f(x: int, absent: int = 2) -> int: pass
    """,
}


@pytest.mark.parametrize("source", CASES.values(), ids=CASES)
def test_it_agrees_with_stock_hamilton(agree, source):
    _, values = agree(source, x=3)
    assert values


def test_a_wrapped_gate_is_still_a_gate(codes):
    assert codes(CASES["a wrapper around every node"], config={"f_raw": 1}) == ["gate-bypass"]

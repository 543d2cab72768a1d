"""Policies and shutdowns land on the right generated node, through every decorator."""

import functools

import pytest

from sdax_hamilton import Driver, GraphError, execution, shutdown

THIRD_PARTY = """
class wrapped(base.NodeTransformer):
    def __init__(self): super().__init__(None)
    def validate(self, fn): pass
    def transform_node(self, node, config, fn):
        return [node.copy_with(callabl=lambda **inputs: node.callable(**inputs))]

class twinned(wrapped):
    def transform_node(self, node, config, fn):
        [twin] = super().transform_node(node, config, fn)
        return [node, twin.copy_with(name="twin")]

class counted(wrapped):
    def transform_node(self, node, config, fn):
        from hamilton.node import Node
        count = lambda **inputs: len(inputs[node.name])
        return [node, Node("count", int, callabl=count, input_types={node.name: node.type})]

class registered(wrapped):
    def transform_node(self, node, config, fn):
        log.append(node.callable)
        return [node.copy_with(name="other", callabl=lambda **inputs: log[0](**inputs))]

class renamed(wrapped):
    def transform_node(self, node, config, fn): return [node.copy_with(name="other")]
"""
HELPERS = """
from memory import *
def _same(v: dict) -> dict: return v
def _id(v: int) -> int: return v
def _inner() -> int: return 1
def x() -> int: return 1
"""

# A decorator, the node that then calls `f`, and a node that gives what `f` acquired.
DECORATORS = [
    ("tag(a='b')", "f", "f"),
    ("config.when(mode=None)", "f", "f"),
    ("inject(x=value(1))", "f", "f"),
    ("parameterize(g={'x': value(1)})", "g", "g"),
    ("extract_fields({'a': int, 'b': int}, fill_with=0)", "f", "a"),
    ("pipe_input(step(_id))", "f", "f"),
    ("pipe_output(step(_same))", "f.raw", "f"),
    ("check_output(allow_none=False, importance='fail')", "f_raw", "f"),
    ("subdag(_inner, external_inputs=['x'])", "f", "f"),
    ("LoadFromDecorator([Memory], key=1)", "f", "f"),
    ("datasaver()", "f", "f"),
    ("resolve_from_config(decorate_with=lambda: pipe_output(step(_same)))", "f.raw", "f"),
    ("renamed()", "other", "other"),
    ("counted()", "f", "count"),
]
POWER = {"hamilton.enable_power_user_mode": True}
BODIES = {
    "shutdown": """
def f(x: int) -> dict: return {"a": x}
@shutdown(of=f)
def close(acquired: Acquisition[dict]) -> None: log.append(acquired.value["a"])
""",
    "resource": """@resource
async def f(x: int) -> dict:
    yield {"a": x}
    log.append(x)
""",
}


def having(driver, attribute):
    tests = {"policy": lambda node: node.policy.retries, "ownership": lambda node: node.ownership}
    return {node.name for node in driver.graph.nodes if tests[attribute](node)}


@pytest.mark.parametrize("body", BODIES.values(), ids=BODIES)
@pytest.mark.parametrize(("decorator", "caller", "borrower"), DECORATORS)
async def test_they_follow_the_call(flow, memory, body, decorator, caller, borrower):
    head = f"{THIRD_PARTY}{HELPERS}@execution(retries=1)\n@{decorator}\n"
    module = flow(head + body.lstrip())
    driver = Driver(module, config=POWER)
    assert having(driver, "policy") == having(driver, "ownership") == {caller}

    plan = driver.prepare([borrower])
    with pytest.raises(GraphError, match="resource-escapes"):
        await plan.execute()
    async with plan.open():
        assert module.log == []
    assert module.log == [1]


def test_a_resource_can_be_taken_apart(run):
    source = """
        @check_output(range=(0, 9), importance="fail")
        @resource
        def a() -> Iterator[int]: yield 2
        @unpack_fields("b", "c")
        @resource
        def pair(a: int) -> tuple[int, int]: yield a, 5
        def out(b: int, c: int) -> int: return b * c
    """
    assert run(source, "out") == 10


def test_a_pipe_step_that_merely_uses_a_resource_does_not_borrow(run):
    source = """
        @resource
        def pool() -> Iterator[int]: yield 2
        def _scale(v: int, by: int) -> int: return v * by
        @pipe_output(step(_scale, by=source("pool")))
        def out() -> int: return 3
    """
    assert run(source, "out") == 6


def test_each_mount_has_its_own(flow, run):
    flow(
        """
        @execution(retries=1, target_="left")
        @parameterize(left={}, right={})
        def connect(n: int) -> int: return n
        @shutdown(of=connect, target_=["left", "right"])
        def close(acquired: Acquisition[int]) -> None: log.append(acquired.value)
        """,
        "parts",
    )
    module = flow("""
        import parts
        @execution(retries=1, target_=["a", "b.right"])
        @parameterized_subdag(parts, a={"config": {"n": 1}}, b={"config": {"n": 2}})
        def mount(left: int) -> int: return left
        def out(a: int, b: int) -> int: return a + b
    """)
    assert having(Driver(module), "policy") == {"a.left", "b.left", "a", "b.right"}
    assert run(module, "out") == 3
    assert sorted(module.parts.log) == [1, 2]


def test_a_local_function_keeps_its_local_shutdown(flow, run):
    module = flow("""
        def _make():
            def connect() -> int: return 4
            @shutdown(of=connect)
            def close(acquired: Acquisition[int]) -> None: log.append(acquired.value)
            return connect
        @subdag(_make())
        def out(connect: int) -> int: return connect + 1
    """)
    assert (run(module, "out"), module.log) == (5, [4])


@pytest.mark.parametrize(
    ("use", "body", "caller"),
    [
        ("pipe_input(step(helpers.connect))", "return v", "f.with_connect"),
        ("pipe_output(step(helpers.connect))", "return v", "f.with_connect"),
        ("does(helpers.connect)", "pass", "f"),
    ],
)
def test_a_helper_brings_them_from_its_own_module(flow, run, use, body, caller):
    helpers = flow(
        """
        @execution(retries=1)
        def connect(v: int) -> int: return v + 1
        @shutdown(of=connect)
        def _close(acquired: Acquisition[int]) -> None: log.append(acquired.value)
        """,
        "helpers",
    )
    module = flow(f"""
        import helpers
        @{use}
        def f(v: int) -> int: {body}
        def out(f: int) -> int: return f
    """)
    assert having(Driver(module), "policy") == {caller}
    assert (run(module, "out", v=1), helpers.log) == (2, [2])


@pytest.mark.parametrize("target", ["f.load_data.data", "save.f"])
def test_an_adapter_is_built_for_each_attempt(flow, memory, run, target):
    module = flow(f"""
        from memory import *
        class Flaky(Memory):
            def load_data(self, type_): return self._after_a_failure(super().load_data(type_))
            def save_data(self, data): return self._after_a_failure(super().save_data(data))
            def _after_a_failure(self, result):
                if self.key == {target.startswith("save")} and not log:
                    log.append(self)
                    raise ConnectionError
                return result
        @execution(retries=1, initial_delay=0, target_={target!r})
        @SaveToDecorator([Flaky], key=1)
        @LoadFromDecorator([Flaky], key=0)
        def f(data: int) -> int: return data
    """)
    assert run(module, "save.f") == {"saved": 0, "key": 1}
    assert len(memory.built) == 3


def under(decorator, target=None):
    policy = f"@execution(retries=1, target_={target!r})"
    return f"{THIRD_PARTY}{policy}\n@{decorator}()\n@inject(x=value(1))\n"


@pytest.mark.parametrize("body", BODIES.values(), ids=BODIES)
@pytest.mark.parametrize("wrapper", ["wrapped", "registered"])
def test_a_wrapper_that_hides_an_acquisition_is_reported(codes, wrapper, body):
    assert codes(under(wrapper) + body.lstrip()) == ["hidden-acquisition"]


async def test_a_target_vouches_for_a_wrapper(flow):
    body = BODIES["shutdown"].lstrip().replace("of=f", "of=f, target_='f'")
    module = flow(under("wrapped") + body)
    driver = Driver(module)
    assert having(driver, "policy") == {"f"}
    async with driver.prepare(["f"]).open() as values:
        assert values == {"f": {"a": 1}}
    assert module.log == [1]


def test_a_second_hidden_call_needs_its_own_shutdown(codes):
    body = BODIES["shutdown"].lstrip().replace("of=f", "of=f, target_='f'")
    assert codes(under("twinned", "f") + body, ["twin"]) == ["missing-shutdown"]


def test_a_shutdown_for_a_redefined_function_is_reported(codes):
    assert codes(BODIES["shutdown"] + "def f() -> dict: return {}") == ["stale-shutdown"]


def test_a_shutdown_for_a_variant_that_is_off_is_left_alone(run):
    source = "@config.when(mode='a')" + BODIES["shutdown"] + "def out() -> int: return 1"
    assert run(source, "out") == 1


def test_a_target_is_one_expansion_even_if_the_function_has_its_name(flow):
    module = flow("""
        @execution(retries=1, target_="f")
        @parameterize(f={"v": value(1)}, g={"v": value(2)})
        def f(v: int) -> int: return v
    """)
    assert having(Driver(module), "policy") == {"f"}


@pytest.mark.parametrize(
    "arguments",
    [
        {"retries": True},
        {"retries": -1},
        {"timeout": 0},
        {"timeout": float("inf")},
        {"retryable_exceptions": [BaseException]},
        {"retryable_exceptions": KeyboardInterrupt},
        {"retryable_exceptions": "ValueError"},
        {"target_": []},
        {"target_": 1},
    ],
    ids=str,
)
def test_bad_arguments_fail_at_decoration(arguments):
    for decorator in (execution, functools.partial(shutdown, of=len)):
        with pytest.raises((TypeError, ValueError), match=r"retr|timeout|target_"):
            decorator(**arguments)

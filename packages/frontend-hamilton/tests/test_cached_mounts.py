"""Hamilton overlooks cached functions, and `subdag` forgets the modules that it was given."""

import pytest

from sdax_hamilton import Driver, GraphError

PARTS = """
    @functools.cache
    def double(x: int) -> int: return 2 * x
    @functools.lru_cache(maxsize=2)
    @config.when_not(mode="off")
    def triple__on(x: int) -> int: return 3 * x
    def total(double: int, triple: int = 0) -> int: return double + triple
"""
MOUNTS = ["subdag({}, inputs={})", "parameterized_subdag({}, out={{'inputs': {}}})"]


@pytest.fixture(params=MOUNTS)
def mounted(request, flow):
    """A module whose node `out` is the `total` of what `given` names."""

    def make(given, parts=PARTS, inputs="{'x': value(1)}", before=""):
        flow(parts, "parts")
        mount = request.param.format(given, inputs)
        return flow(f"import parts\n{before}\n@{mount}\ndef out(total: int) -> int: return total")

    return make


@pytest.mark.parametrize(
    ("before", "given"),
    [
        ("", "parts"),
        ("", "parts, parts.double"),
        ("import parts as alias", "alias"),
        ("import types; holder = types.SimpleNamespace(inner=parts)", "holder.inner"),
        ("listed = [parts]", "*listed"),
    ],
)
def test_a_modules_cached_functions_are_mounted(mounted, run, before, given):
    assert run(mounted(given, before=before), "out") == 5


def test_a_module_may_have_only_cached_functions(mounted, run):
    assert (
        run(mounted("parts", "@functools.cache\ndef total(x: int) -> int: return -x"), "out") == -1
    )


def test_a_function_that_is_named_brings_no_others(mounted, run):
    assert run(mounted("parts.total"), "out", double=7) == 7


def test_a_cached_helper_gives_way_to_whatever_else_has_its_name(mounted, run):
    assert run(mounted("parts", inputs="{'x': value(1), 'double': value(7)}"), "out") == 10
    assert run(mounted("parts", before="def double() -> int: return 7"), "out") == 10
    assert run(mounted("parts"), "out", {"double": 7}) == 10
    fields = """
    @extract_fields({"double": int})
    def fields() -> dict: return {"double": 7}
    """
    assert run(mounted("parts", PARTS + fields), "out") == 10


@pytest.mark.parametrize("remedy", ["parts.double, parts.triple__on", None])
def test_a_mount_that_cannot_be_read_asks_for_its_cached_functions(flow, run, remedy):
    flow(PARTS, "parts")
    module = flow(f"""
        import parts
        @subdag(__import__("parts"), {remedy or "*()"}, inputs={{"x": value(1)}})
        def out(total: int) -> int: return total
    """)
    if remedy:
        assert run(module, "out") == 5
        return
    with pytest.raises(GraphError) as caught:
        Driver(module)
    [fault] = caught.value.diagnostics
    assert fault.code == "unmounted-function" and "parts.double" in fault.message

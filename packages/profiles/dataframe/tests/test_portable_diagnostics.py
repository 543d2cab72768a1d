import cProfile
import gc
import linecache
import sys
import textwrap
from concurrent.futures import ThreadPoolExecutor

import pytest

from sdax_hamilton import Driver, GraphError
from sdax_hamilton_dataframe import Table, trace

FLOW = """
import dataclasses
from typing import Annotated
from sdax_hamilton_dataframe import *

class Sales(TableSchema):
    shop: str
    qty: int
    price: float

class Net(TableSchema):
    net: float

@dataclasses.dataclass
class Box:
    item: object = dataclasses.field(default_factory=int)
    other: object = None

def _maybe(table, floor):
    return table if floor is None else table.filter(col("qty") > floor)

@portable
def node(t: Annotated[Table, Sales], n: int, cap: int | None) -> {returns}:
{body}
"""


@pytest.fixture
def faults(module_from):
    def build(body, returns="Table"):
        source = FLOW.format(body=textwrap.indent(body, "    "), returns=returns)
        with pytest.raises(GraphError) as caught:
            Driver(module_from(source))
        return caught.value.diagnostics

    return build


def marked(diagnostic):
    span = diagnostic.labels[0].span
    return linecache.getline(span.path, span.line)[span.column - 1 :][: span.width]


@pytest.mark.parametrize(
    ("body", "code", "place"),
    [
        ('return t.filter(col("qyt") > 1)', "unknown-column", 'col("qyt")'),
        ('return t.filter(col("shop") > 1)', "expression-type", 'col("shop") > 1'),
        ('return t.select(col("shop").sum())', "expression-type", 'col("shop").sum()'),
        ('return t.select(col("price").cast(str))', "expression-type", 'col("price").cast(str)'),
        ('return t.select(col("price").cast(Decimal128(9, 2)))', "expression-type", None),
        ('return t.select(col("qty").cast(Decimal128(39, 2)))', "expression-type", None),
        ('return t.select(col("qty").cast(Decimal128(19, 2)) * n)', "expression-type", None),
        ('return t.select(col("qty").cast(Decimal128(9, 2)) * 0.5)', "expression-type", None),
        ('return t.drop("qty").sort("qty")', "unknown-column", 't.drop("qty").sort("qty")'),
        ('return t.join(t, on="shop").limit(1)', "column-collision", None),
        ('return t.rename({"qty": "shop"})', "column-collision", 't.rename({"qty": "shop"})'),
        ('return concat([t, t.drop("qty")])', "union-mismatch", 'concat([t, t.drop("qty")])'),
        ("if n > 1:\n    return t", "symbolic-parameter", None),
        ("return t if cap is None else t.limit(1)", "symbolic-parameter", "cap"),
        ("return _maybe(t, cap)", "symbolic-parameter", "floor"),
        ("return t if None is cap else t.limit(1)", "symbolic-parameter", "cap"),
        ("most = cap\nreturn t if most is None else t.limit(1)", "symbolic-parameter", "most"),
        ("return t if isinstance(cap, int) else t", "symbolic-parameter", "isinstance(cap, int)"),
        ("return t if type(cap) is int else t", "symbolic-parameter", "cap"),
        ("match cap:\n    case int():\n        pass\nreturn t", "symbolic-parameter", None),
        ("return t if t else t.limit(1)", "invalid-portable", None),
        ('return t.select(f"c{n}")', "symbolic-parameter", None),
        ("return t.select(range(n))", "symbolic-parameter", "range(n)"),
        ('return t.filter(0 < col("qty") < 5)', "invalid-portable", None),
        ('return t.with_columns(col("qty").sum())', "invalid-portable", None),
        ('return t.group_by("shop").agg("qty")', "invalid-portable", None),
        ('return t.unique("shop", keep="first")', "invalid-portable", None),
        ("return t.pivot()", "invalid-portable", "t.pivot"),
        ("return 1", "invalid-portable", None),
        ("for _ in range(1000):\n    t = t.limit(1)\nreturn t", "query-too-large", None),
        ("for _ in range(99):\n    t = concat([t, t])\nreturn t", "query-too-large", None),
        ('return t.select(sum([col("qty")] * 300))', "query-too-large", None),
    ],
)
def test_a_mistake_is_a_diagnostic_where_it_was_written(faults, body, code, place):
    found = faults(body)
    assert {fault.code for fault in found} == {code}
    assert "flow" in found[0].labels[0].span.file
    assert place in (None, marked(found[0]))


@pytest.mark.parametrize(
    ("test", "place"),
    [
        ("[cap][0] is None", "[cap][0]"),
        ('{"a": cap}.get("a") is not None', '{"a": cap}.get("a")'),
        ("box.item is None", "box.item"),
        ("None is box.item", "box.item"),
        ("(box.other or box).item is nothing", "(box.other or box).item"),
        ("nothing is [cap, n][0]", "[cap, n][0]"),
        ("cap is nothing", None),
        ("(lambda *given: given[0] is None)(cap)", "given[0]"),
        ("(lambda **given: given['a'] is None)(a=cap)", "given['a']"),
        ("[1 for v in vars(box).values() if v is None]", None),
        ("all(pair[1] is None for pair in vars(box).items())", "pair[1]"),
        ("(found := box.item) is None", None),
        ("type(box.item) is int", "box.item"),
        ("type([n][0]) in (int, float)", "[n][0]"),
        ("Box(n).item is True", "Box(n).item"),
    ],
)
@pytest.mark.parametrize("use", ["t = t.limit(1) if {} else t", "flag = {}"])
def test_a_parameter_is_not_tested_wherever_it_is_held(faults, test, place, use):
    [fault] = faults(f"box, nothing = Box(cap), None\n{use.format(test)}\nreturn t")
    assert fault.code == "symbolic-parameter"
    assert place in (None, marked(fault))


@pytest.mark.parametrize(
    "body",
    [
        "match box.item:\n    case None:\n        pass",
        "if box.item is None:\n" + "    t = t.limit(1)\n" * 99,
        "try:\n    box.item is None\nexcept Exception:\n    pass",
        "if box.item is not None:\n    raise KeyError",
    ],
    ids=["match", "long branch", "caught", "failing branch"],
)
def test_a_test_for_none_is_reported_whatever_follows_it(faults, body):
    [fault] = faults(f"box = Box(cap)\n{body}\nreturn t")
    assert (fault.code, "'cap'" in fault.message) == ("symbolic-parameter", True)


@pytest.mark.parametrize(
    "test",
    [
        "box.other is None",
        "Box(cap).other is None",
        "box is not None",
        "Box(cap) is not None",
        "(lambda: (cap, n))() is not None",
        "type([n]) is list",
        "type(box) is Box",
        "box.item is not dataclasses.MISSING",
        "Box(n).item is not None",
        "n is not None",
    ],
)
def test_a_test_that_no_run_could_change_is_allowed(module_from, test):
    body = f"    box = Box(cap)\n    return t.select(a=box.item) if {test} else t"
    graph = Driver(module_from(FLOW.format(body=body, returns="Table"))).graph
    assert list(graph["node"].type.schema.by_name) == ["a"]
    assert gc.isenabled()


def test_a_debugger_sees_the_function_and_hides_no_branch(faults, module_from):
    seen, before = set(), sys.gettrace()

    def debugger(frame, event, argument):
        seen.add(frame.f_code.co_name)
        return debugger

    sys.settrace(debugger)
    try:
        [fault] = faults("return t if [cap][0] is None else t.limit(1)")
        Driver(module_from(FLOW.format(body="    return t.limit(n)", returns="Table")))
        assert sys.gettrace() is debugger
    finally:
        sys.settrace(before)
    assert fault.code == "symbolic-parameter" and "node" in seen


def test_threads_that_trace_at_once_each_find_their_own_branch():
    def is_refused(key):
        def node(t: Table, cap: int | None) -> Table:
            held = {"cap": cap, "other": 1}
            return t if any(held[name] is None for name in ["other"] * 99 + [key]) else t.limit(1)

        try:
            return not trace(node)
        except GraphError:
            return True

    with ThreadPoolExecutor(4) as threads:
        assert list(threads.map(is_refused, ["cap", "other"] * 50)) == [True, False] * 50


def test_a_branch_on_none_is_found_under_a_profiler(faults):
    with cProfile.Profile():
        [fault] = faults("return _maybe(t, cap)")
    assert "'cap'" in fault.message


def test_every_mistake_is_reported_once_with_the_nearest_name(faults):
    body = 'return t.with_columns(a=col("qyt") + 1, b=col("shop") * 2).filter(col("a") > col("b"))'
    misspelt, mistyped = faults(body)
    assert misspelt.remedy == "Did you mean 'qty'?"
    assert "not String" in mistyped.message


@pytest.mark.parametrize(
    ("columns", "problem"),
    [
        ('nett=col("price")', "no column 'net'"),
        ('net=col("shop")', "'net' as String, not Float64"),
        ('net=col("price") / col("qty")', "'net' as Float64 | None, not Float64"),
        ('"qty", net=col("price") * 2', "the extra column 'qty'"),
    ],
)
def test_the_inferred_schema_is_held_to_the_declared_one(faults, columns, problem):
    first, *_ = faults(f"return t.select({columns})", "Annotated[Table, Net]")
    assert (first.code, first.message.endswith(problem)) == ("output-mismatch", True)

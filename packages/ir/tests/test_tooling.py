"""Queries, lineage, pictures and diffs, on graphs that have been through JSON."""

import os
import re
import shutil
import subprocess
import sys
from xml.dom import minidom

import pytest

from sdax_hamilton_ir import (
    Binding,
    Collect,
    FanOut,
    Function,
    Gate,
    Graph,
    GraphError,
    Input,
    Node,
    Ownership,
    Plan,
    Policy,
    Projection,
    Ref,
    Span,
    Transform,
    Value,
    dumps,
    loads,
    select,
    tooling,
)
from sdax_hamilton_ir.tables import (
    INT32,
    INT64,
    STRING,
    Column,
    Constraint,
    Datum,
    Expression,
    Lineage,
    RowCheck,
    Schema,
)
from sdax_hamilton_ir.tables.expressions import Literal
from sdax_hamilton_ir.tooling import ColumnRef
from sdax_hamilton_ir.transforms import queries
from sdax_hamilton_ir.transforms.lineage import Derivation, Origin
from sdax_hamilton_ir.types import ANY, NONE, Instance, Table, instance, union

INT, FLOAT = instance(int), instance(float)
UNIQUE = (Constraint("unique"),)
needs_graphviz = pytest.mark.skipif(
    not (shutil.which("dot") or "CI" in os.environ), reason="needs Graphviz"
)


def node(name, *taken, type=INT, **options):
    """Each of `taken` is a name, a pair of a name and a type, or a binding."""
    pairs = ((each, INT) if isinstance(each, str) else each for each in taken)
    bindings = (p if isinstance(p, Binding) else Binding(p[0], Ref(p[0]), p[1]) for p in pairs)
    return Node(name, type, Function("f"), tuple(bindings), **options)


def graph(*nodes, **config):
    return loads(dumps(Graph(nodes, {key: Value.of(value) for key, value in config.items()})))


def table(*columns, name="m.T", **options):
    return Table(Instance("polars.DataFrame"), Schema(name, columns, **options))


def optional(name):
    return Binding(name, Ref(name), INT, optional=True)


def verdicts(old, new):
    return {(change.code, change.breaking) for change in tooling.diff(old, new)}


def test_queries_give_dependencies_first_and_stop_at_config():
    flow = graph(node("d", "b", "c"), node("c", "b"), node("b", "a"), node("a", "x"), a=1)
    assert tooling.upstream(flow, "d") == ("a", "b", "c")
    assert tooling.downstream(flow, "a") == ("b", "c", "d")
    assert tooling.inputs(flow) == ()
    with pytest.raises(GraphError, match="Did you mean 'd'"):
        tooling.upstream(flow, "dd")


def test_lineage_follows_claims_and_schemas_but_not_names():
    raw = table(Column("cents", INT64), Column("zone", INT64), name="m.Raw")
    fare = Column("fare", INT64, lineage=(Lineage("m.Raw", "cents"),))
    rides = table(fare, Column("zone", INT64), name="m.Rides")
    more = table(fare, name="m.More", bases=("m.Rides",))
    flow = graph(
        node("untyped", ("raw", raw), type=ANY),
        node("rides", ("untyped", ANY), type=rides),
        node("more", ("rides", rides), type=more),
    )
    chain = ColumnRef("raw", "cents"), ColumnRef("rides", "fare"), ColumnRef("more", "fare")
    assert tooling.upstream_columns(flow, "more", "fare") == chain[:2]
    assert tooling.downstream_columns(flow, "raw", "cents") == chain[1:]
    assert tooling.upstream_columns(flow, "rides", "zone") == ()


def test_each_table_of_a_portable_node_has_its_own_lineage():
    steps = queries.Input((), "a"), queries.Input((), "b")
    query = queries.Query(steps, (queries.Output("one", 0), queries.Output("two", 1)))
    made = (Derivation(o, "x", (Origin(i, "x"),)) for o, i in [("one", "a"), ("two", "b")])
    flow = graph(
        node("both", "a", "b", operation=Transform(query, tuple(made))),
        node("two", "both", operation=Projection("two")),
    )
    assert tooling.upstream_columns(flow, "two", "x") == (ColumnRef("b", "x"),)


X = Column("x", INT64)
CHECK = RowCheck("never", Expression((Literal(Datum.of(False)),)))


@pytest.mark.parametrize(
    ("narrow", "wide"),
    [
        (INT, FLOAT),
        (INT, union([INT, NONE])),
        (instance(list, INT), instance(list, FLOAT)),
        (Instance("m.Order"), ANY),
        (table(X, Column("y", STRING)), table(X)),
        (table(X), table(Column("x", INT64, nullable=True))),
        (table(Column("x", INT32)), table(X)),
        (table(Column("x", INT64, constraints=UNIQUE)), table(X)),
        (instance(list, table(X, Column("y", STRING))), instance(list, table(X))),
        (table(X), union([table(X), NONE])),
        (table(X, checks=(CHECK,)), table(X)),
        (table(X), Instance("polars.DataFrame")),
    ],
    ids=str,
)
def test_outputs_may_narrow_and_inputs_may_widen(narrow, wide):
    def breaks(old, new):
        return tooling.diff(old, new)[0].breaking

    gives = [graph(node("a", type=term)) for term in (narrow, wide)]
    takes = [graph(node("a", ("x", term))) for term in (narrow, wide)]
    assert breaks(*gives) and not breaks(*reversed(gives))
    assert not breaks(*takes) and breaks(*reversed(takes))


@pytest.mark.parametrize(
    ("new", "expected"),
    [
        ([node("a", "x")], {("output-removed", True), ("input-removed", False)}),
        ([node("a", "x", "z"), node("b", "y")], {("input-required", True)}),
        ([node("a", "x", "y"), node("b", "y")], {("input-required", True)}),
        ([node("a", "x", optional("z")), node("b", "y")], {("input-added", False)}),
        ([node("a", optional("x")), node("b", "y")], {("input-optional", False)}),
        ([node("a"), node("b", "y")], {("input-removed", True)}),
        (
            [node("a", "x"), node("b", "y"), node("c", "z", ("x", instance(bool)))],
            {("output-added", False), ("input-added", False)},
        ),
        ([node("a", "x", ownership=Ownership()), node("b", "y")], {("output-held", True)}),
        ([node("a", "x", operation=FanOut()), node("b", "y")], {("output-fanned-out", True)}),
    ],
)
def test_a_change_breaks_only_if_an_old_run_could_fail(new, expected):
    old = graph(node("a", "x"), node("b", "y"))
    assert verdicts(old, graph(*new)) - {("node-changed", False)} == expected


def test_a_plan_may_change_inside():
    old = graph(node("a", "x"), node("out", "a"))
    new = graph(node("b", "x"), node("out", "b", policy=Policy(retries=1)))
    assert list(map(str, tooling.diff(select(old, ["out"]), select(new, ["out"])))) == [
        "'a' is no longer a node",
        "'b' is a new node",
        "'out' has changed its parameters, policy",
    ]
    overridden = select(old, ["out"], override_nodes=["a"])
    assert ("override-required", True) in verdicts(select(old, ["out"]), overridden)


def test_moved_lines_are_no_change():
    def at(line):
        term = table(Column("x", INT64, span=Span("m.py", line)))
        return graph(node("a", ("x", term), type=term, span=Span("m.py", line)))

    assert tooling.diff(at(1), at(2)) == ()


@pytest.mark.parametrize("draw", [tooling.to_dot, tooling.to_mermaid])
def test_pictures_show_what_matters(draw):
    flow = graph(
        node("db", "url", "mode", ownership=Ownership(), policy=Policy(timeout=5, retries=2)),
        node("page", "db", operation=FanOut()),
        node("size_raw", "page", internal=True, policy=Policy(thread=True)),
        node("size", "size_raw", operation=Gate()),
        node("rides", Binding("sizes", Collect("size")), type=table(Column("zone", INT64))),
        mode=1,
    )
    text = draw(flow)
    facts = ["input", "config", "resource", "timeout 5 s, 2 retries", "for each item of page"]
    assert all(fact in text for fact in [*facts, "collect", "validated", "thread", "zone", "Int64"])
    assert "size_raw" not in text and len(re.findall(r"n\d+ (->|-->|==>)", text)) == 5


AWKWARD = ['a"b', "<b>x</b>", "a\\Nb\\", "&amp; #35;", "__x__ `c`", "$$x$$", "direction TB", "é"]
TEXTS = graph(*(node(text, doc=text, tags={text: text}) for text in AWKWARD))


def test_names_stay_text_in_mermaid():
    labels = re.findall("<b>(.*)</b>", tooling.to_mermaid(TEXTS))
    assert not any(re.search(r'["<`$\\&]|__|direction ', label) for label in labels)
    assert [re.sub(r"#(\d+);", lambda m: chr(int(m[1])), label) for label in labels] == AWKWARD


@needs_graphviz
def test_names_docs_and_tags_stay_text_in_svg():
    svg = minidom.parseString(tooling.to_image(TEXTS))
    shown = {text.firstChild.data for text in svg.getElementsByTagName("text")}
    tooltips = {link.getAttribute("xlink:title") for link in svg.getElementsByTagName("a")}
    assert shown == {*AWKWARD, "int"}
    assert tooltips == {f"{text}: int\n{text}\n{text} = {text}" for text in AWKWARD}
    assert tooling.to_image(TEXTS, "png").startswith(b"\x89PNG")


def test_a_notebook_gets_mermaid_without_graphviz(monkeypatch):
    monkeypatch.setenv("PATH", "")
    assert tooling.notebook_view(TEXTS) == {"text/vnd.mermaid": tooling.to_mermaid(TEXTS)}
    with pytest.raises(tooling.GraphvizError, match="Install Graphviz"):
        tooling.to_image(TEXTS)


@needs_graphviz
@pytest.mark.parametrize(
    "odd",
    [
        Graph(()),
        Graph((node("a", "b"), node("b", "a", "b", operation=FanOut()))),
        Graph((node("a", "b"), node("b", "c", internal=True), node("c", "b", internal=True))),
        Graph((node("", "\ud800\0", doc='"' * 50_000, type=table(*[X] * 100)), node("x" * 50_000))),
        Graph((node("a", Binding("p", Collect("absent")), type=union([])),)),
        Plan(Graph((node("a", "x", internal=True),)), ("absent", "a"), (Input("y"), Input("y"))),
    ],
)
def test_whatever_loads_can_be_inspected(odd):
    odd = loads(dumps(odd))
    empty = Plan(Graph(()), ()) if isinstance(odd, Plan) else Graph(())
    assert tooling.diff(odd, odd) == ()
    assert bool(tooling.diff(odd, empty)) == bool(tooling.diff(empty, odd)) == (odd != empty)
    assert set(tooling.column_lineage(odd)) <= {ColumnRef("", "x")}
    assert tooling.to_mermaid(odd).encode()
    assert minidom.parseString(tooling.to_image(odd)).documentElement.tagName == "svg"


def test_a_chain_of_ten_thousand_is_no_trouble():
    term = table(X)
    nodes = [node(f"n{i + 1}", (f"n{i}", term), f"in{i}", type=term) for i in range(10_000)]
    flow = Graph(tuple(nodes))
    assert len(tooling.upstream(flow, "n10000")) == 20_000
    assert len(tooling.downstream_columns(flow, "n0", "x")) == 10_000
    assert tooling.to_mermaid(flow).count("-->") == 20_000
    changed = Graph((node("n1", ("n0", term), "in0", "new", type=term), *nodes[1:]))
    assert [change.name for change in tooling.diff(flow, changed)] == ["new", "n1"]
    assert tooling.notebook_view(flow) == {}


@needs_graphviz
def test_a_large_graph_is_drawn_whole():
    flow = Graph(tuple(node(f"n{i + 1}", f"n{i}", "x") for i in range(300)))
    assert tooling.to_image(flow).count(b'class="edge"') == 600


def test_tooling_needs_no_engine():
    code = "import sys, sdax_hamilton_ir.tooling; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout
    assert "attrs" in loaded.split()
    assert not {"hamilton", "sdax", "pandas", "narwhals"} & set(loaded.split())

"""Runs against the installed wheel."""

import subprocess
import sys
from types import ModuleType
from typing import Annotated

import pyarrow as pa
import pytest
from hypothesis import HealthCheck, given, seed, settings

from sdax_hamilton import Driver, GraphError
from sdax_hamilton_dataframe import Int64, String, Table, TableSchema, col, portable
from sdax_hamilton_ir import read_allowlist
from sdax_hamilton_ir.transforms import load_compiler
from sdax_hamilton_testing.conformance import check_compiler, queries

ALLOWLIST = ["duckdb-compiler>=0.1,<0.2"]
COMPILER = load_compiler("duckdb", read_allowlist(ALLOWLIST))
AWKWARD = """Bob's "shop"; --"""


class Sales(TableSchema):
    shop: String
    price: Int64
    qty: Int64


@portable
def revenue(sales: Annotated[Table, Sales], least: int) -> Table:
    return (
        sales.filter(col("qty") >= least, col("shop") != AWKWARD)
        .group_by("shop")
        .agg((col("price") * col("qty")).sum().alias(AWKWARD))
        .sort("shop")
    )


@portable
def shouted(sales: Annotated[pa.Table, Sales]) -> Table:
    return sales.select(col("shop").str.to_uppercase())


def flow(function):
    module = ModuleType(__name__)
    setattr(module, function.__name__, function)
    return module


def test_it_is_discovered_without_being_imported():
    script = """
import sys
from sdax_hamilton_ir.transforms import installed_compilers
print(*(plugin.distribution for plugin in installed_compilers() if plugin.name == "duckdb"))
print("duckdb_compiler" in sys.modules)
"""
    printed = subprocess.check_output([sys.executable, "-c", script], text=True)
    assert printed.split() == ["duckdb-compiler", "False"]


def test_it_conforms():
    report = check_compiler(COMPILER, to_frame=lambda table: table)
    assert "full join" in report.passed


@seed(0)
@settings(max_examples=60, database=None, deadline=None, suppress_health_check=list(HealthCheck))
@given(queries(COMPILER.info.capabilities))
def test_it_answers_generated_queries(case):
    check_compiler(COMPILER, to_frame=lambda table: table, only=case)


def test_a_graph_runs_on_it(monkeypatch):
    statements, run = [], COMPILER.run

    def spy(compiled, inputs, parameters):
        statements.append(compiled.text)
        return run(compiled, inputs, parameters)

    monkeypatch.setattr(COMPILER, "run", spy)
    sales = pa.table(
        {"shop": ["b", "a", "b", "a", AWKWARD], "price": [2, 3, 4, 5, 6], "qty": [5, 2, 2, 1, 9]}
    )
    plan = Driver(flow(revenue), engine="duckdb", plugin_allowlist=ALLOWLIST).prepare("revenue")
    result = plan.run(inputs={"sales": sales, "least": 2})["revenue"]
    assert result.to_pydict() == {"shop": ["a", "b"], AWKWARD: [6, 18]}
    [sql] = statements
    assert "GROUP BY" in sql and "shop" not in sql


@pytest.mark.parametrize("allowlist", [None, ["duckdb-compiler>=1"]])
def test_a_graph_must_allow_it(allowlist):
    with pytest.raises(GraphError, match="plugin_allowlist"):
        Driver(flow(revenue), engine="duckdb", plugin_allowlist=allowlist).prepare("revenue")


def test_what_it_does_not_claim_is_refused_before_any_run():
    with pytest.raises(GraphError, match="duckdb engine does not support upper"):
        Driver(flow(shouted), engine="duckdb", plugin_allowlist=ALLOWLIST).prepare("shouted")

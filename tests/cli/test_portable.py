"""The command on portable nodes: fused plans, several tables, and engines."""

from pathlib import Path

import pytest

FLOW = """
from typing import Annotated
from hamilton.function_modifiers import extract_fields
from sdax_hamilton_dataframe import Table, TableSchema, col, portable

class Sales(TableSchema):
    shop: str
    qty: int

@portable
def doubled(sales: Annotated[Table, Sales]) -> Table:
    return sales.with_columns(twice=col("qty") * 2)

@extract_fields({"left": Table})
@portable
def parts(doubled: Table) -> dict[str, Table]:
    left, right = doubled.select(x=col("twice")), doubled.select(x=col("shop"))
    return {"left": left, "right": right}

@portable
def shouted(sales: Annotated[Table, Sales]) -> Table:
    return sales.select(col("shop").str.to_uppercase())

@portable
def loose(anything: Table) -> Table:
    return anything.select("absent")
"""


@pytest.fixture(autouse=True)
def flow(save):
    save("flow.py", FLOW)
    save("sales.csv", "shop,qty\na,1\n")


def test_each_of_several_tables_keeps_its_own_columns(command):
    lines = command("lineage flow.py").out.splitlines()
    assert "parts['left.x'] <- doubled['twice']" in lines
    assert "parts['right.x'] <- doubled['shop']" in lines
    assert "left['x'] <- doubled['twice']" in lines
    assert "left.x: Int64<br>right.x: String" in command("graph flow.py").out
    shown = command("run flow.py -o parts -i sales=sales.csv").out
    assert "parts['left']: 1 row" in shown and "parts['right']: 1 row" in shown


def test_a_fused_plan_keeps_its_lineage(command):
    saved = command("plan flow.py -o left").out
    assert "fused with doubled" in command("graph -", stdin=saved).out
    assert "left['x'] <- sales['qty']" in command("lineage -", stdin=saved).out


def test_diff_pairs_several_tables_by_name(command, save):
    save(
        "swapped/flow.py",
        FLOW.replace('"left": left, "right": right', '"right": right, "left": left'),
    )
    assert command("diff flow.py swapped/flow.py").status == 0
    save("renamed/flow.py", FLOW.replace('x=col("shop")', 'y=col("shop")'))
    assert "'parts' has lost the column 'right.x'" in command("diff flow.py renamed/flow.py").out


def test_a_fused_node_is_not_a_new_one(command, save):
    save("plan.json", command("plan flow.py -o left").out)
    save("graph.json", command("plan flow.py").out)
    done = command("diff plan.json graph.json")
    assert done.status == 0 and "'doubled'" not in done.out


def test_a_fault_that_the_frames_reveal_reads_as_a_diagnostic(command):
    done = command("run flow.py -o loose -i anything=sales.csv")
    assert done.status == 1
    assert done.err.startswith("error[unknown-column]") and "In node 'loose'" in done.err


def test_inputs_go_to_the_engine_of_an_allowed_plugin(command, save, tmp_path, pytestconfig):
    source = Path(pytestconfig.rootpath, "examples/duckdb-compiler/src/duckdb_compiler")
    (tmp_path / source.name).symlink_to(source)
    save("ducks-1.dist-info/METADATA", "Name: ducks\nVersion: 1\n")
    save(
        "ducks-1.dist-info/entry_points.txt",
        "[sdax_hamilton.transform_compilers]\nduckdb = duckdb_compiler:DuckDBCompiler\n",
    )
    line = "run flow.py -i sales=sales.csv --engine duckdb --json"
    refused = command(f"{line} -o left")
    assert refused.status == 2 and "--allow-plugin 'ducks==1'" in refused.err
    assert "plugin_allowlist" not in refused.err
    assert command(f"{line} -o left --allow-plugin ducks==1").json == {"left": [{"x": 2}]}
    assert "can't run on duckdb" in command(f"{line} -o shouted --allow-plugin ducks==1").err

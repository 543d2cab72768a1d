"""Tables in and out of the command, on each engine."""

import json

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

FRAMES = ["pd.DataFrame", "pl.DataFrame", "pl.LazyFrame", "pa.Table"]
HEADER = """
from datetime import date
from typing import Annotated
import pandas as pd, polars as pl, pyarrow as pa
from sdax_hamilton_dataframe import Source, TableField, TableSchema

class Rides(TableSchema):
    "Some rides."
    zone: Annotated[str, TableField(doc="Where it ended.")]
    day: date
    n: int | None
"""
ROWS = [
    {"zone": "007", "day": "2024-01-31", "n": 2**60 + 1},
    {"zone": "NA", "day": "2024-02-01", "n": None},
]
CSV = f"\ufeffzone,day,n\r\n007,2024-01-31,{2**60 + 1}\r\nNA,2024-02-01,\r\n"


@pytest.mark.parametrize("frame", FRAMES)
def test_a_typed_table_goes_through_files_unchanged(command, save, frame):
    typed = f"Annotated[{frame}, Rides]"
    save("flow.py", f"{HEADER}def out(rides: {typed}) -> {typed}: return rides")
    save("rides.csv", CSV)
    done = command("run flow.py -i rides=rides.csv -o out --save out=out.parquet --json")
    assert done.json == {"out": ROWS}
    lines = command("run flow.py -i rides=out.parquet -o out").out.splitlines()
    assert lines[0] == "out: 2 rows"
    assert [line.split() for line in lines[3:]] == [
        ["007", "2024-01-31", str(2**60 + 1)],
        ["NA", "2024-02-01", "null"],
    ]
    stored = command("table out.parquet --json").json
    assert (stored["doc"], stored["columns"][0]["doc"]) == ("Some rides.", "Where it ended.")


def test_a_pandas_index_is_kept_and_a_long_table_is_cut(command, save, tmp_path):
    save(
        "flow.py",
        """
        import pandas as pd
        def sums(rows: pd.DataFrame) -> pd.Series: return rows.groupby("k")["v"].sum()
        def doubled(spend: pd.Series) -> pd.Series: return spend * 2
        def long() -> pd.DataFrame: return pd.DataFrame({0: range(1000)})
        """,
    )
    rows = 'rows=[{"k": "a", "v": 1}, {"k": "a", "v": 2}]'
    done = command("run flow.py -o sums -o doubled --json -i spend=[1,2] -i", rows)
    assert done.json == {"sums": [{"k": "a", "v": 3}], "doubled": [2, 4]}
    text = command("run flow.py -o long --save long=long.csv").out
    assert text.startswith("long: 1,000 rows") and len(text.splitlines()) == 24
    assert (tmp_path / "long.csv").read_text().split() == ["0", *map(str, range(1000))]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("zone;day;n\na;2024-01-31;1", "not separated by commas"),
        ("zone,day,n\na,31/01/2024,1", "rides.csv"),
        ("", "rides.csv"),
    ],
)
def test_an_unreadable_table_is_misuse(command, save, text, cause):
    save("flow.py", f"{HEADER}def out(rides: Annotated[pl.DataFrame, Rides]) -> int: return 1")
    save("rides.csv", text)
    done = command("run flow.py -i rides=rides.csv -o out")
    assert done.status == 2 and cause in done.err


def test_check_reads_the_footers_of_sources(command, save, tmp_path):
    source = "Annotated[pl.DataFrame, Source(path_from='path', projection_schema=Rides)]"
    save("flow.py", f"{HEADER}def out(rides: {source}) -> int: ...\ndef other(x: int) -> int: ...")
    pq.write_table(pa.table({"zone": ["a"]}), tmp_path / "rides.parquet")
    assert command("check flow.py -i x=1").status == 0
    done = command("check flow.py -i path=rides.parquet --json")
    assert done.status == 1 and "'day'" in json.dumps(json.loads(done.out)["diagnostics"])
    assert command("table flow.py").status == 2


def test_plugins_lists_the_profiles(command):
    found = command("plugins --json").json
    assert {"distribution": "sdax-hamilton-dataframe", "allowed": True}.items() <= found[0].items()
    assert "sdax-hamilton-dataframe" in command("plugins").out


def test_a_table_that_needs_a_resource_is_read_before_the_release(command, save, tmp_path):
    save(
        "flow.py",
        """
        import os
        from collections.abc import Iterator
        import polars as pl
        from sdax_hamilton import resource

        @resource
        def rows() -> Iterator[pl.LazyFrame]:
            pl.DataFrame({"n": range(30)}).write_parquet("spill.parquet")
            yield pl.scan_parquet("spill.parquet")
            os.remove("spill.parquet")

        @resource
        def handle() -> Iterator[int]: yield 1

        def one() -> int: return 1
        """,
    )
    shown = command("run flow.py -o rows -o one").out
    assert shown.startswith("rows: over 20 rows") and shown.endswith("one: 1\n")
    assert len(command("run flow.py -o rows --json").json["rows"]) == 30
    assert command("run flow.py --save rows=rows.parquet").status == 0
    assert len(pq.read_table(tmp_path / "rows.parquet")) == 30
    assert not (tmp_path / "spill.parquet").exists()
    refused = command("run flow.py -o rows -o handle")
    assert refused.status == 2 and refused.err.count("resource-escapes") == 1

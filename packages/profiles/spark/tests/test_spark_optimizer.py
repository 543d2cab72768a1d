"""Spark's optimizer sees through portable checks where that is safe, and nowhere else."""

import itertools
import re

import pyarrow as pa
import pytest

from sdax_hamilton_dataframe import Float32, Float64, Table, col, concat, portable

pytestmark = pytest.mark.xdist_group("spark")

GREATEST = 2**63 - 1


@pytest.fixture(scope="module")
def stored(spark, tmp_path_factory):
    """The row with the id 3 overflows if it is doubled."""
    folder = tmp_path_factory.mktemp("stored")
    tables = {
        "rows": (
            [(1, 10, 1), (2, 20, 1), (3, GREATEST, 2), (4, 40, 2)],
            "id long, n long, day int",
        ),
        "kept": ([(1, 10, 1), (2, 20, 1)], "id long, n long, week int"),
    }
    for name, (rows, schema) in tables.items():
        writer = spark.createDataFrame(rows, schema).write
        writer.parquet(str(folder / name), partitionBy="day" if name == "rows" else None)
    return {name: spark.read.parquet(str(folder / name)) for name in tables}


def _plan(frame):
    return frame._jdf.queryExecution().executedPlan().toString()


def _rows(frame):
    return sorted(map(tuple, frame.collect()))


def test_a_later_filter_reaches_the_scan_across_a_check_and_a_join(stored):
    @portable
    def query(rows: Table, kept: Table, day: int) -> Table:
        doubled = rows.with_columns(twice=col("n") * 2).rename({"day": "when"})
        joined = doubled.join(kept.drop("n"), on="id", how="left")
        wanted = joined.filter((col("twice") > 20) & (col("when") == day), col("n") > 5)
        return wanted.select("id", "twice")

    frame = query(stored["rows"], stored["kept"], 1)
    assert re.search(r"PartitionFilters: \[[^\]]*day", _plan(frame))
    assert "GreaterThan(n,5)" in _plan(frame)
    assert _rows(frame) == [(2, 40)]


def test_a_filter_stays_above_a_side_that_may_be_missing_or_has_another_reader(stored):
    @portable
    def unmatched(rows: Table, kept: Table) -> Table:
        scaled = kept.select("id", twice=col("n") * 2, mark=col("id"))
        return rows.join(scaled, on="id", how="left").filter(col("mark").is_null()).select("id")

    @portable
    def both(kept: Table) -> Table:
        scaled = kept.select("id", twice=col("id") * 2)
        return concat([scaled.filter(col("id") == 1), scaled])

    assert _rows(unmatched(stored["rows"], stored["kept"])) == [(3,), (4,)]
    assert _rows(both(stored["kept"])) == [(1, 2), (1, 2), (2, 4)]


def test_a_join_prunes_partitions_across_a_check_that_ends_in_a_sum(stored):
    @portable
    def query(rows: Table, kept: Table) -> Table:
        doubled = rows.filter(col("n") > 0).with_columns(twice=col("n") * 2)
        days = kept.filter(col("n") == 10).select(day=col("week"))
        return doubled.join(days, on="day").select(col("twice").sum())

    frame = query(stored["rows"], stored["kept"])
    assert "dynamicpruning" in _plan(frame)
    assert _rows(frame) == [(60,)]


def test_no_check_is_copied_across_a_join_by_a_later_query(stored):
    @portable
    def scaled(kept: Table) -> Table:
        return kept.filter(col("week") > 0).select("n", twice=col("n") * 2)

    @portable
    def matched(scaled: Table, rows: Table) -> Table:
        return scaled.filter(col("twice") > 0).join(rows, on="n").select("twice")

    assert _rows(matched(scaled(stored["kept"]), stored["rows"])) == [(20,), (40,)]


@pytest.mark.parametrize("cut", ["here", "by a query", "by an offset"])
def test_no_check_is_moved_below_a_limit_across_a_redundant_step(session, cut):
    @portable
    def least(rows: Table) -> Table:
        return rows.sort("n").head(2)

    @portable
    def total(rows: Table) -> Table:
        known = (least(rows) if cut == "here" else rows).filter(col("n").is_not_null())
        grown = known.with_columns(n=col("n") * 2).with_columns(n=col("n") * col("n"))
        return grown.select(col("n").sum())

    rows = session.range(0, 3, 1, 3).selectExpr(f"if(id = 2, {GREATEST}, id * 10 + 10) as n")
    if cut != "here":
        rows = least(rows) if cut == "by a query" else rows.sort(rows.n.desc()).offset(1)
    # On one partition, the limit would stop reading before the row that overflows.
    spread = {"spark.sql.shuffle.partitions": "3", "spark.sql.adaptive.enabled": "false"}
    earlier = {name: session.conf.get(name) for name in spread}
    try:
        for name, value in spread.items():
            session.conf.set(name, value)
        assert _rows(total(rows)) == [(2000,)]
    finally:
        for name, value in earlier.items():
            session.conf.set(name, value)


EDGES = [sign * (2**bits + by) for sign in (1, -1) for bits in (0, 21, 42, 62) for by in (-1, 0, 1)]


@portable
def totals(rows: Table) -> Table:
    return rows.group_by("key").agg(col("n").sum())


def _totals(spark, groups):
    keyed = [{"key": key, "n": n} for key, group in enumerate(groups) for n in group]
    return _rows(totals(spark.createDataFrame(pa.Table.from_pylist(keyed))))


@pytest.mark.parametrize("ansi", [True, False])
def test_a_sum_is_exact_whenever_its_total_fits(spark, ansi):
    values = [*EDGES, GREATEST, -GREATEST - 1]
    every = itertools.combinations_with_replacement(values, 3)
    groups = [group for group in every if -GREATEST - 1 <= sum(group) <= GREATEST]
    spark.conf.set("spark.sql.ansi.enabled", ansi)
    try:
        assert _totals(spark, groups) == list(enumerate(map(sum, groups)))
        for beyond in [(GREATEST, 1), (-GREATEST, -2), (2**62, 2**62), (GREATEST,) * 5]:
            with pytest.raises(Exception, match="sum overflowed Int64"):
                _totals(spark, [beyond])
    finally:
        spark.conf.unset("spark.sql.ansi.enabled")


@pytest.mark.parametrize("built_in", [True, False])
@pytest.mark.parametrize("summed", [True, False])
def test_an_overflow_fails_whatever_the_ansi_mode_was_or_becomes(session, built_in, summed):
    @portable
    def squares(rows: Table) -> Table:
        squared = rows.select(n=col("n") * col("n"))
        return squared.select(col("n").sum()) if summed else squared

    rows = session.range(1).selectExpr(f"id + {2**32} as n")
    try:
        session.conf.set("spark.sql.ansi.enabled", built_in)
        frame = squares(rows)
        session.conf.set("spark.sql.ansi.enabled", not built_in)
        with pytest.raises(Exception, match="overflow"):
            frame.selectExpr("n as square").collect()
    finally:
        session.conf.unset("spark.sql.ansi.enabled")


@pytest.mark.parametrize(
    ("given", "value", "expected"),
    [
        ("id + -10L", col("a") + col("big"), GREATEST),
        ("id + -10L", col("big") + col("a"), GREATEST),
        ("int(id)", col("a") + -10 + col("big"), GREATEST),
        (f"-id + {GREATEST}L", col("a") + 10, GREATEST),
        (f"(id - 10L) * {GREATEST}L", col("a") * 2, 0),
        ("(id - 9L) * 10000000000L", 10**10 * (col("a") * 0), 0),
        ("id + 16777207L", col("a").cast(Float32).cast(Float64), 2.0**24),
        ("float(id + 16777207L)", col("a").cast(Float64), 2.0**24),
        ("'ß' || id", col("a").str.to_uppercase().str.to_lowercase(), "ss10"),
        ("upper('ß' || id)", col("a").str.to_lowercase(), "ss10"),
        ("lower('İ' || id)", col("a").str.to_uppercase(), "İ10".lower().upper()),
    ],
)
def test_a_value_is_computed_as_it_is_written(session, given, value, expected):
    @portable
    def query(rows: Table) -> Table:
        return rows.select(result=value)

    # Spark merges these projections only if their columns can't be null.
    rows = session.range(10, 11).selectExpr(f"{given} as a", f"greatest(id, {GREATEST}L) as big")
    assert _rows(query(rows)) == [(expected,)]

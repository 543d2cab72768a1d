import datetime as dt
import subprocess
import sys
from decimal import Decimal
from typing import Annotated, TypedDict

import polars as pl
import pytest
from hamilton.function_modifiers import extract_fields, group, inject, source, value
from hamilton.htypes import Collect, Parallelizable

from sdax_hamilton import Driver, GraphError
from sdax_hamilton_dataframe import (
    Decimal128,
    Int8,
    Int32,
    SchemaError,
    TableField,
    TableSchema,
    Timestamp,
    schema_of,
)
from sdax_hamilton_ir import check, dumps, loads

HEADER = """
    from __future__ import annotations
    from typing import Annotated
    import polars as pl
    from sdax_hamilton_dataframe import *

    class Given(TableSchema):
        zone: Int64 | None
        fare: Float64

    def given() -> Annotated[pl.DataFrame, Given]: ...
"""


def faults(module, name):
    with pytest.raises(GraphError) as caught:
        Driver(module).prepare(name)
    return caught.value.diagnostics


@pytest.mark.parametrize(
    ("field", "code", "last_line", "remedy"),
    [
        ("zone: Int64", "nullable-column", 7, "Int64 | None"),
        ("fare: Float32", "column-type", 8, "Float64"),
        ("fares: Float64", "missing-column", 6, "Did you mean 'fare'?"),
    ],
)
def test_a_misfit_points_at_the_parameter_and_both_schemas(
    module_from, field, code, last_line, remedy
):
    module = module_from(f"""{HEADER}
    class Wanted(TableSchema):
        {field}

    def use(given: Annotated[pl.DataFrame, Wanted]) -> int: ...
    """)
    [fault] = faults(module, "use")
    assert (fault.code, remedy in fault.remedy) == (code, True)
    assert [label.span.line for label in fault.labels] == [15, 13, 10, last_line]
    assert check(loads(dumps(Driver(module).graph))) == (fault,)


@pytest.mark.parametrize(
    ("lineage", "parameter", "problem"),
    [
        ("Given['fare']", "given: pl.DataFrame", None),
        ("Given['fare']", "between: int", None),
        ("Given['fare']", "supplied: Annotated[pl.DataFrame, Child]", None),
        ("Other['fare']", "untyped: pl.DataFrame", None),
        ("Given['far']", "given: pl.DataFrame", "that schema has no such column"),
        ("Other['fare']", "given: pl.DataFrame", "no table upstream has that column"),
    ],
)
def test_lineage_names_a_real_upstream_column(module_from, lineage, parameter, problem):
    module = module_from(f"""{HEADER}
    class Child(Given): ...

    class Other(TableSchema):
        fare: float

    class Made(TableSchema):
        paid: Annotated[float, TableField(lineage={lineage})]

    def between(given: pl.DataFrame) -> int: ...
    def made({parameter}) -> Annotated[pl.DataFrame, Made]: ...
    """)
    found = [(f.code, f.message.partition("but ")[2]) for f in check(Driver(module).graph)]
    assert found == ([("unknown-lineage", problem)] if problem else [])


def test_schemas_inherit_and_survive_json(module_of):
    class Base(TableSchema):
        """Docs."""

        a: int | None
        b: Annotated[float, TableField(name="B b", le=float("inf"))]

    class Whole(Base):
        a: Annotated[dt.date, TableField(isin={dt.date(2024, 1, 2), dt.date(2024, 1, 1)})]
        c: Annotated[dt.datetime, Timestamp("ms", "Europe/Paris")] | None

    def made() -> Annotated[pl.DataFrame, Whole]: ...

    schema = schema_of(Whole)
    assert [(c.name, c.spelling) for c in schema.columns] == [
        ("a", "Date"),
        ("B b", "Float64"),
        ("c", "Timestamp(ms, Europe/Paris) | None"),
    ]
    assert schema.doc == "Docs."
    assert loads(dumps(Driver(module_of(made)).graph))["made"].type.schema == schema


@pytest.mark.parametrize(
    ("annotation", "words"),
    [
        (complex, "complex is not a column type"),
        (int | str, "one type"),
        (Decimal, "needs its digits"),
        (Annotated[Decimal, Decimal128(50, 2)], "1 to 38 digits"),
        (Annotated[dt.datetime, Timestamp("us", "Mars/Base")], "Mars/Base"),
        (Annotated[int, TableField(ge="0")], "not a value of Int64"),
        (Annotated[int, TableField(ge=0.5)], "not a value of Int64"),
        (Annotated[Int8, TableField(isin=[300])], "not a value of Int8"),
        (Annotated[dt.datetime, TableField(ge=dt.datetime.now(dt.UTC))], "not a value of"),
        (Annotated[int, TableField(pattern="a")], "needs a String"),
        (Annotated[str, TableField(pattern="(")], "regular expression"),
        (list[Annotated[int, TableField(ge=0)]], "whole columns"),
        (Annotated[int, TableField(name="taken")], "same column name"),
        ("Undefined", "Undefined"),
    ],
)
def test_a_faulty_field_is_reported_when_the_driver_is_built(module_of, annotation, words):
    class Faulty(TableSchema):
        taken: int
        field: annotation

    def made() -> Annotated[pl.DataFrame, Faulty]: ...

    with pytest.raises(GraphError, match=words) as caught:
        Driver(module_of(made))
    assert {fault.code for fault in caught.value.diagnostics} == {"invalid-schema"}


class Wide(TableSchema):
    x: Annotated[Int32, TableField(ge=0)]
    y: str


class Narrow(TableSchema):
    x: Annotated[int, TableField(le=9)]


def test_a_schema_on_something_else_than_a_frame_is_refused(module_of):
    def made() -> Annotated[list, Wide]: ...

    assert [fault.code for fault in faults(module_of(made), "made")] == ["not-a-frame"]


def wide(x, cls=pl.DataFrame):
    return cls({"x": pl.Series([x], dtype=pl.Int32), "y": ["a"]})


def seen(frame):
    return frame.lazy().collect().to_dicts()


@pytest.fixture(params=[pl.DataFrame, pl.LazyFrame])
def cls(request):
    return request.param


@pytest.fixture
def chain(module_of, cls):
    def made(x: int) -> Annotated[cls, Wide]:
        return wide(x, cls)

    def narrow(made: Annotated[cls, Narrow]) -> list:
        return seen(made)

    def untyped(made: cls) -> list:
        return seen(made)

    return module_of(made, narrow, untyped)


def test_a_consumer_adds_its_own_constraints(chain):
    plan = Driver(chain).prepare(["narrow", "untyped"])
    assert plan.run(inputs={"x": 1}) == {"narrow": [{"x": 1}], "untyped": [{"x": 1, "y": "a"}]}
    with pytest.raises(SchemaError, match="argument 'made' of 'narrow'"):
        plan.run(inputs={"x": 10})
    with pytest.raises(SchemaError, match="result of 'made'"):
        plan.run(inputs={"x": -1})


def test_unchecked_results_are_still_projected(chain):
    plan = Driver(chain).prepare("narrow", check_outputs=False)
    assert plan.run(inputs={"x": -1}) == {"narrow": [{"x": -1}]}


@pytest.mark.parametrize("output", ["narrow", "untyped"])
@pytest.mark.parametrize("by", ["override", "config"])
def test_what_replaces_a_node_is_held_to_its_schema(chain, cls, output, by):
    def run(frame):
        if by == "config":
            return Driver(chain, config={"made": frame}).prepare(output).run()
        return Driver(chain).prepare(output, override_nodes="made").run(overrides={"made": frame})

    assert run(wide(1, cls))[output][0]["x"] == 1
    with pytest.raises(GraphError if cls is pl.DataFrame else SchemaError, match="fails ge=0"):
        run(wide(-1, cls))
    with pytest.raises(GraphError, match="'z': is not in the schema"):
        run(wide(1, cls).with_columns(z=0))


def test_an_input_is_checked_for_each_consumer_and_may_be_optional(module_of, cls):
    def first(rows: Annotated[cls, Narrow] | None = None) -> list | None:
        return None if rows is None else seen(rows)

    def second(rows: Annotated[cls | None, Wide] = None) -> list | None:
        return None if rows is None else seen(rows)

    plan = Driver(module_of(first, second)).prepare(["first", "second"])
    assert plan.run() == plan.run(inputs={"rows": None}) == {"first": None, "second": None}
    assert plan.run(inputs={"rows": wide(1, cls)})["first"] == [{"x": 1}]
    for x, words in ((-1, "fails ge=0"), (10, "fails le=9")):
        with pytest.raises(GraphError if cls is pl.DataFrame else SchemaError, match=words):
            plan.run(inputs={"rows": wide(x, cls)})


def test_tables_are_checked_in_fan_outs_groups_and_fields(module_of, cls):
    class Parts(TypedDict):
        part: Annotated[cls, Wide]

    def item(xs: list[int]) -> Parallelizable[Annotated[cls, Wide]]:
        yield from (wide(x, cls) for x in xs)

    def gathered(item: Collect[Annotated[cls, Narrow]]) -> list:
        return [seen(frame) for frame in item]

    @extract_fields()
    def parts(x: int) -> Parts:
        return {"part": wide(x, cls)}

    @inject(frames=group(a=source("part"), b=value(wide(5, cls))))
    def grouped(frames: dict[str, Annotated[cls, Narrow]]) -> dict:
        return {key: seen(frame) for key, frame in frames.items()}

    plan = Driver(module_of(item, gathered, parts, grouped)).prepare(["gathered", "grouped"])
    assert plan.run(inputs={"xs": [1, 2], "x": 3}) == {
        "gathered": [[{"x": 1}], [{"x": 2}]],
        "grouped": {"a": [{"x": 3}], "b": [{"x": 5}]},
    }
    for xs, x in (([1, -1], 3), ([1, 10], 3), ([1], -1), ([1], 10)):
        with pytest.raises(SchemaError):
            plan.run(inputs={"xs": xs, "x": x})


def test_user_code_passes_mypy(tmp_path):
    (tmp_path / "flow.py").write_text("""
from datetime import date, datetime
from decimal import Decimal
from typing import Annotated

import polars as pl
from sdax_hamilton_dataframe import (
    Any, Decimal128, Float64, Int64, Source, String, TableField, TableSchema, Timestamp,
    TimestampMicroUTC,
)

class Raw(TableSchema):
    zone: Int64 | None
    fare: Float64

class Rides(Raw):
    zone: Int64
    paid: Annotated[Float64, TableField(doc="Dollars.", ge=0, lineage=Raw["fare"])]
    tax: Annotated[Decimal, Decimal128(10, 2)] | None
    at: TimestampMicroUTC
    local: Annotated[datetime, Timestamp("ms", "America/New_York")]
    day: date
    legs: dict[String, list[Raw | None]]
    rest: Any

SHARED = TableField(lineage=[Raw["fare"], Raw["zone"]], isin={1, 2})

def rides(
    raw: Annotated[pl.DataFrame, Source("rides.parquet", projection_schema=Raw)],
) -> Annotated[pl.DataFrame, Rides]:
    return raw.drop_nulls()

def wrong(rides: Annotated[pl.DataFrame, Rides]) -> str:
    return rides
""")
    (tmp_path / "mypy.ini").write_text(
        "[mypy]\nstrict = True\n[mypy-numpy.*,pandas.*,pyarrow.*,narwhals.*,hamilton.*]\n"
        "follow_imports = skip\nfollow_imports_for_stubs = True\n"
    )
    command = [sys.executable, "-m", "mypy", "--no-error-summary", "flow.py"]
    [error] = subprocess.run(
        command, cwd=tmp_path, capture_output=True, text=True
    ).stdout.splitlines()
    assert 'got "DataFrame", expected "str"' in error


@pytest.mark.parametrize(("engine", "absent"), [("pandas", "polars"), ("polars", "pandas")])
def test_each_engine_works_without_the_other(engine, absent, tmp_path):
    script = f"""
import sys
sys.modules["{absent}"] = sys.modules["hamilton"] = None
import {engine}
from sdax_hamilton_dataframe import *

class One(TableSchema):
    x: int

write_parquet({engine}.DataFrame({{"x": [1]}}), "a.parquet", schema_of(One))
print(stored_schema("a.parquet"))
"""
    assert subprocess.check_output([sys.executable, "-c", script], cwd=tmp_path) == b"One\n"

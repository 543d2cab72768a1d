"""A portable function that calls another becomes one query, with no check in the middle."""

from typing import Annotated

import polars as pl
import pytest

from sdax_hamilton import Driver, GraphError
from sdax_hamilton_dataframe import (
    RowCheck,
    SchemaError,
    Source,
    Table,
    TableField,
    TableSchema,
    col,
    concat,
    portable,
)


class Loose(TableSchema):
    a: int | None


class Required(TableSchema):
    a: int


class Bounded(TableSchema):
    a: Annotated[int | None, TableField(ge=0)]


class Listed(TableSchema):
    a: Annotated[int | None, TableField(isin=[1, 2])]


class Unique(TableSchema):
    a: Annotated[int | None, TableField(unique=True)]


class Checked(Loose):
    positive = RowCheck(col("a") > 0)


class Text(TableSchema):
    a: str | None


STRICT = [Required, Bounded, Listed, Unique, Checked]
GOOD, BAD = pl.DataFrame({"a": [1, 2]}), pl.DataFrame({"a": [-1, -1, None]})


def taking(schema):
    @portable
    def inner(t: Annotated[Table, schema]) -> Table:
        return t.sort("a")

    return inner


def giving(schema):
    @portable
    def inner(t: Table) -> Annotated[Table, schema]:
        return t.sort("a")

    return inner


@pytest.fixture(params=["node", "direct call"])
def run(request, module_of):
    """Runs `body` as a portable function with these schemas."""

    def call(body, frame, takes=None, gives=None):
        @portable
        def outer(t: Annotated[Table, takes]) -> Annotated[Table, gives]:
            return body(t)

        if request.param == "node":
            return Driver(module_of(outer)).prepare("outer").run(inputs={"t": frame})["outer"]
        return outer(frame)

    return call


@pytest.mark.parametrize("takes", [Loose, None])
@pytest.mark.parametrize("schema", STRICT)
@pytest.mark.parametrize(("inner", "part"), [(taking, "argument 't'"), (giving, "result")])
def test_a_schema_that_nothing_would_check_is_refused(run, inner, part, schema, takes):
    with pytest.raises(GraphError) as caught:
        run(lambda t: inner(schema)(t.limit(9)), BAD, takes)
    [fault] = caught.value.diagnostics
    assert fault.code == "unchecked-call"
    assert f"the {part} of 'inner'" in fault.message and schema.__name__ in fault.message
    assert fault.labels[0].span.file.endswith("test_portable_calls.py")


@pytest.mark.parametrize("schema", STRICT)
def test_the_callers_argument_is_checked_for_the_functions_that_it_reaches(run, schema):
    def body(t):
        return giving(schema)(taking(schema)(t.with_columns(b=1).filter(col("a") < 2)))

    assert run(body, GOOD, takes=schema).rows() == [(1,)]
    with pytest.raises((GraphError, SchemaError), match=r"'t'.* does not fit"):
        run(body, BAD, takes=schema)


@pytest.mark.parametrize("schema", STRICT)
def test_an_argument_that_is_only_handed_on_is_checked_as_the_callee_asks(run, schema):
    assert run(taking(schema), GOOD.with_columns(b=0)).equals(GOOD)
    with pytest.raises((GraphError, SchemaError), match=r"'t'.* does not fit"):
        run(taking(schema), BAD)
    with pytest.raises(GraphError, match="argument 't' of 'inner'"):
        run(lambda t: concat([t, taking(schema)(t)]), BAD)


@pytest.mark.parametrize("stored", [True, False])
def test_a_source_or_a_node_that_is_only_handed_on_is_checked(module_of, tmp_path, stored):
    BAD.write_parquet(path := tmp_path / "bad.parquet")

    def t() -> Annotated[pl.DataFrame, Loose]:
        return BAD

    @portable
    def outer(t: Annotated[Table, Source(path) if stored else None]) -> Table:
        return taking(Bounded)(t)

    with pytest.raises(SchemaError, match="fails ge=0"):
        Driver(module_of(t, outer), engine="polars").prepare("outer").run()


@pytest.mark.parametrize("takes", [Loose, None])
@pytest.mark.parametrize("schema", STRICT[1:])
def test_a_result_that_is_handed_on_is_checked_as_the_callers(run, schema, takes):
    assert run(giving(schema), GOOD, takes, gives=schema).equals(GOOD)
    with pytest.raises(SchemaError, match="result of 'outer' does not fit"):
        run(giving(schema), BAD, takes, gives=schema)
    with pytest.raises(GraphError, match="result of 'inner'"):
        run(lambda t: giving(schema)(t).limit(0), BAD, takes, gives=schema)


@pytest.mark.parametrize(
    ("schema", "change"),
    [
        (Required, lambda t: t.select(col("a").null_if(1))),
        (Bounded, lambda t: t.with_columns(-col("a"))),
        (Checked, lambda t: t.with_columns(-col("a"))),
        (Checked, lambda t: t.select(-col("a"))),
        (Unique, lambda t: concat([t, t])),
    ],
)
def test_a_step_that_may_break_a_schema_undoes_its_proof(run, schema, change):
    with pytest.raises(GraphError, match="argument 't' of 'inner'"):
        run(lambda t: taking(schema)(change(t)), GOOD, takes=schema)


def test_what_the_steps_prove_needs_no_check(run):
    assert len(run(lambda t: taking(Required)(t.select(col("a").fill_null(0))), BAD, Loose)) == 3
    assert len(run(lambda t: taking(Unique)(t.group_by("a").len()), BAD, Loose)) == 2
    assert len(run(taking(Loose), BAD)) == 3


def test_a_column_of_another_type_is_refused(run):
    with pytest.raises(GraphError, match="'a' is Int64, not String"):
        run(taking(Text), GOOD, Loose)


def test_a_producers_schema_proves_a_call(module_of):
    def t() -> Annotated[pl.DataFrame, Bounded]:
        return GOOD

    @portable
    def outer(t: Table) -> Table:
        return taking(Bounded)(t.limit(9))

    assert Driver(module_of(t, outer)).prepare("outer").run()["outer"].equals(GOOD)


def test_each_of_several_tables_is_held_to_its_schema(run):
    @portable
    def both(t: Table) -> dict[str, Annotated[Table, Bounded]]:
        return {"same": t, "negated": t.select(-col("a"))}

    assert run(lambda t: both(t)["same"], GOOD, Bounded).equals(GOOD)
    with pytest.raises(GraphError, match="the table 'negated' of 'both'"):
        run(lambda t: both(t)["negated"], GOOD, Bounded)


@pytest.mark.parametrize("schema", [Required, Bounded, Listed, Unique])
def test_a_union_keeps_the_constraints_that_all_its_tables_share(schema):
    inner = taking(schema)

    @portable
    def alike(t: Annotated[Table, schema], u: Annotated[Table, schema]) -> Table:
        return inner(concat([t, u]))

    @portable
    def unlike(t: Annotated[Table, schema], u: Annotated[Table, Loose]) -> Table:
        return inner(concat([t, u]))

    with pytest.raises(GraphError, match="unchecked-call"):
        unlike(GOOD, BAD)
    if schema is Unique:
        with pytest.raises(GraphError, match="unchecked-call"):
            alike(GOOD, GOOD)
    else:
        assert alike(GOOD, GOOD)["a"].to_list() == [1, 1, 2, 2]

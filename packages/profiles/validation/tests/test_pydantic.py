import traceback

import pytest

pytest.importorskip("pydantic")

import pydantic
from hamilton.data_quality.base import DataValidationError
from hamilton.function_modifiers import check_output, source, subdag
from hamilton.htypes import Collect, Parallelizable
from hamilton.plugins import h_pydantic

from sdax_hamilton import Acquisition, Driver, GraphError, TypeCheckError, shutdown
from sdax_hamilton_ir import dumps, loads
from sdax_hamilton_validation import Finding


class Visit(pydantic.BaseModel):
    days: int = pydantic.Field(ge=1, alias="nights")


class User(pydantic.BaseModel):
    age: int
    visits: dict[str, list[Visit]] = pydantic.Field(default_factory=dict)


@h_pydantic.check_output(importance="fail")
def user(given: object) -> User:
    return given


def as_model(user: User) -> int:
    return user.age


def as_either(user: User | dict) -> str:
    return type(user).__name__


@pytest.mark.parametrize("given", [User(age=3), {"age": 3}])
def test_a_valid_result_is_handed_on_as_it_is(module_of, given):
    plan = Driver(module_of(user, as_either)).prepare(["user", "as_either"])
    assert plan.run(inputs={"given": given})["user"] is given


def test_a_consumer_that_asks_for_the_model_is_checked_on_its_edge(module_of):
    plan = Driver(module_of(user, as_model)).prepare("as_model", check_outputs=False)
    assert plan.run(inputs={"given": User(age=3)}) == {"as_model": 3}
    with pytest.raises(TypeCheckError, match="argument 'user' of 'as_model'"):
        plan.run(inputs={"given": {"age": 3}})


def test_a_consumer_that_asks_for_neither_is_refused(module_of):
    def wrong(user: int) -> int:
        return user

    with pytest.raises(GraphError, match=r"gives dict\[str, Any\] \| User|gives User \| dict"):
        Driver(module_of(user, wrong)).prepare("wrong")


def test_the_error_names_fields_checks_and_counts_and_holds_the_full_result(module_of):
    given = {"age": "41", "visits": {"secret": [{"nights": -77}, {"nights": 0}, {"nights": 1}]}}
    with pytest.raises(DataValidationError) as raised:
        Driver(module_of(user)).prepare("user", check_outputs=False).run(inputs={"given": given})
    [report] = raised.value.results.values()
    assert report.findings == (
        Finding("age", "int_type", 1),
        Finding("visits.*.*.nights", "greater_than_equal", 2),
    )
    assert "'visits.*.*.nights' failed greater_than_equal (2)" in str(raised.value)
    assert "secret" not in "".join([*traceback.format_exception(raised.value), repr(report)])
    assert report.diagnostics["error"].errors()[1]["input"] == -77


@pytest.mark.parametrize("returns", [dict, User])
def test_a_warning_is_logged_without_the_value_and_the_run_goes_on(module_of, caplog, returns):
    @check_output(model=User)
    def fields() -> returns:
        return {"age": "secret"}

    assert Driver(module_of(fields)).prepare("fields").run() == {"fields": {"age": "secret"}}
    assert "'age' failed int_type (1)" in caplog.text
    assert "secret" not in caplog.text


def test_neither_config_nor_an_override_gets_round_it(module_of):
    with pytest.raises(GraphError, match="bypass"):
        Driver(module_of(user), config={"user": User(age=1)})
    for name in ("user", "user_raw"):
        with pytest.raises(GraphError):
            Driver(module_of(user, as_model)).prepare("as_model", override_nodes=name)


def test_a_dict_passes_stacked_validations_and_a_subdags_input(module_of):
    @check_output(model=User, importance="fail")
    @h_pydantic.check_output(importance="fail")
    async def admin() -> User:
        return {"age": 3}

    @subdag(as_either, inputs={"user": source("admin")})
    def kind(as_either: str) -> str:
        return as_either

    assert Driver(module_of(admin, kind)).prepare("kind").run() == {"kind": "dict"}


def test_each_item_of_a_fan_out_is_validated(module_of):
    @h_pydantic.check_output(importance="fail")
    def each(ages: list) -> Parallelizable[User]:
        yield from ({"age": age} for age in ages)

    def count(each: Collect[dict]) -> int:
        return len(each)

    plan = Driver(module_of(each, count)).prepare("count")
    assert plan.run(inputs={"ages": [1, 2]}) == {"count": 2}
    with pytest.raises(DataValidationError):
        plan.run(inputs={"ages": [1, "2"]})


def test_a_resource_that_fails_validation_is_released(module_of):
    released = []

    @shutdown(of=user)
    def forget(user: Acquisition[User]) -> None:
        released.append(user.raw_value)

    with pytest.raises(DataValidationError):
        Driver(module_of(user, forget, as_model)).prepare("as_model").run(inputs={"given": {}})
    assert released == [{}]


def test_the_graph_survives_json(module_of):
    graph = Driver(module_of(user, as_model)).graph
    assert loads(dumps(graph)) == graph

import types

import pytest

from sdax_hamilton import Driver, GraphError


def codes(caught):
    return sorted(diagnostic.code for diagnostic in caught.value.diagnostics)


@pytest.fixture
def driver(module_of):
    def base(width: int, scale: float = 2) -> float:
        return width * scale

    def area(base: float, height: int) -> float:
        return base * height

    def unused(area: str) -> str:
        return area

    return Driver(module_of(base, area, unused))


def test_only_the_selected_nodes_are_checked(driver):
    plan = driver.prepare(["area"])
    assert (plan.outputs, plan.required_inputs) == (("area",), {"width", "height"})
    with pytest.raises(GraphError) as caught:
        driver.prepare(["unused", "aera"], override_nodes=["bass"])
    assert codes(caught) == ["edge-mismatch", "unknown-output", "unknown-override"]
    assert isinstance(caught.value, TypeError) and isinstance(caught.value, ValueError)


def test_every_faulty_input_is_reported_at_once_without_its_value(driver):
    with pytest.raises(GraphError) as caught:
        driver.prepare("area").run(inputs={"widht": 1, "height": "secret"})
    assert codes(caught) == ["input-mismatch", "missing-input", "unknown-input"]
    assert "Did you mean 'width'?" in str(caught.value)
    assert "secret" not in str(caught.value)


def test_an_input_with_a_default_is_optional_unless_it_is_promised(driver):
    plan = driver.prepare("base")
    assert plan.run(inputs=types.MappingProxyType({"width": 3})) == {"base": 6}
    assert plan.run(inputs={"width": 3, "scale": 1}) == {"base": 3}
    with pytest.raises(GraphError, match="'scale' is missing"):
        driver.prepare("base", optional_inputs=["scale"]).run(inputs={"width": 3})


def test_an_override_cuts_off_what_is_upstream_and_is_checked(driver):
    plan = driver.prepare("area", override_nodes=["base"])
    assert (plan.required_inputs, plan.override_nodes) == ({"height"}, {"base"})
    assert plan.run(inputs={"height": 2}, overrides={"base": 1.5}) == {"area": 3}
    with pytest.raises(GraphError, match="override 'base' has the wrong type"):
        plan.run(inputs={"height": 2}, overrides={"base": "1.5"})
    with pytest.raises(GraphError, match="override 'base' is missing"):
        plan.run(inputs={"height": 2})


def test_inputs_and_config_can_be_outputs_and_no_outputs_is_fine(module_of):
    def total(a: int, b: int) -> int:
        return a + b

    driver = Driver(module_of(total), config={"b": 2})
    assert driver.prepare([total, "a", "b"]).run(inputs={"a": 1}) == {"total": 3, "a": 1, "b": 2}
    assert driver.prepare([]).run() == {}

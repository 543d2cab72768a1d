import sys

from hamilton.data_quality.base import DataValidationError
from hamilton.function_modifiers import check_output
from pydantic import BaseModel, PositiveInt

from sdax_hamilton import Driver


class Order(BaseModel):
    count: PositiveInt


@check_output(model=Order, importance="fail")
def order(count: int) -> dict:
    return {"count": count}


plan = Driver(sys.modules[__name__]).prepare(["order"])
assert plan.run(inputs={"count": 1})["order"]["count"] == 1
try:
    plan.run(inputs={"count": -7})
except DataValidationError as error:
    assert "-7" not in str(error)  # Without the profile, Hamilton shows the value.
else:
    sys.exit("A bad order was accepted.")

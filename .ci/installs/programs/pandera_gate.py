import sys

import pandas as pd
import pandera.pandas as pa
from hamilton.data_quality.base import DataValidationError
from hamilton.function_modifiers import check_output

from sdax_hamilton import Driver


@check_output(
    schema=pa.DataFrameSchema({"count": pa.Column(int, pa.Check.gt(0))}), importance="fail"
)
def order(count: int) -> pd.DataFrame:
    return pd.DataFrame({"count": [count]})


plan = Driver(sys.modules[__name__]).prepare(["order"])
assert plan.run(inputs={"count": 1})["order"]["count"].tolist() == [1]
try:
    plan.run(inputs={"count": -7})
except DataValidationError as error:
    assert "-7" not in str(error)  # Without the profile, Hamilton shows the value.
else:
    sys.exit("A bad order was accepted.")

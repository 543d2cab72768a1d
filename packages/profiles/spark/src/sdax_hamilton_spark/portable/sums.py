"""A sum of Int64 that fails only if its total overflows, at nearly the cost of Spark's own."""

from pyspark.sql import Column
from pyspark.sql import functions as F

from sdax_hamilton_dataframe.lowering import FAILURE

_BITS = 21


def exact_sum(column: str) -> Column:
    """Each of a value's three digits is summed apart, which can't overflow in under 2**41 rows.

    A value skips the sums of its leading zeros. Only SQL can say that, and `column` is a name
    that the lowering made up. Types are spelled out, since each implicit cast slows the analysis.
    """
    base = f"{2**_BITS}L"

    def upper(digit: str, unit: int) -> str:
        is_needed = f"{column} >= {unit}L or {column} <= -{unit}L"
        return f"coalesce(sum({digit}) filter (where {is_needed}), 0L)"

    low = f"sum({column} % {base})"
    middle = upper(f"{column} div {base} % {base}", 2**_BITS)
    high = upper(f"{column} div {4**_BITS}L", 4**_BITS)
    # With the carry, what is left of `low` is not negative, and so the total fits if this does.
    carried = f"try_add(try_multiply({high}, {base}), {middle} + shiftright({low}, {_BITS}))"
    total = f"try_multiply({carried}, {base}) + ({low} & {2**_BITS - 1}L)"
    failure = f"cast(raise_error('{FAILURE}sum overflowed Int64.') as bigint)"
    return F.expr(f"case when {low} is not null then coalesce({total}, {failure}) end")

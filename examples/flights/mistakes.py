"""Two mistakes that the real nulls in the data would otherwise hide."""

from typing import Annotated

import polars as pl
from schemas import Arrivals, Flights

from sdax_hamilton_dataframe import Source

Read = Annotated[pl.DataFrame, Source(path_from="flights_path", projection_schema=Flights)]


def from_jfk(flights: Read) -> Annotated[pl.DataFrame, Flights]:
    return flights.filter(origin="JFK")


def share_late(from_jfk: Annotated[pl.DataFrame, Arrivals]) -> float:
    """Caught before the run: this would count cancelled flights as on time."""
    return len(from_jfk.filter(pl.col("arr_delay") >= 15)) / len(from_jfk)


def arrivals(flights: Read) -> Annotated[pl.DataFrame, Arrivals]:
    """Caught during the run: a diverted flight departs, but has no arrival."""
    return flights.drop_nulls("dep_delay").select("carrier", "arr_delay")

"""The same ranking, written once for pandas, Polars and Spark."""

from typing import Annotated

from schemas import Airlines, Arrivals, Flights, Punctuality

from sdax_hamilton_dataframe import Source, Table, col, portable, row_count


@portable
def arrivals(
    flights: Annotated[Table, Source(path_from="flights_path", projection_schema=Flights)],
) -> Annotated[Table, Arrivals]:
    return flights.filter(col("arr_delay").is_not_null()).select("carrier", "arr_delay")


@portable
def punctuality(
    arrivals: Annotated[Table, Arrivals],
    airlines: Annotated[Table, Source(path_from="airlines_path", projection_schema=Airlines)],
) -> Annotated[Table, Punctuality]:
    share_on_time = (col("arr_delay") < 15).sum() / row_count()
    return (
        arrivals.join(airlines, on="carrier")
        .rename({"name": "airline"})
        .group_by("airline")
        .agg(flights=row_count(), on_time=share_on_time.fill_null(0.0))
        .sort("on_time", descending=True)
    )

"""The tables of the pipeline."""

from typing import Annotated

from sdax_hamilton_dataframe import Float64, Int64, String, TableField, TableSchema


class Flights(TableSchema):
    """Every flight that was due to leave New York City in 2013."""

    carrier: Annotated[String, TableField(pattern="[A-Z0-9]{2}")]
    origin: Annotated[String, TableField(isin=["EWR", "JFK", "LGA"])]
    dep_delay: Annotated[Int64 | None, TableField(doc="Minutes. Null if it was cancelled.")]
    arr_delay: Annotated[Int64 | None, TableField(doc="Minutes. Null if cancelled or diverted.")]


class Airlines(TableSchema):
    carrier: Annotated[String, TableField(unique=True)]
    name: String


class Arrivals(TableSchema):
    """The flights that reached their destination."""

    carrier: String
    arr_delay: Annotated[Int64, TableField(lineage=Flights["arr_delay"])]


class Punctuality(TableSchema):
    """How punctual each airline was in 2013, best first."""

    airline: Annotated[String, TableField(lineage=Airlines["name"], unique=True)]
    flights: Annotated[Int64, TableField(doc="How many arrived.", gt=0)]
    on_time: Annotated[
        Float64,
        TableField(
            doc="The share that arrived under 15 minutes late.",
            lineage=Arrivals["arr_delay"],
            ge=0,
            le=1,
        ),
    ]

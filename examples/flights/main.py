"""Runs the pipeline, and then each of the mistakes."""

import tempfile
from pathlib import Path

import dataset
import mistakes
import nodes

from sdax_hamilton import Driver, GraphError
from sdax_hamilton_dataframe import SchemaError, stored_schema


def rank(flights: Path, report: Path) -> None:
    plan = Driver(nodes).prepare(["punctuality", "report"])
    inputs = {"flights_path": flights, "airlines": dataset.airlines(), "report_path": report}
    for airline, count, on_time in plan.run(inputs=inputs)["punctuality"].head(3).rows():
        print(f"{on_time:.0%} of {count:,} flights on time: {airline}")
    print(f"Saved: {stored_schema(report).doc}")


def show_mistakes(flights: Path) -> None:
    driver = Driver(mistakes)
    try:
        driver.prepare("share_late")
    except GraphError as error:
        print(f"\nBefore the run:\n{error}")
    try:
        driver.prepare("arrivals").run(inputs={"flights_path": flights})
    except SchemaError as error:
        print(f"\nDuring the run:\n{error}")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        flights = Path(folder, "flights.parquet")
        dataset.save_flights(flights)
        rank(flights, Path(folder, "punctuality.parquet"))
        show_mistakes(flights)

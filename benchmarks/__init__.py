"""Timings beside peers. Each module in `suites` has a `measure()` that yields `Result`s."""

"""Table schemas, sources and portable nodes for pandas, Polars and Arrow."""

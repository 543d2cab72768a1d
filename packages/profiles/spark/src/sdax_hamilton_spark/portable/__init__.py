"""Portable nodes on Spark: the shared lowering, with what Spark does differently."""

"""Runs portable nodes over Arrow tables on DuckDB."""

from .compiler import DuckDBCompiler

__all__ = ["DuckDBCompiler"]

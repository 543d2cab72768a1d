"""Pydantic and Pandera validation. A graph that uses either library loads its profile."""

from .findings import Finding, Report

__all__ = ["Finding", "Report"]

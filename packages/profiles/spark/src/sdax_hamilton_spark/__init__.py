"""Spark plans, schemas and cancellable jobs. The profile loads when a graph uses Spark."""

from .java import JavaError, require_java

__all__ = ["JavaError", "require_java"]

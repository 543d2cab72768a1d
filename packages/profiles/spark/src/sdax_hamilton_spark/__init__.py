"""Spark plans, schemas and cancellable jobs for sdax-hamilton."""

"""Hypothesis strategies for whole queries and their data."""

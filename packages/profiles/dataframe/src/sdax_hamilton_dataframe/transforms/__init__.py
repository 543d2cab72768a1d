"""Portable nodes: how they are written and traced, and what becomes of them in a graph."""

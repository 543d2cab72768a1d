"""Whole graphs for Hypothesis to draw, and the functions that their nodes call."""

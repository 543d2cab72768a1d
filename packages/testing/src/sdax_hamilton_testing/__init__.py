"""Strategies, fault sweeps and conformance suites for sdax-hamilton."""

"""Pydantic and Pandera gates for sdax-hamilton."""

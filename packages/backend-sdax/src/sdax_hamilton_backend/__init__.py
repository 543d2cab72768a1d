"""Compiles a plan to Python code, and runs that on SDAX."""

from .prepared import PreparedPlan
from .running.failures import NodeError, failures
from .running.observing import Event, Observer

__all__ = ["Event", "NodeError", "Observer", "PreparedPlan", "failures"]

"""A compiler for Apache Hamilton dataflows."""

from sdax_hamilton_backend import Event, NodeError, Observer, PreparedPlan, failures
from sdax_hamilton_frontend import execution, resource, shutdown
from sdax_hamilton_ir import Acquisition, GraphError, TypeCheckError

from .driver import Driver

__all__ = [
    "Acquisition",
    "Driver",
    "Event",
    "GraphError",
    "NodeError",
    "Observer",
    "PreparedPlan",
    "TypeCheckError",
    "execution",
    "failures",
    "resource",
    "shutdown",
]

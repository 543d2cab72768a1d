"""A typed IR for dataflows: its terms, its checks, its diagnostics and its JSON."""

from . import tables, types
from .acquisition import Acquisition
from .activation import Profiles
from .checks.ownership import check_escapes, runs_on_thread
from .checks.replacements import check_replacements
from .checks.supplied import check_supplied
from .diagnostics import Diagnostic, Label, Span, diagnostic, suggestion
from .errors import FormatError, GraphError, TypeCheckError, raise_if_any
from .graph import (
    Argument,
    Binding,
    Collect,
    Function,
    Graph,
    Group,
    Inactive,
    Mode,
    Node,
    Ownership,
    Ref,
    Shutdown,
    Tag,
    Value,
)
from .jobs import Job, RunJob
from .liveness import MISSING, live, qualified_name
from .operations import (
    Call,
    Constant,
    FanOut,
    Gate,
    Load,
    Operation,
    Projection,
    Save,
    Transform,
    Validation,
)
from .plan import Demand, Input, Plan
from .plugins import PROFILES, Allowlist, Plugin, installed_plugins, read_allowlist
from .policy import DEFAULT_CONCURRENCY, NO_POLICY, Policy
from .profiles import Layer, Leaf, Options, Peel, Profile
from .rendering import printable, render
from .selection import check, select
from .serialization import IR_VERSION, dumps, fingerprint, loads
from .source import Source
from .walks import dependency_order, fan_out_scopes, lenders, near_resources, typed_leaves

__all__ = [
    "DEFAULT_CONCURRENCY",
    "IR_VERSION",
    "MISSING",
    "NO_POLICY",
    "PROFILES",
    "Acquisition",
    "Allowlist",
    "Argument",
    "Binding",
    "Call",
    "Collect",
    "Constant",
    "Demand",
    "Diagnostic",
    "FanOut",
    "FormatError",
    "Function",
    "Gate",
    "Graph",
    "GraphError",
    "Group",
    "Inactive",
    "Input",
    "Job",
    "Label",
    "Layer",
    "Leaf",
    "Load",
    "Mode",
    "Node",
    "Operation",
    "Options",
    "Ownership",
    "Peel",
    "Plan",
    "Plugin",
    "Policy",
    "Profile",
    "Profiles",
    "Projection",
    "Ref",
    "RunJob",
    "Save",
    "Shutdown",
    "Source",
    "Span",
    "Tag",
    "Transform",
    "TypeCheckError",
    "Validation",
    "Value",
    "check",
    "check_escapes",
    "check_replacements",
    "check_supplied",
    "dependency_order",
    "diagnostic",
    "dumps",
    "fan_out_scopes",
    "fingerprint",
    "installed_plugins",
    "lenders",
    "live",
    "loads",
    "near_resources",
    "printable",
    "qualified_name",
    "raise_if_any",
    "read_allowlist",
    "render",
    "runs_on_thread",
    "select",
    "suggestion",
    "tables",
    "typed_leaves",
    "types",
]

"""Queries, pictures and diffs. They need only the IR, so they work on saved JSON."""

from .changes import Change
from .diffs import diff
from .dot import to_dot
from .images import GraphvizError, notebook_view, to_image
from .lineage import ColumnRef, column_lineage, downstream_columns, upstream_columns
from .mermaid import to_mermaid
from .queries import downstream, inputs, outputs, upstream

__all__ = [
    "Change",
    "ColumnRef",
    "GraphvizError",
    "column_lineage",
    "diff",
    "downstream",
    "downstream_columns",
    "inputs",
    "notebook_view",
    "outputs",
    "to_dot",
    "to_image",
    "to_mermaid",
    "upstream",
    "upstream_columns",
]

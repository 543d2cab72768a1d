"""Says which columns keep a table from flowing along an edge."""

from collections.abc import Iterator

from ..diagnostics import Diagnostic, diagnostic, suggestion
from ..graph import Binding, Node
from ..tables import Misfit, Schema, misfits
from ..types import Type, tables_in


def column_faults(
    producer: Node, wanted: Type, node: Node, binding: Binding
) -> Iterator[Diagnostic]:
    """One fault for each column that does not fit, where the tables on both ends pair up."""
    offered, asked = list(tables_in(producer.type)), list(tables_in(wanted))
    if len(offered) != len(asked):
        return
    for given, table in zip(offered, asked, strict=True):
        if given.schema and table.schema:
            for misfit in misfits(given.schema, table.schema):
                code, problem, remedy = _explain(misfit, given.schema)
                found, column = misfit.given, misfit.wanted
                yield diagnostic(
                    code,
                    f"{node.name!r} needs the column {column.name!r} of {binding.parameter!r} "
                    f"as {column.spelling}, but {producer.name!r} {problem}",
                    (binding.span or node.span, f"needs {table.schema}"),
                    (column.span, f"needs {column.spelling}"),
                    (producer.type_span or producer.span, f"gives {given.schema}"),
                    (found.span, f"gives {found.spelling}")
                    if found
                    else (given.schema.span, f"has no {column.name!r}"),
                    remedy=remedy,
                )


def _explain(misfit: Misfit, given: Schema) -> tuple[str, str, str]:
    if misfit.given is None:
        remedy = suggestion(misfit.wanted.name, given.by_name, f"Add it to {given}, or drop it.")
        return "missing-column", "gives no such column", remedy
    if misfit.reason == "nullable":
        remedy = f"Declare it as {misfit.wanted.type} | None, or drop or fill the nulls upstream."
        return "nullable-column", "may give nulls in it", remedy
    remedy = f"Declare it as {misfit.given.spelling}, or cast it upstream. Casts here lose nothing."
    return "column-type", f"gives {misfit.given.spelling}", remedy

"""The commands that read the IR, a file's schema or the installed plugins, and run no node."""

import json
from collections.abc import Sequence
from pathlib import Path

import attrs

from sdax_hamilton_ir import (
    PROFILES,
    dumps,
    installed_plugins,
    tooling,
)
from sdax_hamilton_ir.transforms import COMPILERS

from .dataflows import Dataflow, allowlist_of
from .errors import Failure, Misuse
from .frames import dataframe_profile
from .terminal import is_terminal, say, say_table, write

_PLUGIN_GROUPS = {PROFILES: "profile", COMPILERS: "compiler"}


def graph(dataflow: Dataflow, outputs: Sequence[str], format: str) -> None:
    if format == "png" and is_terminal():
        raise Misuse("a terminal can't show a PNG. Add: > graph.png")
    document = dataflow.document(outputs)
    if format in ("mermaid", "dot"):
        write(tooling.to_dot(document) if format == "dot" else tooling.to_mermaid(document))
        return
    try:
        write(tooling.to_image(document, "png" if format == "png" else "svg"))
    except tooling.GraphvizError as error:
        raise Failure(error) from None


def plan(
    dataflow: Dataflow, outputs: Sequence[str], overrides: Sequence[str], explain: bool
) -> None:
    if not explain:
        write(f"{dumps(dataflow.document(outputs, overrides))}\n")
    elif outputs:
        text = dataflow.driver().prepare(outputs, override_nodes=overrides).explain()
        say(text, {r"^ *#.*": "cyan", r"^(async )?def \w+": "bold"})
    else:
        raise Misuse("--explain needs --output")


def lineage(
    dataflow: Dataflow, name: str | None, column: str | None, downstream: bool, as_json: bool
) -> None:
    if name is None and (column or downstream):
        raise Misuse("--column and --downstream need --node")
    document = dataflow.document()
    if name is not None and column is None:
        names = (tooling.downstream if downstream else tooling.upstream)(document, name)
        write(f"{json.dumps(names)}\n") if as_json else say("\n".join(names) or "Nothing.")
        return
    parents = tooling.column_lineage(document)
    if name is not None and column is not None:
        walk = tooling.downstream_columns if downstream else tooling.upstream_columns
        reached, start = walk(document, name, column), tooling.ColumnRef(name, column)
        parents = {each: parents[each] for each in (reached if downstream else (*reached, start))}
    if as_json:
        rows = [{**attrs.asdict(c), "from": list(map(attrs.asdict, p))} for c, p in parents.items()]
        write(f"{json.dumps(rows)}\n")
    else:
        lines = [f"{c} <- {', '.join(map(str, p))}" if p else str(c) for c, p in parents.items()]
        say("\n".join(lines) or "No columns.", {" <- ": "dim"})


def table(path: str, as_json: bool) -> None:
    try:
        schema = dataframe_profile().stored_schema(Path(path).expanduser())
    except (OSError, ValueError) as error:
        raise Misuse(f"{path} can't be read: {error}") from None
    columns = [
        {
            "name": column.name,
            "type": str(column.type),
            "nullable": column.nullable,
            "constraints": list(map(str, column.constraints)),
            "lineage": list(map(str, column.lineage)),
            "doc": column.doc,
        }
        for column in schema.columns
    ]
    if as_json:
        write(f"{json.dumps({'name': schema.name, 'doc': schema.doc, 'columns': columns})}\n")
        return
    if heading := "\n".join(filter(None, [schema.name, schema.doc])):
        say(f"{heading}\n", {r"\A.*": "bold"})
    cells = {
        "column": [column.name for column in schema.columns],
        "type": [column.spelling for column in schema.columns],
        "constraints": [", ".join(map(str, column.constraints)) for column in schema.columns],
        "from": [", ".join(map(str, column.lineage)) for column in schema.columns],
        "doc": [" ".join(column.doc.split()) for column in schema.columns],
    }
    filled = {header: texts for header, texts in cells.items() if any(texts)}
    say_table(list(filled), list(map(list, zip(*filled.values(), strict=True))))


def plugins(allowed: Sequence[str], as_json: bool) -> None:
    allowlist = allowlist_of(allowed)
    found = [
        {
            "kind": kind,
            "name": plugin.name,
            "distribution": plugin.distribution,
            "version": plugin.version,
            "allowed": plugin.is_allowed(allowlist),
        }
        for group, kind in _PLUGIN_GROUPS.items()
        for plugin in installed_plugins(group)
    ]
    if as_json:
        write(f"{json.dumps(found)}\n")
    elif found:
        words: dict[object, str] = {True: "yes", False: "no"}
        say_table(list(found[0]), [[words.get(x, str(x)) for x in row.values()] for row in found])
    else:
        say("No plugins are installed.")

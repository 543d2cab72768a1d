"""Graphs and plans as versioned JSON. Loading imports nothing and runs nothing."""

import hashlib
import json
from typing import Any

from .errors import FormatError
from .graph import Graph
from .plan import Plan

IR_VERSION = 1
MAX_BYTES = 64 * 2**20
MAX_DEPTH = 128

_DOCUMENTS: dict[str, type[Graph] | type[Plan]] = {"graph": Graph, "plan": Plan}


def dumps(document: Graph | Plan) -> str:
    """JSON that is the same for the same source, in any process and any folder."""
    from .conversion import to_data  # cattrs is slow to import, and most programs save nothing.

    key = "plan" if isinstance(document, Plan) else "graph"
    data = {"ir_version": IR_VERSION, key: to_data(document)}
    _check_depth(data)
    return json.dumps(data, sort_keys=True, separators=(",", ":"), allow_nan=False)


def fingerprint(document: Graph | Plan) -> str:
    """The SHA-256 of `dumps(document)`, in hex."""
    return hashlib.sha256(dumps(document).encode()).hexdigest()


def loads(text: str | bytes) -> Graph | Plan:
    """Read what `dumps` wrote. It can be inspected, but has no functions to run.

    Raises `FormatError` for anything else, and for JSON over 64 MiB or 128 levels deep.
    """
    if len(text) > MAX_BYTES or len(raw := _as_bytes(text)) > MAX_BYTES:
        raise FormatError(f"The JSON is over the limit of {MAX_BYTES // 2**20} MiB.")
    try:
        data = json.loads(raw)
    except RecursionError:
        raise _too_deep() from None
    except ValueError as error:
        raise FormatError(f"This is not valid JSON: {error}") from None
    _check_depth(data)
    if not isinstance(data, dict) or "ir_version" not in data:
        raise FormatError("This JSON is not a saved graph or plan: it has no ir_version.")
    version = data.pop("ir_version")
    if type(version) is not int or version != IR_VERSION:
        raise FormatError(
            f"This JSON has ir_version {version!r:.20}, and this release reads {IR_VERSION}. "
            "If a newer release wrote it, upgrade sdax-hamilton-ir."
        )
    if len(data) != 1 or (key := next(iter(data))) not in _DOCUMENTS:
        raise FormatError("Beside ir_version, the JSON must hold one of 'graph' and 'plan'.")
    from .conversion import from_data

    document: Graph | Plan = from_data(data[key], _DOCUMENTS[key], key)
    graph = document.graph if isinstance(document, Plan) else document
    if len(graph.by_name) != len(graph.nodes):
        raise FormatError(f"The saved {key} is malformed: two nodes have the same name.")
    return document


def _as_bytes(text: str | bytes) -> bytes:
    return text.encode(errors="surrogatepass") if isinstance(text, str) else text


def _too_deep() -> FormatError:
    return FormatError(f"The JSON is nested deeper than the limit of {MAX_DEPTH} levels.")


def _check_depth(data: object) -> None:
    containers = (dict, list, tuple)
    level: list[Any] = [data] if isinstance(data, containers) else []
    for _ in range(MAX_DEPTH):
        level = [
            child
            for parent in level
            for child in (parent.values() if type(parent) is dict else parent)
            if type(child) in containers
        ]
    if level:
        raise _too_deep()

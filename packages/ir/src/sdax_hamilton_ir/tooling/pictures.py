"""What a picture shows, whatever its format."""

import enum
from collections.abc import Iterator, Mapping

from attrs import frozen

from ..graph import Collect, Node, Value
from ..operations import FanOut, Gate, Load, Save, Transform, Validation
from ..plan import Plan
from ..policy import Policy
from ..rendering import printable
from ..types import Type, tables_in
from ..walks import fan_out_scopes
from .columns import columns_of
from .queries import Document, graph_of, inputs, running_nodes

MOST_COLUMNS = 24
MOST_CHARACTERS = 60

INK, FAINT_INK, LINE = "#1f2937", "#5b6472", "#8a94a3"


class Look(enum.Enum):
    """The colours of a kind of box: its fill and its outline."""

    NODE = "#eef4ff", "#5b7fc7"
    SUPPLIED = "#ffffff", "#7b8594"
    RESOURCE = "#fff3df", "#d08a1d"
    FAN_OUT = "#f4eeff", "#8b66cf"
    TABLE = "#e9f8f0", "#3d9a6d"


@frozen
class Box:
    """`columns` are pairs of a name and a type. `fan_out` is the one for whose items it runs."""

    name: str
    look: Look
    type: str = ""
    notes: tuple[str, ...] = ()
    columns: tuple[tuple[str, str], ...] = ()
    tooltip: tuple[str, ...] = ()
    is_output: bool = False
    fan_out: str | None = None


@frozen
class Arrow:
    """Joins two boxes, by their positions."""

    tail: int
    head: int
    collects: bool = False


@frozen
class Picture:
    boxes: tuple[Box, ...]
    arrows: tuple[Arrow, ...]

    def groups(self) -> Iterator[tuple[str | None, list[tuple[int, Box]]]]:
        """The boxes and their positions, under the caption of the frame around them, if any."""
        grouped: dict[str | None, list[tuple[int, Box]]] = {}
        for position, box in enumerate(self.boxes):
            grouped.setdefault(box.fan_out, []).append((position, box))
        for fan_out, members in grouped.items():
            yield None if fan_out is None else f"for each item of {fan_out}", members


def one_line(text: str) -> str:
    """`text` as a box can hold it. It loses its middle, since similar names differ at the ends."""
    half = MOST_CHARACTERS // 2
    return printable(text if len(text) <= MOST_CHARACTERS else f"{text[:half]}…{text[1 - half :]}")


def picture(document: Document) -> Picture:
    nodes = running_nodes(document)
    wanted = dict.fromkeys(document.outputs if isinstance(document, Plan) else ())
    scopes = fan_out_scopes(nodes.values())
    supplied = dict(_supplied(document))
    boxes: dict[str, Box] = {}
    edges: dict[tuple[str, str], bool] = {}

    def add_supplied(name: str) -> None:
        role, types = supplied.get(name, ("input", []))
        shown = " & ".join(dict.fromkeys(map(str, types)))
        columns = _columns(*types)
        boxes[name] = Box(name, Look.SUPPLIED, shown, (role,), columns, (), name in wanted)

    unshown = {name: node for name, node in nodes.items() if node.internal}
    for node in (node for node in nodes.values() if not node.internal):
        parts = _with_internals(node, unshown)
        for source, collects in (edge for part in parts for edge in _sources(part)):
            if source not in nodes and source not in boxes:
                add_supplied(source)
            if source not in nodes or not nodes[source].internal:
                edges[source, node.name] = collects or edges.get((source, node.name), False)
        around = [name for name in scopes.get(node.name, ())[-2:] if name != node.name]
        boxes[node.name] = _box(parts, node.name in wanted, around[-1] if around else None)
    for name in wanted:
        if name not in boxes and name not in nodes:
            add_supplied(name)
    position = {name: index for index, name in enumerate(boxes)}
    arrows = (Arrow(position[a], position[b], collects) for (a, b), collects in edges.items())
    return Picture(tuple(boxes.values()), tuple(arrows))


def _supplied(document: Document) -> Iterator[tuple[str, tuple[str, list[Type]]]]:
    for given in inputs(document):
        role = "input" if given.required else "optional input"
        yield given.name, (role, [demand.type for demand in given.demands])
    for given in document.overrides if isinstance(document, Plan) else ():
        yield given.name, ("override", [demand.type for demand in given.demands[:1]])
    for name, value in graph_of(document).config.items():
        yield name, ("config", [value.type])


def _with_internals(node: Node, unshown: dict[str, Node]) -> list[Node]:
    """A node and the steps of its validation, which share its box."""
    parts = [node]
    for part in parts:
        parts += [unshown.pop(name) for name in part.dependencies if name in unshown]
    return parts


def _sources(node: Node) -> Iterator[tuple[str, bool]]:
    leaves = (leaf for binding in node.bindings for leaf in binding.leaves())
    return ((x.name, isinstance(x, Collect)) for x in leaves if not isinstance(x, Value))


def _box(parts: list[Node], is_output: bool, fan_out: str | None) -> Box:
    node, columns = parts[0], _columns(parts[0].type)
    if any(part.ownership for part in parts):
        look = Look.RESOURCE
    elif any(isinstance(part.operation, FanOut) for part in parts):
        look = Look.FAN_OUT
    else:
        look = Look.TABLE if any(tables_in(node.type)) else Look.NODE
    notes = tuple(dict.fromkeys(note for part in parts for note in _notes(part) if note))
    doc = next((part.doc for part in parts if part.doc), "")
    tooltip = (f"{node.name}: {node.type}", *doc.splitlines(), *_tags(node.tags))
    return Box(node.name, look, str(node.type), notes, columns, tooltip, is_output, fan_out)


def _notes(node: Node) -> Iterator[str]:
    if node.ownership:
        yield "resource"
    match node.operation:
        case FanOut():
            yield "fan-out"
        case Load(adapter):
            yield f"loads with {adapter.rpartition('.')[2]}"
        case Save(adapter):
            yield f"saves with {adapter.rpartition('.')[2]}"
        case Transform(engine=engine, fused=fused):
            yield f"portable, on {engine}" if engine else "portable"
            yield f"fused with {', '.join(fused)}" if fused else ""
        case Gate() | Validation():
            yield "validated"
    yield ", ".join(_terms(node.policy))


def _terms(policy: Policy) -> Iterator[str]:
    if policy.timeout:
        yield f"timeout {policy.timeout:g} s"
    if policy.retries:
        yield "1 retry" if policy.retries == 1 else f"{policy.retries} retries"
    if policy.thread:
        yield "on a thread" if policy.thread is True else f"on the thread {policy.thread}"
    if policy.concurrency:
        yield f"{policy.concurrency} at a time"


def _tags(tags: Mapping[str, object]) -> Iterator[str]:
    return (f"{key} = {value}" for key, value in sorted(tags.items()))


def _columns(*terms: Type) -> tuple[tuple[str, str], ...]:
    rows = [(name, column.spelling) for name, column in columns_of(*terms).items()]
    if len(rows) > MOST_COLUMNS:
        rows[MOST_COLUMNS - 1 :] = [(f"and {len(rows) - MOST_COLUMNS + 1} more", "")]
    return tuple(rows)

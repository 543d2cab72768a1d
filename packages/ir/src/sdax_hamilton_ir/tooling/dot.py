"""Pictures in Graphviz's DOT language."""

import html
from collections.abc import Iterator, Sequence

from ..rendering import printable
from .pictures import FAINT_INK, INK, LINE, Box, Look, Picture, one_line, picture
from .queries import Document

_FONT = 'fontname="Helvetica,Arial,sans-serif"'
_MOST_IN_TOOLTIP = 1000  # Graphviz refuses a string of over 16 KiB, which escapes can reach.


def to_dot(document: Document) -> str:
    """The graph in DOT. Each node's docs and tags are its tooltip."""
    return written(picture(document))


def written(shown: Picture, positions: Sequence[tuple[int, int]] = ()) -> str:
    lines = [
        "digraph dataflow {",
        f"  graph [rankdir=LR nodesep=0.25 ranksep=0.45 pad=0.2 {_FONT} fontsize=11]",
        f'  node [shape=box margin="0.12,0.06" {_FONT} fontsize=12 fontcolor="{INK}"]',
        f'  edge [color="{LINE}" arrowsize=0.7 {_FONT} fontsize=10 fontcolor="{FAINT_INK}"]',
    ]
    outline = Look.FAN_OUT.value[1]
    for number, (caption, members) in enumerate(shown.groups()):
        boxes = [f"  n{position} [{_attributes(box)}]" for position, box in members]
        if caption:
            style = f'style="rounded,dashed" color="{outline}" fontcolor="{outline}"'
            frame = f"  graph [label=<{_text(caption)}> labeljust=l {style}]"
            boxes = [f"  subgraph cluster{number} {{", *(f"  {x}" for x in [frame, *boxes]), "  }"]
        lines += boxes
    lines += [f'  n{at} [pos="{x},{y}"]' for at, (x, y) in enumerate(positions)]
    for arrow in shown.arrows:
        style = f' [label="collect" color="{outline}" penwidth=2]' if arrow.collects else ""
        lines.append(f"  n{arrow.tail} -> n{arrow.head}{style}")
    return "\n".join([*lines, "}", ""])


def _attributes(box: Box) -> str:
    fill, outline = box.look.value
    style = "rounded,filled,dashed" if box.look is Look.SUPPLIED else "rounded,filled"
    rows = "".join(f"<tr>{row}</tr>" for row in _rows(box))
    tooltip = "\n".join(box.tooltip or [box.name])[:_MOST_IN_TOOLTIP].split("\n")
    return (
        f'label=<<table border="0" cellspacing="0" cellpadding="1">{rows}</table>> '
        f'style="{style}" fillcolor="{fill}" color="{outline}" '
        + "penwidth=2.5 " * box.is_output
        + f'tooltip="{"&#10;".join(map(_in_tooltip, tooltip))}"'
    )


def _rows(box: Box) -> Iterator[str]:
    yield f'<td colspan="2"><b>{_text(box.name)}</b></td>'
    if box.type:
        yield f'<td colspan="2">{_small(box.type, FAINT_INK)}</td>'
    for note in box.notes:
        yield f'<td colspan="2"><i>{_small(note, FAINT_INK)}</i></td>'
    for name, kind in box.columns:
        yield (
            f'<td align="left">{_small(name, INK)}</td>'
            f'<td align="right">{_small(f"  {kind}", FAINT_INK)}</td>'
        )


def _small(text: str, colour: str) -> str:
    return f'<font point-size="10" color="{colour}">{_text(text)}</font>'


def _text(text: str) -> str:
    # Even in HTML, Graphviz expands \N and its like, and it refuses an empty element.
    return html.escape(one_line(text)).replace("\\", "\\\\") or " "


def _in_tooltip(text: str) -> str:
    # Graphviz unescapes a tooltip twice.
    return html.escape(printable(text)).replace("\\", "\\" * 4)

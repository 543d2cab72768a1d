"""Pictures as Mermaid flowcharts."""

import re

from .pictures import INK, Box, Look, Picture, one_line, picture
from .queries import Document

# Mermaid finds HTML, Markdown, maths, icons and its own "direction" keyword inside labels.
_MEANINGFUL = re.compile(r"[^\w ,.]|(?<![^\W_])_|_(?![^\W_])|(?<=direction) |(?<=www)\.")


def to_mermaid(document: Document) -> str:
    """The graph as a Mermaid flowchart."""
    return written(picture(document))


def written(shown: Picture) -> str:
    lines = ["---", "config: {flowchart: {wrappingWidth: 600}}", "---", "flowchart LR"]
    for number, (caption, members) in enumerate(shown.groups()):
        boxes = [f'  n{at}("{_label(box)}"):::{box.look.name.lower()}_box' for at, box in members]
        if caption:
            opening = f'  subgraph group{number} ["{_text(caption)}"]'
            style = f"fill:none,stroke:{Look.FAN_OUT.value[1]},stroke-dasharray:4"
            boxes = [opening, *(f"  {x}" for x in boxes), "  end", f"  style group{number} {style}"]
        lines += boxes
    for arrow in shown.arrows:
        lines.append(f"  n{arrow.tail} {'==>|collect|' if arrow.collects else '-->'} n{arrow.head}")
    lines += [f"  style n{at} stroke-width:3px" for at, x in enumerate(shown.boxes) if x.is_output]
    used = {box.look for box in shown.boxes}
    for look in (look for look in Look if look in used):
        fill, outline = look.value
        style = f"fill:{fill},stroke:{outline},color:{INK}"
        dashes = ",stroke-dasharray:4" if look is Look.SUPPLIED else ""
        lines.append(f"  classDef {look.name.lower()}_box {style}{dashes}")
    return "\n".join([*lines, ""])


def _label(box: Box) -> str:
    lines = [f"<b>{_text(box.name)}</b>", _text(box.type)]
    lines += [f"<i>{_text(note)}</i>" for note in box.notes]
    lines += [_text(name) + (kind and f": {_text(kind)}") for name, kind in box.columns]
    return "<br>".join(filter(None, lines))


def _text(text: str) -> str:
    return _MEANINGFUL.sub(lambda found: f"#{ord(found[0])};", one_line(text))

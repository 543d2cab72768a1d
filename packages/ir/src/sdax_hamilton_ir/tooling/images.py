"""Pictures as images, laid out by Graphviz's `dot` program."""

import itertools
import subprocess
from typing import Literal

from . import dot, mermaid
from .pictures import MOST_CHARACTERS, Picture, picture
from .queries import Document

_MOST_IN_NOTEBOOK = 500
_MOST_ROUTED = 4000
_AS_PLACED = ("-Kneato", "-n2", "-Gsplines=line", "-Goutputorder=edgesfirst")


class GraphvizError(RuntimeError):
    """Graphviz is not installed, or could not draw the graph."""


def to_image(
    document: Document, format: Literal["svg", "png"] = "svg", *, timeout: float = 60
) -> bytes:
    """The graph as an SVG or PNG file's bytes.

    Raises:
        GraphvizError: If `dot` is missing, fails, or takes over `timeout` seconds.
    """
    if format not in ("svg", "png"):
        raise ValueError(f"format must be 'svg' or 'png', not {format!r}.")
    return _drawn(picture(document), format, timeout)


def notebook_view(document: Document) -> dict[str, str]:
    """What `_repr_mimebundle_` returns: SVG, or Mermaid without Graphviz.

    It is empty for a graph that is too large to read, so the notebook shows the `repr`.
    """
    shown = picture(document)
    if len(shown.boxes) > _MOST_IN_NOTEBOOK:
        return {}
    try:
        return {"image/svg+xml": _drawn(shown, "svg", timeout=10).decode()}
    except GraphvizError:
        return {"text/vnd.mermaid": mermaid.written(shown)}


def _drawn(shown: Picture, format: str, timeout: float) -> bytes:
    layers = _layers(shown)
    # Graphviz's own layout takes more than linear time in the layers that arrows cross.
    crossed = sum(abs(layers[arrow.head] - layers[arrow.tail]) for arrow in shown.arrows)
    positions = _positions(shown, layers) if len(layers) + crossed > _MOST_ROUTED else []
    command = ["dot", f"-T{format}", *(_AS_PLACED if positions else ())]
    try:
        done = subprocess.run(
            command,
            input=dot.written(shown, positions).encode(),
            capture_output=True,
            timeout=timeout,
        )
    except OSError as error:
        raise GraphvizError(
            f"Graphviz's `dot` program can't be run: {error.strerror}. "
            "Install Graphviz, or use the mermaid or dot format."
        ) from None
    except subprocess.TimeoutExpired:
        raise GraphvizError(
            f"Graphviz did not draw {len(shown.boxes):,} nodes in {timeout:g} s. "
            "Select fewer outputs, or use the dot format."
        ) from None
    if done.returncode:
        raise GraphvizError(f"Graphviz failed: {done.stderr.decode(errors='replace'):.500}")
    return done.stdout


def _layers(shown: Picture) -> list[int]:
    layers = [0] * len(shown.boxes)
    for arrow in shown.arrows:  # They are in the order of their heads.
        layers[arrow.head] = max(layers[arrow.head], layers[arrow.tail] + 1)
    return layers


def _positions(shown: Picture, layers: list[int]) -> list[tuple[int, int]]:
    """The centre of each box, in points: a column for each layer, with room to spare."""
    widths = [0] * (max(layers) + 1)
    heights = widths.copy()
    middles = []
    for box, layer in zip(shown.boxes, layers, strict=True):
        lines = [box.name, box.type, *box.notes, *map("  ".join, box.columns)]
        widths[layer] = max(widths[layer], 80 + 8 * min(max(map(len, lines)), MOST_CHARACTERS))
        height = 24 + 15 * len(lines)
        middles.append(heights[layer] + height // 2)
        heights[layer] += height
    rights = list(itertools.accumulate(widths))
    return [
        (rights[layer] - widths[layer] // 2, heights[layer] // 2 - middle)
        for layer, middle in zip(layers, middles, strict=True)
    ]

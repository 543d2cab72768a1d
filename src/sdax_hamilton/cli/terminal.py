"""Where the command's own text goes: results to standard output, all else to standard error."""

import contextlib
import functools
import os
import sys
from collections.abc import Mapping
from typing import TYPE_CHECKING, TextIO

from sdax_hamilton_ir import printable

if TYPE_CHECKING:
    from rich.console import RenderableType

_UNLIMITED = 10_000


@functools.cache
def _results() -> TextIO:
    return open(os.dup(1), "w", encoding=sys.stdout.encoding, errors="backslashreplace")


def reserve_output() -> None:
    """From now on, what users' code or its child processes print goes to standard error."""
    _results()
    sys.stdout.flush()
    os.dup2(2, 1)
    sys.stdout = sys.stderr


def write(data: str | bytes) -> None:
    """Write a result as it is, in UTF-8. A reader that has gone, such as `head`, is no error."""
    with contextlib.suppress(BrokenPipeError):
        sys.stdout.flush()
        pending = memoryview(data.encode() if isinstance(data, str) else data)
        while pending:
            pending = pending[os.write(_results().fileno(), pending) :]


def is_terminal() -> bool:
    return _results().isatty()


def say(text: str, styles: Mapping[str, str] | None = None, *, error: bool = False) -> None:
    """Print lines for people. On a terminal, what matches each pattern of `styles` gets a style."""
    stream = sys.stderr if error else _results()
    text = "\n".join(map(printable, text.expandtabs().split("\n")))
    if styles and (stream.isatty() or os.environ.get("FORCE_COLOR")):
        from rich.text import Text

        styled = Text(text)
        for pattern, style in styles.items():
            styled.highlight_regex(f"(?m){pattern}", style)
        _emit(_rendered(styled, stream, soft_wrap=True), stream)
    else:
        _emit(f"{text}\n", stream)


def say_table(
    headers: list[str], rows: list[list[str]], numeric: frozenset[int] = frozenset()
) -> None:
    from rich import box
    from rich.table import Table
    from rich.text import Text

    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    for index, header in enumerate(headers):
        justify = "right" if index in numeric else "left"
        table.add_column(Text(printable(header)), justify=justify, overflow="fold")  # type: ignore[arg-type]
    for row in rows:
        table.add_row(*(Text(printable(cell)) for cell in row))
    lines = _rendered(table, _results(), soft_wrap=False).splitlines()
    _emit("".join(f"{line.rstrip()}\n" for line in lines), _results())


def _rendered(content: "RenderableType", stream: TextIO, *, soft_wrap: bool) -> str:
    from rich.console import Console

    console = Console(file=stream, width=None if stream.isatty() else _UNLIMITED)
    with console.capture() as captured:
        console.print(content, soft_wrap=soft_wrap)
    return captured.get()


def _emit(text: str, stream: TextIO) -> None:
    if stream is sys.stderr:
        stream.write(text)
    else:
        write(text.encode(stream.encoding, "backslashreplace"))


def counted(count: int, one: str, many: str = "") -> str:
    return f"{count:,} {one if count == 1 else many or f'{one}s'}"

"""Which files a source has, what their folders' names say, and whether they have changed."""

import os
import stat
import time
import urllib.parse
from collections.abc import Iterator
from pathlib import Path

_SETTLED_NS = 2 * 10**9  # The coarsest tick of a file system's clock.

Listing = dict[str, tuple[int, ...]]
"""Files in reading order, each with numbers that change when it does. The last is the time."""


class TableLogError(Exception):
    """A folder's files are not its table: a log says which of them are current."""


def listing(root: str) -> Listing:
    return dict(_walk(root))


def _walk(path: str) -> Iterator[tuple[str, tuple[int, ...]]]:
    found = os.stat(path)
    if not stat.S_ISDIR(found.st_mode):
        yield (
            path,
            (found.st_dev, found.st_ino, found.st_size, found.st_mtime_ns, found.st_ctime_ns),
        )
        return
    for name in sorted(os.listdir(path)):
        if name in ("_delta_log", ".hoodie"):
            raise TableLogError(name)
        # Writers leave markers and checksums under such names. `_key=value` is a partition.
        if not name.startswith((".", "_")) or (name[0] == "_" and "=" in name):
            yield from _walk(os.path.join(path, name))


def has_settled(files: Listing) -> bool:
    """Are all so old that any further change would show in a new listing?"""
    return max(stamp[-1] for stamp in files.values()) <= time.time_ns() - _SETTLED_NS


def partition_keys(file: str, root: str) -> dict[str, str]:
    pairs = (name.split("=", 1) for name in Path(file).relative_to(root).parts[:-1] if "=" in name)
    return {urllib.parse.unquote(key): urllib.parse.unquote(value) for key, value in pairs}

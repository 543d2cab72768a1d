"""A run's outputs, as text, JSON and files."""

import base64
import dataclasses
import datetime as dt
import decimal
import enum
import json
import math
import os
import uuid
from collections.abc import Collection, Iterator, Mapping
from pathlib import Path, PurePath
from typing import Any

import attrs

from sdax_hamilton_ir.types import Type

from . import frames
from .errors import Failure, Misuse
from .terminal import say

_SUFFIXES = (".parquet", ".csv", ".json")
_AS_TEXT = (decimal.Decimal, PurePath, uuid.UUID, complex)


def show(name: str, value: object) -> None:
    if (frame := frames.as_frame(value)) is not None:
        frames.show(name, frame)
    elif isinstance(value, dict) and value and all(map(_is_table, value.values())):
        for key, table in value.items():
            show(f"{name}[{key!r}]", table)
    else:
        text = str(list(value) if isinstance(value, Iterator) else value)
        separator = "\n" if "\n" in text else " "
        say(f"{name}:{separator}{text}", {r"\A[^:]*:": "bold"})


def _is_table(value: object) -> bool:
    return frames.as_frame(value) is not None


def as_json(name: str, value: object) -> str:
    try:
        return json.dumps(_plain(value))
    except RecursionError:
        raise Failure(f"the output {name!r} has no JSON form: it holds itself") from None
    except Failure as error:
        raise Failure(f"the output {name!r} has no JSON form: {error}") from None


def destination(name: str, text: str, term: Type | None) -> Path:
    """Checked before the run, so that its work is not lost."""
    path = Path(text).expanduser()
    if path.suffix.lower() not in _SUFFIXES:
        raise Misuse(f"--save {name}: the path must end in one of {', '.join(_SUFFIXES)}")
    if path.is_dir():
        raise Misuse(f"--save {name}: {text} is a folder")
    if not (path.parent.is_dir() and os.access(path.parent, os.W_OK)):
        raise Misuse(f"--save {name}: {path.parent} is not a folder that can be written to")
    if path.suffix.lower() != ".json" and term and frames.is_never_frame(term):
        raise Misuse(f"--save {name}: it gives {term}, and only a table fits. Use .json.")
    return path


def save(name: str, value: object, term: Type | None, path: Path) -> None:
    """The file is replaced whole, or not at all."""
    path, suffix = path.resolve(), path.suffix.lower()
    partial = path.with_name(f".{uuid.uuid4().hex}{suffix}")
    try:
        if suffix == ".json":
            partial.write_text(f"{as_json(name, value)}\n", encoding="utf-8")
        elif (frame := frames.as_frame(value)) is not None:
            frames.write(frame, term, partial)
        else:
            raise Failure(f"the output {name!r} is not a table, so {path.name} was not written")
        if path.exists():
            partial.chmod(path.stat().st_mode)
        partial.replace(path)
    except Failure:
        raise
    except Exception as error:  # Each engine has its own classes for a table that it can't write.
        reason = getattr(error, "strerror", None) or error
        raise Failure(f"{path} can't be written: {reason}") from None
    finally:
        partial.unlink(missing_ok=True)


def _plain(value: Any) -> Any:
    if isinstance(value, enum.Enum):
        return _plain(value.value)
    if value is None or isinstance(value, str | int):
        return value
    if isinstance(value, float):
        return value if math.isfinite(value) else None if math.isnan(value) else json.dumps(value)
    if isinstance(value, Mapping):
        entries = {_key(key): _plain(item) for key, item in value.items()}
        if len(entries) < len(value):
            raise Failure("two of its keys are the same as text")
        return entries
    if isinstance(value, list | tuple | Iterator):
        return list(map(_plain, value))
    if isinstance(value, set | frozenset):
        return sorted(map(_plain, value), key=lambda x: (0, x) if type(x) is int else (1, str(x)))
    return _plain(_simpler(value))


def _key(key: object) -> str:
    return text if isinstance(text := _plain(key), str) else json.dumps(text)


def _simpler(value: Any) -> object:
    if type(value).__name__ in ("NAType", "NaTType"):
        return None
    if isinstance(value, dt.date | dt.time):
        return value.isoformat()
    if isinstance(value, dt.timedelta):
        return value.total_seconds()
    if isinstance(value, _AS_TEXT):
        return str(value)
    if isinstance(value, bytes | bytearray):
        return base64.b64encode(value).decode()
    if dataclasses.is_dataclass(value):
        return {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
    if attrs.has(type(value)):
        return attrs.asdict(value, recurse=False)
    if (frame := frames.as_frame(value)) is not None:
        return frames.records(value, frame)
    if getattr(getattr(value, "dtype", None), "kind", None) in ("M", "m"):
        return value.astype(str).tolist()  # Else NumPy gives a count of nanoseconds.
    for method in ("model_dump", "tolist"):
        if hasattr(value, method):
            return getattr(value, method)()
    if isinstance(value, Collection):
        return list(value)
    raise Failure(f"it holds a {type(value).__name__}")

"""Values as users give them, in flags and files, before their types are known."""

import json
import sys
import tomllib
from collections.abc import Iterable
from decimal import Decimal
from pathlib import Path
from typing import Any

from sdax_hamilton_ir import FormatError, Graph, Plan, loads

from .errors import Misuse


class Text(str):
    """A flag's value. It may stand for itself, or be JSON."""

    def readings(self) -> list[object]:
        try:
            return [_parse_json(self, parse_constant=int), str(self)]  # "NaN" stays text.
        except (ValueError, RecursionError):
            return [str(self)]


class LongNumber(float):
    """Has more digits than a float holds, which a `Decimal` must not lose."""

    def __init__(self, text: str) -> None:
        self.text = text


def pairs(flags: Iterable[str], option: str) -> dict[str, Text]:
    found: dict[str, Text] = {}
    for flag in flags:
        name, equals, text = flag.partition("=")
        if not (equals and (name := name.strip())):
            raise Misuse(f"{option} takes NAME=VALUE, but one has no {'name' if equals else '='}")
        if name in found:
            raise Misuse(f"{option} gives {name!r} twice")
        found[name] = Text(text)
    return found


def read_values(path: str) -> dict[str, object]:
    """A TOML file, by its suffix, or else a JSON one. `-` is standard input."""
    raw, is_toml = _read(path), path.lower().endswith(".toml")
    try:
        if is_toml:
            return tomllib.loads(raw.decode("utf-8-sig"), parse_float=_number)
        values = _parse_json(raw)
    except RecursionError:
        raise Misuse(f"{path} is nested too deeply") from None
    except UnicodeDecodeError as error:
        raise Misuse(f"{path} is not UTF-8, at byte {error.start}. Save it as UTF-8.") from None
    except ValueError as error:
        raise Misuse(f"{path} is not valid {'TOML' if is_toml else 'JSON'}: {error}") from None
    if not isinstance(values, dict):
        raise Misuse(f"{path} must hold one JSON object, from names to values")
    return values


def is_saved(source: str) -> bool:
    return source == "-" or source.lower().endswith(".json") or source.startswith("/dev/")


def read_saved(path: str) -> Graph | Plan:
    try:
        return loads(_read(path))
    except FormatError as error:
        raise Misuse(f"{path}: {error}") from None


def _read(path: str) -> bytes:
    try:
        return sys.stdin.buffer.read() if path == "-" else Path(path).expanduser().read_bytes()
    except OSError as error:
        raise Misuse(f"{path} can't be read: {error.strerror}") from None


def _parse_json(text: str | bytes, **options: Any) -> object:
    return json.loads(text, parse_float=_number, object_pairs_hook=_without_repeats, **options)


def _number(text: str) -> float:
    return number if Decimal(repr(number := float(text))) == Decimal(text) else LongNumber(text)


def _without_repeats(entries: list[tuple[str, object]]) -> dict[str, object]:
    found: dict[str, object] = {}
    for key, value in entries:
        if key in found:
            raise ValueError(f"the key {key!r} is there twice")
        found[key] = value
    return found

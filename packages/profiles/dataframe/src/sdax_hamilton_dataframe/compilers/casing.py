"""Unicode's full case mappings, from Arrow's kernels, which map one character to one."""

import functools
import itertools
from collections.abc import Callable, Iterator
from typing import Any

import pyarrow.compute as pc

_SIGMA, _FINAL_SIGMA = "\N{GREEK CAPITAL LETTER SIGMA}", "\N{GREEK SMALL LETTER FINAL SIGMA}"


def upper(strings: Any) -> Any:
    if _all_ascii(strings):
        return pc.ascii_upper(strings)
    return pc.utf8_upper(_expanded(strings, str.upper))


def lower(strings: Any) -> Any:
    if _all_ascii(strings):
        return pc.ascii_lower(strings)
    if pc.any(pc.match_substring(strings, _SIGMA)).as_py():
        strings = pc.replace_substring_regex(strings, _final_sigma(), rf"\1{_FINAL_SIGMA}\2")
    return pc.utf8_lower(_expanded(strings, str.lower))


def _all_ascii(strings: Any) -> bool:
    return pc.all(pc.string_is_ascii(strings)).as_py() is not False


def _expanded(strings: Any, convert: Callable[[str], str]) -> Any:
    special = _special(convert)
    affected = pc.unique(strings.filter(pc.match_substring_regex(strings, f"[{special}]")))
    for character in special if len(affected) else ():
        if pc.any(pc.match_substring(affected, character)).as_py():
            strings = pc.replace_substring(strings, character, convert(character))
    return strings


@functools.cache
def _special(convert: Callable[[str], str]) -> str:
    """The characters that map to several. All are in the first plane."""
    return "".join(c for c in map(chr, range(0x10000)) if len(convert(c)) > 1)


@functools.cache
def _final_sigma() -> str:
    """A sigma that ends a word. Python's `lower` tells us the two classes that this needs."""

    def ends_word(before: str) -> bool:
        return (before + _SIGMA).lower().endswith(_FINAL_SIGMA)

    cased = "".join(_ranges(ends_word))
    ignorable = "".join(_ranges(lambda c: ends_word(f"A{c}") and not ends_word(c)))
    return f"([{cased}][{ignorable}]*){_SIGMA}([{ignorable}]*(?:[^{cased}{ignorable}]|$))"


def _ranges(test: Callable[[str], bool]) -> Iterator[str]:
    for plane in (range(0x20000), range(0xE0000, 0xE1000)):
        for passes, run in itertools.groupby(plane, lambda point: test(chr(point))):
            if passes:
                points = list(run)
                yield rf"\x{{{points[0]:x}}}-\x{{{points[-1]:x}}}"

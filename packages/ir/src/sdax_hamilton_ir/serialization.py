"""Graphs and plans as versioned JSON. Loading imports nothing and runs nothing."""

import functools
import hashlib
import json
import typing
from collections.abc import Callable, Mapping
from typing import Any

import attrs
import cattrs
import cattrs.cols
from cattrs.gen import make_dict_structure_fn, make_dict_unstructure_fn, override

from .errors import FormatError
from .graph import Graph, Tag
from .liveness import is_live
from .plan import Plan

IR_VERSION = 1
MAX_BYTES = 64 * 2**20
MAX_DEPTH = 128

_DOCUMENTS: dict[str, type[Graph] | type[Plan]] = {"graph": Graph, "plan": Plan}
_SCALARS = (str, int, float, bool, type(None))


def dumps(document: Graph | Plan) -> str:
    """JSON that is the same for the same source, in any process and any folder."""
    key = "plan" if isinstance(document, Plan) else "graph"
    data = {"ir_version": IR_VERSION, key: _converter().unstructure(document)}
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
    try:
        document: Graph | Plan = _converter().structure(data[key], _DOCUMENTS[key])
    except Exception as error:
        problems = cattrs.transform_error(error, path=key, format_exception=_problem)
        raise FormatError(f"The saved {key} is malformed: {'; '.join(problems[:5])}") from None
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


def _problem(error: BaseException, _: type | None) -> str:
    return "required field missing" if isinstance(error, KeyError) else f"{error!s:.200}"


def _expect(value: Any, *kinds: type) -> Any:
    if type(value) not in kinds:
        names = " or ".join(kind.__name__ for kind in kinds)
        raise TypeError(f"expected {names}, got {type(value).__name__}")
    return value


def _members(annotation: Any) -> tuple[Any, ...]:
    is_union = typing.get_origin(annotation) in (typing.Union, type(int | str))
    return typing.get_args(annotation) if is_union else (annotation,)


def _is_choice(annotation: Any) -> bool:
    """Is this a union of several IR classes, which JSON tells apart by `kind`?"""
    return sum(map(attrs.has, _members(annotation))) > 1


def _omitting_live(cls: type) -> dict[str, Any]:
    attrs.resolve_types(cls)
    return {field.name: override(omit=True) for field in attrs.fields(cls) if is_live(field)}


@functools.cache
def _converter() -> cattrs.Converter:
    converter = cattrs.Converter()

    def write_class(cls: type) -> Callable[[Any], Any]:
        omitted = _omitting_live(cls)
        return make_dict_unstructure_fn(cls, converter, _cattrs_omit_if_default=True, **omitted)

    def read_class(cls: type) -> Callable[[Any, Any], Any]:
        omitted = _omitting_live(cls)
        read: Any = make_dict_structure_fn(
            cls, converter, _cattrs_forbid_extra_keys=True, **omitted
        )
        return lambda data, _: read(_expect(data, dict), cls)

    def write_choice(value: Any) -> Any:
        return value and {"kind": type(value).__name__, **converter.unstructure(value)}

    def read_choice(annotation: Any) -> Callable[[Any, Any], Any]:
        classes = {cls.__name__: cls for cls in _members(annotation) if attrs.has(cls)}

        def read(data: Any, _: Any) -> Any:
            if data is None and type(None) in _members(annotation):
                return None
            kind = _expect(_expect(data, dict).pop("kind"), str)
            if kind not in classes:
                raise ValueError(f"unknown kind {kind!r}")
            return converter.structure(data, classes[kind])

        return read

    def read_scalar(annotation: Any) -> Callable[[Any, Any], Any]:
        kinds = _members(annotation)
        accepted = (*kinds, int) if float in kinds else kinds
        return lambda data, _: _expect(data, *accepted)

    def read_collection(annotation: Any) -> Callable[[Any, Any], Any]:
        # By default, cattrs would take any iterable, and make a tuple of a string's letters.
        read: Any
        kind: type
        if typing.get_origin(annotation) is Mapping:
            read, kind = converter.gen_structure_mapping(annotation), dict
        else:
            read, kind = cattrs.cols.homogenous_tuple_structure_factory(annotation, converter), list
        return lambda data, _: read(_expect(data, kind), annotation)

    def read_tag(data: Any, _: Any) -> Any:
        if isinstance(data, list):
            return converter.structure(data, tuple[str, ...])
        return _expect(data, *_SCALARS)

    converter.register_unstructure_hook_factory(attrs.has, write_class)
    converter.register_unstructure_hook_func(_is_choice, write_choice)
    converter.register_structure_hook_factory(attrs.has, read_class)
    converter.register_structure_hook_factory(_is_choice, read_choice)
    converter.register_structure_hook_factory(
        lambda annotation: all(member in _SCALARS for member in _members(annotation)), read_scalar
    )
    for scalar in (str, int, float, bool):  # Hooks for classes outrank factories.
        converter.register_structure_hook(scalar, read_scalar(scalar))
    converter.register_structure_hook_factory(
        lambda annotation: getattr(annotation, "__origin__", 0) in (tuple, Mapping), read_collection
    )
    converter.register_structure_hook_func(lambda annotation: annotation == Tag, read_tag)
    return converter

"""The IR's classes to plain data and back. Nothing is coerced on the way in."""

import functools
import typing
from collections.abc import Callable, Mapping
from typing import Any, TypeVar

import attrs
import cattrs
import cattrs.cols
from cattrs.gen import make_dict_structure_fn, make_dict_unstructure_fn, override

from .errors import FormatError
from .graph import Tag
from .liveness import is_live

T = TypeVar("T")

_SCALARS = (str, int, float, bool, type(None))


def to_data(document: object) -> Any:
    return _converter().unstructure(document)


def from_data(data: object, cls: type[T], name: str) -> T:
    try:
        return _converter().structure(data, cls)
    except Exception as error:
        problems = cattrs.transform_error(error, path=name, format_exception=_problem)
        raise FormatError(f"The saved {name} is malformed: {'; '.join(problems[:5])}") from None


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


def _is_optional_class(annotation: Any) -> bool:
    first, *rest = _members(annotation)
    return rest == [type(None)] and attrs.has(first)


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
        return lambda data, _: read(data if type(data) is dict else _expect(data, dict), cls)

    def write_choice(value: Any) -> Any:
        return value and {"kind": type(value).__name__, **converter.unstructure(value)}

    def read_choice(annotation: Any) -> Callable[[Any, Any], Any]:
        classes = {cls.__name__: cls for cls in _members(annotation) if attrs.has(cls)}
        is_optional = type(None) in _members(annotation)

        @functools.cache  # Not at once, since a class may hold this very choice.
        def reader(kind: str) -> Callable[[Any, Any], Any]:
            if kind not in classes:
                raise ValueError(f"unknown kind {kind!r}")
            return converter.get_structure_hook(classes[kind])

        @functools.lru_cache(1024)  # Most are just a name, such as a type's, and can be shared.
        def named(kind: str, name: str) -> Any:
            return reader(kind)({"name": name}, None)

        def read(data: Any, _: Any) -> Any:
            if type(data) is not dict:
                return None if data is None and is_optional else _expect(data, dict)
            if type(kind := data.pop("kind")) is not str:
                _expect(kind, str)
            if len(data) == 1 and type(name := data.get("name")) is str:
                return named(kind, name)
            return reader(kind)(data, None)

        return read

    def read_scalar(annotation: Any) -> Callable[[Any, Any], Any]:
        kinds = _members(annotation)
        accepted = (*kinds, int) if float in kinds else kinds
        return lambda data, _: data if type(data) in accepted else _expect(data, *accepted)

    def read_collection(annotation: Any) -> Callable[[Any, Any], Any]:
        # By default, cattrs would take any iterable, and make a tuple of a string's letters.
        read: Any
        kind: type
        if typing.get_origin(annotation) is Mapping:
            read, kind = converter.gen_structure_mapping(annotation), dict
        else:
            read, kind = cattrs.cols.homogenous_tuple_structure_factory(annotation, converter), list
        return lambda data, _: read(data if type(data) is kind else _expect(data, kind), annotation)

    def read_optional(annotation: Any) -> Callable[[Any, Any], Any]:
        cls = _members(annotation)[0]
        read = converter.get_structure_hook(cls)
        return lambda data, _: None if data is None else read(data, cls)

    def read_tag(data: Any, _: Any) -> Any:
        if isinstance(data, list):
            return converter.structure(data, tuple[str, ...])
        return _expect(data, *_SCALARS)

    converter.register_unstructure_hook_factory(attrs.has, write_class)
    converter.register_unstructure_hook_func(_is_choice, write_choice)
    converter.register_structure_hook_factory(attrs.has, read_class)
    converter.register_structure_hook_factory(_is_choice, read_choice)
    converter.register_structure_hook_factory(_is_optional_class, read_optional)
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

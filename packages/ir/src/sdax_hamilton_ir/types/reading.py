"""Annotations to type terms. Whatever can't be understood becomes `Unknown`, never an error."""

import collections.abc as abc
import contextlib
import sys
import types
import typing
from collections.abc import Callable, Mapping, Sequence
from typing import Any, get_args, get_origin

from ..liveness import qualified_name
from .classes import has_wrong_arity
from .evaluation import Unresolved, evaluate
from .terms import (
    ANY,
    NONE,
    Choice,
    Distinct,
    Field,
    Literal,
    Record,
    Recursive,
    Tuple,
    Type,
    Union,
    Unknown,
    Within,
    instance,
    union,
)

TypeHook = Callable[[Any, Callable[[Any], Type]], Type | None]
"""Given an annotation and a way to read its parts, returns a term, or None to pass."""

_TRANSPARENT = {"Annotated", "Required", "NotRequired", "ReadOnly", "Final", "ClassVar"}
_NOMINAL_ONLY = (typing.IO, typing.TextIO, typing.BinaryIO)  # No real file inherits from these.


class TypeReader:
    """Reads annotations that were written in `namespace`, the globals of a module."""

    def __init__(
        self, namespace: Mapping[str, Any] | None = None, hooks: Sequence[TypeHook] = ()
    ) -> None:
        self._namespace = namespace or {}
        self._hooks = hooks
        self._variables: Mapping[object, Type] = {}
        self._open: dict[object, Recursive] = {}
        self._known: dict[object, Type] = {}

    def __call__(self, annotation: Any) -> Type:
        """The term for an annotation. Equal annotations give the same object."""
        try:
            return self._known[annotation]
        except KeyError:
            return self._known.setdefault(annotation, self._read(annotation))
        except TypeError:  # `Annotated` metadata need not be hashable.
            return self._read(annotation)

    def _read(self, annotation: Any) -> Type:
        for hook in self._hooks:
            if (term := hook(annotation, self._read)) is not None:
                return term
        origin, args = get_origin(annotation) or annotation, get_args(annotation)
        # By name, because `typing_extensions` has its own copy of each special form.
        form = getattr(origin, "__name__", None) if _is_from_typing(origin) else None
        if annotation is None:
            return NONE
        if isinstance(annotation, str | typing.ForwardRef):
            return self._forward(str(getattr(annotation, "__forward_arg__", annotation)))
        if isinstance(annotation, typing.TypeVar):
            return self._variable(annotation)
        if hasattr(annotation, "__supertype__"):
            return Distinct(qualified_name(annotation), self._read(annotation.__supertype__))
        if type(origin).__name__ == "TypeAliasType":
            return self._definition(origin, args, lambda: self._read(_value_of(origin)))
        if form in _TRANSPARENT and args:
            return self._read(args[0])
        if form == "Union" or origin is types.UnionType:
            return union(map(self._read, args))
        if form == "Literal":
            return Literal(tuple(sorted(map(Choice.from_value, args), key=lambda c: c.text)))
        if form in ("Never", "NoReturn"):
            return Union(())
        if form == "LiteralString":
            return instance(str)
        if origin is Any:
            return ANY
        if (
            not isinstance(origin, type)
            or isinstance(origin, Unresolved)
            or origin in _NOMINAL_ONLY
        ):
            return Unknown(str(getattr(origin, "__name__", "Any")))
        if issubclass(origin, dict) and hasattr(origin, "__required_keys__"):
            return self._definition(origin, args, lambda: self._record(origin))
        return self._class(annotation, origin, args)

    def _class(self, annotation: Any, cls: type, args: tuple[Any, ...]) -> Type:
        if cls is tuple and hasattr(annotation, "__args__"):
            if any(_is_unpacked(arg) for arg in args):
                return instance(tuple)
            if args[-1:] == (...,):
                return instance(tuple, self._read(args[0]))
            return Tuple(tuple(map(self._read, args)))
        if cls is abc.Callable and args:  # type: ignore[comparison-overlap]
            listed = isinstance(args[0], list)
            parameters = Tuple(tuple(map(self._read, args[0]))) if listed else Unknown("...")
            return instance(cls, parameters, self._read(args[1]))
        try:
            getattr(cls, "_is_protocol", False) or issubclass(object, cls)
        except TypeError:  # The class forbids `issubclass`, so it can't be checked.
            return Unknown(cls.__name__)
        return instance(cls, *map(self._read, () if has_wrong_arity(cls, len(args)) else args))

    def _variable(self, variable: typing.TypeVar) -> Type:
        if variable in self._variables:
            return self._variables[variable]
        bounds = variable.__constraints__ or [variable.__bound__]
        if bounds == [None]:
            return Unknown(variable.__name__)
        return Within(
            self._once(variable, variable.__name__, lambda: union(map(self._read, bounds)))
        )

    def _forward(self, text: str) -> Type:
        key = (text, id(self._namespace))
        return self._once(key, text, lambda: self._read(evaluate(text, self._namespace)))

    def _record(self, cls: Any) -> Record:
        fields = []
        for name, annotation in cls.__annotations__.items():
            with self._inside(getattr(annotation, "__forward_module__", None), self._variables):
                # `__required_keys__` can't see through postponed annotations.
                text = getattr(annotation, "__forward_arg__", "").partition("[")[0]
                marker = text.rpartition(".")[2]
                required = marker == "Required" or (
                    marker != "NotRequired" and name in cls.__required_keys__
                )
                fields.append(Field(name, self._read(annotation), required))
        return Record(qualified_name(cls), tuple(fields))

    def _definition(self, origin: Any, args: tuple[Any, ...], read: Callable[[], Type]) -> Type:
        """Read an alias or `TypedDict` in its own module, with its type variables bound."""
        parameters = getattr(origin, "__parameters__", ())
        variables = dict(zip(parameters, map(self._read, args), strict=False))
        with self._inside(origin.__module__, variables):
            return self._once(origin, origin.__name__, read)

    @contextlib.contextmanager
    def _inside(self, module: str | None, variables: Mapping[object, Type]) -> abc.Iterator[None]:
        outer = self._namespace, self._variables
        if module in sys.modules:
            self._namespace = vars(sys.modules[module])
        self._variables = variables
        try:
            yield
        finally:
            self._namespace, self._variables = outer

    def _once(self, key: object, name: str, read: Callable[[], Type]) -> Type:
        """Read something that may mention itself."""
        if key in self._open:
            return self._open[key]
        cell: list[Type] = []
        reference = self._open[key] = Recursive(name, cell)
        try:
            term = read()
        finally:
            del self._open[key]
        if term is not reference:
            cell.append(term)
        return term


def _is_from_typing(form: object) -> bool:
    return getattr(form, "__module__", None) in ("typing", "typing_extensions")


def _value_of(alias: Any) -> Any:
    """A `type` statement is evaluated on first use, so it may fail only now."""
    try:
        return alias.__value__
    except Exception:
        return Any


def _is_unpacked(annotation: object) -> bool:
    return getattr(annotation, "__unpacked__", False) or get_origin(annotation) is typing.Unpack

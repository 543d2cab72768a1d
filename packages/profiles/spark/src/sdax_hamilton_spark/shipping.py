"""Makes a node's callable into one that unpickles on a worker without our packages."""

import functools
import inspect
import sys
from collections.abc import Callable, Iterator
from types import CellType, CodeType, FunctionType, ModuleType
from typing import Any

from sdax_hamilton_ir import Argument, Group, Layer, Ref, Value

Function = Callable[..., Any]

_Cached: Any = type(functools.cache(print))


def shippable(function: Function) -> Function:
    return _Shipper().ship(function)  # type: ignore[no-any-return]


class _Shipper:
    """Pickle names an importable function, and a worker imports its module to find it.

    Where that module imports us, the function goes as a copy, with just the globals that it uses.
    """

    def __init__(self) -> None:
        self._copies: dict[Function, Function] = {}

    def ship(self, thing: Any) -> Any:
        if type(thing) is _Cached and _imports_us(_globals_of(thing)):
            return self._copies.get(thing) or self._cached_anew(thing)
        if type(thing) is not FunctionType:
            return thing
        if layer := getattr(thing, "sdax_hamilton_layer", None):
            return self._plain_call(layer)
        if (original := _importable(thing)) and not _imports_us(thing.__globals__):
            return original
        return self._copies.get(thing) or self._copy(thing)

    def _copy(self, function: FunctionType) -> FunctionType:
        """It has no annotations or attributes, which may hold schemas and decorators."""
        home = function.__globals__
        used: dict[str, Any] = {key: home.get(key) for key in ("__name__", "__package__")}
        cells = tuple(CellType() for _ in function.__closure__ or ())
        self._copies[function] = copy = FunctionType(
            function.__code__, used, function.__name__, function.__defaults__, cells
        )
        copy.__kwdefaults__ = function.__kwdefaults__
        for cell, filled in zip(cells, function.__closure__ or (), strict=True):
            cell.cell_contents = self.ship(filled.cell_contents)
        used |= {name: self.ship(home[name]) for name in _names(function.__code__) if name in home}
        return copy

    def _cached_anew(self, cached: Any) -> Function:
        """A cache can only be pickled by name, so a worker makes its own at the first call."""
        parameters, made = cached.cache_parameters(), list[Function]()

        def call(*args, **kwargs):  # type: ignore[no-untyped-def]
            if not made:
                made.append(functools.lru_cache(**parameters)(inner))
            return made[0](*args, **kwargs)

        self._copies[cached] = call
        inner = self.ship(cached.__wrapped__)
        return call

    def _plain_call(self, layer: Layer) -> Function:
        inner, repairs = self.ship(layer.inner), [self.ship(r.target) for r in layer.repairs]
        if not repairs and all(given == Ref(name) for name, given in layer.arguments.items()):
            return inner  # type: ignore[no-any-return]
        getters = {
            name: (given.name if isinstance(given, Ref) else None, _getter(given))
            for name, given in layer.arguments.items()
        }

        def call(**inputs):  # type: ignore[no-untyped-def]
            wanted = (pair for pair in getters.items() if pair[1][0] in (None, *inputs))
            result = inner(**{name: get(inputs) for name, (_, get) in wanted})
            for repair in repairs:
                result = repair(result)
            return result

        return call


def _getter(argument: Argument) -> Function:
    """Pickle takes a lambda by value, with what it closes over: here, plain data alone."""
    if isinstance(argument, Value):
        value = argument.value
        return lambda inputs: value
    if isinstance(argument, Group):
        keys, parts = argument.keys, [_getter(item) for item in argument.items]
        if keys is None:
            return lambda inputs: [get(inputs) for get in parts]
        return lambda inputs: {key: get(inputs) for key, get in zip(keys, parts, strict=True)}
    name = argument.name
    return lambda inputs: inputs[name]


def _importable(function: FunctionType) -> FunctionType | None:
    """The function of this code at the top of its module. The frontend hands out copies."""
    module = sys.modules.get(function.__globals__.get("__name__", ""))
    found = getattr(module, function.__code__.co_qualname, None)
    return found if getattr(found, "__code__", None) is function.__code__ else None


def _globals_of(cached: Any) -> dict[str, Any]:
    """Those of the function that a cache wraps. A builtin has none."""
    return getattr(inspect.unwrap(cached), "__globals__", {"__name__": "builtins"})


def _imports_us(namespace: dict[str, Any]) -> bool:
    """Does importing this module import one of ours, by itself or through its own package?"""
    package = namespace["__name__"].partition(".")[0]
    pending, seen = [namespace], {namespace["__name__"]}
    while pending:
        for name in set(map(_home, list(pending.pop().values()))) - seen:
            seen.add(name)
            if name.startswith("sdax_hamilton"):
                return True
            if name.partition(".")[0] == package and name in sys.modules:
                pending.append(vars(sys.modules[name]))
    return False


def _home(thing: object) -> str:
    if isinstance(thing, ModuleType):
        return thing.__name__
    defined = isinstance(thing, (FunctionType, type, _Cached))
    return (thing if defined else type(thing)).__module__ or ""


def _names(code: CodeType) -> Iterator[str]:
    yield from code.co_names
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _names(constant)

"""The frontend's passes, in order: discover, expand, lift, target and extend."""

import inspect
from collections.abc import Callable, Iterator, Mapping, Sequence
from types import ModuleType
from typing import Any

from sdax_hamilton_ir import (
    Diagnostic,
    Graph,
    GraphError,
    Profiles,
    Value,
    check_replacements,
    diagnostic,
    raise_if_any,
)

from .discovery import declarations, shutdown_functions
from .expansion import Expander
from .lifting import Lifted, Lifter
from .signatures import Signatures
from .targeting import Targeting


def build(modules: Sequence[ModuleType], config: Mapping[str, Any], profiles: Profiles) -> Graph:
    for module in modules:
        if not isinstance(module, ModuleType):
            raise TypeError(f"Expected modules, but got a {type(module).__name__}.")
    signatures = Signatures(profiles)
    expander = Expander(signatures, profiles)
    lifter = Lifter(expander, signatures, profiles)
    lifted: list[Lifted] = []
    faults: list[Diagnostic] = []
    for function in declarations(modules):
        try:
            lifted += [lifter.lift(node, function) for node in expander.expand(function, config)]
        except GraphError as error:
            faults += error.diagnostics
        except Exception as error:
            faults.append(_refused(function, error, signatures))
    faults += _duplicates(lifted)

    targeting = Targeting(lifted, signatures)
    targeting.apply_policies()
    called = (inspect.unwrap(item.calls).__globals__ for item in lifted if item.calls)
    namespaces = {id(namespace): namespace for namespace in (*map(vars, modules), *called)}
    for function in shutdown_functions(namespaces.values()):
        targeting.apply_shutdown(function)

    fixed = {name: Value.of(value) for name, value in config.items()}
    graph = Graph(tuple(targeting.nodes.values()), fixed, tuple(expander.inactive))
    raise_if_any([*faults, *targeting.faults, *check_replacements(graph)])
    for profile in profiles:
        graph = profile.extend(graph)
    return graph


def _refused(function: Callable[..., Any], error: Exception, signatures: Signatures) -> Diagnostic:
    return diagnostic(
        "invalid-declaration",
        f"Hamilton can't make nodes of {function.__name__!r}: {type(error).__name__}: {error}",
        (signatures(function).place.name, "defined here"),
        remedy="Correct it or, if it is a helper, start its name with an underscore.",
    )


def _duplicates(lifted: Sequence[Lifted]) -> Iterator[Diagnostic]:
    first: dict[str, Lifted] = {}
    for item in lifted:
        if (earlier := first.setdefault(item.node.name, item)) is not item:
            yield diagnostic(
                "duplicate-node",
                f"{item.node.name!r} is defined more than once",
                (item.node.span, "defined here"),
                (earlier.node.span, "and here"),
                remedy="Rename one, or choose between them with @config.when.",
            )

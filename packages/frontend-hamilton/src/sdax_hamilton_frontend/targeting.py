"""Puts each policy and shutdown on the generated node that it is for."""

import inspect
import typing
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

from attrs import evolve

from sdax_hamilton_ir import (
    NO_POLICY,
    Acquisition,
    Diagnostic,
    Function,
    Node,
    Ownership,
    Shutdown,
    Span,
    diagnostic,
    suggestion,
)

from .decorators import Declared, executions_of, shutdowns_of
from .lifting import Lifted
from .signatures import Signatures, mode_of

_STAGES = ("dynamic", "resolve", "generate", "inject", "expand", "transform", "decorate_nodes")


class Targeting:
    """Rewrites `nodes` in place, and adds to `faults`."""

    def __init__(self, lifted: Iterable[Lifted], signatures: Signatures) -> None:
        self._signatures = signatures
        self._expansions: dict[Callable[..., Any], list[str]] = {}
        self._functions: dict[Callable[..., Any], None] = {}
        self.nodes: dict[str, Node] = {}
        self.faults: list[Diagnostic] = []
        for item in lifted:
            self.nodes[item.node.name] = item.node
            if item.calls:
                self._functions[item.calls] = None
                self._expansions.setdefault(inspect.unwrap(item.calls), []).append(item.node.name)

    def apply_policies(self) -> None:
        for function in self._functions:
            for declared in executions_of(function):
                span = self._signatures(function).place.decorator("execution")
                for node in self._targets(declared, function, span):
                    if node.policy is not NO_POLICY:
                        self._doubled("policy", node, span, node.span)
                    self.nodes[node.name] = evolve(node, policy=declared.policy)

    def apply_shutdown(self, function: Callable[..., Any]) -> None:
        signature = self._signatures(function)
        for declared in shutdowns_of(function):
            assert declared.of
            if not (names := self._expansions.get(inspect.unwrap(declared.of))):
                continue
            self.faults += _signature_faults(function, self._signatures)
            for name in names:
                if self.nodes[name].ownership is None:
                    self.nodes[name] = evolve(self.nodes[name], ownership=Ownership())
            hint = signature.hints.get(next(iter(signature.parameters), ""))
            shutdown = Shutdown(
                Function.of(function, mode_of(function)),
                signature.read((*typing.get_args(hint), Any)[0]),
                declared.policy,
                signature.place.name,
            )
            for node in self._targets(declared, declared.of, signature.place.decorator("shutdown")):
                if (owned := node.ownership) and (owned.managed or owned.shutdown):
                    earlier = owned.shutdown.span if owned.shutdown else node.span
                    self._doubled("shutdown", node, shutdown.span, earlier)
                self.nodes[node.name] = evolve(node, ownership=Ownership(shutdown))

    def _targets(
        self, declared: Declared, function: Callable[..., Any], span: Span | None
    ) -> Sequence[Node]:
        candidates = self._expansions[inspect.unwrap(function)]
        if declared.targets is None and len(candidates) > 1:
            self.faults.append(
                diagnostic(
                    "ambiguous-target",
                    f"{function.__name__!r} expands to {len(candidates)} nodes",
                    (span, "does not say which"),
                    remedy=f"Name one or more of them in target_: {_listed(candidates)}.",
                )
            )
            return []
        known = set(candidates)
        for name in set(declared.targets or ()) - known:
            self.faults.append(
                diagnostic(
                    "unknown-target",
                    f"{name!r} is not a node that calls {function.__name__!r}",
                    (span, "named here"),
                    remedy=suggestion(name, candidates, f"Choose from {_listed(candidates)}."),
                )
            )
        return [self.nodes[name] for name in declared.targets or candidates if name in known]

    def _doubled(self, what: str, node: Node, second: Span | None, first: Span | None) -> None:
        self.faults.append(
            diagnostic(
                f"doubled-{what}",
                f"{node.name!r} has more than one {what}",
                (second, "this is one"),
                (first, "it already has one"),
                remedy="Remove one, or give each its own target_.",
            )
        )


def _listed(names: Sequence[str]) -> str:
    return ", ".join(map(repr, names[:8])) + (", ..." if names[8:] else "")


def _signature_faults(function: Callable[..., Any], signatures: Signatures) -> Iterator[Diagnostic]:
    signature = signatures(function)
    hints = [signature.hints.get(name, Any) for name in signature.parameters]
    kinds = [parameter.kind for parameter in signature.parameters.values()]
    inner = inspect.unwrap(function)
    if len(hints) != 1 or (typing.get_origin(hints[0]) or hints[0]) not in (Acquisition, Any):
        problem = "must take exactly one parameter, an Acquisition"
    elif kinds[0] > inspect.Parameter.POSITIONAL_OR_KEYWORD:
        problem = "must take its Acquisition by position"
    elif inspect.isgeneratorfunction(inner) or inspect.isasyncgenfunction(inner):
        problem = "is a generator, so its body would never run"
    elif signature.hints.get("return", Any) not in (type(None), Any):
        problem = "must return None"
    elif executions_of(function) or any(hasattr(function, stage) for stage in _STAGES):
        problem = "is not a node, so it can't take a node's decorators"
    else:
        return
    yield diagnostic(
        "invalid-shutdown",
        f"the shutdown {function.__name__!r} {problem}",
        (signature.place.name, "defined here"),
        remedy=f"Write it as `def {function.__name__}(acquired: Acquisition[T]) -> None`.",
    )

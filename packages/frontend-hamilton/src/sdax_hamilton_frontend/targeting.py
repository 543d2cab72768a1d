"""Puts each policy and shutdown on the generated node that it is for."""

import inspect
import typing
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any

from attrs import evolve

from sdax_hamilton_ir import (
    NO_POLICY,
    Acquisition,
    Constant,
    Diagnostic,
    Function,
    Gate,
    Node,
    Ownership,
    Projection,
    Shutdown,
    Span,
    diagnostic,
    qualified_name,
    suggestion,
)

from .decorators import Declared, executions_of, is_resource, shutdowns_of
from .discovery import STAGES, is_never_a_node, mentions, wrapped_by
from .signatures import Signatures, mode_of
from .steps import Step

_Index = defaultdict[Callable[..., Any], list[str]]


class Targeting:
    """Rewrites `nodes` in place, and adds to `faults`.

    `callers` has, for each of the user's functions, the nodes that call it, seen or hidden.
    """

    def __init__(
        self, nodes: dict[str, Node], steps: Mapping[str, Step], signatures: Signatures
    ) -> None:
        self._nodes = nodes
        self._steps = steps
        self._signatures = signatures
        self._outermost: _Index = defaultdict(list)
        self._generated: _Index = defaultdict(list)
        self.callers: _Index = defaultdict(list)
        self.faults: list[Diagnostic] = []
        for name, step in steps.items():
            for function in {f: None for part in (step, *step.hides) for f in part.calls}:
                self._outermost[function].append(name)
                for inner in wrapped_by(function):
                    self.callers[inner].append(name)
            if step.origin and not isinstance(step.operation, Projection | Constant | Gate):
                for function in filter(executions_of, step.origin.lineage()):
                    self._generated[function].append(name)

    def apply_policies(self) -> None:
        for function in {**self._outermost, **self._generated}:
            for declared in executions_of(function):
                span = self._signatures(function).place.decorator("execution")
                callers, others = self._outermost[function], self._generated[function]
                for node in self._targets(declared, function, span, callers or others, others):
                    if node.policy is not NO_POLICY:
                        self._doubled("policy", node, span, node.span)
                    self._nodes[node.name] = evolve(node, policy=declared.policy)

    def check_resources(self) -> None:
        """Only a direct call can be entered and left."""
        for function in filter(is_resource, self._outermost):
            for name in self._outermost[function]:
                if not self._nodes[name].ownership:
                    span = self._signatures(function).place.decorator("resource")
                    self._hidden(function, name, span, "Move that decorator to another function.")

    def apply_shutdown(self, function: Callable[..., Any]) -> None:
        signature = self._signatures(function)
        span = signature.place.decorator("shutdown")
        for declared in shutdowns_of(function):
            assert declared.of
            if not (callers := self.callers.get(declared.of)):
                self.faults += self._staleness(function, declared.of, span)
                continue
            self.faults += _signature_faults(function, self._signatures)
            for name in callers:
                if self._nodes[name].ownership is None:
                    self._nodes[name] = evolve(self._nodes[name], ownership=Ownership())
            hint = signature.hints.get(next(iter(signature.parameters), ""))
            shutdown = Shutdown(
                Function.of(function, mode_of(function)),
                signature.read((*typing.get_args(hint), Any)[0]),
                declared.policy,
                signature.place.name,
            )
            for node in self._targets(declared, declared.of, span, callers, ()):
                step = self._steps[node.name]
                if declared.targets is None and not (step.declared or step.refuses_shutdowns):
                    remedy = f"If it returns the resource itself, say target_={node.name!r}."
                    self._hidden(declared.of, node.name, span, remedy)
                if (owned := node.ownership) and (owned.managed or owned.shutdown):
                    earlier = owned.shutdown.span if owned.shutdown else node.span
                    self._doubled("shutdown", node, shutdown.span, earlier)
                self._nodes[node.name] = evolve(node, ownership=Ownership(shutdown))

    def check_reached(self, function: Callable[..., Any]) -> None:
        """A shutdown of no node is harmless, unless a node makes the acquisition by itself."""
        for of in (declared.of for declared in shutdowns_of(function)):
            if of is None or self.callers.get(of) or not is_never_a_node(of):
                continue
            for caller, names in self.callers.items():
                if mentions(caller, of) and not all(self._nodes[name].ownership for name in names):
                    self.faults.append(
                        diagnostic(
                            "unreachable-shutdown",
                            f"the shutdown {function.__name__!r} would never run, "
                            f"because {of.__name__!r} is not a node",
                            (
                                self._signatures(function).place.decorator("shutdown"),
                                "for a helper",
                            ),
                            (self._signatures(caller).place.name, "uses the helper directly"),
                            remedy=f"Make {of.__name__!r} a node, and take it as a parameter.",
                        )
                    )

    def _targets(
        self,
        declared: Declared,
        function: Callable[..., Any],
        span: Span | None,
        callers: Sequence[str],
        others: Sequence[str],
    ) -> Sequence[Node]:
        """Without a target, every mount of a function counts, and every use of a helper."""
        if declared.targets is None:
            origins = [self._steps[name].origin for name in callers]
            counts = Counter(o for o in origins if o and function in wrapped_by(o.function))
            for origin, count in counts.most_common(1):
                if count > 1:
                    rivals = [name for name in callers if self._steps[name].origin is origin]
                    self._ambiguous(function, rivals, span)
                    return []
            return [self._nodes[name] for name in callers]
        known = self._by_any_name(others) | self._by_any_name(callers)
        for name in declared.targets:
            if name not in known:
                choices = list(dict.fromkeys([*callers, *others]))
                self.faults.append(
                    diagnostic(
                        "unknown-target",
                        f"{name!r} is not a node that runs for {function.__name__!r}",
                        (span, "named here"),
                        remedy=suggestion(name, choices, f"Choose from {_listed(choices)}."),
                    )
                )
        chosen = (name for target in declared.targets for name in known.get(target, ()))
        return [self._nodes[name] for name in dict.fromkeys(chosen)]

    def _by_any_name(self, names: Iterable[str]) -> dict[str, list[str]]:
        found: dict[str, list[str]] = {}
        for name in names:
            for alias in self._steps[name].names:
                found.setdefault(alias, []).append(name)
        return found

    def _ambiguous(
        self, function: Callable[..., Any], rivals: Sequence[str], span: Span | None
    ) -> None:
        self.faults.append(
            diagnostic(
                "ambiguous-target",
                f"{function.__name__!r} expands to {len(rivals)} nodes",
                (span, "does not say which"),
                remedy=f"Name one or more of them in target_: {_listed(rivals)}.",
            )
        )

    def _hidden(
        self, function: Callable[..., Any], name: str, span: Span | None, remedy: str
    ) -> None:
        step = self._steps[name]
        assert step.origin
        wrapper = self._signatures(step.origin.function).place.decorator(step.decorator)
        self.faults.append(
            diagnostic(
                "hidden-acquisition",
                f"{name!r} calls {function.__name__!r} through a wrapper that hides its result",
                (span, "needs what was acquired"),
                (wrapper, "wraps the call"),
                remedy=remedy,
            )
        )

    def _staleness(
        self, function: Callable[..., Any], of: Callable[..., Any], span: Span | None
    ) -> Iterator[Diagnostic]:
        """Running a notebook's cell again makes a new function, which the old shutdown misses."""
        home = getattr(inspect.unwrap(of), "__globals__", {})
        current = home.get(getattr(of, "__qualname__", None))
        if inspect.isfunction(current) and current in self.callers:
            yield diagnostic(
                "stale-shutdown",
                f"the shutdown {function.__name__!r} is for an earlier {qualified_name(of)}",
                (span, "declared here"),
                (self._signatures(current).place.name, "defined again here"),
                remedy="Define the shutdown again, after the function.",
            )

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
    elif executions_of(function) or any(hasattr(function, stage) for stage in STAGES):
        problem = "is not a node, so it can't take a node's decorators"
    else:
        return
    yield diagnostic(
        "invalid-shutdown",
        f"the shutdown {function.__name__!r} {problem}",
        (signature.place.name, "defined here"),
        remedy=f"Write it as `def {function.__name__}(acquired: Acquisition[T]) -> None`.",
    )

"""Facts that follow from a graph's edges. Every walk is iterative and linear."""

from collections.abc import Callable, Hashable, Iterable, Iterator
from typing import TypeVar

from .graph import Binding, Collect, Group, Node, Ref, Value
from .operations import FanOut
from .plan import Plan
from .types import ANY, Instance, Type, Union, contents

K = TypeVar("K", bound=Hashable)


def dependency_order(
    roots: Iterable[K], dependencies: Callable[[K], Iterable[K]]
) -> tuple[list[K], list[list[K]]]:
    """All that `roots` need, dependencies first, and cycles that share no member.

    The order is depth-first, so that a value is used soon after it is made.
    """
    order: list[K] = []
    cycles: list[list[K]] = []
    done: set[K] = set()
    path: list[K] = []
    depth: dict[K, int] = {}
    reported = -1  # The deepest member of `path` that is already in a cycle.
    pending = [iter(roots)]
    while pending:
        for key in pending[-1]:
            if key in depth:
                if depth[key] > reported:
                    cycles.append(path[depth[key] :])
                    reported = len(path) - 1
            elif key not in done:
                depth[key] = len(path)
                path.append(key)
                pending.append(iter(dependencies(key)))
                break
        else:
            pending.pop()
            if path:
                order.append(key := path.pop())
                done.add(key)
                del depth[key]
                reported = min(reported, len(path) - 1)
    return order, cycles


def typed_leaves(binding: Binding) -> Iterator[tuple[Ref | Collect | Value, Type]]:
    """Each part of a binding, with the type that the parameter asks of that part.

    For a `Collect`, that is the type of one item.
    """
    pending = [(binding.argument, binding.type)]
    while pending:
        argument, wanted = pending.pop()
        if isinstance(argument, Group):
            item = _held(wanted, values=argument.keys is not None)
            pending += [(part, item) for part in reversed(argument.items)]
        else:
            yield argument, _held(wanted, values=False) if isinstance(argument, Collect) else wanted


def _held(container: Type, *, values: bool) -> Type:
    members = container.members if isinstance(container, Union) else (container,)
    generic = [member for member in members if isinstance(member, Instance) and member.args]
    return contents(generic[0])[values] if len(generic) == 1 else ANY


def lenders(plan: Plan) -> dict[str, str]:
    """For each node whose value is good only during a run, a resource that it lives in."""
    found: dict[str, str] = {}
    for node in plan.graph.nodes:
        if node.ownership:
            found[node.name] = node.name
        elif node.borrows and (held := [found[n] for n in node.dependencies if n in found]):
            found[node.name] = held[0]
    return found


def near_resources(nodes: Iterable[Node], supplied: Iterable[str] = ()) -> set[str]:
    """The resources, owned or `supplied`, and every node that depends on one and so might hold it.

    `nodes` come in dependency order.
    """
    found = set(supplied)
    for node in nodes:
        if node.ownership or not found.isdisjoint(node.dependencies):
            found.add(node.name)
    return found


def fan_out_scopes(nodes: Iterable[Node]) -> dict[str, tuple[str, ...]]:
    """For each node, the fan-outs, outermost first, for each item of which it has a value."""
    scopes: dict[str, tuple[str, ...]] = {}
    for node in nodes:
        scope = max(argument_scopes(node, scopes), key=len, default=()) if scopes else ()
        if isinstance(node.operation, FanOut):
            scope += (node.name,)
        if scope:
            scopes[node.name] = scope
    return scopes


def argument_scopes(node: Node, scopes: dict[str, tuple[str, ...]]) -> Iterator[tuple[str, ...]]:
    for binding in node.bindings:
        for leaf in binding.leaves():
            if not isinstance(leaf, Value):
                scope = scopes.get(leaf.name, ())
                yield scope[:-1] if isinstance(leaf, Collect) else scope

"""Two decorators of one kind give their nodes the same names."""

import itertools
from collections import Counter
from collections.abc import Callable, Collection, Mapping
from typing import Any


def avoid_collisions(modifier: Any, function: Callable[..., Any]) -> None:
    """On a collision, number the earlier decorator's nodes, and apply this one afresh."""
    transform_dag = modifier.transform_dag

    def transform(nodes: Collection[Any], config: Any, fn: Callable[..., Any]) -> Any:
        made = transform_dag(nodes, config, fn)
        uses = Counter(node.name for node in made)
        names = {}
        for name in (node.name for node in nodes if uses[node.name] > 1):
            if name != fn.__name__:
                numbered = (f"{name}_{number}" for number in itertools.count(1))
                names[name] = next(free for free in numbered if free not in uses)
                uses[names[name]] = 1
        return transform_dag([_renamed(n, names) for n in nodes], config, fn) if names else made

    modifier.transform_dag = transform


def _renamed(node: Any, names: Mapping[str, str]) -> Any:
    if inputs := {name: names[name] for name in node.input_types if name in names}:
        node = node.reassign_inputs(input_names=inputs)
    return node.copy_with(name=names.get(node.name, node.name))

"""Mounts that pass on their config and inputs properly, in linear time."""

from collections.abc import Callable, Collection, Mapping
from typing import Any

from hamilton.function_modifiers import dependencies, recursive
from hamilton.node import DependencyType, Node

from ..refusals import Refusal


def correct_subdag(mount: Any, function: Callable[..., Any]) -> None:
    generate_nodes, create_inputs = mount.generate_nodes, mount._create_additional_static_nodes

    def with_plain_config(fn: Callable[..., Any], config: dict[str, Any]) -> Any:
        for key, given in mount.config.items():
            if isinstance(given, dependencies.UpstreamDependency | dependencies.GroupedDependency):
                raise Refusal(
                    "invalid-declaration",
                    f"the config key {key!r} of a subdag can't be a source() or a group()",
                    "Use value() or configuration(), or move it to inputs=.",
                )
        resolved = recursive._resolve_subdag_configuration(config, mount.config, fn.__name__)
        mount.config = {key: resolved[key] for key in mount.config}
        return generate_nodes(fn, config)

    def with_every_input(nodes: Collection[Any], namespace: str) -> Any:
        """The mounting function or a profile may use any. The spare ones are dropped later."""
        offered = {f"{namespace}.{key}" for key in mount.inputs} - {node.name for node in nodes}
        user = Node("", Any, input_types=dict.fromkeys(offered, (Any, DependencyType.REQUIRED)))
        return create_inputs([user, *nodes], namespace)

    mount.generate_nodes = with_plain_config
    mount._create_additional_static_nodes = with_every_input
    if type(mount).add_namespace is recursive.subdag.add_namespace:
        mount.add_namespace = _add_namespace


def correct_parameterized_subdag(modifier: Any, function: Callable[..., Any]) -> None:
    gather = modifier._gather_subdag_generators

    def corrected() -> Any:
        mounts = gather()
        for mount in mounts:
            correct_subdag(mount, function)
        return mounts

    modifier._gather_subdag_generators = corrected


def _add_namespace(
    nodes: Collection[Any],
    namespace: str,
    inputs: Mapping[str, Any] | None = None,
    config: Mapping[str, Any] | None = None,
) -> list[Any]:
    """One node at a time, because Hamilton copies its map of all the names for each node."""
    inside = {*(node.name for node in nodes), *(inputs or ()), *(config or ())}
    return [
        mounted
        for node in nodes
        for mounted in recursive.subdag.add_namespace(
            [node], namespace, dict.fromkeys(inside.intersection(node.input_types))
        )
    ]

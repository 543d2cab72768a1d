"""Corrections for faults in Hamilton's decorators, to be deleted as Hamilton fixes them.

Each changes a private copy of a decorator, by instance attributes, so subclasses get it too.
Faults in the wrappers that decorators generate need none: peeling takes those wrappers off.
"""

import typing
from collections.abc import Callable, Collection, Iterator
from typing import Any

from hamilton.function_modifiers import adapters, base, dependencies, expanders, macros, recursive
from hamilton.function_modifiers.validation import BaseDataValidationDecorator

from sdax_hamilton_ir import suggestion

from ..copies import forwarder
from ..refusals import Refusal
from ..signatures import fanned_out, unannotated
from ..wrappers.projections import relabelling
from .stacking import avoid_collisions
from .subdags import correct_parameterized_subdag, correct_subdag

Function = Callable[..., Any]


def correct(modifier: Any, function: Function) -> None:
    for kinds, correction in _CORRECTIONS:
        if isinstance(modifier, kinds):
            correction(modifier, function)


def _select_in_linear_time(modifier: Any, function: Function) -> None:
    def compliment(nodes: Collection[Any], chosen: Collection[Any]) -> list[Any]:
        taken = set(map(id, chosen))
        return [node for node in nodes if id(node) not in taken]

    vars(modifier)["compliment"] = compliment  # A third party's may be frozen.


def _keep_values_out_of_docstrings(modifier: Any, function: Function) -> None:
    specified = modifier.specified_docstrings
    modifier.format_doc_string = lambda fn, name: specified.get(name, fn.__doc__)


def _refuse_configuration(modifier: Any, function: Function) -> None:
    """Outside a subdag's config, Hamilton ignores `configuration()` or passes the wrapper."""
    if isinstance(modifier, expanders.parameterize):
        given = [d for mapping in modifier.parameterization.values() for d in mapping.values()]
    elif hasattr(modifier, "transforms"):
        given = [d for step in modifier.transforms for d in (*step.args, *step.kwargs.values())]
    else:
        given = list(modifier.kwargs.values())
    for dependency in given:
        if isinstance(dependency, dependencies.ConfigDependency):
            raise Refusal(
                "misplaced-configuration",
                f"configuration({dependency.source!r}) works only in the config of a subdag",
                f"Use source({dependency.source!r}), which reads the config too.",
            )


def _forget_other_functions(modifier: Any, function: Function) -> None:
    """A decorator that is used twice holds the types of the last function that it validated."""
    modifier.validate(function)


def _keep_metadata(modifier: Any, function: Function) -> None:
    """Hamilton reads the types of fields without what `Annotated` adds to them."""
    whole = unannotated(function.__annotations__["return"])
    parts = typing.get_args(whole)
    if isinstance(modifier, expanders.unpack_fields):
        modifier.field_types = parts[:1] * len(modifier.fields) if ... in parts else parts
    elif not isinstance(modifier.fields, dict):
        declared = {} if parts else typing.get_type_hints(whole, include_extras=True)
        for name in modifier.resolved_fields:
            hint = parts[-1] if parts else declared[name]
            if hasattr(hint, "__metadata__"):
                modifier.resolved_fields[name] = hint


def _extract_from_annotated_frames(modifier: Any, function: Function) -> None:
    transform_node = modifier.transform_node

    def transform(node: Any, config: Any, fn: Function) -> list[Any]:
        made = transform_node(node.copy_with(typ=unannotated(node.type)), config, fn)
        return [n.copy_with(typ=node.type) if n.name == node.name else n for n in made]

    modifier.transform_node = transform


def _honour_reassign_columns(modifier: Any, function: Function) -> None:
    def expanded(node: Any, config: Any, fn: Function) -> Iterator[Any]:
        for index, extract in enumerate(modifier.extract_config):
            binder = expanders.parameterize(**{f"{node.name}__{index}": extract.input_mapping})
            correct(binder, fn)
            [frame] = binder.expand_node(node, config, fn)
            if modifier.reassign_columns:
                frame = frame.copy_with(callabl=relabelling(frame.callable, tuple(extract.outputs)))
            correct(extractor := expanders.extract_columns(*extract.outputs), fn)
            yield from extractor.transform_node(frame, config, fn)

    if type(modifier).expand_node is expanders.parameterize_extract_columns.expand_node:
        modifier.expand_node = lambda *given: list(expanded(*given))


def _pass_the_model_its_config(modifier: Any, function: Function) -> None:
    if (required := modifier.required_config()) is not None:
        modifier.required_config = lambda: [*required, *modifier.require_config()]


def _refuse_unknown_input(modifier: Any, function: Function) -> None:
    inject_nodes = modifier.inject_nodes

    def checked(params: dict[str, Any], config: Any, fn: Function) -> Any:
        for name in modifier.target:
            if name is not None and name not in params:
                raise Refusal(
                    "unknown-target",
                    f"on_input names {name!r}, which is not an input of {fn.__name__!r}",
                    suggestion(name, params, "Name one of its parameters."),
                )
        return inject_nodes(params, config, fn)

    modifier.inject_nodes = checked


def _pipe_async_functions(modifier: Any, function: Function) -> None:
    """Hamilton's last step for an async function is broken, and the sync one serves as well."""
    transform_node = modifier.transform_node
    modifier.transform_node = lambda node, config, fn: transform_node(node, config, forwarder(fn))


def _validate_each_item(modifier: Any, function: Function) -> None:
    """Validators are chosen by class, which `Parallelizable` and `Annotated` both hide."""
    get_validators = modifier.get_validators

    def for_items(node: Any) -> Any:
        return get_validators(node.copy_with(typ=unannotated(fanned_out(node.type) or node.type)))

    modifier.get_validators = for_items


_FIELDS = (expanders.extract_fields, expanders.unpack_fields)
_PIPES = (macros.pipe_input, macros.pipe_output)
_ADAPTERS = (adapters.LoadFromDecorator, adapters.SaveToDecorator)
_CORRECTIONS: tuple[tuple[Any, Callable[[Any, Function], None]], ...] = (
    (base.NodeTransformer, _select_in_linear_time),
    (expanders.parameterize, _keep_values_out_of_docstrings),
    ((expanders.parameterize, *_PIPES, *_ADAPTERS), _refuse_configuration),
    (_FIELDS, _forget_other_functions),
    (_FIELDS, _keep_metadata),
    (expanders.extract_columns, _extract_from_annotated_frames),
    (expanders.parameterize_extract_columns, _honour_reassign_columns),
    (macros.dynamic_transform, _pass_the_model_its_config),
    (macros.pipe_input, _refuse_unknown_input),
    (macros.pipe_output, _pipe_async_functions),
    (BaseDataValidationDecorator, _validate_each_item),
    ((BaseDataValidationDecorator, *_PIPES), avoid_collisions),
    (recursive.subdag, correct_subdag),
    (recursive.parameterized_subdag, correct_parameterized_subdag),
)

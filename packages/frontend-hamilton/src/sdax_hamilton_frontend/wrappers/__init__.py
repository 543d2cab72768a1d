"""Hamilton's own wrappers, recognised by their code, and what each one amounts to."""

from collections.abc import Callable, Mapping
from typing import Any

from sdax_hamilton_ir import Layer, Leaf

from ..steps import Arguments, Step
from . import adapters, binding, gates, projections

Entry = Callable[[Mapping[str, Any], Arguments], Layer | Leaf | Step]

_EXPANDERS = "hamilton.function_modifiers.expanders"
_MACROS = "hamilton.function_modifiers.macros"
_RECURSIVE = "hamilton.function_modifiers.recursive"
_ADAPTERS = "hamilton.function_modifiers.adapters"
_VALIDATION = "hamilton.function_modifiers.validation.BaseDataValidationDecorator.transform_node"

WRAPPERS: Mapping[str, Entry] = {
    "hamilton.node.Node.reassign_inputs.new_callable": binding.reassigned,
    "hamilton.node.Node.reassign_inputs.async_function": binding.forwarded_to("new_callable"),
    "hamilton.node.Node.transform_output.new_callable": binding.transformed,
    f"{_EXPANDERS}.parameterize.expand_node.replacement_function": binding.parameterized,
    f"{_EXPANDERS}.extract_fields.transform_node.dict_generator": projections.filled_dict,
    f"{_EXPANDERS}.extract_fields.transform_node.extractor_fn": projections.field,
    f"{_EXPANDERS}.extract_columns.transform_node.df_generator": projections.filled_frame,
    f"{_EXPANDERS}.extract_columns.transform_node.extractor_fn": projections.column,
    f"{_EXPANDERS}.unpack_fields.transform_node.tuple_generator": binding.forwarded_to("fn"),
    f"{_EXPANDERS}.unpack_fields.transform_node.extractor": projections.position,
    f"{_MACROS}.does.generate_nodes.wrapper_function": binding.delegated,
    f"{_MACROS}.pipe_output.transform_node.__identity": projections.alias,
    f"{_RECURSIVE}.subdag.add_namespace.fn": binding.mounted,
    f"{_RECURSIVE}.subdag.add_namespace.async_fn": binding.mounted,
    f"{_RECURSIVE}.subdag.add_final_node.new_function": binding.mounting,
    f"{_RECURSIVE}.subdag.add_final_node.async_function": binding.forwarded_to("new_function"),
    f"{_RECURSIVE}.create_identity_node.identity": projections.mounted_input,
    f"{_RECURSIVE}.create_static_node.node_fn": projections.constant,
    f"{_VALIDATION}.validation_function": gates.validation,
    f"{_VALIDATION}.final_node_callable": gates.gate,
    f"{_ADAPTERS}.LoadFromDecorator.get_loader_nodes.load_data": adapters.load,
    f"{_ADAPTERS}.LoadFromDecorator.get_loader_nodes.filter_function": projections.loaded_data,
    f"{_ADAPTERS}.dataloader.generate_nodes.filter_function": projections.loaded_data,
    f"{_ADAPTERS}.SaveToDecorator.create_saver_node.save_data": adapters.save,
    f"{projections.__name__}.relabelling.relabelled": projections.relabelled_frame,
}

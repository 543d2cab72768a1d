"""Load and save steps. The adapter's class is chosen once, and it is built for each attempt."""

from typing import Any

from sdax_hamilton_ir import Argument, Load, Save, Value, qualified_name

from ..steps import Arguments, Step
from .binding import Closure, bound


def load(closure: Closure, arguments: Arguments) -> Step:
    factory = closure["_LoadFromDecorator__loader_factory"]
    wanted = closure["_LoadFromDecorator__load_type"]

    def load_data(**settings: Any) -> Any:
        return factory.create_loader(**settings).load_data(wanted)

    settings, hints = _settings(factory, arguments)
    hints["return"] = tuple[wanted, dict[str, Any]]  # type: ignore[valid-type]
    return Step(load_data, settings, Load(qualified_name(factory.adapter_cls)), hints=hints)


def save(closure: Closure, arguments: Arguments) -> Step:
    factory = closure["_SaveToDecorator__adapter_factory"]
    saved = arguments[closure["_SaveToDecorator__data_node_name"]]

    def save_data(data_: Any, **settings: Any) -> Any:
        return factory.create_saver(**settings).save_data(data_)

    settings, hints = _settings(factory, arguments)
    operation = Save(qualified_name(factory.adapter_cls))
    return Step(save_data, {"data_": saved, **settings}, operation, hints={"data_": Any, **hints})


def _is_plain(value: object) -> bool:
    return value is None or type(value) in (bool, int, float, dict)


def _settings(factory: Any, arguments: Arguments) -> tuple[dict[str, Argument], dict[str, Any]]:
    adapter = factory.adapter_cls
    settings = {name: bound(given, arguments) for name, given in factory.kwargs.items()}
    required = adapter.get_required_arguments()
    hints = {**required, **adapter.get_optional_arguments()}
    # Hamilton's adapters take more than they declare: a `Path` for a `str`, and for an option
    # whatever the library behind them does. Only plain data for a required one is surely wrong.
    if adapter.__module__.startswith("hamilton."):
        for name, setting in settings.items():
            if isinstance(setting, Value) and not (name in required and _is_plain(setting.value)):
                hints[name] = Any
    return settings, hints

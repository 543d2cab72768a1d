"""Finding transform compilers without importing them, and loading the one for an engine."""

import functools
from typing import Any

from ..diagnostics import diagnostic, suggestion
from ..errors import GraphError
from ..plugins import Allowlist, Plugin, installed_plugins
from .compilers import PROTOCOL_VERSION, TransformCompiler

COMPILERS = "sdax_hamilton.transform_compilers"


def installed_compilers() -> tuple[Plugin, ...]:
    """Each one's `name` is its engine."""
    return installed_plugins(COMPILERS)


def load_compiler(engine: str, allowlist: Allowlist | None = None) -> TransformCompiler:
    """Raises `GraphError` if it is absent, not allowed, ambiguous or broken.

    `allowlist` comes from `read_allowlist`.
    """
    named = [plugin for plugin in installed_compilers() if plugin.name == engine]
    allowed = [plugin for plugin in named if plugin.is_allowed(allowlist or {})]
    if len(allowed) == 1:
        if not callable(factory := allowed[0].load()):
            raise allowed[0].broken("its entry point is not callable")
        return _instantiate(allowed[0], factory)
    offered = " and ".join(f"{plugin.distribution} {plugin.version}" for plugin in allowed or named)
    if allowed:
        message = f"the engine {engine!r} is offered by both {offered}"
        fault = diagnostic("ambiguous-engine", message, remedy="Allow only one of them.")
    elif named:
        message = f"the engine {engine!r} comes from {offered}, which plugin_allowlist leaves out"
        entry = f"{named[0].distribution}=={named[0].version}"
        remedy = f"If you trust it, pass plugin_allowlist=[{entry!r}]."
        fault = diagnostic("plugin-not-allowed", message, remedy=remedy)
    else:
        known = sorted({plugin.name for plugin in installed_compilers()})
        remedy = suggestion(engine, known, f"Install its package, or choose among {known}.")
        if engine == "spark":
            remedy = "Install sdax-hamilton-compiler with its 'spark' extra."
        fault = diagnostic("unknown-engine", f"there is no engine {engine!r}", remedy=remedy)
    raise GraphError([fault])


@functools.lru_cache(maxsize=64)
def _instantiate(plugin: Plugin, factory: Any) -> TransformCompiler:
    try:
        compiler = factory()
        if not isinstance(compiler, TransformCompiler):
            raise TypeError("its entry point does not make a TransformCompiler")
        info = compiler.info
        if info.protocol != PROTOCOL_VERSION:
            raise ValueError(f"it speaks protocol {info.protocol}, not {PROTOCOL_VERSION}")
        if info.engine != plugin.name:
            raise ValueError(f"it calls its engine {info.engine!r}")
    except Exception as error:
        raise plugin.broken(f"{type(error).__name__}: {error}") from error
    return compiler

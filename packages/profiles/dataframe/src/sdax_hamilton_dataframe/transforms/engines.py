"""Which engine a frame belongs to, and the faults that concern engines."""

import logging
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from sdax_hamilton_ir import Allowlist, Diagnostic, GraphError, Span, diagnostic
from sdax_hamilton_ir.transforms import (
    Program,
    TransformCompiler,
    installed_compilers,
    load_compiler,
)

from ..frames import adapter_for

logger = logging.getLogger("sdax_hamilton")

_LIBRARIES = {"pandas": "pandas", "polars": "polars", "pyarrow": "arrow", "pyspark": "spark"}


def engine_of_class(cls: type | None) -> str | None:
    """The engine that a class of frame is known to have, without loading any."""
    libraries = (base.__module__.partition(".")[0] for base in cls.__mro__) if cls else ()
    return next((_LIBRARIES[name] for name in libraries if name in _LIBRARIES), None)


def is_lazy(cls: type) -> bool:
    return bool((adapter := adapter_for(cls)) and adapter.lazy)


def compiler_of(
    frame: object, preferred: str | None, allowlist: Allowlist
) -> TransformCompiler | None:
    """The compiler that owns a frame. A broken plugin is passed over, unless it was asked for."""
    for engine in filter(None, (preferred, engine_of_class(type(frame)))):
        if (compiler := load_compiler(engine, allowlist)).owns(frame):
            return compiler
    for plugin in installed_compilers():
        if plugin.name not in _LIBRARIES.values() and plugin.is_allowed(allowlist):
            try:
                if (compiler := load_compiler(plugin.name, allowlist)).owns(frame):
                    return compiler
            except GraphError as error:
                logger.warning("%s", error)
            except Exception as error:  # Its message might show the frame's values.
                logger.warning("%s", plugin.broken(f"owns() raised {type(error).__name__}"))
    return None


def mixed_engines(
    node: str, engines: Mapping[str, str], labels: Iterable[tuple[Span | None, str]]
) -> Diagnostic:
    listed = ", ".join(f"{name!r} is on {engine}" for name, engine in engines.items())
    return diagnostic(
        "mixed-engines",
        f"{node!r} would mix engines: {listed}",
        *labels,
        remedy="Convert one of the frames in an ordinary node. Nothing is converted for you.",
    )


def unsupported(
    node: str, span: Span | None, compiler: TransformCompiler, program: Program
) -> Iterator[Diagnostic]:
    for finding in compiler.analyze(program):
        yield diagnostic(
            "unsupported-operation",
            f"{node!r} can't run on {compiler.info.engine}: {finding.reason}",
            (finding.span or span, finding.requirement),
            remedy="Use another engine, or do this part in an ordinary node.",
        )


def not_a_table(node: str, span: Span | None, name: str, frame: Any) -> Diagnostic:
    return diagnostic(
        "unknown-frame",
        f"{node!r} needs a frame for {name!r}, and no engine takes a {type(frame).__name__}",
        (span, "defined here"),
        remedy="Pass a frame of an installed engine. A third party's must be in plugin_allowlist.",
    )

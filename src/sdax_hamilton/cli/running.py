"""The `run` command."""

import contextlib
import gc
import json
import sys
from collections.abc import Iterator, Mapping, Sequence

from sdax_hamilton_backend import PreparedPlan

from . import results
from .collecting import OUTPUTS, collecting
from .converting import convert_all
from .dataflows import Dataflow
from .errors import Misuse, report
from .progress import Progress
from .terminal import write

_USUAL_THRESHOLD = gc.get_threshold()[0]


def run(
    dataflow: Dataflow,
    outputs: Sequence[str],
    inputs: Mapping[str, object],
    overrides: Mapping[str, object],
    saves: Mapping[str, str],
    as_json: bool,
) -> int:
    if not (outputs or saves):
        raise Misuse("say what to compute, with --output NAME or --save NAME=PATH")
    progress = Progress() if sys.stderr.isatty() else None
    observers = [progress] if progress else []
    driver = dataflow.driver(observers)
    plan = driver.prepare([*outputs, *saves], override_nodes=list(overrides))
    terms = {name: driver.graph[name].type if name in driver.graph else None for name in saves}
    paths = {name: results.destination(name, text, terms[name]) for name, text in saves.items()}
    if len({path.resolve() for path in paths.values()}) < len(paths):
        raise Misuse("--save names one file twice")
    inputs = convert_all(inputs, plan.ir.inputs, "input", dataflow.options)
    overrides = convert_all(overrides, plan.ir.overrides, "override", dataflow.options)
    if extended := collecting(plan.ir, plan.outputs if as_json else saves):
        plan = PreparedPlan(extended, observers)
    gc.freeze()  # What was imported stays, and nodes get the collector's usual pace.
    gc.set_threshold(_USUAL_THRESHOLD)
    try:
        with progress.showing(plan.ir) if progress else contextlib.nullcontext():
            values = plan.run(inputs=inputs, overrides=overrides)
    except BaseException as error:  # Typer would take an exit or an EOFError for its own.
        return report(error)
    values = values[OUTPUTS] if extended else values
    for name, path in paths.items():
        if name in outputs and isinstance(values[name], Iterator):
            values[name] = list(values[name])
        results.save(name, values[name], terms[name], path)
    if as_json:
        entries = (
            f"{json.dumps(n)}: {results.as_json(n, values[n])}" for n in dict.fromkeys(outputs)
        )
        write(f"{{{', '.join(entries)}}}\n")
    else:
        for name in dict.fromkeys(outputs):
            results.show(name, values[name])
    return 0

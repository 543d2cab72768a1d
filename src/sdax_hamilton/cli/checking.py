"""The `check` command."""

import json
import traceback
from collections.abc import Iterator, Mapping, Sequence

from sdax_hamilton_ir import (
    Diagnostic,
    Graph,
    GraphError,
    Label,
    Span,
    check,
    check_supplied,
    diagnostic,
    fan_out_scopes,
    render,
    tooling,
)

from .converting import convert_all
from .dataflows import Dataflow
from .errors import DIAGNOSTIC_STYLES, ImportFailure, in_flags, status_of, users_frames
from .terminal import counted, say, write


def run_checks(
    dataflow: Dataflow, outputs: Sequence[str], inputs: Mapping[str, object] | None, as_json: bool
) -> int:
    """With `inputs`, even empty ones, they and the sources are checked too."""
    faults: list[Diagnostic] = []
    try:
        faults.extend(_faults(dataflow, outputs, inputs))
    except GraphError as error:
        faults += error.diagnostics
    except ImportFailure as failure:
        faults.append(_unimportable(failure))
    faults = list(in_flags(dict.fromkeys(faults)))
    if as_json:
        write(f"{json.dumps({'diagnostics': list(map(_as_data, faults))})}\n")
    else:
        summary = f"Found {counted(len(faults), 'fault')}." if faults else "No faults found."
        say("\n\n".join([*map(render, faults), summary]), DIAGNOSTIC_STYLES)
    return status_of(faults)


def _faults(
    dataflow: Dataflow, outputs: Sequence[str], inputs: Mapping[str, object] | None
) -> Iterator[Diagnostic]:
    if dataflow.is_saved and inputs is None:
        document = dataflow.document(outputs)
        yield from check(document if isinstance(document, Graph) else document.graph)
        return
    driver = dataflow.driver()
    if not outputs:
        yield from driver.check()
    plan = driver.prepare(outputs or _selectable(driver.graph)).ir  # Engines may refuse it too.
    if inputs is None:
        return
    values = convert_all(inputs, plan.inputs, "input", dataflow.options)
    # Without --output, what lacks an input is left out of the check.
    wrong = [x for x in check_supplied(plan, values, {}) if outputs or x.code != "missing-input"]
    yield from wrong
    if absent := [x.name for x in plan.inputs if x.required and x.name not in values and not wrong]:
        blocked = set(tooling.downstream(plan, *absent))
        plan = driver.prepare([name for name in plan.outputs if name not in blocked]).ir
    config = {name: fixed.value for name, fixed in plan.graph.config.items()}
    for preflight in () if wrong else plan.preflight:
        try:
            preflight(config | values)
        except GraphError as error:
            yield from error.diagnostics


def _selectable(graph: Graph) -> list[str]:
    order = [graph[name] for name in tooling.upstream(graph, *graph.by_name) if name in graph]
    fanned_out = fan_out_scopes([*order, *graph.nodes])
    return [name for name in tooling.outputs(graph) if name not in fanned_out]


def _unimportable(failure: ImportFailure) -> Diagnostic:
    error = failure.__cause__
    assert error
    frames = users_frames(traceback.extract_tb(error.__traceback__))
    places = [(frame.filename, frame.lineno) for frame in frames[:1] + frames[1:][-1:]]
    if isinstance(error, SyntaxError) and error.filename:
        places.insert(0, (error.filename, error.lineno))
    return diagnostic(
        "import-failed",
        f"{failure} can't be imported: {type(error).__name__}: {getattr(error, 'msg', error)}",
        *((Span(path, line or 1, path=path), "while importing this") for path, line in places),
        remedy="Correct it, so that Python can import it.",
    )


def _as_data(fault: Diagnostic) -> dict[str, object]:
    labels = list(map(_label_as_data, fault.labels))
    return {"code": fault.code, "message": fault.message, "remedy": fault.remedy, "labels": labels}


def _label_as_data(label: Label) -> dict[str, object]:
    span = label.span
    place = {"file": span.path or span.file, "line": span.line, "column": span.column}
    return {**place, "width": span.width, "text": label.text}

"""The `diff` command."""

import json
from collections.abc import Sequence
from pathlib import Path

import attrs

from sdax_hamilton_ir import Graph, Plan, dumps, loads, select, tooling

from .dataflows import Dataflow
from .errors import FAILURE
from .modules import forgetting_imports
from .terminal import counted, say, write

_CHANGE_STYLES = {"^breaking": "bold red", "^safe": "green"}


def diff(old: Dataflow, new: Dataflow, outputs: Sequence[str], as_json: bool) -> int:
    if old.sources[0].endswith(".py") and new.sources[0].endswith(".py"):
        old = attrs.evolve(old, alias=Path(new.sources[0]).stem)  # Classes are named by module.
    before, after = (side.document() if side.is_saved else side for side in (old, new))
    plans = [side for side in (before, after) if isinstance(side, Plan)]
    overrides = [given.name for plan in plans[:1] for given in plan.overrides]
    wanted = plans[0].outputs if len(plans) == 1 and not outputs else outputs
    changes = tooling.diff(
        _selected(before, wanted, overrides, strict=bool(outputs)),
        _selected(after, wanted, overrides, strict=False),
    )
    breaking = sum(change.breaking for change in changes)
    if as_json:
        write(f"{json.dumps({'changes': list(map(attrs.asdict, changes))})}\n")
    else:
        lines = [f"{'breaking' if change.breaking else 'safe':8}  {change}" for change in changes]
        summary = f"{counted(len(changes), 'change')}, {breaking:,} breaking."
        say("\n".join([*lines, summary if changes else "No changes."]), _CHANGE_STYLES)
    return FAILURE if breaking else 0


def _selected(
    side: Dataflow | Graph | Plan, outputs: Sequence[str], overrides: Sequence[str], *, strict: bool
) -> Graph | Plan:
    """Unless `strict`, an output that is missing is left out, and so shows as a change."""

    def present(graph: Graph) -> tuple[list[str], list[str]]:
        known = {*graph.by_name, *graph.config, *(given.name for given in tooling.inputs(graph))}
        kept = [name for name in outputs if strict or name in known]
        return kept, [name for name in overrides if name in graph]

    if isinstance(side, Dataflow):
        with forgetting_imports():
            driver = side.driver()
            kept, replaced = present(driver.graph)
            live = driver.prepare(kept, override_nodes=replaced).ir if outputs else driver.graph
        return loads(dumps(live))  # Two imports of a class are the same only by name.
    if not outputs or (isinstance(side, Plan) and side.outputs == tuple(outputs)):
        return side
    graph = side.graph if isinstance(side, Plan) else side
    kept, replaced = present(graph)
    return select(graph, kept, override_nodes=replaced)

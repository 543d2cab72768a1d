"""Can every acquisition be released, and every policy be kept?"""

from collections.abc import Iterator

from ..diagnostics import Diagnostic, diagnostic
from ..graph import Mode, Node, Shutdown
from ..operations import FanOut
from ..plan import Plan
from ..types import Verdict, assignable
from ..walks import lenders


def runs_on_thread(node: Node) -> bool:
    """A timeout can't be kept on the loop's thread, so it moves a sync function off it."""
    policy = node.policy
    return node.function.mode is Mode.SYNC and bool(policy.thread or policy.timeout or node.job)


def check_ownership(plan: Plan) -> Iterator[Diagnostic]:
    for node in plan.graph.nodes:
        yield from _policy(node)
        if node.ownership is None or node.ownership.managed:
            continue
        if node.ownership.shutdown:
            yield from _shutdown(node, node.ownership.shutdown)
        else:
            yield diagnostic(
                "missing-shutdown",
                f"{node.name!r} acquires a resource, but has no shutdown",
                (node.span, "its other expansions have one"),
                remedy=f"Add {node.name!r} to the target_ of a shutdown.",
            )


def _policy(node: Node) -> Iterator[Diagnostic]:
    if node.policy.thread and node.function.mode is not Mode.SYNC:
        yield diagnostic(
            "invalid-policy",
            f"{node.name!r} is async, so it can't run on a thread",
            (node.span, "defined here"),
            remedy="Remove thread=, or make the function sync.",
        )
    if node.policy.concurrency and not isinstance(node.operation, FanOut):
        yield diagnostic(
            "invalid-policy",
            f"{node.name!r} is not a fan-out, so concurrency= would do nothing",
            (node.span, "defined here"),
            remedy="Move concurrency= to the function that returns Parallelizable.",
        )


def _shutdown(node: Node, shutdown: Shutdown) -> Iterator[Diagnostic]:
    if assignable(node.type, shutdown.type) is Verdict.NO:
        yield diagnostic(
            "shutdown-mismatch",
            f"the shutdown of {node.name!r} takes {shutdown.type}, but it acquires {node.type}",
            (shutdown.span, f"takes {shutdown.type}"),
            (node.type_span or node.span, f"gives {node.type}"),
            remedy=f"Annotate the parameter as Acquisition[{node.type}].",
        )
    if shutdown.policy.timeout and shutdown.function.mode is Mode.SYNC and not runs_on_thread(node):
        yield diagnostic(
            "unenforceable-timeout",
            f"the shutdown of {node.name!r} runs on the loop's thread, where it can't time out",
            (shutdown.span, "sync, with a timeout"),
            (node.span, "a sync shutdown runs on this function's thread"),
            remedy="Make it async, give the acquisition thread=True, or drop the timeout.",
        )


def check_escapes(plan: Plan) -> Iterator[Diagnostic]:
    """The outputs that would already be released when a finished run returns them."""
    held = lenders(plan)
    for name in plan.outputs:
        if lender := held.get(name):
            relation = (
                "is a resource" if lender == name else f"borrows from the resource {lender!r}"
            )
            yield diagnostic(
                "resource-escapes",
                f"the output {name!r} {relation}, and would be released before you got it",
                (plan.graph[lender].span, "acquired here"),
                remedy="Use `async with plan.open() as values:`.",
            )

"""What is known of each call before any run."""

import functools
from collections.abc import Callable

from attrs import frozen

from sdax_hamilton_ir import NO_POLICY, Function, Node, Policy, Span, runs_on_thread, types

from .state import Scope
from .threads import Lane


@frozen(slots=False)
class Site:
    """A node's call, or its release. A thread that is `waited_for` may be using a resource."""

    node: Node
    subject: str
    function: Function
    policy: Policy
    span: Span | None
    threaded: bool = False
    waited_for: bool = False

    @classmethod
    def of(cls, node: Node, *, waited_for: bool) -> "Site":
        subject, threaded = f"node {node.name!r}", runs_on_thread(node)
        return cls(node, subject, node.function, node.policy, node.span, threaded, waited_for)

    @functools.cached_property
    def release(self) -> "Site":
        node, subject = self.node, f"the release of {self.node.name!r}"
        if node.ownership and (shutdown := node.ownership.shutdown):
            return Site(node, subject, shutdown.function, shutdown.policy, shutdown.span)
        return Site(node, subject, node.function, NO_POLICY, node.span)

    @functools.cached_property
    def has_its_type(self) -> Callable[[object], bool]:
        return types.predicate(self.node.type)

    def lane(self, scope: Scope) -> Lane | None:
        if not self.threaded:
            return None
        return scope.run.lane(self.policy.thread) if type(self.policy.thread) is str else Lane()

"""An observer that turns runs into OpenTelemetry traces."""

from contextvars import Token

from sdax_hamilton_backend import Event

try:
    from opentelemetry import context, trace
except ModuleNotFoundError as error:
    raise ModuleNotFoundError(
        "sdax_hamilton.otel needs the extra 'otel'. In the project's checkout, run "
        "`pip install '.[otel]'`, or run `pip install opentelemetry-api` anywhere.",
        name=error.name,
    ) from error

__all__ = ["OpenTelemetryObserver"]

_Key = tuple[int, str, str | None, tuple[int, ...]]


class OpenTelemetryObserver:
    """Makes a span of each run, node, fan-out item and release, and a span event of each retry.

    Args:
        tracer_provider: By default the global one, even if that is set later.
    """

    def __init__(self, tracer_provider: trace.TracerProvider | None = None) -> None:
        self._tracer = trace.get_tracer("sdax_hamilton", tracer_provider=tracer_provider)
        self._spans: dict[_Key, trace.Span] = {}
        self._tokens: dict[_Key, Token[context.Context]] = {}

    def __call__(self, event: Event) -> None:
        subject, _, phase = event.kind.partition("_")
        if phase == "started":
            self._start(subject, event)
        elif phase == "finished":
            self._finish(subject, event)
        elif subject == "retry":
            self._note_retry(event)

    def _start(self, subject: str, event: Event) -> None:
        attributes: dict[str, str | int | tuple[int, ...]] = {"sdax_hamilton.run": event.run}
        if event.node:
            attributes["sdax_hamilton.node"] = event.node
        if event.item:
            attributes["sdax_hamilton.item"] = event.item
        parent = self._parent(event)
        key = _key(subject, event)
        self._spans[key] = span = self._tracer.start_span(
            f"{subject} {event.node}" if event.node else subject,
            trace.set_span_in_context(parent) if parent else None,
            attributes=attributes,
            start_time=event.time_ns,
        )
        # A run is never the current span: the body of `open()` may serve requests for days.
        if subject != "run":
            self._tokens[key] = context.attach(trace.set_span_in_context(span))

    def _parent(self, event: Event) -> trace.Span | None:
        """None means the current span: the caller's for a run, and ours inside a fan-out."""
        if event.item:
            return None
        retrying = self._spans.get(_key("node", event))  # It is releasing a failed attempt.
        return retrying or self._spans.get((event.run, "run", None, ()))

    def _finish(self, subject: str, event: Event) -> None:
        key = _key(subject, event)
        if token := self._tokens.pop(key, None):
            context.detach(token)
        span = self._spans.pop(key)
        if event.error:
            span.set_attribute("error.type", event.error)
            if event.error != "CancelledError":
                span.set_status(trace.StatusCode.ERROR)
        span.end(event.time_ns)

    def _note_retry(self, event: Event) -> None:
        span = self._spans.get(_key("release", event)) or self._spans[_key("node", event)]
        attributes: dict[str, str | float] = {
            "error.type": event.error or "",
            "sdax_hamilton.attempt": event.attempt or 0,
            "sdax_hamilton.delay": event.seconds or 0.0,
        }
        span.add_event("retry", attributes, event.time_ns)


def _key(subject: str, event: Event) -> _Key:
    return event.run, subject, event.node, event.item

"""A live view of a run, on standard error, once it has lasted long enough to need one."""

import contextlib
import sys
import threading
import time
from collections import Counter
from collections.abc import Iterator

from sdax_hamilton_backend import Event
from sdax_hamilton_ir import Plan, fan_out_scopes, printable

from .terminal import counted

_SECONDS_UNSHOWN = 0.5
_MOST_LINES = 12


class Progress:
    """An observer. Another thread draws it, so that a blocking node does not freeze the view."""

    def __init__(self) -> None:
        self._start = time.monotonic()
        self._done = 0
        self._total = 0
        self._running: Counter[str] = Counter()
        self._items: dict[str, list[int]] = {}
        self._retries: dict[str, tuple[int, str | None]] = {}

    def __call__(self, event: Event) -> None:
        subject, _, phase = event.kind.partition("_")
        name = event.node or ""
        if subject == "retry":
            self._retries[name] = self._retries.get(name, (0,))[0] + 1, event.error
        elif subject == "item":
            self._items.setdefault(name, [0, 0])[phase == "finished"] += 1
        elif subject in ("node", "release"):
            label = name if subject == "node" else f"releasing {name}"
            self._running[label] += 1 if phase == "started" else -1
            if not self._running[label]:
                del self._running[label]
            self._done += event.kind == "node_finished" and not event.item

    @contextlib.contextmanager
    def showing(self, plan: Plan) -> Iterator[None]:
        from rich.console import Console
        from rich.live import Live
        from rich.text import Text

        scopes = fan_out_scopes(plan.graph.nodes)
        self._total = sum(scopes.get(n.name, ()) in ((), (n.name,)) for n in plan.graph.nodes)
        self._start = time.monotonic()
        live = Live(
            console=Console(stderr=True, highlight=False),
            get_renderable=lambda: Text("\n".join(self._lines()), no_wrap=True),
            transient=True,
            redirect_stdout=sys.stdout.isatty(),
            refresh_per_second=8,
        )
        timer = threading.Timer(_SECONDS_UNSHOWN, live.start, [True])
        timer.start()
        try:
            yield
        finally:
            timer.cancel()
            timer.join()
            live.stop()

    def _lines(self) -> Iterator[str]:
        seconds = time.monotonic() - self._start
        retries = self._retries.copy()
        total = sum(count for count, _ in retries.values())
        retried = f", {counted(total, 'retry', 'retries')}" if total else ""
        yield f"{self._done} of {self._total} nodes done in {seconds:.1f} s{retried}"
        running = list(self._running.items())
        for label, count in running[:_MOST_LINES]:
            details = [f"{count} running"] if count > 1 else []
            if label in self._items:
                started, finished = self._items[label]
                details.append(f"{finished} of {started} items done")
            if retry := retries.get(label.removeprefix("releasing ")):
                details.append(f"{counted(retry[0], 'retry', 'retries')} after {retry[1]}")
            yield printable(f"  {label}: {', '.join(details)}" if details else f"  {label}")
        if len(running) > _MOST_LINES:
            yield f"  and {len(running) - _MOST_LINES} more"

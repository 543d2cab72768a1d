"""What a zone's clocks read, for Arrow columns.

Arrow's own kernels know no summer time past the last change that a zone's file lists, in 2037 at
best, and leave the seconds of an offset out of `second`. Python's `zoneinfo` has neither fault.
"""

import bisect
import datetime as dt
import functools
import itertools
from typing import Any
from zoneinfo import ZoneInfo

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ..lowering import TICKS_PER_SECOND

_DAY = 86_400
_STEP = 3 * _DAY  # No zone has kept an offset for less.
_SPAN = 128 * _STEP
# No offset changed before the first. From the second, all repeat as the calendar does.
_FIRST, _SETTLED = (int(dt.datetime(y, 1, 1, tzinfo=dt.UTC).timestamp()) for y in (1800, 2100))
_CYCLE = 146_097 * _DAY
_NONE = dt.timedelta(0)


def on_the_wall(instants: Any) -> Any:
    """Naive timestamps, right to the second, for zoned ones."""
    zone = instants.type.tz
    if zone == "UTC" or zone.startswith(("+", "-")) or not len(instants):
        return pc.local_timestamp(instants)
    ticks = instants.cast(pa.int64()).fill_null(0).to_numpy()
    seconds = ticks // TICKS_PER_SECOND[instants.type.unit]
    alike = np.maximum(seconds, _FIRST)
    late = alike >= _SETTLED
    alike[late] = _SETTLED + (alike[late] - _SETTLED) % _CYCLE
    spans = range(alike.min() // _SPAN, alike.max() // _SPAN + 1)
    starts, offsets = np.concatenate([_offsets(zone, span) for span in spans]).T
    readings = seconds + offsets[np.searchsorted(starts, alike, side="right") - 1]
    return pa.array(readings, pa.timestamp("s"), mask=np.asarray(instants.is_null()))


@functools.lru_cache(maxsize=8192)
def _offsets(zone: str, span: int) -> Any:
    """Rows of a second and the offset from then on, for about a year. `zoneinfo` lists none."""
    rules = ZoneInfo(zone)

    def offset(second: int) -> int:
        return int((dt.datetime.fromtimestamp(second, rules).utcoffset() or _NONE).total_seconds())

    found = [(span * _SPAN, offset(span * _SPAN))]
    for start, end in itertools.pairwise(range(span * _SPAN, (span + 1) * _SPAN + 1, _STEP)):
        if (new := offset(end)) != found[-1][1]:
            wait = bisect.bisect_left(range(start, end), True, key=lambda s: offset(s) == new)
            found.append((start + wait, new))
    return np.array(found, np.int64)

"""Dates, timestamps and durations."""

import datetime as dt
from collections.abc import Iterator

from sdax_hamilton_ir.tables import BOOL, DATE, INT32, INT64, Duration, Timestamp
from sdax_hamilton_ir.transforms import DATE_PARTS, TIME_PARTS

from .notation import Case, Pack, each, every_pair, numbered
from .numbers import CHOICES, COMPARISONS, COUNTS, EXTREMES

_DAYS = ["1970-01-01", "1969-12-31", "2024-02-29", "2024-12-31", "2023-01-01", "1900-03-01"]
_FAR_DAYS = ["0001-01-01", "1582-10-10", "9999-12-31"]
# The third is an hour that New York skips. In UTC, the next two share a reading there.
_MOMENTS = ["1969-12-31T23:59:59.999999", "2024-02-29T00:00:00", "2024-03-10T02:30:00"]
_MOMENTS += ["2024-11-03T05:30:00", "2024-11-03T06:30:00", "2025-01-01T03:04:05.000001"]
# Local mean time, and each side of a change of New York's clocks, where engines' tables have ended.
_FAR_MOMENTS = ["0001-01-02T00:00:00", "1880-07-01T04:56:01.5", "1883-11-18T17:00:00"]
_FAR_MOMENTS += ["2040-03-11T06:59:59.999999", "2040-03-11T07:00:00", "2100-07-01T04:30:00"]
_FAR_MOMENTS += ["2150-11-01T05:59:59", "2150-11-01T06:00:00", "2400-02-29T12:00:00"]
_FAR_MOMENTS += ["9999-03-14T06:59:59", "9999-03-14T07:00:00", "9999-12-31T00:00:00"]

DAYS = [None, *map(dt.date.fromisoformat, _DAYS + _FAR_DAYS)]
MOMENTS = [None, *map(dt.datetime.fromisoformat, _MOMENTS)]
_PARTS = each("{}(a)", [*DATE_PARTS, *TIME_PARTS])


def cases() -> Iterator[Case | Pack]:
    days = every_pair((DATE, DAYS))
    yield Pack(
        "dates",
        days,
        {
            BOOL: COMPARISONS + each("a < date('2024-02-29'); a in [date('1969-12-31')]"),
            DATE: CHOICES + each("date('0001-01-01'); given.day; coalesce(a, given.day)"),
            INT32: each("{0}(a); {0}(given.day)", DATE_PARTS),
            Timestamp(): ["cast(a, Timestamp())"],
        },
        parameters={"day": (DATE, dt.date(2024, 2, 29))},
    )
    yield Pack("aggregates of dates", days, {DATE: EXTREMES, INT64: COUNTS}, [])
    literal = f"datetime('{_MOMENTS[0]}')"
    yield Pack(
        "timestamps",
        every_pair((Timestamp(), [*MOMENTS, dt.datetime.min, dt.datetime.max])),
        {
            BOOL: COMPARISONS + each(f"a > {literal}; a in [{literal}]; a == given.moment"),
            Timestamp(): [*CHOICES, literal, "given.moment"],
            INT32: _PARTS,
            DATE: ["cast(a, Date)"],
        },
        parameters={"moment": (Timestamp(), MOMENTS[3])},
    )
    instants = [moment and moment.replace(tzinfo=dt.UTC) for moment in MOMENTS]
    literal = "datetime('2024-11-03T07:30:00+01:00')"
    for zone in ("UTC", "America/New_York"):
        zoned = Timestamp("us", zone)
        yield Pack(
            f"timestamps in {zone}",
            every_pair((zoned, instants)),
            {
                BOOL: COMPARISONS + each(f"a < {literal}; a in [{literal}]; a == given.moment"),
                zoned: [*CHOICES, f"coalesce(a, {literal})", "coalesce(a, given.moment)"],
                INT32: [*_PARTS, "hour(cast(a, Timestamp('us', 'Asia/Kolkata')))"],
                DATE: ["cast(a, Date)"],
            },
            parameters={"moment": (Timestamp(), instants[5])},
            optional=True,
        )
    far = [None, *(dt.datetime.fromisoformat(f"{moment}Z") for moment in _FAR_MOMENTS)]
    southern = "cast(a, Timestamp('us', 'Australia/Lord_Howe'))"
    yield Pack(
        "zones in distant years",
        numbered(a=(Timestamp("us", "America/New_York"), far)),
        {INT32: _PARTS + each(f"{{}}({southern})", TIME_PARTS), DATE: ["cast(a, Date)"]},
        optional=True,
    )
    whole_seconds = [moment and moment.replace(microsecond=0) for moment in MOMENTS]
    yield Pack(
        "timestamps of other units",
        every_pair((Timestamp("ns"), MOMENTS), (Timestamp("ms"), whole_seconds)),
        {
            BOOL: COMPARISONS,
            Timestamp("ns"): CHOICES,
            Timestamp(): ["cast(b, Timestamp())"],
            INT32: _PARTS,
            DATE: each("cast(a, Date); cast(b, Date)"),
        },
        optional=True,
    )
    spans = [None, dt.timedelta(0), dt.timedelta(microseconds=-1), dt.timedelta(days=400)]
    yield Pack(
        "durations",
        every_pair((Duration(), spans)),
        {BOOL: COMPARISONS, Duration(): CHOICES},
        optional=True,
    )
    yield Pack(
        "aggregates of durations",
        every_pair((Duration(), spans)),
        {Duration(): EXTREMES, INT64: COUNTS},
        ["b"],
        optional=True,
    )
    keys = numbered(a=(DATE, DAYS[:3]), b=(Timestamp(), MOMENTS[:4]), c=(INT64, range(14)))
    yield Case("times as keys", keys.aggregate("a", "b", n="row_count()").sort("-a", "b"))

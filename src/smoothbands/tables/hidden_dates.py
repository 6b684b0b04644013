"""Dates and times that a file writes so that they look like something else."""

from typing import Any

import numpy as np

from smoothbands.base import Floats
from smoothbands.tables.clock import DAY

_YEARS = (1700, 2200)
_GLANCE = 50  # rows, which rule out nearly every column at once
_FEWEST_MONTHS = 6
_WRAP = np.timedelta64(-12, "h")  # A step further back than this has passed midnight.
_SHORTEST_DAYTIME = np.timedelta64(6, "h")


def compact_dates(values: Floats, fewest_months: int = _FEWEST_MONTHS) -> Any:
    """20240301 is a date, and 202403 a month. Read as numbers, they would put gaps between months and years."""
    for scale in (10_000, 100):
        if not _in_years(values[:_GLANCE] / scale) or not _in_years(values / scale):
            continue
        known = ~np.isnan(values)
        digits = values[known].astype(np.int64)
        months, days = (digits // 100 % 100 - 1, digits % 100 - 1) if scale > 100 else (digits % 100 - 1, 0 * digits)
        valid = (digits == values[known]) & (months >= 0) & (months < 12) & (days >= 0) & (days < 31)
        if valid.all() and (scale > 100 or len(np.unique(digits)) >= fewest_months):
            dates = np.full(len(values), "NaT", "M8[us]")
            dates[known] = ((digits // scale - 1970) * 12 + months).astype("M8[M]") + days.astype("m8[D]")
            return dates
    return values


def looks_like_months(values: Floats) -> bool:
    """Such as 11.2023."""
    months, years = np.divmod(values[:_GLANCE][np.isfinite(values[:_GLANCE])], 1)
    return len(set(months)) > 3 and set(months) <= set(range(1, 13)) and _in_years(years * 1e4)


def past_midnight(times: Any) -> Any:
    """Times of day that run on from evening to morning, made to keep rising. None if they do no such thing."""
    known = np.flatnonzero(~np.isnat(times))
    steps = np.diff(times[known])
    wraps = steps < _WRAP
    if np.count_nonzero(wraps) != 1 or np.any(steps[~wraps] < np.timedelta64(0, "h")) or times[known].max() >= DAY:
        return None
    return times + (np.arange(len(times)) > known[wraps.argmax()]) * DAY


def daybreak(times: Any) -> int | None:
    """If times of day run through a night, once or for each of several objects: a time between its end and its start.

    It is in microseconds. Several passes must leave a long gap, or they are the days of one continuous record.
    """
    times = times[~np.isnat(times)]
    backs = np.diff(times)[times[1:] < times[:-1]]
    if not len(backs) or backs.max() >= _WRAP or times.max() >= DAY or times[0] <= times[-1]:
        return None
    between = np.unique(times[(times >= times[-1]) & (times <= times[0])])
    gaps = np.diff(between)
    if len(backs) > 1 and gaps.max() < _SHORTEST_DAYTIME:
        return None
    return int((between[gaps.argmax()] + gaps.max() / 2) // np.timedelta64(1, "us"))


def _in_years(years: Floats) -> bool:
    known = years[~np.isnan(years)]
    return bool(len(known) and known.min() >= _YEARS[0] and known.max() < _YEARS[1])

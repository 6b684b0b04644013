"""The search for brief events: eclipses, flares and steps, which are far sharper than the rest of the record."""

import math
from functools import cache
from typing import Any, NamedTuple

import numpy as np

from smoothbands.base import Floats
from smoothbands.data.ordering import MEDIAN_TO_SD, median

_WIDTHS = (3, 5, 9, 16, 30)  # in groups of rows
_STANDS_OUT = 6.0  # in sds of the contrasts of the same width
_MOST_EVENTS = 30
_SUDDEN = 3.0  # a break's size, over the changes beside it
_WIDEST_BREAK = 8.0  # in usual gaps; across a wider one, the curve may have changed in any way
_LEAST_MARGIN = 3.0  # rows on each side of an event, without which the curve would swing between those in it
_PER_ROW = 2.0  # the squared error at which a row no longer belongs to a line
_STRETCHES = 8
_LEAST_REACH = 80  # with fewer values on each side, a few events would pass for a noisy stretch


class Events(NamedTuple):
    corners: Floats  # a row of four x for each: a ramp up, a plateau that holds the event, and a ramp down
    breaks: Floats  # where the curve jumps between two neighbouring rows
    log_odds: float  # of finding them all in just these places

    @property
    def places(self) -> Floats:
        return np.append(self.corners.mean(axis=1), self.breaks)


def find_events(x: Floats, y: Floats, resolution: float = 0.0, binned: bool = False) -> Events:
    """If y was rounded to some `resolution`, a step of that size is no event. Bins cannot show where a break is."""
    if len(y) < 10 * _WIDTHS[0]:
        return Events(np.empty((0, 4)), np.empty(0), 0.0)
    # Opening and closing each remove wild rows and pairs of one sign, and keep a run of three.
    cleaned = (_opened(-_opened(-y)) - _opened(-_opened(y))) / 2
    ends, breaks = list[tuple[float, float]](), list[int]()
    for first, last in _runs(y, cleaned, resolution):
        extent, jumps = _looked_into(x, y, cleaned, first, last, binned)
        ends, breaks = ends + [extent] * bool(extent), breaks + jumps
    starts, stops = np.reshape(ends, (-1, 2)).T[..., None]
    corners = np.interp(starts + (stops - starts) * np.array([0, 1 / 6, 5 / 6, 1]), np.arange(len(x)), x)
    log_odds = np.log((stops - starts) / 3).sum() - (len(ends) + len(breaks)) * math.log(len(x))
    return Events(corners, np.unique([(x[k] + x[k + 1]) / 2 for k in breaks]), float(log_odds))


def _runs(y: Floats, cleaned: Floats, resolution: float) -> list[tuple[int, int]]:
    """The first and the last index of each event, in order."""
    n, found, scatter = len(y), [], cache(lambda: _relative_scatter(y))
    least = max(resolution, 1e-7 * np.ptp(y), 1e-100) / (_STANDS_OUT - 1)
    for width in (width for width in _WIDTHS if 10 * width <= n):
        usual = MEDIAN_TO_SD * median(_contrasts(y, width))
        heights = _contrasts(cleaned, width) / max(usual, least * width)
        if len(starts := np.flatnonzero(heights > _STANDS_OUT)[:20_000]):
            heights[starts] /= np.interp(starts + 1.5 * width - 0.5, np.linspace(0, n - 1, _STRETCHES + 1), scatter())
            found += [(-heights[k], k + width, k + 2 * width - 1) for k in starts if heights[k] > _STANDS_OUT]
    taken, events = np.zeros(n, bool), list[tuple[int, int]]()
    for _, first, last in sorted(found):
        width = last - first + 1
        if not taken[first : last + 1].any() and len(events) < _MOST_EVENTS:
            taken[max(first - 2 * width, 0) : last + 2 * width + 1] = True
            events.append((first, last))
    return sorted(events)


def _looked_into(x: Floats, y: Floats, cleaned: Floats, first: int, last: int, binned: bool) -> tuple[Any, list[int]]:
    """The indices between which the curve may be busy, if any, and those after which it jumps.

    A faint event gets its own width again on each side. A clear one ends where it meets a line from either side.
    """
    width = last - first + 1
    low, high = max(first - 2 * width, 0), min(last + 2 * width + 1, len(x))
    size = np.ptp(cleaned[first - width : last + width + 1])
    noise = max(MEDIAN_TO_SD * median(np.abs(np.diff(y[low:high], 2))) / math.sqrt(6), 1e-6 * size)
    if size <= _STANDS_OUT * noise:
        return (first - width, last + width), []
    near_x, near_y = x[low:high], cleaned[low:high] / noise
    start, end = low + _straight_for(near_x, near_y) - 1, high - _straight_for(near_x[::-1], near_y[::-1])
    start, end = max(min(start, end - 1), first - width), min(max(end, start + 1), last + width)

    def jumps(k: int) -> bool:
        changes, close = (
            np.abs(np.diff(y[max(k - 1, 0) : k + 3])),
            x[k + 1] - x[k] < _WIDEST_BREAK * median(np.diff(near_x)),
        )
        sudden = abs(y[k + 1] - y[k]) > max(_STANDS_OUT * noise, _SUDDEN * np.sort(changes)[-2])
        return bool(close and not binned and (sudden or end - start == 1))

    breaks, inside = [k for k in sorted({start, end - 1}) if jumps(k)], slice(start + 1, end)
    if breaks and end - start == 1:
        return None, breaks
    if len(breaks) == 2 and _straight_for(x[inside], cleaned[inside] / noise) == end - start - 1:
        return None, breaks
    margin = max((end - start - 1) / 4, _LEAST_MARGIN)
    return (
        start + 1 if start in breaks else max(start - margin, first - width),
        end - 1 if end - 1 in breaks and start < end - 3 else min(end + margin, last + width),
    ), breaks


def _straight_for(x: Floats, y: Floats) -> int:
    """How many of the first rows lie on one line, if each must earn its place. The noise has an sd of 1."""
    x, y, counts = x - x[0], y - y[0], np.arange(1, len(x) + 1)
    xx, xy, yy = ((a * b).cumsum() - a.cumsum() * b.cumsum() / counts for a, b in ((x, x), (x, y), (y, y)))
    return 1 + int(np.argmin(yy - xy**2 / (xx + 1e-100) - _PER_ROW * counts))


def _relative_scatter(y: Floats) -> Floats:
    """At evenly spaced indices, how much noisier than usual the values are, beyond what chance would make them."""
    if (reach := len(y) // _STRETCHES) < _LEAST_REACH:
        return np.ones(_STRETCHES + 1)
    steps = np.abs(np.diff(y, 2))
    centres = np.linspace(0, len(steps) - 1, _STRETCHES + 1)
    local = [median(steps[max(math.ceil(k - reach), 0) : int(k + reach) + 1]) for k in centres.tolist()]
    return np.maximum(np.array(local) / (median(steps) + 1e-100) / (1 + 2 / math.sqrt(reach)), 1)


def _contrasts(y: Floats, width: int) -> Floats:
    """How far each run of so many values lies from the runs on its two sides."""
    totals = np.concatenate([[0], (y - y[0]).cumsum()])
    sums = totals[width:] - totals[:-width]
    return np.abs(sums[width:-width] - (sums[: -2 * width] + sums[2 * width :]) / 2)


def _opened(y: Floats) -> Floats:
    """With every peak cut down to where it is three values wide."""
    padded = np.concatenate([y[[0, 0]], y, y[[-1, -1]]])
    lows = np.minimum(np.minimum(padded[:-2], padded[1:-1]), padded[2:])
    return np.maximum(np.maximum(lows[:-2], lows[1:-1]), lows[2:])

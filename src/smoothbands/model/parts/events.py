"""The search for brief events: eclipses, flares and steps, which are far sharper than the rest of the record."""

import math
from collections.abc import Callable
from functools import cache, partial
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from smoothbands.base import Floats
from smoothbands.data.groups import Groups
from smoothbands.data.ordering import MEDIAN_TO_SD, median
from smoothbands.data.series import Series
from smoothbands.model.parts.skew import Shape

if TYPE_CHECKING:
    from smoothbands.model.specification import Model

_WIDTHS = (3, 5, 9, 16, 30)  # in groups of rows
_STANDS_OUT = 6.0  # in sds of the contrasts of the same width
_MOST_EVENTS = 100
_SUDDEN = 3.0  # a break's size, over what the slopes beside it explain
_WIDEST_BREAK = 8.0  # in usual gaps; across a wider one, the curve may have changed in any way
_SHORTEST_RAMP = 4.0  # in rows; without those to hold it, the curve would swing between the event's own
_FOR_NOISE = 12  # further rows on each side
_PER_ROW = 2.0  # the squared error at which a row no longer belongs to a line
_STRETCHES = 8
_LEAST_REACH = 80  # with fewer values on each side, a few events would pass for a noisy stretch


class Events(NamedTuple):
    corners: Floats  # a row of four x for each: a ramp up, a plateau that holds the event, and a ramp down
    breaks: Floats  # a row of two x for each: the neighbours between which the curve jumps
    log_odds: float  # of finding them all in just these places

    @property
    def places(self) -> Floats:
        return np.append(self.corners.mean(axis=1), self.breaks.mean(axis=1))

    @property
    def stretches(self) -> tuple[tuple[float, float], ...]:
        return tuple((row[0], row[-1]) for row in self.corners.tolist() + self.breaks.tolist())


class _Core(NamedTuple):
    """The last row on the line that comes in from the left, and the first on that from the right."""

    start: int
    end: int
    noise: float  # its sd there


type _Gap = tuple[float, float]
type _BreakFinder = Callable[[Floats, Floats, int, _Core], _Gap | None]


def events_in(model: Model, groups: Groups) -> Events:
    series, (x, y) = model.series, groups.evenly_pooled()
    if not groups.binned:
        return find_events(x, y, model.resolution, _between_neighbours)
    return find_events(x, y, model.resolution, None if model.family.linked else partial(_among_rows, series))


def find_events(x: Floats, y: Floats, resolution: float = 0.0, find_break: _BreakFinder | None = None) -> Events:
    """If y was rounded to some `resolution`, a step of that size is no event."""
    if len(y) < 10 * _WIDTHS[0]:
        return Events(np.empty((0, 4)), np.empty((0, 2)), 0.0)
    cleaned, marks, breaks = _cleaned(y), list[tuple[float, ...]](), set[_Gap]()
    for first, last in _runs(y, cleaned, resolution):
        width = last - first + 1
        if (core := _core(x, y, cleaned, first, last)) is None:
            marks.append((first - width, first - width / 2, last + width / 2, last + width))
            continue
        start, end, noise = core
        opening, closing = (find_break and find_break(x, y, k, core) for k in (start, end - 1))
        breaks.update(filter(None, (opening, closing)))
        if not (opening and closing and _is_straight(x[start + 1 : end], cleaned[start + 1 : end] / noise)):
            inset, ramp = min((end - start) / 3, 1), max((end - start) / 4, _SHORTEST_RAMP)
            low, high = start + inset, end - inset
            marks.append((low - (inset / 3 if opening else ramp), low, high, high + (inset / 3 if closing else ramp)))
    indices = np.reshape(marks, (-1, 4))
    log_odds = np.log(1 + np.ptp(indices, axis=1) / 3).sum() - (len(marks) + len(breaks)) * math.log(len(x))
    corners = np.interp(indices, np.arange(len(x)), x)
    if len(corners):  # An event does not carry on all the way across a long gap.
        reach = np.maximum(corners[:, [2]] - corners[:, [1]], 2 * _SHORTEST_RAMP * median(np.diff(x)))
        corners = corners.clip(corners[:, [1]] - reach, corners[:, [2]] + reach)
    return Events(corners, np.reshape(sorted(breaks), (-1, 2)), float(log_odds))


def _runs(y: Floats, cleaned: Floats, resolution: float) -> list[tuple[int, int]]:
    """The first and the last index of each event, in order."""
    n, found, scatter = len(y), [], cache(lambda: _relative_scatter(y))
    shape = cache(lambda: (found := Shape.beyond_chance((y - cleaned) / np.ptp(y)))._replace(skew=abs(found.skew)))
    least = max(resolution, 1e-7 * np.ptp(y), 1e-100) / (_STANDS_OUT - 1)
    for width in (width for width in _WIDTHS if 10 * width <= n):
        usual = MEDIAN_TO_SD * median(_contrasts(y, width))
        heights = _contrasts(cleaned, width) / max(usual, least * width)
        if len(starts := np.flatnonzero(heights > _STANDS_OUT)[:20_000]):
            heights[starts] /= np.interp(starts + 1.5 * width - 0.5, np.linspace(0, n - 1, _STRETCHES + 1), scatter())
            sds = heights[starts] * math.sqrt(1.5 / width)  # by which each row stands out
            heights[starts] *= shape().tamed(sds) / sds
            found += [(-heights[k], k + width, k + 2 * width - 1) for k in starts if heights[k] > _STANDS_OUT]
    taken, events = np.zeros(n, bool), list[tuple[int, int]]()
    for _, first, last in sorted(found):
        width = last - first + 1
        if not taken[first : last + 1].any() and len(events) < _MOST_EVENTS:
            taken[max(first - 2 * width, 0) : last + 2 * width + 1] = True
            events.append((first, last))
    return sorted(events)


def _core(x: Floats, y: Floats, cleaned: Floats, first: int, last: int) -> _Core | None:
    """None if the event is too faint for its rows to be told from those around it."""
    width = last - first + 1
    low, high = max(first - 2 * width, 0), min(last + 2 * width + 1, len(x))
    size = np.ptp(cleaned[first - width : last + width + 1])
    bends = np.abs(np.diff(y[max(low - _FOR_NOISE, 0) : high + _FOR_NOISE], 2)) / math.sqrt(6)
    half = (len(bends) + 1) // 2  # One side may be stuck at a value.
    noise = max(MEDIAN_TO_SD * median(bends[:half]), MEDIAN_TO_SD * median(bends[-half:]), 1e-6 * size)
    if size <= _STANDS_OUT * noise:
        return None
    x, cleaned = x[low:high], cleaned[low:high] / noise
    start, end = low + _straight_for(x, cleaned) - 1, high - _straight_for(x[::-1], cleaned[::-1])
    start = min(max(min(start, end - 1), first - width), last + width - 1)
    end = min(max(end, start + 1), last + width)
    # Noise can stop either line a few rows short of a step.
    rows = cleaned[start - low : end - low + 1]
    k = int(np.abs(np.diff(rows)).argmax())
    if max(np.ptp(rows[: k + 1]), np.ptp(rows[k + 1 :])) < min(_STANDS_OUT / 2, abs(rows[k + 1] - rows[k]) / _SUDDEN):
        start, end = start + k, start + k + 1
    return _Core(start, end, noise)


def _between_neighbours(x: Floats, y: Floats, k: int, core: _Core) -> _Gap | None:
    """This x and the next, if two lines meet there, or y changes by far more than the slopes beside it explain."""
    gap = x[k + 1] - x[k]
    if not 0 < gap < _WIDEST_BREAK * median(np.diff(x[max(k - 10, 0) : k + 12])):
        return None
    near, far = np.array([k, k, k + 1, k + 1]), np.array([k - 1, k - 4, k + 2, k + 5]).clip(0, len(x) - 1)
    changes = np.abs(y[far] - y[near]) - core.noise * np.array([3, 1, 3, 1])
    explained = gap * np.max(changes / (np.abs(x[far] - x[near]) + 1e-100))
    sudden = abs(y[k + 1] - y[k]) > max(_STANDS_OUT * core.noise, _SUDDEN * explained)
    return (float(x[k]), float(x[k + 1])) if sudden or core.end == core.start + 1 else None


def _among_rows(series: Series, x: Floats, y: Floats, k: int, core: _Core) -> _Gap | None:
    """Likewise for bins, within which the jump may lie."""
    width = _WIDTHS[-2]
    low, high = series.x.searchsorted([x[max(k - 1, 0)], x[min(k + 2, len(x) - 1)]])
    rows = series.only(slice(max(low - 3 * width, 0), high + 3 * width))
    x, y = rows.distinct_x, rows.middle_of_ties(rows.y)
    if len(x) < 4 * width:
        return None
    sums = np.convolve(cleaned := _cleaned(y), np.repeat([1.0, -1.0], 3), "same")
    first = 2 * width + int(np.abs(sums[2 * width : 1 - 2 * width]).argmax())
    if (found := _core(x, y, cleaned, first, first + width - 1)) is None or abs(found.start - first) > width // 2:
        return None
    return _between_neighbours(x, y, found.start, found)


def _is_straight(x: Floats, y: Floats) -> bool:
    return len(x) < 3 or _straight_for(x, y) == len(x)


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


def _cleaned(y: Floats) -> Floats:
    """Opening and closing each remove wild rows and pairs of one sign, and keep a run of three."""
    return (_opened(-_opened(-y)) - _opened(-_opened(y))) / 2


def _opened(y: Floats) -> Floats:
    """With every peak cut down to where it is three values wide."""
    padded = np.concatenate([y[[0, 0]], y, y[[-1, -1]]])
    lows = np.minimum(np.minimum(padded[:-2], padded[1:-1]), padded[2:])
    return np.maximum(np.maximum(lows[:-2], lows[1:-1]), lows[2:])

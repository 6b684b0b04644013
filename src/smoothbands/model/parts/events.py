"""The search for brief events: eclipses, flares and steps, which are far sharper than the rest of the record."""

import math
from dataclasses import replace
from functools import cache, partial
from operator import itemgetter
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from smoothbands.base import Floats
from smoothbands.data.groups import Groups
from smoothbands.data.ordering import MEDIAN_TO_SD, median
from smoothbands.data.series import Series
from smoothbands.model.parts.base import Clues
from smoothbands.model.parts.breaks import (
    Break,
    BreakFinder,
    Gap,
    break_between_rows,
    break_within_bins,
    core_of,
    is_straight,
    without_lone_rows,
)
from smoothbands.model.parts.faint_breaks import Rows, find_faint_breaks
from smoothbands.model.parts.skew import Shape

if TYPE_CHECKING:
    from smoothbands.model.specification import Model

_WIDTHS = (3, 5, 9, 16, 30)  # in groups of rows
_STANDS_OUT = 6.0  # in sds of the contrasts of the same width
_MOST_EVENTS = 100
_SHORTEST_RAMP = 4.0  # in rows; without those to hold it, the curve would swing between the event's own
_STRETCHES = 8
_MISSES = 3.0  # in widths of the corner's interval
_LEAST_REACH = 80  # with fewer values on each side, a few events would pass for a noisy stretch


class Events(NamedTuple):
    outlines: Floats  # a row of four x for each: a ramp up, a plateau that holds the event, and a ramp down
    widths: Floats  # of each, in rows or bins
    breaks: list[Break]
    size: int  # of the rows or bins

    @property
    def stretches(self) -> tuple[tuple[float, float], ...]:
        return (
            *((row[0], row[-1]) for row in self.outlines.tolist()),
            *((each.low, each.high) for each in self.breaks),
        )

    @property
    def places(self) -> Floats:
        return np.append(self.outlines.mean(axis=1), [(each.low + each.high) / 2 for each in self.breaks])

    @property
    def log_odds(self) -> float:
        """Of finding them all in just these places."""
        return float(np.log(1 + self.widths / 3).sum()) - len(self.places) * math.log(self.size)

    def with_breaks(self, faint: list[Break]) -> Events | None:
        """In place of the events that hold them, and of breaks that just miss a corner. None if none is new."""
        if not (new := [each for each in faint if not any(each.is_near(*old[:2]) for old in self.breaks)]):
            return None
        kept = [not any(each.is_near(row[0], row[-1]) for each in new) for row in self.outlines]
        old = [old for old in self.breaks if not any(each.turn and each.is_near(*old[:2], _MISSES) for each in new)]
        return Events(self.outlines[kept], self.widths[kept], sorted(old + new, key=itemgetter(0)), self.size)


def events_in(model: Model, groups: Groups, season: Floats | None = None) -> Events:
    """With the breaks that are clear row by row. A `season`, given at each group, would hide them."""
    groups, series = _less_season(model, groups, season)
    find_break: BreakFinder = partial(break_within_bins, series) if groups.binned else break_between_rows
    return find_events(*groups.evenly_pooled()[:2], model.resolution, find_break if _may_break(model, groups) else None)


def faint_breaks_in(clues: Clues) -> list[Break]:
    model = clues.model
    if model.resolution or not _may_break(model, clues.groups):
        return []
    groups, series = _less_season(model, clues.groups, clues.season)
    rows, unpooled = groups.evenly_pooled(), partial(_rows_between, model, groups, series)
    curve = np.interp(rows[0], groups.x, clues.curve)
    found = find_faint_breaks(rows, curve, clues.edf, clues.skew, groups.binned, unpooled)
    return [each for each in found if not (each.turn and model.series.axis.cyclic)]  # Its lines would not join up.


def _may_break(model: Model, groups: Groups) -> bool:
    """Limits, and the rows in a bin of counts, hide the curve's height."""
    return model.series.sides is None and not (groups.binned and model.family.linked)


def _less_season(model: Model, groups: Groups, season: Floats | None) -> tuple[Groups, Series]:
    """The rows are wanted only if they are in bins."""
    series = model.series
    if season is not None and groups.binned:
        series = replace(series, y=series.y - model.unit * np.interp(series.x, groups.x, season))
    return groups if season is None else replace(groups, y=groups.y - season), series


def _rows_between(model: Model, groups: Groups, series: Series, low: float, high: float) -> Rows:
    if not groups.binned:
        chosen = slice(*groups.x.searchsorted([low, high]))
        return groups.x[chosen], groups.y[chosen], groups.weights[chosen]
    rows = series.only(chosen := slice(*series.x.searchsorted([low, high])))
    weights = np.ones(rows.n) if model.weights is None else model.weights[chosen]
    return rows.distinct_x, rows.sum_ties(weights * rows.y) / (totals := rows.sum_ties(weights)), totals


def find_events(x: Floats, y: Floats, resolution: float = 0.0, find_break: BreakFinder | None = None) -> Events:
    """If y was rounded to some `resolution`, a step of that size is no event."""
    if len(y) < 10 * _WIDTHS[0]:
        return Events(np.empty((0, 4)), np.empty(0), [], len(y))
    cleaned, marks, breaks = without_lone_rows(y), list[tuple[float, ...]](), set[Gap]()
    for first, last in _runs(y, cleaned, resolution):
        width = last - first + 1
        if (core := core_of(x, y, cleaned, first, last)) is None:
            marks.append((first - width, first - width / 2, last + width / 2, last + width))
            continue
        start, end, noise = core
        opening = find_break and find_break(x, y, start, core)
        closing = opening if end == start + 1 else find_break and find_break(x, y, end - 1, core)
        breaks.update(filter(None, (opening, closing)))
        if not (opening and closing and is_straight(x[start + 1 : end], cleaned[start + 1 : end] / noise)):
            inset, ramp = min((end - start) / 3, 1), max((end - start) / 4, _SHORTEST_RAMP)
            low, high = start + inset, end - inset
            marks.append((low - (inset / 3 if opening else ramp), low, high, high + (inset / 3 if closing else ramp)))
    indices = np.reshape(marks, (-1, 4))
    outlines = np.interp(indices, np.arange(len(x)), x)
    if len(outlines):  # In a long gap, an event may carry on for twice as long as it was seen.
        reach = 2 * np.maximum(outlines[:, [2]] - outlines[:, [1]], _SHORTEST_RAMP * median(np.diff(x)))
        outlines = outlines.clip(outlines[:, [1]] - reach, outlines[:, [2]] + reach)
    return Events(outlines, np.ptp(indices, axis=1), [Break.anywhere(*gap) for gap in sorted(breaks)], len(x))


def _runs(y: Floats, cleaned: Floats, resolution: float) -> list[tuple[int, int]]:
    """The first and the last index of each event, in order."""
    n, found, scatter = len(y), [], cache(lambda: _relative_scatter(y))
    shape = cache(lambda: Shape.beyond_chance((y - cleaned) / np.ptp(y)))
    least = max(resolution, 1e-7 * np.ptp(y), 1e-100) / (_STANDS_OUT - 1)
    for width in (width for width in _WIDTHS if 10 * width <= n):
        usual = MEDIAN_TO_SD * median(_contrasts(y, width))
        heights = _contrasts(cleaned, width) / max(usual, least * width)
        if len(starts := np.flatnonzero(heights > _STANDS_OUT)[:20_000]):
            heights[starts] /= np.interp(starts + 1.5 * width - 0.5, np.linspace(0, n - 1, _STRETCHES + 1), scatter())
            sds = heights[starts] * math.sqrt(1.5 / width)  # by which each row stands out
            heights[starts] *= np.abs(shape().tamed(np.copysign(sds, shape().skew))) / sds
            found += [(-heights[k], k + width, k + 2 * width - 1) for k in starts if heights[k] > _STANDS_OUT]
    taken, events = np.zeros(n, bool), list[tuple[int, int]]()
    for _, first, last in sorted(found):
        width = last - first + 1
        if not taken[first : last + 1].any() and len(events) < _MOST_EVENTS:
            taken[max(first - 2 * width, 0) : last + 2 * width + 1] = True
            events.append((first, last))
    return sorted(events)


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

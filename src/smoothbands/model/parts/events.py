"""The search for brief events: eclipses, flares and steps, which are far sharper than the rest of the record."""

import math
from functools import cache
from typing import NamedTuple

import numpy as np

from smoothbands.base import Floats
from smoothbands.data.ordering import MEDIAN_TO_SD, median

_WIDTHS = (3, 5, 9, 16, 30)  # in groups of rows
_STANDS_OUT = 6.0  # in sds of the contrasts of the same width
_MOST_EVENTS = 30
_STRETCHES = 8
_LEAST_REACH = 80  # with fewer values on each side, a few events would pass for a noisy stretch


class Events(NamedTuple):
    corners: Floats  # a row of four x for each: a ramp up, a plateau twice as wide as the event, and a ramp down
    log_odds: float  # of finding them in just these places


def find_events(x: Floats, y: Floats) -> Events:
    runs = _runs(y)
    widths = np.diff(runs) + 1
    corners = runs[:, [0, 0, 1, 1]] + widths * np.array([-1.0, -0.5, 0.5, 1.0])
    return Events(np.interp(corners, np.arange(len(x)), x), float(np.log(widths / len(x)).sum()))


def _runs(y: Floats) -> Floats:
    """Rows of the first and the last index of each event, in order."""
    if (n := len(y)) < 10 * _WIDTHS[0]:
        return np.empty((0, 2))
    # Opening and closing each remove wild rows and pairs of one sign, and keep a run of three.
    cleaned = (_opened(-_opened(-y)) - _opened(-_opened(y))) / 2
    found, scatter = [], cache(lambda: _relative_scatter(y))
    for width in (width for width in _WIDTHS if 10 * width <= n):
        usual = MEDIAN_TO_SD * median(_contrasts(y, width))
        heights = _contrasts(cleaned, width) / max(usual, 1e-100)
        if len(starts := np.flatnonzero(heights > _STANDS_OUT)[:20_000]):
            heights[starts] /= np.interp(starts + 1.5 * width - 0.5, np.linspace(0, n - 1, _STRETCHES + 1), scatter())
            found += [(-heights[k], k + width, k + 2 * width - 1) for k in starts if heights[k] > _STANDS_OUT]
    taken, events = np.zeros(n, bool), list[tuple[int, int]]()
    for _, first, last in sorted(found):
        width = last - first + 1
        if not taken[first : last + 1].any() and len(events) < _MOST_EVENTS:
            taken[max(first - 2 * width, 0) : last + 2 * width + 1] = True
            events.append((first, last))
    return np.array(sorted(events), float).reshape(-1, 2)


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

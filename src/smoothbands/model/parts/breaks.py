"""Just which rows an event takes up, and whether the curve breaks at its edges."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from smoothbands.base import Floats
from smoothbands.data.ordering import MEDIAN_TO_SD, median
from smoothbands.data.series import Series

PLACES = (np.arange(15) + 0.5) / 15  # the quantiles at which a break may lie. With so few, a band misses none.
_CLEAR = 6.0  # in sds of a row
_ROWS_BESIDE = 16  # a break among the rows of a bin
_SUDDEN = 3.0  # a break's size, over what the slopes beside it explain
WIDEST_BREAK = 8.0  # in usual gaps; across a wider one, the curve may have changed in any way
_FOR_NOISE = 12  # further rows on each side
_PER_ROW = 2.0  # the squared error at which a row no longer belongs to a line


class Core(NamedTuple):
    """The last row on the line that comes in from the left, and the first on that from the right."""

    start: int
    end: int
    noise: float  # its sd there


class Break(NamedTuple):
    """The curve jumps or turns between two x, at one of some `places` that are equally probable."""

    low: float
    high: float
    places: Floats
    log_chances: Floats  # by which the rows put it in the gap that holds each place
    turn: float = 0.0  # the prior sd of the change in slope, if the curve only turns a corner

    @classmethod
    def anywhere(cls, low: float, high: float) -> Break:
        """Between neighbouring rows."""
        return cls(low, high, np.interp(PLACES, (0, 1), (low, high)), np.zeros(len(PLACES)))

    def is_near(self, low: float, high: float, widths: float = 0.0) -> bool:
        """Whether this stretch comes within so many of the break's own widths."""
        reach = widths * (self.high - self.low)
        return low < self.high + reach and self.low - reach < high


type Gap = tuple[float, float]
type BreakFinder = Callable[[Floats, Floats, int, Core], Gap | None]


def core_of(x: Floats, y: Floats, cleaned: Floats, first: int, last: int) -> Core | None:
    """None if the event is too faint for its rows to be told from those around it."""
    width = last - first + 1
    low, high = max(first - 2 * width, 0), min(last + 2 * width + 1, len(x))
    size = np.ptp(cleaned[first - width : last + width + 1])
    around = y[max(low - _FOR_NOISE, 0) : high + _FOR_NOISE]
    half = (len(around) + 3) // 2  # One side may be stuck at a value.
    noise = max(noise_in(around[:half]), noise_in(around[-half:]), 1e-6 * size)
    if size <= _CLEAR * noise:
        return None
    x, cleaned = x[low:high], cleaned[low:high] / noise
    start = low + _straight_for(x, cleaned) - 1
    end = high - _straight_for(x[::-1], cleaned[::-1])
    start = min(max(min(start, end - 1), first - width), last + width - 1)
    end = min(max(end, start + 1), last + width)
    # Noise can stop either line a few rows short of a step.
    rows = cleaned[start - low : end - low + 1]
    k = int(np.abs(np.diff(rows)).argmax())
    if max(np.ptp(rows[: k + 1]), np.ptp(rows[k + 1 :])) < min(_CLEAR / 2, abs(rows[k + 1] - rows[k]) / _SUDDEN):
        start, end = start + k, start + k + 1
    return Core(start, end, noise)


def break_between_rows(x: Floats, y: Floats, k: int, core: Core) -> Gap | None:
    """This x and the next, if two lines meet there, or y changes by far more than the slopes beside it explain."""
    if not 0 < (gap := x[k + 1] - x[k]) < WIDEST_BREAK * median(np.diff(x[max(k - 10, 0) : k + 12])):
        return None
    near = np.array([k, k, k + 1, k + 1])
    far = np.array([k - 1, k - 4, k + 2, k + 5]).clip(0, len(x) - 1)
    changes = np.abs(y[far] - y[near]) - core.noise * np.array([3, 1, 3, 1])
    explained = gap * np.max(changes / (np.abs(x[far] - x[near]) + 1e-100))
    sudden = abs(y[k + 1] - y[k]) > max(_CLEAR * core.noise, _SUDDEN * explained)
    return (float(x[k]), float(x[k + 1])) if sudden or core.end == core.start + 1 else None


def break_within_bins(series: Series, x: Floats, y: Floats, k: int, core: Core) -> Gap | None:
    """Likewise for bins, within which the jump may lie."""
    width = _ROWS_BESIDE
    low, high = series.x.searchsorted([x[max(k - 1, 0)], x[min(k + 2, len(x) - 1)]])
    rows = series.only(slice(max(low - 3 * width, 0), high + 3 * width))
    x, y = rows.distinct_x, rows.middle_of_ties(rows.y)
    if len(x) < 4 * width:
        return None
    sums = np.convolve(cleaned := without_lone_rows(y), np.repeat([1.0, -1.0], 3), "same")
    first = 2 * width + int(np.abs(sums[2 * width : 1 - 2 * width]).argmax())
    if (found := core_of(x, y, cleaned, first, first + width - 1)) is None or abs(found.start - first) > width // 2:
        return None
    return break_between_rows(x, y, found.start, found)


def noise_in(y: Floats, stride: int = 1) -> float:
    """Its sd, from the second differences, or from one in every `stride`."""
    bends = np.abs(y[2::stride] - 2 * y[1:-1:stride] + y[:-2:stride])
    return MEDIAN_TO_SD * median(bends) / math.sqrt(6) if len(bends) else 0.0


def is_straight(x: Floats, y: Floats) -> bool:
    return len(x) < 3 or _straight_for(x, y) == len(x)


def _straight_for(x: Floats, y: Floats) -> int:
    """How many of the first rows lie on one line, if each must earn its place. The noise has an sd of 1."""
    x, y, counts = x - x[0], y - y[0], np.arange(1, len(x) + 1)
    xx, xy, yy = ((a * b).cumsum() - a.cumsum() * b.cumsum() / counts for a, b in ((x, x), (x, y), (y, y)))
    return 1 + int(np.argmin(yy - xy**2 / (xx + 1e-100) - _PER_ROW * counts))


def without_lone_rows(y: Floats) -> Floats:
    """Opening and closing each remove wild rows and pairs of one sign, and keep a run of three."""
    return (_opened(-_opened(-y)) - _opened(-_opened(y))) / 2


def _opened(y: Floats) -> Floats:
    """With every peak cut down to where it is three values wide."""
    padded = np.concatenate([y[[0, 0]], y, y[[-1, -1]]])
    lows = np.minimum(np.minimum(padded[:-2], padded[1:-1]), padded[2:])
    return np.maximum(np.maximum(lows[:-2], lows[1:-1]), lows[2:])

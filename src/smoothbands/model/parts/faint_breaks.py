"""Steps and corners that many rows show together, though no two of them show just where.

They are sought one at a time, beside a polynomial of whatever degree suits them best.
"""

import itertools
import math
from collections.abc import Callable
from operator import attrgetter
from typing import NamedTuple

import numpy as np

from smoothbands.base import Floats
from smoothbands.model.parts.autocorrelation import likeness
from smoothbands.model.parts.break_scan import STEP, Fitted, Split, Stretch
from smoothbands.model.parts.breaks import PLACES, Break, noise_in

_FEWEST_ROWS, _MOST_BINS, _BINS_BESIDE = 20, 400, 6
_MOST_BREAKS, _MOST_CORNERS, _HIGHEST_DEGREE = 10, 2, 20
_PER_TERM, _NEAR_MISS = 1.5, 1.0  # in log-likelihood
_PER_SKEW = 3.0  # likewise; under skewed noise, a few large values can make an edge
_VAGUEST = 0.15  # the share of the rows among which a break may lie
_MIDWAY = 4.0  # in sds; a row beside a break that lies so far off shows a steep rise instead
_SOFTNESSES = 2.0 ** np.arange(-5, -1)  # of the rival ramps and bends, as shares of the rows
_BEYOND = 4  # rows
_RAMPS = np.transpose(list(itertools.product((0.3, 0.5, 0.7), (1, 1.5, 2))))  # middles and widths, between two breaks

type Rows = tuple[Floats, Floats, Floats]  # distinct x, with y and its weight at each
type Unpooled = Callable[[float, float], Rows]


class _Reading(NamedTuple):
    merit: float  # the log-likelihood, less the price of its terms
    degree: int
    splits: list[Split]


def find_faint_breaks(
    rows: Rows, curve: Floats, edf: float, skew: float, pooled: bool, unpooled: Unpooled
) -> list[Break]:
    """They must fit better than this `curve`. The `rows` may be `pooled`; `unpooled` gives those between two x."""
    x, y, weights = rows
    if len(x) < _FEWEST_ROWS:
        return []
    if len(x) > _MOST_BINS:
        starts = np.rint(np.arange(_MOST_BINS) * (len(x) / _MOST_BINS)).astype(np.int64)
        *sums, weights = np.add.reduceat(weights * np.array([x, y, curve, np.ones(len(x))]), starts, axis=1)
        (x, y, curve), pooled = sums / weights, True
    stretch, price = Stretch(x, y, weights, pooled), math.log(len(x)) + _PER_SKEW * skew**2
    to_beat = -len(x) / 2 * math.log(weights @ (y - curve) ** 2 + 1e-100) - _PER_TERM * (edf + 2)
    best = _best_reading(stretch, min(int(edf) + 2, _HIGHEST_DEGREE, len(x) // 6), price, to_beat)
    if best.merit < to_beat or _has_a_ramp(stretch, best, price):
        return []
    breaks = []
    for split in best.splits:
        others = stretch.fitted([other for other in best.splits if other != split], best.degree)
        found = _confirmed(stretch, others, split, price, _VAGUEST)
        first, last = x[np.clip([split.gap - _BINS_BESIDE, split.gap + 1 + _BINS_BESIDE], 0, len(x) - 1)]
        if found and pooled and split.order == STEP and first < found.low < found.high < last:
            level = (near := Stretch(*unpooled(first, last), False)).fitted([], 0)
            found = _confirmed(near, level, Split(STEP, int(level.with_another[STEP].argmin())), 0.0, 1.0)
        breaks += [found] if found else []
    return breaks


def _best_reading(stretch: Stretch, highest: int, price: float, to_beat: float) -> _Reading:
    def merits(misfits: Floats, count: int) -> Floats:
        terms = np.arange(highest + 1) + stretch.pooled * count
        return -len(stretch.x) / 2 * np.log(misfits) - _PER_TERM * terms - price * count

    def read(splits: list[Split]) -> tuple[_Reading, _Reading]:
        """With these, and with the best one more."""
        fitted, orders = stretch.fitted(splits, highest), 1 + (sum(split.order for split in splits) < _MOST_CORNERS)
        own, more = merits(fitted.misfits, len(splits)), merits(fitted.with_another[:orders].min(2), len(splits) + 1)
        order, degree = divmod(int(more.argmax()), highest + 1)
        further = [*splits, Split(order, int(fitted.with_another[order, degree].argmin()))]
        return _Reading(own.max(), int(own.argmax()), splits), _Reading(more[order, degree], degree, further)

    best, hope = read([])
    # One edge of a box may gain nothing alone.
    while hope.merit > best.merit - _NEAR_MISS and len(hope.splits) <= min(len(best.splits) + 2, _MOST_BREAKS):
        latest, hope = read(hope.splits)
        best = max(best, latest)
    if len(splits := best.splits) > 1 and best.merit > to_beat - price:
        for _ in best.splits:  # Each is placed again, given the others.
            splits = read(splits[1:])[1].splits
        best = max(best, read(splits)[0])
    return best


def _has_a_ramp(stretch: Stretch, reading: _Reading, price: float) -> bool:
    """Whether two neighbouring breaks only trace one gradual rise."""
    if len(reading.splits) < 2:
        return False
    spared = price + _PER_TERM * (1 + 2 * stretch.pooled)
    as_good = stretch.fitted(reading.splits, reading.degree).misfits[-1] * math.exp(2 * spared / len(stretch.x))
    for pair in itertools.pairwise(sorted(reading.splits, key=attrgetter("gap"))):
        low, high = stretch.middles[[split.gap for split in pair]]
        others = stretch.fitted([split for split in reading.splits if split not in pair], reading.degree)
        ramps = stretch.shapes(STEP, low + (high - low) * _RAMPS[0], (high - low) * _RAMPS[1, :, None] + 1e-12)
        left = _beside(others, ramps)[1]
        if np.vecdot(left, left).min() < as_good:
            return True
    return False


def _confirmed(stretch: Stretch, others: Fitted, split: Split, price: float, vaguest: float) -> Break | None:
    """None unless it repays its price, has a place, and is likelier than a gradual change there."""
    x, n, (order, gap) = stretch.x, len(stretch.x), split
    (size,), (left,) = _beside(others, stretch.shapes(order, stretch.middles[[gap]]))
    # Whether the noise is correlated or the polynomial is too stiff, alike residuals make the rows count for less.
    alike = min(max(likeness(left), 0), 0.999)
    half_rows = (n - len(others.basis)) / 2 * (1 - alike) / (1 + alike)
    gains = half_rows * np.log(others.misfits[-1] / others.with_another[order, -1])
    if (sharp := np.logaddexp.reduce(gains)) < price:
        return None
    totals = np.append(0, np.exp(gains - sharp).cumsum())
    gaps = totals.searchsorted(PLACES) - 1
    midway = not stretch.pooled and np.abs(left[gap : gap + 2]).max() > _MIDWAY * noise_in(left)
    width = gaps[-1] + 1 - gaps[0]
    if midway or width > vaguest * n or sharp < _gain_if_gradual(stretch, others, split, half_rows, width):
        return None
    turn = order * abs(size) / (x[-1] - x[0])
    return Break(x[gaps[0]], x[gaps[-1] + 1], np.interp(PLACES, totals, x), gains[gaps] - sharp, turn)


def _gain_if_gradual(stretch: Stretch, others: Fitted, split: Split, half_rows: float, width: int) -> float:
    """Summed over places, and averaged over those changes that the break's own `width` would not cover."""
    n = len(stretch.x)
    if not len(reaches := (n / 2 * _SOFTNESSES[n * _SOFTNESSES > _BEYOND + 1.5 * width])[:, None]):
        return -math.inf
    marks = np.interp(split.gap + 0.5 + reaches * np.linspace(-1, 1, 9), np.arange(n), stretch.along)
    widths = (marks[:, -1] - marks[:, 0]).repeat(7)[:, None]
    left = _beside(others, stretch.shapes(split.order, marks[:, 1:-1].ravel(), widths))[1]
    gains = half_rows * np.log(others.misfits[-1] / (np.vecdot(left, left) + 1e-100)).reshape(-1, 7)
    return float(np.logaddexp.reduce(gains + np.log(reaches / 4 / len(reaches)), axis=None))


def _beside(others: Fitted, shapes: Floats) -> tuple[Floats, Floats]:
    """The size of each shape by least squares, and the residuals that it leaves."""
    shapes = shapes - shapes @ others.basis.T @ others.basis
    sizes = shapes @ others.residuals / (np.vecdot(shapes, shapes) + 1e-100)
    return sizes, others.residuals - sizes[:, None] * shapes

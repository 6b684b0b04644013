"""Steps and corners that many rows show together, though no two of them show just where.

They are sought by least squares, one at a time, beside a polynomial of whatever degree suits them best.
"""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from smoothbands.base import Floats
from smoothbands.data.ordering import median
from smoothbands.model.parts.breaks import PLACES, WIDEST_BREAK, Break, noise_in

_STEP, _CORNER = 0, 1  # the derivative that jumps
_MOST_BREAKS, _MOST_CORNERS, _HIGHEST_DEGREE, _MOST_BINS = 10, 2, 20, 400
_VAGUEST = 0.15  # of the rows, among which a break may lie
_FEWEST_ROWS, _AT_EACH_END = 20, 4
_PER_TERM, _PER_SKEW = 1.5, 3.0  # in log-likelihood; under skewed noise, a few large values can make an edge
_MIDWAY = 4.0  # in sds; a row beside a break that lies so far off shows a steep rise instead
_SOFTNESSES = 2.0 ** np.arange(-5, -1)  # of the rival ramps and bends, as shares of the rows
_BINS_BESIDE, _NEAR_MISS = 6, 1.0

type Rows = tuple[Floats, Floats, Floats]  # distinct x, with y and its weight at each
type Unpooled = Callable[[float, float], Rows]


class _Split(NamedTuple):
    order: int
    gap: int


class _Reading(NamedTuple):
    merit: float  # the log-likelihood, less the price of its terms
    degree: int
    splits: list[_Split]


class _Scan:
    """What one more break would leave, for each order and degree, and in each gap."""

    def __init__(self, rows: Rows, others: list[_Split], degree: int, pooled: bool = False) -> None:
        if pooled:  # A step may lie within the bin on either side of its gap.
            others = others + [_Split(order, gap + side) for order, gap in others for side in (-1, 1) if order == _STEP]
        x, y, weights = self.rows = rows
        self._roots, self.along = np.sqrt(weights), (x - x[0]) / (x[-1] - x[0])
        self.middles = (self.along[1:] + self.along[:-1]) / 2
        powers = np.cos(np.arange(degree + 1)[:, None] * np.arccos(2 * self.along - 1))
        columns = np.vstack([*(self.shape(order, self.middles[gap]) for order, gap in others), powers * self._roots])
        self._basis, self._first = np.linalg.qr(columns.T)[0].T, len(others)
        self._y = (y - y.mean()) * self._roots
        self._sizes = self._basis @ self._y
        self.misfits = self._y @ self._y * (1 + 1e-10) + 1e-100 - np.cumsum(self._sizes**2)[self._first :]
        gaps = np.diff(x)
        self._allowed = gaps < WIDEST_BREAK * median(gaps)
        self._allowed[: _AT_EACH_END - 1] = self._allowed[1 - _AT_EACH_END :] = False

    def shape(self, order: int, place: float, softness: float = 1e-12) -> Floats:
        before = np.clip((place - self.along) / softness + 0.5, 0, 1)
        bent = softness * before**2 / 2 + np.maximum(place - softness / 2 - self.along, 0)
        return (bent if order else before) * self._roots

    def left_by_each_gap(self, order: int) -> Floats:
        """The sum of squares, with a row for each degree."""
        overlaps, pulls = (self._before_each_gap(values * self._roots, order) for values in (self._basis, self._y))
        pulls = pulls - np.cumsum(self._sizes[:, None] * overlaps, axis=0)[self._first :]
        whole = self._before_each_gap(self.rows[2], 2 * order)
        sizes = np.maximum(whole - np.cumsum(overlaps**2, axis=0)[self._first :], 1e-9 * self.rows[2].sum())
        return np.maximum(self.misfits[:, None] - self._allowed * pulls**2 / sizes, 1e-9 * self.misfits[:, None])

    def beside(self, shape: Floats) -> tuple[float, Floats]:
        """Its size by least squares, and the residuals, at the highest degree."""
        shape, left = shape - self._basis @ shape @ self._basis, self._y - self._sizes @ self._basis
        return (size := float(shape @ left / (shape @ shape + 1e-100))), left - size * shape

    def _before_each_gap(self, values: Floats, power: int) -> Floats:
        """Their sum, each times this power of its distance from the gap."""
        if not power:
            return values.cumsum(axis=-1)[..., :-1]
        plain, moments = (self._before_each_gap(each, power - 1) for each in (values, values * self.along))
        return self.middles * plain - moments


def find_faint_breaks(
    rows: Rows, curve: Floats, edf: float, skew: float, pooled: bool, unpooled: Unpooled
) -> list[Break]:
    """They must fit better than this `curve`. The `rows` may be `pooled`; `unpooled` gives those between two x."""
    x, y, weights = rows
    if len(x) < _FEWEST_ROWS:
        return []
    starts = np.unique(np.rint(np.linspace(0, len(x), _MOST_BINS, endpoint=False)).astype(int).clip(max=len(x) - 1))
    totals = np.add.reduceat(weights, starts)
    x, y, curve = np.add.reduceat(weights * np.array([x, y, curve]), starts, axis=1) / totals
    price = math.log(len(x)) + _PER_SKEW * skew**2
    to_beat = -len(x) / 2 * math.log(totals @ (y - curve) ** 2 + 1e-100) - _PER_TERM * edf
    bins, pooled = (x, y, totals), pooled or len(x) < len(weights)
    best = _best_reading(bins, pooled, min(int(edf) + 2, _HIGHEST_DEGREE, len(x) // 6), price, to_beat)
    breaks = []
    for split in best.splits:
        scan = _Scan(bins, [other for other in best.splits if other != split], best.degree, pooled)
        found = _confirmed(scan, split, price, not pooled)
        first, last = x[np.clip([split.gap - _BINS_BESIDE, split.gap + 1 + _BINS_BESIDE], 0, len(x) - 1)]
        if found and pooled and split.order == _STEP and first < found.low < found.high < last:
            scan = _Scan(unpooled(first, last), [], 0)
            found = _confirmed(scan, _Split(_STEP, int(scan.left_by_each_gap(_STEP).argmin())), 0.0, True, 1.0)
        breaks += [found] if found else []
    return breaks


def _best_reading(rows: Rows, pooled: bool, highest: int, price: float, to_beat: float) -> _Reading:
    def merits(misfits: Floats, count: int) -> Floats:
        terms = np.arange(len(misfits)) + pooled * count
        return -len(rows[0]) / 2 * np.log(misfits) - _PER_TERM * terms - price * count

    def read(splits: list[_Split]) -> tuple[_Reading, _Scan]:
        heights = merits((scan := _Scan(rows, splits, highest, pooled)).misfits, len(splits))
        return _Reading(heights.max(), int(heights.argmax()), splits), scan

    def with_another(scan: _Scan, splits: list[_Split]) -> tuple[float, list[_Split]]:
        options = []
        for order in (_STEP, _CORNER)[: 1 + (sum(split.order for split in splits) < _MOST_CORNERS)]:
            heights = merits((left := scan.left_by_each_gap(order)).min(axis=1), len(splits) + 1)
            options.append((heights.max(), [*splits, _Split(order, int(left[heights.argmax()].argmin()))]))
        return max(options)

    best = latest = (first := read([]))[0]
    scan = first[1]
    while len(latest.splits) < min(len(best.splits) + 2, _MOST_BREAKS):
        hope, splits = with_another(scan, latest.splits)
        if hope < best.merit - _NEAR_MISS:  # One edge of a box may gain nothing alone.
            break
        latest, scan = read(splits)
        best = max(best, latest)
    if len(splits := best.splits) > 1 and best.merit > to_beat - price:
        for _ in best.splits:  # Each is placed again, given the others.
            splits = with_another(read(splits[1:])[1], splits[1:])[1]
        best = max(best, read(splits)[0])
    return best if best.merit > to_beat else first[0]


def _confirmed(scan: _Scan, split: _Split, price: float, exact: bool, vaguest: float = _VAGUEST) -> Break | None:
    """None unless it repays its price, has a place, and is likelier than a gradual change there."""
    x, n, (order, gap) = scan.rows[0], len(scan.along), split
    size, left = scan.beside(scan.shape(order, scan.middles[gap]))
    if exact and np.abs(left[gap : gap + 2]).max() > _MIDWAY * noise_in(left):
        return None
    # Whether the noise is correlated or the polynomial is too stiff, alike residuals make the rows count for less.
    alike = np.clip(left[1:] @ left[:-1] / (least := left @ left + 1e-100), 0, 0.999)
    half_rows = (n - len(scan.misfits)) / 2 * (1 - alike) / (1 + alike)
    logs = -half_rows * np.log(scan.left_by_each_gap(order)[-1] / least)
    sharp, found = np.logaddexp.reduce(logs), _placed(x, logs, order * abs(size) / (x[-1] - x[0]))
    vague = np.ptp(x.searchsorted(found[:2])) > vaguest * n
    if vague or sharp < price - half_rows * math.log(scan.misfits[-1] / least):
        return None
    gradual = []
    for reach in (share * n / 2 for share in _SOFTNESSES if share * n > 3):
        low, *centres, high = np.interp(gap + 0.5 + reach * np.linspace(-1, 1, 9), np.arange(n), scan.along)
        lefts = np.array([scan.beside(scan.shape(order, centre, high - low))[1] for centre in centres])
        gradual.append(np.logaddexp.reduce(-half_rows * np.log(np.vecdot(lefts, lefts) / least)) + math.log(reach / 4))
    return None if gradual and sharp < np.logaddexp.reduce(gradual) - math.log(len(gradual)) else found


def _placed(x: Floats, logs: Floats, turn: float) -> Break:
    """Given the log-likelihood of each gap."""
    logs = logs - np.logaddexp.reduce(logs)
    totals = np.append(0, np.exp(logs).cumsum())
    gaps = totals.searchsorted(PLACES) - 1
    return Break(x[gaps[0]], x[gaps[-1] + 1], np.interp(PLACES, totals, x), logs[gaps], turn)

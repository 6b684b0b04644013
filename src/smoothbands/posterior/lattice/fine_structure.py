"""What a fit has left in its residuals, which says whether any shorter length could do better.

In bins of one width, let S, S2 and S4 be the sums of the residuals, of their squares and of their fourth powers.
Without structure, z = sum(S^2 - S2) / sqrt(2 sum(S2^2 - S4)) is about standard normal.
"""

import math
from functools import cached_property, partial
from typing import Any

import numpy as np

from smoothbands.base import Floats
from smoothbands.compiled.jit import compiled
from smoothbands.compiled.lanes import whole
from smoothbands.compiled.memory import allocate
from smoothbands.compiled.threads import in_parts, together
from smoothbands.data.series import Series

_SIGNIFICANT = 3.0
_OCTAVES = 44
_BIAS = 1023  # of a double's exponent
_MOST_SHARE = 0.3  # of the variance; with more structure, several neighbours may predict a row far better than one
_HEAVY = 4.0  # a kurtosis
_BINS_PER_E = 3  # for the rows' precisions


class Leftovers:
    """The `residuals` should have a variance of 1. `precisions` are the rows' own, or None if they are all equal."""

    def __init__(self, series: Series, residuals: Floats, precisions: Floats | None) -> None:
        self._series, self._residuals, self._precisions = series, residuals, precisions

        def sums(part: slice) -> tuple[float, ...]:
            squares = residuals[part] ** 2
            excess = squares - 1 if precisions is None else (squares - 1) * precisions[part]
            return squares.sum(), np.einsum("i,i", squares, squares), excess.sum(), np.einsum("i,i", excess, excess)

        second, fourth, excess, excess_variance = np.sum(in_parts(sums, series.n), axis=0)
        self._variance = max(second / series.n, 1e-100)
        # Residuals far below an assumed noise level can gain the likelihood little, however structured they are.
        self._scores = min(self._variance, 1.0) * _structure_by_octave(series.x, residuals)
        # Scatter that the stated errors do not allow for can pass for a signal that changes between neighbours.
        if excess > _SIGNIFICANT * math.sqrt(excess_variance):
            self._look_at(series.median_gap / 8)
        # Beside a few wild rows, the closest pairs seem to agree, and so to show that there is little noise.
        if fourth > _HEAVY * series.n * self._variance**2:
            self._look_at(series.smallest_gap)
        if series.starts is not None:  # Tied rows share a bin at every octave, but nothing changes below the gaps.
            self._scores[_octave_of(series.smallest_gap) + 2 :] = 0

    def octaves_to_structure(self, length: float) -> int:
        """How far below this length to look next, or 0 if there is no reason to."""
        unseen = self._scores[_octave_of(length) :]
        # Structure shows most strongly in bins a little wider than its length.
        return int(unseen.argmax()) + 1 if unseen.max(initial=0) > _SIGNIFICANT else 0

    @cached_property
    def most_to_gain(self) -> float:
        """Twice the log-likelihood that there is to gain: from neighbours, and from better sizes for the noise.

        The correlation of neighbours is the share of the variance that has structure, and removing a small share
        gains n / 2 times as much.
        """
        n, (pairs, products, squares) = self._series.n, self._neighbours_by_octave()
        share = max(float(products.sum() / max(squares.sum(), 1e-300)), 0.0) + _SIGNIFICANT / math.sqrt(n)
        if not share < _MOST_SHARE:
            return math.inf
        differences = np.maximum((squares - products) / np.maximum(pairs, 1) / self._variance, 1e-10)
        from_neighbours = max(n * share, float(pairs @ np.maximum(-np.log(differences), 0)))

        rows, variances = np.array([n]), np.array([self._variance])
        if self._precisions is not None:
            bins = (_BINS_PER_E * np.log(self._precisions / self._precisions.min())).astype(np.intp)
            rows = np.bincount(bins)
            variances = np.maximum(np.bincount(bins, self._residuals**2) / np.maximum(rows, 1), 1e-10)
        variances /= min(self._variance, 1.0)  # No signal can make up for too little scatter.
        return from_neighbours * max(self._variance, 1.0) + float(rows @ (variances - 1 - np.log(variances)))

    def _look_at(self, length: float) -> None:
        octave = min(_octave_of(length), _OCTAVES)
        self._scores[octave] = max(self._scores[octave], _SIGNIFICANT + 1)

    def _neighbours_by_octave(self) -> Floats:
        """For each octave of the gap between neighbours: their number, their products, and their mean squares."""
        series, residuals = self._series, self._residuals
        x = series.distinct_x
        means = residuals
        squares = residuals**2
        totals = np.zeros((3, _OCTAVES + 1))
        if series.starts is not None:  # Tied rows are in order of y, so average over all their orders.
            sizes = np.diff(series.starts, append=series.n)
            means = series.sum_ties(residuals) / sizes
            squares = series.sum_ties(squares) / sizes
            totals[:, -1] = series.n - len(x), np.sum(sizes * means**2 - squares), np.dot(sizes - 1, squares)

        def sums(part: slice) -> list[Any]:
            octaves = np.clip(-np.frexp(x[1:][part] - x[part])[1], 0, _OCTAVES).astype(np.intp)
            each = None, means[1:][part] * means[part], (squares[1:][part] + squares[part]) / 2
            return [np.bincount(octaves, values, _OCTAVES + 1) for values in each]

        return totals + np.sum(in_parts(sums, len(x) - 1), axis=0)


def _octave_of(length: float) -> int:
    return max(0, math.floor(-math.log2(length) + 1e-9))


def _structure_by_octave(x: Floats, residuals: Floats) -> Floats:
    """z for bins 2^-k wide, from k = 0, given sorted x in [0, 1]."""
    middle = int(np.searchsorted(x, 0.5))  # Pairs across the middle share only the whole range, which says nothing.
    halves = [
        partial(_pairs_by_octave, x[half], residuals[half])
        for half in (slice(middle), slice(middle, None))
        if len(x[half])
    ]
    products, variances = np.cumsum(np.sum(together(halves, len(x)), axis=0)[::-1], axis=0)[::-1].T
    return np.divide(products, np.sqrt(variances), out=np.zeros(len(products)), where=variances > 0)


@compiled
def _pairs_by_octave(x: Floats, residuals: Floats) -> Floats:
    """Sum r_i r_j and (r_i r_j)^2 over the pairs, by the finest octave at which the two share a bin.

    Neighbours part at the highest bit in which their positions differ. A stack holds the runs that still await a
    right-hand half, so one pass merges every bin.
    """
    totals = np.zeros((_OCTAVES + 1, 2))
    octaves = allocate(_OCTAVES + 3, np.int64)
    sums = allocate(_OCTAVES + 3)
    squares = allocate(_OCTAVES + 3)
    octaves[0], height = -2, 0
    scale = 2.0**_OCTAVES * (1 - 1e-15)
    key = whole(x[0] * scale)
    for i in range(len(x)):
        octave = -1
        if i + 1 < len(x):
            following = whole(x[i + 1] * scale)
            octave = _OCTAVES - (whole(np.float64(2 * (key ^ following) + 1).view(np.int64) >> 52) - _BIAS)
            key = following
        total, square = residuals[i], residuals[i] ** 2
        while octaves[height] >= octave:
            totals[octaves[height], 0] += sums[height] * total
            totals[octaves[height], 1] += squares[height] * square
            total += sums[height]
            square += squares[height]
            height -= 1
        height += 1
        octaves[height], sums[height], squares[height] = octave, total, square
    return totals

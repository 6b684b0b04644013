"""Rows pooled into groups: exactly where x is tied, and in narrow bins where there are very many."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from smoothbands.base import Floats, Integers
from smoothbands.data.ordering import sorted_set
from smoothbands.data.series import Series

WIDE_BINS = 320  # enough for a smooth curve under independent noise
NARROW_BINS = 2048  # the fewest that serve for every part
UNPOOLED = 1024  # beside those, distinct x in the middle of the record stay apart, to show the noise's correlation
_RANK_KNOTS = 129


@dataclass(frozen=True)
class Groups:
    """A row's variance is its group's over the row's own weight."""

    starts: Integers
    counts: Floats
    weights: Floats
    x: Floats
    y: Floats
    squares: Floats  # weighted, about the line through the group's mean
    distinct: Floats  # how many distinct x it holds
    gaps: Floats  # their mean spacing
    blurs: Floats  # their weighted variance
    covariates: Floats  # their means, with a row for each term
    products: Floats  # (groups, terms, 1 + terms): within each group, of each term with y and with the terms

    @property
    def binned(self) -> bool:
        return bool(self.gaps.any())

    def total(self, values: Floats) -> Floats:
        return np.add.reduceat(values, self.starts)

    def to_rows(self, values: Floats) -> Floats:
        return np.repeat(values, self.counts.astype(np.int64))

    def evenly_pooled(self) -> tuple[Floats, Floats, Floats]:
        """x, y and the weights, with any stretch that was left apart now in bins like those beside it."""
        middles = np.cumsum(self.distinct) - (self.distinct + self.distinct.sum()) / 2
        apart = np.flatnonzero((np.abs(middles) < UNPOOLED / 2) & (self.distinct == 1))
        if not self.binned or len(apart) < UNPOOLED - 1:
            return self.x, self.y, self.weights
        width = (self.distinct[apart[0] - 2] + self.distinct[apart[-1] + 2]) / 2
        firsts = np.delete(np.arange(len(self.x)), apart[1:][np.diff(middles[apart] // width) == 0])
        masses = np.add.reduceat(self.weights, firsts)
        x, y = (np.add.reduceat(self.weights * values, firsts) / masses for values in (self.x, self.y))
        return x, y, masses

    @cached_property
    def ruler(self) -> Ruler:
        ranks = np.cumsum(self.distinct) - self.distinct / 2
        even = np.linspace(0, 1, min(_RANK_KNOTS, len(self.x)))
        knots = np.interp(ranks[0] + (ranks[-1] - ranks[0]) * even, ranks, self.x)
        knots[[0, -1]] = 0, 1
        squares = self.counts * (self.y - self.y @ self.counts / self.counts.sum()) ** 2
        return Ruler(knots, (knots + even) / 2, bool(np.dot(squares, self.x - 0.5) < -1e-9 * squares.sum()))


@dataclass(frozen=True)
class Ruler:
    """Half x and half the rank of x, so that clusters and log-spaced designs get their share of detail.

    It runs in a direction that the data choose, so that reversing x changes nothing.
    """

    x: Floats
    marks: Floats
    mirrored: bool

    def __call__(self, x: Floats) -> Floats:
        marks = np.interp(x, self.x, self.marks)
        return 1 - marks if self.mirrored else marks


@dataclass(frozen=True)
class Binning:
    """About `count` bins, half by x and half by rank, but narrow ones in the `sharp` stretches of x.

    The middle of the record is left unpooled beside narrow bins, or if the noise is `correlated`.
    """

    count: int
    sharp: tuple[tuple[float, float], ...] = ()
    correlated: bool = False

    def is_sharp(self, x: Floats) -> NDArray[np.bool_]:
        low, high = np.reshape(self.sharp, (-1, 2)).T[..., None]
        return np.any((low <= x) & (x <= high), axis=0)

    def edges(self, series: Series) -> Floats | None:
        """The least x in each bin. None if the rows need no bins."""
        x = series.distinct_x
        if len(x) <= self.count + (UNPOOLED if self.correlated else min(self.count, UNPOOLED)):
            return None
        marks, outer = np.linspace(0, 1, len(x)) + x, (len(x) - UNPOOLED) // 2
        firsts = _firsts(marks, self.count)
        if self.count >= NARROW_BINS or self.correlated:
            firsts = sorted_set(firsts, np.arange(outer, len(x) - outer + 1))
        if self.sharp:
            narrow = np.arange(len(x)) if len(x) <= NARROW_BINS + UNPOOLED else _firsts(marks, NARROW_BINS)
            firsts = sorted_set(firsts, narrow[self.is_sharp(x[narrow])])
        return x[firsts]


NARROW = Binning(NARROW_BINS)


def _firsts(marks: Floats, count: int) -> Integers:
    """The edges lean towards the middle, so that rounding cannot move a row of an even grid across one."""
    levels = np.linspace(0, 2, count // 2 * 2 + 2)[:-1]
    firsts = marks.searchsorted(np.where(levels > 0, 1 + (levels - 1) * (1 - 3e-8 * np.pi), 0))
    return firsts[firsts < len(marks)]


def group_starts(series: Series, edges: Floats | None, pool_ties: bool) -> Integers:
    if edges is not None:
        starts = sorted_set(series.x.searchsorted(edges))
        return starts[starts < series.n]
    return series.starts if pool_ties and series.starts is not None else np.arange(series.n)


def pool(series: Series, starts: Integers, y: Floats, weights: Floats | None, cuts: Floats) -> Groups:
    """The curve may jump at the `cuts`."""
    x, sizes = series.x, np.diff(starts, append=series.n)
    counts, widths = sizes.astype(float), x[starts + sizes - 1] - x[starts]

    def total(values: Floats) -> Floats:
        return np.add.reduceat(values if weights is None else values * weights, starts)

    masses = counts if weights is None else np.add.reduceat(weights, starts)
    centres, means, distinct = x[starts], total(y) / masses, np.ones(len(starts))
    left, blurs = y - np.repeat(means, sizes), np.zeros(len(starts))
    if widths.any():
        offsets = x - np.repeat(centres, sizes)
        shifts = total(offsets) / masses
        centres = centres + shifts
        offsets -= np.repeat(shifts, sizes)
        blurs = total(offsets * offsets) / masses
        # The slope is that of a line through the group and its neighbours, of which lone rows hardly count.
        pieces = cuts.searchsorted(centres)
        near = np.arange(len(starts)) + np.arange(-2, 3)[:, None]
        near = near.clip(pieces.searchsorted(pieces), pieces.searchsorted(pieces, side="right") - 1)
        apart = centres[near] - np.average(centres[near], 0, masses[near])
        slopes = np.sum(masses[near] * apart * means[near], 0) / (np.sum(masses[near] * apart**2, 0) + 1e-24)
        offsets *= np.repeat(slopes, sizes)
        left -= offsets
        distinct = (
            counts if series.starts is None else np.diff(series.starts.searchsorted(starts), append=len(series.starts))
        )
    covariates = np.array([total(term) / masses for term in series.terms]).reshape(-1, len(starts))
    apart = series.terms - np.repeat(covariates, sizes, axis=1)
    products = np.empty((len(starts), len(apart), 1 + len(apart)))
    for j, term in enumerate(apart):
        products[:, j] = np.transpose([total(term * other) for other in (left, *apart)])
    left *= left
    gaps = widths / np.maximum(distinct - 1, 1)
    return Groups(starts, counts, masses, centres, means, total(left), distinct, gaps, blurs, covariates, products)

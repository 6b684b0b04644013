"""A sample of values whose density is wanted, and its counts in bins."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from smoothbands.base import Floats, InputError
from smoothbands.data.axis import Axis, WarpedAxis
from smoothbands.data.intake import axis_of, complete_rows, too_few
from smoothbands.data.series import Series
from smoothbands.tables.columns import read_column

# An open end lies beyond the data by this many times the mean excess of the five outermost values. A tail that fades
# gets room to fade, and a sharp edge gets almost none, so it need not be fitted as a cliff.
_MARGIN, _OUTERMOST, _WIDEST_MARGIN = 1.5, 5, 0.25
_LONG_TAILS = 4.0  # the range over that of the middle 90%; a million normal values give about 3
_PILE, _PILE_BINS = 0.25, 128  # that share of the values in one of so many bins
_OFF_LATTICE = 0.12  # of a step, which allows for a rounded value that was converted to other units and rounded again


@dataclass(frozen=True)
class Sample:
    values: Floats  # sorted, in the units of the axis
    axis: Axis  # spanning the values
    bounds: tuple[float, float]
    missing: int

    @cached_property
    def _runs(self) -> tuple[Floats, Floats] | None:
        """The distinct values and how often each occurs, if more than a few are repeated."""
        new = self.values[1:] - self.values[:-1] > 1e-9 * self.axis.span
        if np.count_nonzero(new) + 1 > 0.99 * len(self.values):
            return None
        starts = np.flatnonzero(np.append(True, new))
        return self.values[starts], np.diff(starts, append=len(self.values))

    @property
    def atom(self) -> tuple[float, int] | None:
        """A value that recurs for some reason other than rounding, with its count. No density can describe it."""
        if self._runs is None or self.rounding is not None:
            return None
        distinct, counts = self._runs
        top = int(np.argmax(counts))
        return (float(distinct[top]), int(counts[top])) if counts[top] >= max(3, 0.01 * len(self.values)) else None

    @cached_property
    def rounding(self) -> tuple[float, float] | None:
        """One point of the lattice to which the values were rounded, and its step."""
        if self._runs is None:
            return None
        distinct, counts = self._runs
        gaps, anchor = np.diff(distinct), distinct[np.argmax(counts)]
        # The usual gap between common values comes first: a few finer values may be mixed in.
        common = np.diff(distinct[counts >= max(np.median(counts), 2)])
        usual = np.quantile(common, 0.25, method="lower") if len(common) > 8 else gaps.min()
        for guess in (usual, gaps.min(), gaps.min() / 2, gaps.min() / 3):
            step, offsets = guess, distinct - anchor
            for reach in (3, 12, 50, np.inf):  # Each pass sharpens the step enough to count steps further out.
                multiples = np.round(offsets / step)
                near = counts * (np.abs(multiples) <= reach) * (np.abs(offsets / step - multiples) < 0.25)
                step = np.dot(near * multiples, offsets) / total if (total := np.dot(near, multiples**2)) else step
            # The anchor is on any lattice, however often it recurs.
            others = counts * (offsets != 0)
            on_lattice = np.abs(offsets / step - np.round(offsets / step)) < _OFF_LATTICE
            if np.dot(others, on_lattice) > 0.9 * others.sum():
                return float(anchor), float(step)
        return None

    @cached_property
    def domain(self) -> Axis:
        """Where the density is positive. Long tails are squeezed, so that the bulk keeps its share of the bins."""
        axis, n = self.axis, len(self.values)
        low, lower, middle, upper, high = self.values[[n // 20, n // 4, n // 2, -1 - n // 4, -1 - n // 20]]
        half_step = self.rounding[1] / 2 if self.rounding else 0.0
        ends = np.array([self.values[0] - half_step, self.values[-1] + half_step])
        scale = max(min((high - low) / 3, upper - lower), 4 * half_step, (high - low) / 30)
        extent = np.ptp(np.where(np.isfinite(self.bounds), self.bounds, ends))
        outer = min(_OUTERMOST, n - 1)
        tails = np.array([self.values[: outer + 1], self.values[: -outer - 2 : -1]])
        bounds = np.array(self.bounds)
        if not (extent > _LONG_TAILS * (high - low) and scale > 0):
            start, end = _padded(ends, tails, bounds)
            return Axis(axis.label, start, end - start, axis.clock, axis.unit)
        start, end = _padded(*(scale * np.arcsinh((part - middle) / scale) for part in (ends, tails, bounds)))
        return WarpedAxis(axis.label, start, end - start, axis.clock, axis.unit, centre=middle, scale=scale)

    @cached_property
    def is_uneven(self) -> bool:
        """Whether long tails or a pile of values call for a smoothness that changes."""
        piled = bool(self.counts(self.edges(_PILE_BINS)).max() > _PILE * len(self.values))
        return self.atom is None and (isinstance(self.domain, WarpedAxis) or (piled and self.rounding is None))

    @property
    def share_of_domain(self) -> float:
        """That which the values and any stated bounds span. An open end's margin is our choice, and sets no prior."""
        return float(
            np.ptp(np.where(np.isfinite(self.bounds), (0, 1), self.domain.unit_interval(self.values[[0, -1]])))
        )

    def edges(self, bins: int, by_rank: bool = False) -> Floats:
        """On the unit interval. For rounded values they fall midway between possible values, and may be fewer.

        `by_rank` makes the bins narrower where the values are dense.
        """
        edges = np.linspace(0, 1, bins + 1)
        if by_rank:
            # Each step holds several values, so that the bins do not follow the gaps between single ones.
            levels = np.linspace(0, 1, min(max(len(self.values) // 5, 4), bins) + 1)
            places = np.concatenate([[0], self.domain.unit_interval(np.quantile(self.values, levels[1:-1])), [1]])
            edges = np.unique(np.interp(edges, (places + levels) / 2, places))
        if self.rounding is None:
            return edges
        anchor, step = self.rounding
        places = np.unique(np.floor((self.domain.values(edges[1:-1]) - anchor) / step + 1e-6))
        inner = self.domain.unit_interval(anchor + step * (places + 0.5))
        return np.concatenate([[0.0], inner[(inner > 1e-6) & (inner < 1 - 1e-6)], [1.0]])

    def counts(self, edges: Floats) -> Floats:
        places = np.searchsorted(self.values, self.domain.values(edges[1:-1]))
        return np.diff(places, prepend=0, append=len(self.values)).astype(float)

    def binned(self, bins: int, by_rank: bool = False) -> Series:
        """Counts against the bins' centres, with their widths as exposures."""
        edges = self.edges(bins, by_rank)
        if len(edges) < 4:
            raise InputError("The values are rounded to fewer than 3 possible values. A density needs more.")
        centres, widths = (edges[1:] + edges[:-1]) / 2, np.diff(edges)
        return Series(
            self.domain, "density", centres, self.counts(edges), widths, np.arange(len(widths)), None, self.missing
        )


def _padded(ends: Floats, tails: Floats, bounds: Floats) -> Floats:
    """Each row of `tails` runs inward from one end."""
    widest = _WIDEST_MARGIN * np.ptp(ends)
    margins = np.clip(_MARGIN * (tails[:, :-1].mean(axis=1) - tails[:, -1]), -widest, widest)
    return np.where(np.isfinite(bounds), bounds, ends + margins)


def read_sample(values: Any, data: Any, bounds: Any) -> Sample:
    column = read_column(values, "values", data)
    rows, (kept,) = complete_rows({"values": column})
    ordered = np.sort(kept)
    if too_few(ordered):
        raise InputError("A density needs at least 3 distinct values. Add data, or check the choice of column.")
    axis = axis_of(column, ordered[[0, -1]])
    low, high = _read_bounds(bounds, axis)
    if ordered[0] < low or ordered[-1] > high:
        outside = np.flatnonzero((kept < low) | (kept > high))
        row = outside[0] if rows is None else rows[outside[0]]
        value = axis.unit_interval(kept[outside[0]])
        raise InputError(
            f"{len(outside):,} of the values lie outside the bounds, the first being {axis.position_text(value, 1e-4)} "
            f"in row {row + 1}. Widen the bounds, or remove those rows."
        )
    return Sample(ordered, axis, (low, high), len(column.values) - len(kept))


def _read_bounds(bounds: Any, axis: Axis) -> tuple[float, float]:
    if bounds is None:
        return -math.inf, math.inf
    if np.shape(bounds) != (2,):
        raise InputError(f"bounds is {bounds!r}. Give (low, high), with None for an end that is open.")
    low, high = (
        default
        if bound is None or (isinstance(bound, float) and bound == default)
        else float(axis.numbers(bound, "bounds")[0])
        for bound, default in zip(bounds, (-math.inf, math.inf), strict=True)
    )
    if not low < high or any(1e12 * axis.span < abs(end - axis.start) < math.inf for end in (low, high)):
        raise InputError(f"bounds is {bounds!r}. Give the lower first, and None for an end that is open or very far.")
    return low, high

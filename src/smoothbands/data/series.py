"""Rows in order, and the statistics of them that the models need."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from smoothbands.base import Floats, Integers
from smoothbands.compiled.threads import in_parts
from smoothbands.data.axis import Axis
from smoothbands.data.covariates import Covariates
from smoothbands.data.ordering import median

_DWARFS = 10.0
_SAMPLE, _FEWEST_STEPS = 200_000, 6


class Placed(NamedTuple):
    """Rows whose x is known, so that they can be predicted even if they are not fitted."""

    rows: Integers
    x: Floats
    covariates: Floats  # standardised; it has no rows if there are none

    def joined(self, other: Placed | None) -> Placed:
        return self if other is None else Placed._make(map(np.hstack, zip(self, other, strict=True)))


@dataclass(frozen=True)
class Series:
    """Rows in order of x, and of y where x is tied."""

    axis: Axis
    y_label: str
    x: Floats  # on [0, 1]
    y: Floats
    extra: Floats | None  # each row's error, exposure or number of trials
    rows: Integers  # each row's index in the caller's data
    starts: Integers | None  # the first row of each distinct x; None if there are no ties
    missing: int = 0
    repeats: int = 0
    y_unit: Any = None
    extra_name: str = ""
    extra_unit: Any = None
    sides: Floats | None = None  # if any row is a limit: 0 if measured, -1 if the value is below y, 1 if above
    covariates: Covariates | None = None
    dropped: Placed | None = None

    @property
    def n(self) -> int:
        return len(self.x)

    @cached_property
    def distinct_x(self) -> Floats:
        return self.x if self.starts is None else self.x[self.starts]

    @cached_property
    def smallest_gap(self) -> float:
        return float(np.diff(self.distinct_x).min())

    @cached_property
    def median_gap(self) -> float:
        return median(np.diff(self.distinct_x))

    @cached_property
    def regular_step(self) -> float | None:
        """The gap, if most are the same, as those between months nearly are; or if all are multiples of one."""
        gaps = np.diff(self.distinct_x[:10_000])
        if np.mean(np.abs(gaps / self.median_gap - 1) < 0.12) > 0.7:
            return self.median_gap
        step = median(gaps[gaps < 1.1 * gaps.min()])
        steps = gaps / step
        return step if np.all(np.abs(steps - steps.round()) < 0.045) else None  # Clocks change by 1 / 24 of a day.

    @cached_property
    def relative_gaps(self) -> Floats:
        """A few values that stand for the gaps over the local mean gap. They are all 1 if x is even."""
        runs = np.resize(np.diff(self.distinct_x[max(len(self.distinct_x) // 2 - 2048, 0) :][:4097]), (64, 64))
        return np.sort((runs / runs.mean(axis=1, keepdims=True)).ravel()).reshape(4, -1).mean(axis=1)

    @cached_property
    def sd(self) -> float:
        return _sd(self.y.__getitem__, self.n)

    @cached_property
    def median(self) -> float:
        return median(self.y)

    @cached_property
    def roughness(self) -> float:
        """sd(abs(diff(y))), averaged over ties in ascending and in descending y, or sd(y) where that is rounding."""
        y = self.y
        spread = _sd(lambda part: np.abs(y[1:][part] - y[part]), self.n - 1)
        if self.starts is not None:
            steps = np.abs(np.diff(y))
            lowest = y[self.starts]
            highest = y[np.append(self.starts[1:], self.n) - 1]
            steps[self.starts[1:] - 1] = np.abs(highest[1:] - lowest[:-1])
            spread = (spread + _sd(steps.__getitem__, self.n - 1)) / 2
        return spread if spread >= 1e-8 * self.sd else self.sd

    @cached_property
    def resolution(self) -> float:
        """The step to which y was rounded, if that is coarser than its usual change from row to row; else 0."""
        skipped = max(self.n - _SAMPLE, 0) // 2
        changes = np.abs(np.diff(self.y[skipped : self.n - skipped]))
        steps = changes[changes > 0]
        if not _FEWEST_STEPS <= len(steps) <= len(changes) / 2:
            return 0.0
        return float(steps.min()) if median(steps) < 1.01 * steps.min() else 0.0

    @cached_property
    def varying(self) -> NDArray[np.bool_]:
        """The rows whose y differs from a neighbour's. The others say nothing of the size of the noise."""
        changes = self.y[1:] != self.y[:-1]
        return np.append(changes, False) | np.append(False, changes)

    @cached_property
    def informative(self) -> Series:
        """Without the rows whose stated errors dwarf both the usual ones and the spread of y. They say nothing."""
        if self.extra is None or self.extra.max() <= (usual := _DWARFS * median(self.extra)):
            return self
        kept = self.extra <= max(usual, _DWARFS * float(self.y[self.extra <= usual].std()))
        return self if kept.all() or kept.sum() < 3 or not np.ptp(self.y[kept]) else self.only(kept)

    def sum_ties(self, values: Any) -> Floats:
        """Sum a value for each row into one for each distinct x."""
        return values if self.starts is None else np.add.reduceat(values, self.starts)

    def repeat_ties(self, values: Floats) -> Floats:
        """Repeat a value for each distinct x for each of its rows."""
        return values if self.starts is None else np.repeat(values, np.diff(self.starts, append=self.n), axis=0)

    def middle_of_ties(self, values: Floats) -> Floats:
        """The median at each distinct x, of values that rise with y."""
        if self.starts is None:
            return values
        ends = np.append(self.starts[1:], self.n) - 1
        return (values[(self.starts + ends) // 2] + values[(self.starts + ends + 1) // 2]) / 2

    def ends_of_ties(self, rows: Integers) -> tuple[Integers, Integers]:
        """For each of these rows, the first that shares its x, and the one after the last."""
        if self.starts is None:
            return rows, rows + 1
        return self.x.searchsorted(self.x[rows]), self.x.searchsorted(self.x[rows], side="right")

    @property
    def placed(self) -> Placed:
        """Every row whose x is known, fitted or not."""
        return Placed(self.rows, self.x, self.terms).joined(self.dropped)

    def in_callers_order(self, values: Floats) -> Floats:
        """A value for each row, with NaN for those that were dropped."""
        result = np.full(self.n + self.missing + self.repeats, np.nan)
        result[self.rows] = values
        return result

    def only(self, rows: Any) -> Series:
        """These rows alone, on the same axis."""
        x, extra = self.x[rows], None if self.extra is None else self.extra[rows]
        sides = None if self.sides is None else self.sides[rows]
        return replace(
            self, x=x, y=self.y[rows], extra=extra, sides=sides, rows=self.rows[rows], starts=starts_of_ties(x),
            covariates=self.covariates and self.covariates.only(rows),
        )  # fmt: skip

    @cached_property
    def for_solver(self) -> Series:
        """Tied rows are pooled, unless their covariates keep them apart."""
        return self if self.covariates is None else replace(self, starts=None)

    @property
    def terms(self) -> Floats:
        """The covariates' values."""
        return np.empty((0, self.n)) if self.covariates is None else self.covariates.values

    def totalled(self, bins: int) -> Series:
        """y and its sizes, added up in about so many bins: half by x and half by rank."""
        x, sizes = self.distinct_x, np.ones(self.n) if self.extra is None else self.extra
        firsts = np.unique((np.linspace(0, 1, len(x)) + x).searchsorted(np.linspace(0, 2, bins + 1)[:-1]))
        starts = self.x.searchsorted(x if len(x) <= bins else x[firsts[firsts < len(x)]])
        y, totals, moments = (np.add.reduceat(values, starts) for values in (self.y, sizes, sizes * self.x))
        return replace(self, x=moments / totals, y=y, extra=totals, rows=self.rows[starts], starts=None)

    def middle(self, count: int) -> Series:
        """The rows at about so many distinct x in the middle of the record, on an axis of their own."""
        skipped = (len(self.distinct_x) - count) // 2
        low, high = self.distinct_x[[skipped, -1 - skipped]]
        rows = self.only(slice(self.x.searchsorted(low), self.x.searchsorted(high, side="right")))
        axis = replace(self.axis, start=self.axis.values(low), span=self.axis.span * (high - low), cyclic=False)
        return replace(rows, axis=axis, x=(rows.x - low) / (high - low))

    def without_exact_repeats(self) -> Series:
        """If every tie agrees in y, keep one row of each: they would otherwise prove that there is no noise."""
        if self.starts is None or self.sides is not None or np.any(self.y != self.repeat_ties(self.y[self.starts])):
            return self
        keep, gone = self.starts, np.delete(np.arange(self.n), self.starts)
        dropped = Placed(self.rows[gone], self.x[gone], self.terms[:, gone])
        return replace(
            self.only(keep), repeats=len(gone), dropped=dropped.joined(self.dropped),
            extra=None if self.extra is None else np.minimum.reduceat(self.extra, keep),
        )  # fmt: skip


def starts_of_ties(x: Floats) -> Integers | None:
    new = x[1:] != x[:-1]
    return None if new.all() else np.flatnonzero(np.append(True, new))


def _sd(values: Callable[[slice], Floats], count: int) -> float:
    """Of the values that a function gives for each stretch of `count` places."""

    def moments(part: slice) -> tuple[float, ...]:
        mean = (these := values(part)).sum() / len(these)
        these = these - mean
        return len(these), mean, np.einsum("i,i", these, these)

    parts = in_parts(moments, count)
    centre = sum(size * mean for size, mean, _ in parts) / count
    return math.sqrt(sum(squares + size * (mean - centre) ** 2 for size, mean, squares in parts) / (count - 1))

"""A few rows whose errors are gross. They are set aside, and the model is fitted to the rest."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from smoothbands.base import Floats, Integers
from smoothbands.data.series import Series
from smoothbands.data.wording import counted, listed
from smoothbands.model.parts.runs import closures, dropouts, in_runs
from smoothbands.model.parts.skew import Shape

_MOST_SHARE = 0.15  # more than this are the noise's shape, and no accident
_MEAN_SIZE = 0.7979
_GROSS = 6.0  # the scale of a gross error's Cauchy distribution, in sds of the noise
_UNDILUTED = 1.5  # The error of the fit, and any change in the spread, hide some of the skew.
_FEWEST_ROWS = 10
_SAMPLE = 200_000
_MOST_NAMED = 5


@dataclass(frozen=True, eq=False)
class Outliers:
    """Which of the `series`' rows are `aside`, and their log density in y's units. Gross errors come worst first."""

    series: Series
    aside: Integers
    log_density: float
    name, threshold = "outliers", 1.0
    phrase = "gross errors, which were set aside"

    @cached_property
    def kept(self) -> NDArray[np.bool_]:
        kept = np.ones(self.series.n, bool)
        kept[self.aside] = False
        return kept

    @cached_property
    def rest(self) -> Series:
        return self.series.only(self.kept)

    def look_gross(self, scores: Floats) -> bool:
        """Whether any of them does, given each row's left-out score."""
        shape = _bulk(self.series, scores, self)
        sizes = np.abs(shape.tamed((scores[self.aside] - shape.middle) / shape.scale))
        return bool(len(_gross(self.series.n, sizes)) or len(dropouts(self.series)))

    def sentence(self) -> str:
        return f"Set aside {named_rows(self.series.rows[self.aside])}."


def named_rows(rows: Integers) -> str:
    named = listed([str(row + 1) for row in rows[:_MOST_NAMED]])
    which = f"{'above all' if len(rows) > _MOST_NAMED else 'namely'} row{'s' * (len(rows) > 1)} {named}"
    return f"{counted(len(rows), 'outlying row')}, {which}"


def find_outliers(series: Series, scores: Floats, sds: Floats, before: Outliers | None) -> Outliers | None:
    """`scores` are each row's error when predicted from the others, over the `sds` of those errors."""
    if (n := series.n) < _FEWEST_ROWS:
        return None
    middle, scale, _ = shape = _bulk(series, scores, before)
    sizes = scores - middle
    np.abs(sizes, out=sizes)
    rows = np.flatnonzero(sizes > _least_gross(n, _MOST_SHARE * n) * scale)
    rows = np.sort(rows[_gross(n, sizes[rows] / scale)])  # Every step below only makes a row less gross.
    if not len(rows):
        return None
    signed = (scores[rows] - middle) / (scale * _local_scale(series, np.divide(sizes, scale, out=sizes), rows))
    sizes = np.abs(shape.tamed(signed))  # A long tail is the noise's shape, and cutting it would bias the mean.
    left = np.sort(_gross(n, sizes))
    rows, signed, sizes = rows[left], signed[left], sizes[left]
    # A wild row pushes its neighbours' scores the other way.
    beside = np.clip(rows[:, None] + np.arange(-3, 4), 0, n - 1)
    around = scores[beside] * (1 if before is None else before.kept[beside]) * np.sign(scores[rows, None])
    doubtful = around.min(axis=1) > -np.abs(scores[rows])
    doubtful |= np.minimum(rows, n - 1 - rows) < 2  # A pair at an end pushes its one neighbour just as far.
    doubtful &= ~in_runs(series, rows, np.sign(signed), np.abs(scores[rows] * sds[rows]))
    doubtful &= True if series.sides is None else series.sides[rows] == 0
    rows, signed, sizes = rows[doubtful], signed[doubtful], sizes[doubtful]

    worst = _gross(n, sizes)
    rows, signed = rows[worst], signed[worst]
    if series.sides is None and len(more := np.setdiff1d(dropouts(series), rows)) + len(rows) <= _MOST_SHARE * n:
        rows = np.append(rows, more)
        signed = np.append(signed, (scores[more] - middle) / scale + 1e-100)
    if not 0 < len(rows) <= _MOST_SHARE * n:
        return None
    worst = np.argsort(-np.abs(signed), kind="stable")
    aside, signed = rows[worst], signed[worst]
    widths = _GROSS * sds[aside] * np.abs((scores[aside] - middle) / signed)
    densities = -np.log(np.pi * widths * (1 + (signed / _GROSS) ** 2)).sum()
    return _if_enough_is_left(series, aside, float(densities))


def find_closures(series: Series) -> Outliers | None:
    """The only outliers among counts: zeros on days when nothing was counted."""
    rows = closures(series)
    return _if_enough_is_left(series, rows, 0.0) if 0 < 2 * len(rows) < series.n else None


def _if_enough_is_left(series: Series, aside: Integers, log_density: float) -> Outliers | None:
    # The share of gross errors has a Beta(1, 19) prior.
    count, n = len(aside), series.n
    choice = math.log(19) + math.lgamma(count + 1) + math.lgamma(n - count + 19) - math.lgamma(n + 20)
    found = Outliers(series, aside, log_density + choice)
    if series.covariates is not None and not series.covariates.only(found.kept).are_distinct():
        return None
    places = np.count_nonzero(series.sum_ties(found.kept))
    return found if np.ptp(series.y[found.kept]) > 0 and places >= min(len(series.distinct_x), 5) else None


def _bulk(series: Series, scores: Floats, before: Outliers | None) -> Shape:
    """That of the usual rows' scores."""
    usual = series.varying if series.sides is None else series.varying & (series.sides == 0)
    step = 1 + series.n // _SAMPLE * (series.starts is None)  # Ties are in order of y.
    scores, usual = scores[::step], usual[::step]
    kept = scores[usual if before is None else usual & before.kept[::step]]
    if len(kept) < 2:
        return Shape(0.0, math.inf, 0.0)
    middle, scale, skew = Shape.of_bulk(kept)
    if before is not None:  # Without its tail, skewed noise would seem to show that the tail was wild.
        skew = Shape.of_bulk(scores[usual]).skew
    return Shape(middle, max(scale, 0.1 * kept.std()), skew * _UNDILUTED)


def _gross(n: int, sizes: Floats) -> Integers:
    """The indices of the sizes, worst first, down to the last that is gross for its rank among n rows."""
    worst = np.argsort(-sizes, kind="stable")
    return worst[: np.flatnonzero(sizes[worst] > _least_gross(n, np.arange(1, len(worst) + 1))).max(initial=-1) + 1]


def _least_gross(n: int, rank: Any) -> Any:
    """The row of this rank is gross if a normal error of its size is far rarer than that many rows in n."""
    return np.sqrt(2 * np.log(10 * n / rank))


def _local_scale(series: Series, sizes: Floats, rows: Integers) -> Floats:
    """How much wider than usual the scatter is around these rows, so that a noisy stretch is not picked bare."""
    totals = np.cumsum(np.minimum(sizes, 4.0, out=sizes), out=sizes)
    reach = max(series.n // 16, 15)
    first = series.ends_of_ties(np.maximum(rows - reach, 0))[0]
    last = series.ends_of_ties(np.minimum(rows + reach, series.n - 1))[1]
    usual = np.clip(_MEAN_SIZE + 1.8 / np.sqrt(last - first), 0.9, 1.1)  # at most, by chance or from the wild rows
    return np.maximum((totals[last - 1] - np.where(first > 0, totals[first - 1], 0)) / (last - first) / usual, 1.0)

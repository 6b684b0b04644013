"""Noise that neighbouring rows share: an Ornstein-Uhlenbeck process. At its shortest, an offset for each x."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from smoothbands.base import Floats
from smoothbands.data.groups import NARROW_BINS
from smoothbands.data.ordering import median
from smoothbands.data.series import Series
from smoothbands.data.wording import percent
from smoothbands.model.kernels import Kernel
from smoothbands.model.parts.base import Clues, Found, Nodes, Part, Terms, heavy_tailed

# Noise that could last as long as the curve's own features would swallow them.
_LENGTHS_PER_MEMORY = 2.0
_LONGEST, _LONGEST_IN_GAPS = 0.3, 1.5
_ROWS_PER_EDF = 15  # with fewer, a short length may have absorbed the correlation, and the residuals hide it
_LEAST_ABSORBING_EDF = (0, 14, 40, 66), (0, 7, 7, 11)  # by the number of groups
_GROUPS_PER_FACTOR = 100
_LAGS, _SAMPLE = (2, 4, 8), 20_000
_MANY_EDF, _BENEFIT = 14, 5.0
_FEW_ROWS, _SHORT, _DISFAVOUR = 14, 0.07, 6.0
# Real noise is often a little smoother than this part, and a process of a row or two's length then gains on every row.
_EDF_PER_ROW, _PER_EXCESS_EDF = 0.35, 0.3
_ROW_OR_TWO, _PER_ROW = 3.0, 0.2


@dataclass(frozen=True)
class Autocorrelation(Part):
    """log(memory / median gap) is N(0.5, 2^2) before its limits, and the correlated share is nearly uniform."""

    gap: float
    groups: int
    edf_without: float
    name = "autocorrelation"
    threshold = 0.5
    of_curve = False
    rivals_process = True
    fine = True
    size = 2
    phrase = "correlated noise (an Ornstein-Uhlenbeck process)"

    @classmethod
    def candidates(cls, clues: Clues, demanded: bool) -> Iterator[Self]:
        count, model = len(clues.sums), clues.model
        # In counts that are mostly 0 or 1, no row says enough for its own noise to be followed.
        if not demanded and model.family.linked and median(clues.groups.weights) < math.exp(2 * model.noise_prior.low):
            return
        finest = max(count, min(clues.groups.distinct.sum(), NARROW_BINS))
        absorbed = clues.edf > max(finest / _ROWS_PER_EDF, np.interp(count, *_LEAST_ABSORBING_EDF))
        if demanded or absorbed or correlation_score(clues) > telling_score(count):
            yield cls(model.series.median_gap, count, clues.edf)

    def asked(self, edf: float, peak: Nodes | None, kernel: Kernel) -> float:
        """A curve that turns every few rows is hard to tell from correlated noise, and claims far more.

        So where this part spares the curve that, it has the benefit of the doubt.
        """
        return self.threshold - max(self._doubt(self.edf_without) - self._doubt(edf), 0)

    def _doubt(self, edf: float) -> float:
        """Of a curve with so many degrees of freedom, in log odds."""
        share = np.clip(edf / _MANY_EDF - 0.5, 0, 1) * min(edf * _ROWS_PER_EDF / (2 * self.groups), 1)
        return _BENEFIT * share + _PER_EXCESS_EDF * max(edf - _MANY_EDF - _EDF_PER_ROW / self.gap, 0)

    def log_prior(self, nodes: Nodes) -> Floats:
        """Beside this part, a process that changes within a few rows would be a second copy of it."""
        length, short = nodes["length_scale"], min(_FEW_ROWS / self.groups, _SHORT)
        on_every_row = _PER_ROW * self.groups / (1 + (length / min(_ROW_OR_TWO * self.gap, short / 4)) ** 6)
        return -_DISFAVOUR / (1 + (length / short) ** 3) - on_every_row

    def apply(self, terms: Terms, design: Any, scores: Floats) -> None:
        terms.correlated = np.exp(1.6 * heavy_tailed(scores[1], 0.3))
        terms.memory = self.lengths(terms.nodes)["correlation_length"]

    def starts(self) -> Floats:
        return np.array([[-0.5, 0.5, 1.2, 0.0], [-0.5, 1.0, 1.8, 0.5]])

    def lengths(self, nodes: Nodes) -> dict[str, Floats]:
        free = self.gap * np.exp(0.5 + 2 * nodes[self.name][0].clip(-20, 20))
        longest = max(_LONGEST, _LONGEST_IN_GAPS * self.gap)
        return {"correlation_length": 1 / (1 / free + _LENGTHS_PER_MEMORY / nodes["length_scale"] + 1 / longest)}

    def sentence(self, found: Found) -> str:
        odds, series = float(np.mean(found.terms.correlated)), found.model.series
        share = percent(min(round(odds / (1 + odds), 2), 0.99))
        if series.starts is not None and np.mean(found.terms.memory) < self.gap:
            return f"Rows at the same x share an offset, which is {share} of the noise's variance."
        return f"The noise is correlated: {share} of its variance persists over {found.lengths['correlation_length']}."


def correlation_score(clues: Clues) -> float:
    """In sds, how alike the residuals are: those of neighbouring groups, or those within a group."""
    sums, counts = clues.sums, clues.groups.counts
    pooled = sums / np.sqrt(counts)
    neighbours = np.dot(pooled[1:], pooled[:-1]) / max(np.dot(pooled, pooled), 1e-300) * math.sqrt(len(sums))
    return float(max(neighbours, np.sum(sums**2 - clues.squares) / math.sqrt(2 * np.dot(counts, counts - 1) + 1e-9)))


def likeness(residuals: Floats) -> float:
    """The correlation of each with the next."""
    return float(residuals[1:] @ residuals[:-1] / (residuals @ residuals + 1e-100))


def telling_score(count: int) -> float:
    """Among so many groups, a lower score cannot repay the part's Occam factor, which grows as their square root."""
    return math.sqrt(max(math.log(count / _GROUPS_PER_FACTOR), 0.25))


def may_be_correlated(series: Series, sds: float) -> bool:
    """Whether second differences grow with their lag, or the means of ties vary more than their rows explain.

    This needs no fit. `sds` is about how far beyond chance that must be.
    """
    counts = series.sum_ties(np.ones(series.n))
    means = series.sum_ties(series.y) / counts
    if len(means) < 4 * _LAGS[0]:
        return series.starts is not None
    start = max(len(means) - _SAMPLE, 0) // 2
    middle = means[start : len(means) - start]
    near, *far = (
        np.mean(np.abs(middle[2 * lag :] - 2 * middle[lag:-lag] + middle[: -2 * lag]))
        for lag in (1, *_LAGS) if 4 * lag <= len(middle)
    )  # fmt: skip
    chance = 1 + sds / math.sqrt(len(middle))
    if series.starts is not None:
        within = np.sum((series.y - series.repeat_ties(means)) ** 2) / (series.n - len(means))
        if near > chance * math.sqrt(12 / math.pi * within * np.mean(1 / counts)):
            return True
    return bool(max(far) > chance * near)

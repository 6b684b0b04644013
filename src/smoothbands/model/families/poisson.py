"""Counts, whose rate per unit of exposure is exp(f)."""

import math
from typing import Any

import numpy as np

from smoothbands.base import Floats
from smoothbands.data.series import Series
from smoothbands.model.families.base import POISSON, refuse_rows, sizes
from smoothbands.model.families.counts import LARGEST_LOG, CountFamily, log_factorials

_LARGEST_MEAN = 1e15  # that NumPy can draw a Poisson count from, with room to spare


class Poisson(CountFamily):
    name = "poisson"
    column = "exposure"
    code = POISSON
    ceiling = math.inf
    link_name = "log"

    def checked(self, series: Series) -> Series:
        series = super().checked(series)
        refuse_rows(series, sizes(series) <= 0, "exposure", sizes(series), "It must be positive")
        return series

    def curve_label(self, series: Series) -> str:
        return series.y_label if np.all(sizes(series) == 1) else f"{series.y_label} per unit of exposure"

    def link(self, counts: Any, totals: Any) -> Any:
        return np.log(counts / totals)

    def inverse(self, f: Floats) -> tuple[Floats, Floats, Floats]:
        rate = self.cumulant(f)
        return rate, rate, rate

    def cumulant(self, f: Floats) -> Floats:
        return np.exp(np.minimum(f, LARGEST_LOG))

    def log_constant(self, counts: Floats, totals: Floats) -> float:
        return float(np.dot(counts, np.log(totals))) - log_factorials(counts)

    def draw(self, curve: Floats, totals: Floats, rng: np.random.Generator) -> Any:
        if self.dispersion:
            curve = curve * rng.gamma(1 / self.dispersion, self.dispersion, curve.shape)
        return rng.poisson(np.minimum(curve * totals, _LARGEST_MEAN))

    def inflation(self, curve: Floats, totals: Floats) -> Floats:
        return 1 + self.dispersion * totals * curve

    def dispersed_log_densities(self, counts: Floats, totals: Floats, f: Floats) -> Floats:
        """The negative binomial."""
        from scipy.special import betaln

        shape, logs = 1 / self.dispersion, f + np.log(totals * self.dispersion)
        return (
            counts * logs
            - (counts + shape) * np.logaddexp(0, logs)
            - betaln(shape, counts + 1)
            - np.log(shape + counts)
        )

    def pinned(self, counts: Floats, totals: Floats) -> Any:
        return counts > 0

    def is_unbounded(self, counts: Floats, totals: Floats, powers: int) -> bool:
        inside = np.count_nonzero(counts[1:-1])
        return bool(2 * inside + np.count_nonzero(counts[[0, -1]]) < powers)

"""Successes in some trials, each with probability 1 / (1 + exp(-f))."""

from typing import Any

import numpy as np

from smoothbands.base import Floats, InputError, option
from smoothbands.data.series import Series
from smoothbands.model.families.base import BINOMIAL, refuse_rows, sizes
from smoothbands.model.families.counts import LARGEST_COUNT, LARGEST_LOG, CountFamily, log_factorials


class Binomial(CountFamily):
    name = "binomial"
    column = "trials"
    code = BINOMIAL
    ceiling = 1.0
    link_name = "logit"

    def checked(self, series: Series) -> Series:
        remedy = "" if series.extra is not None else f", which is 1 unless you say otherwise with {option('trials')}"
        series = super().checked(series)
        trials = sizes(series)
        wrong = (trials < 1) | (trials != np.round(trials)) | (trials > LARGEST_COUNT)
        refuse_rows(series, wrong, "trials", trials, "It must be a whole number from 1 to a billion")
        refuse_rows(series, series.y > trials, "y", series.y, f"It cannot exceed the number of trials{remedy}")
        if np.all(series.y == trials):
            raise InputError("Every trial is a success, so there is nothing to smooth. Check the choice of columns.")
        return series

    def curve_label(self, series: Series) -> str:
        return f"probability of {series.y_label}"

    def link(self, counts: Any, totals: Any) -> Any:
        return np.log(counts / (totals - counts))

    def inverse(self, f: Floats) -> tuple[Floats, Floats, Floats]:
        odds = np.exp(-np.minimum(np.abs(f), LARGEST_LOG))
        probability, slope = np.where(f > 0, 1.0, odds) / (1 + odds), odds / (1 + odds) ** 2
        return probability, slope, slope * (1 - 2 * probability)

    def cumulant(self, f: Floats) -> Floats:
        return np.logaddexp(0, f)

    def log_constant(self, counts: Floats, totals: Floats) -> float:
        return log_factorials(totals) - log_factorials(counts) - log_factorials(totals - counts)

    def draw(self, curve: Floats, totals: Floats, rng: np.random.Generator) -> Any:
        if np.any(totals != np.round(totals)):
            raise InputError("trials must be whole numbers.")
        if self.dispersion:
            curve = rng.beta(*self._shapes(curve))
        return rng.binomial(totals.astype(int), curve)

    def inflation(self, curve: Floats, totals: Floats) -> Floats:
        return 1 + self.dispersion * (totals - 1)

    def dispersed_log_densities(self, counts: Floats, totals: Floats, f: Floats) -> Floats:
        """The beta-binomial."""
        from scipy.special import betaln

        successes, failures = self._shapes(self.inverse(f)[0])
        ways = -betaln(counts + 1, totals - counts + 1) - np.log(totals + 1)
        return ways + betaln(counts + successes, totals - counts + failures) - betaln(successes, failures)

    def _shapes(self, curve: Floats) -> tuple[Floats, Floats]:
        curve, total = np.clip(curve, 1e-13, 1 - 1e-13), 1 / self.dispersion - 1
        return curve * total, (1 - curve) * total

    def pinned(self, counts: Floats, totals: Floats) -> Any:
        return ((counts > 0) & (counts < totals)) | np.diff(counts > 0, prepend=counts[0] > 0)

    def is_unbounded(self, counts: Floats, totals: Floats, powers: int) -> bool:
        # A polynomial needs a root at each mixed row, and another wherever the pure rows' signs still disagree.
        mixed = (counts > 0) & (counts < totals)
        signs = ((counts > 0) ^ (np.cumsum(mixed) % 2 == 1))[~mixed]
        return bool(mixed.sum() + np.count_nonzero(signs[1:] != signs[:-1]) < powers)


class Spells(Binomial):
    """Single trials that are like their neighbours. Each counts as 1 / (1 + dispersion) of an independent one."""

    def inflation(self, curve: Floats, totals: Floats) -> Floats:
        return np.full(np.broadcast(curve, totals).shape, 1 + self.dispersion)

    def dispersed_log_densities(self, counts: Floats, totals: Floats, f: Floats) -> Floats:
        return (counts * f - self.cumulant(f)) / (1 + self.dispersion)

    def best_dispersion(self, model: Any, f: Floats, doubt: Floats) -> float:
        """No likelihood can choose it."""
        return self.dispersion

    def draw(self, curve: Floats, totals: Floats, rng: np.random.Generator) -> Any:
        return Binomial().draw(curve, totals, rng)

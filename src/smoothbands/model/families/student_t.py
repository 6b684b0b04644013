"""Heavy-tailed noise: a normal whose precision has a gamma factor in each row."""

import math
import numbers
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from smoothbands.base import Floats, InputError
from smoothbands.compiled.elementary import exp, sqrt
from smoothbands.compiled.jit import inlined
from smoothbands.compiled.lanes import clip, larger
from smoothbands.data.series import Series
from smoothbands.model.families.base import STUDENT_T, ApproximatedFamily, StandIn, WorkingRows

_DF_RANGE = (1.0, 100.0)
_WINDOW = 7  # rows in the running median from which a robust fit starts

# The trapezoid rule is accurate to about 1e-4 with this many, even for a cavity 30 times wider than the likelihood.
_MIXTURE_NODES = 12
_LIGHTEST_TAIL = 13.0  # a prediction's mixture leaves out a probability of exp(-this)


@dataclass(frozen=True)
class StudentT(ApproximatedFamily):
    df: float = 4.0
    name = "student_t"
    code = STUDENT_T
    log_concave = False

    def with_df(self, df: Any) -> StudentT:
        if not isinstance(df, numbers.Real) or not _DF_RANGE[0] <= float(df) <= _DF_RANGE[1]:
            raise InputError(f"df is {df!r}. It must be a number from {_DF_RANGE[0]:g} to {_DF_RANGE[1]:g}.")
        return StudentT(float(df))

    def for_scales(self, series: Series) -> Series:
        """A wild point must not set them."""
        series = series.informative
        low, high = np.quantile(series.y[:: 1 + series.n // 100_000], (0.1, 0.9))
        return replace(series, y=np.clip(series.y, 4 * low - 3 * high, 4 * high - 3 * low)) if high > low else series

    def variance_factors(self) -> tuple[Floats, Floats]:
        """A trapezoid rule in the logarithm of the precision."""
        reach = math.sqrt(4 * _LIGHTEST_TAIL / self.df) + 2 * _LIGHTEST_TAIL / self.df
        top, step = math.log(1 + reach), min(1.0, 1.8 / math.sqrt(self.df))
        logs = np.linspace(-reach, top, math.ceil((top + reach) / step))
        weights = np.exp(self.df / 2 * (logs - np.exp(logs)))
        return np.exp(-logs), weights / weights.sum()

    def weights(self, squares: Floats) -> Floats:
        return (self.df + 1) / (self.df + squares)

    def stand_in(self, model: Any, f: Floats, doubt: Floats, noise: Floats) -> StandIn:
        """Under any weights, the Gaussian log-likelihood plus this constant is a lower bound on Student's."""
        df = self.df
        weights = self.weights(((model.response - f) ** 2 + doubt * self.inefficiency) / noise)
        each = math.lgamma((df + 1) / 2) - math.lgamma(df / 2) - math.log(df / 2) / 2 + (df + 1) / 2
        cost = float(np.sum((df + 1) * np.log(weights * df / (df + 1)) - df * weights)) / 2
        return StandIn(model.series.y, weights, len(weights) * each + cost, model.series.y)

    def normal_scores(self, scaled: Floats) -> Floats:
        return np.copysign(np.sqrt((self.df - 0.5) * np.log1p(scaled**2 / self.df)), scaled)

    def working_rows(self, model: Any) -> WorkingRows:
        y = model.response
        sizes = np.ones(len(y)) if model.weights is None else 1 / model.weights
        free = len(y) - model.mean.size
        return WorkingRows(
            y, sizes, np.log(sizes) / 2, 0.0, free * self.df / (self.df + 3), -free * math.log(model.unit)
        )

    def start(self, rows: WorkingRows, series: Series) -> tuple[Floats, float]:
        from scipy.ndimage import median_filter

        # Tied rows are in order of y, so a running median over them would follow the noise.
        window = min(_WINDOW, series.n) // 2 * 2 + 1
        f = series.repeat_ties(median_filter(series.middle_of_ties(rows.y), window, mode="mirror"))
        sample = (np.abs(rows.y - f) / np.sqrt(rows.sizes))[:: 1 + series.n // 20_000]
        return f, max(float(np.quantile(sample, 0.7)), 1e-4)

    def expand(self, rows: WorkingRows, f: Floats, noise: float) -> tuple[Floats, Floats]:
        """The information is averaged over the rows: a far row's own is negative."""
        weights = self.weights(_squares(rows, f, noise))
        precisions = 1 / (rows.sizes * noise**2)
        information = 2 * self.df / (self.df + 1) * np.dot(weights, weights) / len(f) - weights.mean()
        return weights * (rows.y - f) * precisions, max(information, 0.3) * precisions

    def residuals(self, rows: WorkingRows, f: Floats, noise: float) -> Floats:
        return self.normal_scores((rows.y - f) / (np.sqrt(rows.sizes) * noise))

    def log_likelihood(self, rows: WorkingRows, f: Floats, noise: float) -> float:
        df = self.df
        each = math.lgamma((df + 1) / 2) - math.lgamma(df / 2) - math.log(math.pi * df * noise**2) / 2
        return len(f) * each - (2 * rows.knees.sum() + (df + 1) * np.log1p(_squares(rows, f, noise) / df).sum()) / 2

    def better_noise(self, rows: WorkingRows, f: Floats, noise: float, edf: float) -> float:
        """Solve sum(weight * residual^2) = (n - edf) noise^2, by Newton's method in log(noise)."""
        squares = _squares(rows, f, 1.0)
        for _ in range(20):
            shares = squares / (squares + self.df * noise**2)
            total = shares.sum()
            excess = total - (len(f) - edf) / (self.df + 1)
            step = min(max(excess / max(2 * (total - np.dot(shares, shares)), 1e-9), -1.0), 1.0)
            noise = max(noise * math.exp(step), 1e-7)
            if abs(step) < 0.01:
                break
        return noise


def _squares(rows: WorkingRows, f: Floats, noise: float) -> Floats:
    return (rows.y - f) ** 2 / (rows.sizes * noise**2)


@inlined
def tilted_moments(
    y: Any, variance: Any, df: float, centre: Any, spread: Any, log_usual: Any, share: Any
) -> tuple[Any, ...]:
    """Return Z as a factor and an exponent, the site's precision and shift, and d log Z / d log(noise).

    Student's t is a normal whose precision has a gamma factor, and at each value of that factor all is closed-form.
    Only factors around the one that the present fit implies, exp(log_usual), are summed. Otherwise two rows that
    contradict each other would each take the blame, and then each give it back, for ever.
    """
    reach = math.sqrt(36 / (df + 1)) + 12 / (df + 1)
    square = (y - centre) * (y - centre)
    low, step = log_usual - reach, (reach + math.log(1 + reach)) / (_MIXTURE_NODES - 1)
    factor, growth = exp(low), math.exp(step)
    anchor = df / 2 * (log_usual - 1.0) - 0.5 * square / (variance / (factor * math.exp(reach - 2)) + spread)
    total = inverse_sum = square_sum = noise_sum = noise_square_sum = low * 0.0
    for k in range(_MIXTURE_NODES):
        noise_share = variance / (variance + spread * factor)
        inverse = noise_share * factor / variance
        log_weight = df / 2 * (low + k * step - factor) - 0.5 * square * inverse - anchor
        weight = exp(clip(log_weight, -300.0, 300.0)) * sqrt(inverse)
        total += weight
        inverse_sum += weight * inverse
        square_sum += weight * inverse * inverse
        noise_sum += weight * noise_share
        noise_square_sum += weight * noise_share * inverse
        factor *= growth
    inverse, noise_share = inverse_sum / total, noise_sum / total
    scatter = square * (square_sum / total - inverse * inverse)
    least = larger(share * exp(log_usual) / variance, 1e-8 / (spread + variance))
    precision = larger((inverse - scatter) / (noise_share + spread * scatter), least)
    pull = (y - centre) * inverse
    slope = square * noise_square_sum / total - noise_share
    return total * step, anchor, precision, pull + precision * (centre + spread * pull), slope

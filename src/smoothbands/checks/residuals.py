"""Checks on whether the model suits the data."""

import math
from dataclasses import dataclass
from statistics import NormalDist

import numpy as np

from smoothbands.base import Floats, Integers
from smoothbands.data.axis import number_text
from smoothbands.data.ordering import median
from smoothbands.data.wording import counted
from smoothbands.model.families.student_t import StudentT
from smoothbands.posterior.lattice.lengths import curve_at_rows
from smoothbands.posterior.lattice.posterior import Posterior
from smoothbands.questions.distribution import student_quantile

# Each check fires by chance in about this share of well-specified fits, or fewer.
_FALSE_ALARMS = 0.02
_CRITICAL = NormalDist().inv_cdf(1 - _FALSE_ALARMS)

# A departure must also be large enough to matter, which with many rows is the harder test.
_LEAST_CORRELATION = 0.1
_LEAST_SPREAD_RATIO = 1.5
_LEAST_DISPERSION = 1.25
_FEWEST_ROWS = 12
_FEWEST_BENDS = 8

_DOWNWEIGHTED = 0.25
_NEGLIGIBLE_LEVERAGE = 0.002
_MEDIAN_TO_SD = 1.4826


@dataclass(frozen=True)
class Check:
    """One diagnostic: its `name`, whether it `fired`, its `statistic`, and a `message` for when it does."""

    name: str
    fired: bool
    statistic: float
    message: str


def robust_weights(posterior: Posterior) -> Floats | None:
    model, peak = posterior.model, posterior.peak
    if not isinstance(model.family, StudentT):
        return None
    squares = (model.response - curve_at_rows(model, posterior.likelihood, peak)) ** 2 / peak.noises[0] ** 2
    return model.family.weights(squares if model.weights is None else squares * model.weights)


def downweighted(weights: Floats | None) -> Integers:
    if weights is None:
        return np.empty(0, np.int64)
    rows = np.flatnonzero(weights < _DOWNWEIGHTED)
    return rows[np.argsort(weights[rows], kind="stable")]


def left_out_residuals(posterior: Posterior, edf: float) -> Floats:
    """A rough fit can swallow a wild point whole. Dividing by sqrt(1 - leverage) brings it back out."""
    model, likelihood, peak = posterior.model, posterior.likelihood, posterior.peak
    series, noise = model.series, peak.noises[0]
    if edf < _NEGLIGIBLE_LEVERAGE * series.n or model.family.name == "student_t":  # A wild row has no leverage there.
        residuals = likelihood.residuals(curve_at_rows(model, likelihood, peak), noise)
        return residuals / math.sqrt(max(1 - edf / series.n, 0.05))
    latent = likelihood.condition(peak, series.distinct_x)
    curve, variance = (series.repeat_ties(values[:, 0]) for values in (latent.mean(0), latent.variance(0)))
    leverage = variance * likelihood.shape.scale(noise) ** 2 * likelihood.precisions(curve, noise)
    return likelihood.residuals(curve, noise) / np.sqrt(np.clip(1 - leverage, 1e-12, 1))


def autocorrelation(posterior: Posterior, residuals: Floats, edf: float) -> Check:
    series = posterior.model.series
    pooled = series.sum_ties(residuals) / np.sqrt(series.sum_ties(np.ones(series.n)))
    pooled = pooled - pooled.mean()
    n, products = len(pooled), pooled[1:] * pooled[:-1]
    correlation = products.sum() / max(np.dot(pooled, pooled), 1e-300)
    # Smoothing takes out slow variation, which leaves honest residuals anticorrelated by at least about this much.
    expected = -0.6 * math.sin(math.pi * min(edf / n, 0.5)) / math.pi
    error = max(math.sqrt(np.dot(products, products)) / max(np.dot(pooled, pooled), 1e-300), n**-0.5)
    fired = n >= _FEWEST_ROWS and correlation - expected > max(_CRITICAL * error, _LEAST_CORRELATION)
    advice = "Try a rougher kernel, such as matern32 or matern12." if posterior.model.kernel.order != 1 else ""
    return Check(
        "autocorrelation", fired, correlation,
        f"Neighbouring residuals are alike (correlation {correlation:.2f}), so there is finer structure or correlated "
        f"noise, and the bands are too sure of themselves. {advice}".rstrip(),
    )  # fmt: skip


def changing_spread(posterior: Posterior, residuals: Floats) -> Check:
    """An analysis of variance, across stretches of x, of sqrt|residual|, which is nearly normal."""
    series = posterior.model.series
    parts = min(8, max(2, series.n // 25))
    starts = np.unique(np.searchsorted(series.x, series.x[np.arange(parts) * series.n // parts]))
    sizes, roots = np.diff(starts, append=series.n), np.sqrt(np.abs(residuals))
    means = np.maximum(np.add.reduceat(roots, starts) / sizes, 1e-100)
    # Rounded y can mislead the first of these ratios, and one wild row the second.
    variances = np.maximum(np.add.reduceat(residuals**2, starts) / sizes, 1e-200)
    ratio = min((means.max() / means.min()) ** 2, math.sqrt(variances.max() / variances.min()))
    freedom = max(len(starts) - 1, 1)
    mean_square = np.dot(sizes, (means - roots.mean()) ** 2) / max(roots.var(), 1e-300) / freedom
    score = (mean_square ** (1 / 3) - 1 + 2 / (9 * freedom)) / math.sqrt(2 / (9 * freedom))  # Wilson and Hilferty
    widest, times = int(np.argmax(means)), number_text(ratio, 2) if ratio < 1000 else "over 1,000"
    ends = (series.axis.position_text(series.x[row]) for row in (starts[widest], starts[widest] + sizes[widest] - 1))
    advice = (
        "Give yerr if you know each point's error, or transform y." if series.extra is None else "Check yerr there."
    )
    return Check(
        "changing_spread", series.n >= _FEWEST_ROWS and score > _CRITICAL and ratio > _LEAST_SPREAD_RATIO, ratio,
        f"The scatter is uneven: between {' and '.join(ends)} it is {times} times that of the quietest "
        f"stretch, so the bands are too narrow there and too wide elsewhere. {advice}",
    )  # fmt: skip


def dispersion(posterior: Posterior, residuals: Floats) -> Check:
    squares = residuals**2
    ratio, error = squares.mean(), max(squares.std(), math.sqrt(2)) / math.sqrt(len(squares))
    return Check(
        "overdispersion", ratio > max(_LEAST_DISPERSION, 1 + _CRITICAL * error), ratio,
        f"The counts vary {number_text(ratio, 2)} times as much as this family allows, so the curve is too rough and "
        "its bands too narrow. Fit their square roots with Gaussian noise instead.",
    )  # fmt: skip


def outliers(posterior: Posterior, residuals: Floats) -> tuple[Check, Integers]:
    series, sizes = posterior.model.series, np.abs(residuals)
    scale = max(_MEDIAN_TO_SD * median(sizes), 0.25 * math.sqrt(np.mean(sizes**2)), 1e-100)
    far = np.flatnonzero(sizes > scale * _largest_by_chance(series.n))
    # A wild point pushes its neighbours' residuals the other way.
    around = residuals[np.clip(far[:, None] + np.arange(-3, 4), 0, series.n - 1)] * np.sign(residuals[far, None])
    far = far[around.min(axis=1) > -sizes[far]]
    far = far[np.argsort(-sizes[far], kind="stable")]
    message = ""
    if len(far):
        row = series.rows[far[0]]
        others = (
            f", as {'does' if len(far) == 2 else 'do'} {counted(len(far) - 1, 'other row')}" if len(far) > 1 else ""
        )
        message = (
            f"Row {row + 1} (index {row}, at {series.axis.position_text(series.x[far[0]])}) lies far from its "
            f"neighbours{others}. One wild point can make the curve far too rough: check it, or use "
            'family="student_t".'
        )
    return Check("outliers", len(far) > 0, sizes.max() / scale, message), far


def changing_smoothness(posterior: Posterior, edf: float) -> Check:
    """A jump or a burst is fitted, and leaves little in the residuals. It shows as one very sharp bend."""
    series, peak = posterior.model.series, posterior.peak
    step = min(peak.length, 1 / max(edf, 1.0))
    x = series.distinct_x[:: 1 + int(len(series.distinct_x) / (4 * edf + 200))]
    x = x[(x >= step) & (x <= 1 - step)]
    if edf < _FEWEST_BENDS or len(x) < _FEWEST_ROWS:
        return Check("changing_smoothness", False, 0.0, "")
    points, order = np.unique(x + step * np.array([[-1], [0], [1]]), return_inverse=True)
    bends = np.abs(np.diff(posterior.likelihood.condition(peak, points).mean(0)[order.reshape(3, -1), 0], 2, axis=0)[0])
    ratio = bends.max() / max(_MEDIAN_TO_SD * median(bends), 1e-100)
    return Check(
        "changing_smoothness", ratio > _largest_by_chance(edf), ratio,
        f"The curve bends far more sharply near {series.axis.position_text(x[np.argmax(bends)])} than elsewhere. One "
        "length-scale cannot suit both, so expect it to be too smooth there and to ripple elsewhere.",
    )  # fmt: skip


def _largest_by_chance(count: float) -> float:
    """Of this many normal values, in sds that are estimated from their median size.

    That ratio is like Student's t on 0.37 count degrees of freedom.
    """
    return float(student_quantile(NormalDist().inv_cdf(_FALSE_ALARMS / 2 / count), max(0.37 * count, 2.0)))

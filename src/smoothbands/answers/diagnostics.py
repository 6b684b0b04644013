"""Checks on whether the model suits the data, and on whether the data pin its answer down."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from statistics import NormalDist
from typing import Any

import numpy as np

from smoothbands.answers.distribution import counted, listed
from smoothbands.base import Floats, Integers
from smoothbands.inference.posterior import Posterior
from smoothbands.inference.quadrature import curve_at_rows
from smoothbands.inference.rows import StudentRows
from smoothbands.model.axis import number_text

# Each of the three residual checks fires by chance in about this share of well-specified fits, or fewer.
_FALSE_ALARMS = 0.02
_CRITICAL = NormalDist().inv_cdf(1 - _FALSE_ALARMS)

# A departure must also be large enough to matter, which with many rows is the harder test.
_LEAST_CORRELATION = 0.1
_LEAST_SPREAD_RATIO = 1.5
_PRIOR_FACTOR = 3.0
_MOST_SENSITIVITY = 1.5
_FEWEST_ROWS = 12
_LEAST_DISPERSION = 1.25
_DOWNWEIGHTED = 0.25
_NEGLIGIBLE_LEVERAGE = 0.002


@dataclass(frozen=True)
class Check:
    """One diagnostic: its `name`, whether it `fired`, its `statistic`, and a `message` for when it does."""

    name: str
    fired: bool
    statistic: float
    message: str


@dataclass(frozen=True, eq=False, repr=False)
class Diagnostics:
    """All the `checks`. Index it by a check's name, or iterate over it.

    `residuals` are standardised leave-one-out residuals at `x`, and `outliers` holds the indices, in the caller's
    data, of the rows that are far out, worst first.
    """

    checks: tuple[Check, ...]
    x: Any
    residuals: Floats
    outliers: Integers

    @property
    def fired(self) -> list[Check]:
        """The checks that found something."""
        return [check for check in self.checks if check.fired]

    def against_normal(self) -> tuple[Floats, Floats]:
        """Normal quantiles, and those of the residuals. Very many are thinned, except in the tails."""
        n = len(self.residuals)
        tail = np.arange(min(n, 300))
        ranks = np.unique(np.concatenate([tail, np.linspace(0, n - 1, 1000).astype(int), n - 1 - tail]))
        return np.array([NormalDist().inv_cdf((rank + 0.5) / n) for rank in ranks]), np.sort(self.residuals)[ranks]

    def __iter__(self) -> Iterator[Check]:
        return iter(self.checks)

    def __getitem__(self, name: str) -> Check:
        return {check.name: check for check in self.checks}[name]

    def to_dict(self) -> dict[str, Any]:
        """The columns `name`, `fired`, `statistic` and `message`, which is empty unless the check fired."""
        return {
            key: [getattr(check, key) for check in self.checks] for key in ("name", "fired", "statistic", "message")
        }

    def __repr__(self) -> str:
        return "\n".join(check.message for check in self.fired) or "No check found a problem."


def diagnose(posterior: Posterior) -> Diagnostics:
    series = posterior.model.series
    edf = math.exp(posterior.edf.quantiles(np.array([0.5]))[0])
    residuals = _left_out_residuals(posterior, edf)
    checks, outliers = [_autocorrelation(posterior, residuals, edf)], series.rows[:0]
    if posterior.model.family.linked:
        checks.append(_dispersion(posterior, residuals))
    else:
        checks.append(_changing_spread(posterior, residuals))
    if posterior.model.family.name == "gaussian":
        check, outliers = _outliers(posterior, residuals)
        checks.append(check)
    if posterior.floor:  # The residuals are then the smoother's own error, and say nothing about noise.
        checks, outliers = [replace(check, fired=False) for check in checks], outliers[:0]
    checks += [_far_x(posterior), _short_record(posterior), _sparse_record(posterior), _prior_sensitivity(posterior)]
    plain = (Check(c.name, bool(c.fired), float(c.statistic), c.message if c.fired else "") for c in checks)
    return Diagnostics(tuple(plain), series.axis.positions(series.x), residuals, series.rows[outliers])


def robust_weights(posterior: Posterior) -> Floats | None:
    model, peak = posterior.model, posterior.peak
    if math.isinf(model.family.df):
        return None
    return StudentRows(model).weights(curve_at_rows(model, posterior.likelihood, peak), peak.noises[0])


def downweighted(weights: Floats | None) -> Integers:
    if weights is None:
        return np.empty(0, np.int64)
    rows = np.flatnonzero(weights < _DOWNWEIGHTED)
    return rows[np.argsort(weights[rows], kind="stable")]


def _left_out_residuals(posterior: Posterior, edf: float) -> Floats:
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


def _autocorrelation(posterior: Posterior, residuals: Floats, edf: float) -> Check:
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


def _changing_spread(posterior: Posterior, residuals: Floats) -> Check:
    """An analysis of variance, across stretches of x, of sqrt|residual|, which is nearly normal."""
    series = posterior.model.series
    parts = min(8, max(2, series.n // 25))
    starts = np.unique(np.searchsorted(series.x, series.x[np.arange(parts) * series.n // parts]))
    sizes, roots = np.diff(starts, append=series.n), np.sqrt(np.abs(residuals))
    means = np.maximum(np.add.reduceat(roots, starts) / sizes, 1e-100)
    ratio, freedom = (means.max() / means.min()) ** 2, max(len(starts) - 1, 1)
    mean_square = np.dot(sizes, (means - roots.mean()) ** 2) / max(roots.var(), 1e-300) / freedom
    score = (mean_square ** (1 / 3) - 1 + 2 / (9 * freedom)) / math.sqrt(2 / (9 * freedom))  # Wilson and Hilferty
    widest = int(np.argmax(means))
    ends = (series.axis.position_text(series.x[row]) for row in (starts[widest], starts[widest] + sizes[widest] - 1))
    advice = (
        "Give yerr if you know each point's error, or transform y." if series.extra is None else "Check yerr there."
    )
    return Check(
        "changing_spread", series.n >= _FEWEST_ROWS and score > _CRITICAL and ratio > _LEAST_SPREAD_RATIO, ratio,
        f"The scatter is uneven: between {' and '.join(ends)} it is {number_text(ratio, 2)} times that of the quietest "
        f"stretch, so the bands are too narrow there and too wide elsewhere. {advice}",
    )  # fmt: skip


def _dispersion(posterior: Posterior, residuals: Floats) -> Check:
    squares = residuals**2
    ratio, error = squares.mean(), max(squares.std(), math.sqrt(2)) / math.sqrt(len(squares))
    return Check(
        "overdispersion", ratio > max(_LEAST_DISPERSION, 1 + _CRITICAL * error), ratio,
        f"The counts vary {number_text(ratio, 2)} times as much as this family allows, so the curve is too rough and "
        "its bands too narrow. Fit their square roots with Gaussian noise instead.",
    )  # fmt: skip


def _outliers(posterior: Posterior, residuals: Floats) -> tuple[Check, Integers]:
    series, sizes = posterior.model.series, np.abs(residuals)
    scale = max(1.4826 * float(np.median(sizes)), 0.25 * math.sqrt(np.mean(sizes**2)), 1e-100)
    # The median makes the ratio like Student's t on 0.37 n degrees of freedom. This inverts its normal approximation.
    freedom, score = max(0.37 * series.n, 2.0), NormalDist().inv_cdf(_FALSE_ALARMS / 2 / series.n)
    far = np.flatnonzero(sizes > scale * math.sqrt(freedom * math.expm1(score**2 / (freedom - 0.5))))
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


def _far_x(posterior: Posterior) -> Check:
    series = posterior.model.series
    x, gaps = series.distinct_x, np.diff(series.distinct_x)
    widest = int(np.argmax(gaps))
    resolution = min(1e-3, max(1 - gaps[widest], 1e-9) / 100)
    ends = (series.axis.position_text(end, resolution) for end in x[widest : widest + 2])
    return Check(
        "gap", len(x) >= 8 and gaps[widest] > 0.5, gaps[widest],
        f"There is a gap with no data from {' to '.join(ends)}, which is most of the range of x. The length-scale's "
        "default prior follows that range: check for a stray x, or set that prior yourself.",
    )  # fmt: skip


def _short_record(posterior: Posterior) -> Check:
    longest = math.exp(posterior.length.quantiles(np.array([0.975]))[0])
    return Check(
        "short_record", "length_prior" in posterior.model.free and longest > 2, longest,
        "The record is too short to put an upper limit on the length-scale, so the smooth end of its interval "
        "comes largely from the prior.",
    )  # fmt: skip


def _sparse_record(posterior: Posterior) -> Check:
    x = posterior.model.series.distinct_x
    shortest = math.exp(posterior.length.quantiles(np.array([0.025]))[0])
    gaps = shortest / float(np.median(np.diff(x)))
    fewest = 2 if posterior.model.kernel.stationary else 0.5
    return Check(
        "sparse_record", "length_prior" in posterior.model.free and gaps < fewest, gaps,
        "The length-scale may be as short as the spacing of the data, so the rough curve can follow single points, and "
        "cannot be told from correlated noise.",
    )  # fmt: skip


def _prior_sensitivity(posterior: Posterior) -> Check:
    """How far the interval that sets the bands moves when each prior's scale is multiplied or divided by three."""
    model = posterior.model
    by_edf = model.kernel.bands_by == "edf"

    def interval(result: Posterior) -> Floats:
        logs = (result.edf if by_edf else result.length).quantiles(np.array([0.025, 0.975]))
        return np.logaddexp(logs, 0.0) if by_edf else logs  # Below one degree of freedom, all curves look the same.

    base, moves = interval(posterior), {}
    for name, prior in model.free.items():
        shifted = [posterior.with_prior(name, prior.scaled_by(factor)) for factor in (_PRIOR_FACTOR, 1 / _PRIOR_FACTOR)]
        moves[name] = math.exp(min(max(np.abs(interval(other) - base).max() for other in shifted), 100))
    words = {"length_prior": "length-scale", "signal_prior": "signal", "noise_prior": "noise"}
    names, largest = (
        [words[name] for name, move in moves.items() if move > _MOST_SENSITIVITY],
        max(moves.values(), default=1.0),
    )
    return Check(
        "prior_sensitivity", bool(names), largest,
        f"The answer leans on the prior for the {listed(names or ['model'])}: a scale three times larger or smaller "
        f"moves an end of the smoothness interval by a factor of {number_text(largest, 2)}.",
    )  # fmt: skip

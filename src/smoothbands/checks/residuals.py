"""Checks on whether the model suits the data."""

import math
from dataclasses import dataclass
from statistics import NormalDist

import numpy as np

from smoothbands.base import Floats, Integers, option
from smoothbands.checks.student import student_quantile
from smoothbands.data.axis import number_text
from smoothbands.data.groups import UNPOOLED
from smoothbands.data.ordering import MEDIAN_TO_SD, median
from smoothbands.data.wording import counted
from smoothbands.model.families.binomial import Spells
from smoothbands.posterior.interface import Posterior

# Each check fires by chance in about this share of well-specified fits, or fewer.
_FALSE_ALARMS = 0.02

# A departure must also be large enough to matter, which with many rows is the harder test.
_LEAST_CORRELATION = 0.1
_LEAST_SPREAD_RATIO = 1.5
_LEAST_DISPERSION = 1.25
_FEWEST_ROWS = 12
_FEWEST_BENDS = 8

_DOWNWEIGHTED = 0.25


@dataclass(frozen=True)
class Check:
    """One diagnostic: its `name`, whether it `fired`, its `statistic`, and a `message` for when it does.

    `rule` says in words what the statistic measures, and where the check fires.
    """

    name: str
    fired: bool
    statistic: float
    message: str
    rule: str


def downweighted(weights: Floats | None) -> Integers:
    if weights is None:
        return np.empty(0, np.int64)
    rows = np.flatnonzero(weights < _DOWNWEIGHTED)
    return rows[np.argsort(weights[rows], kind="stable")]


def _critical(posterior: Posterior) -> float:
    """A part that was weighed by its evidence needs far more to be called missing, or not enough."""
    weighed = posterior.model.stated.automatic or posterior.model.parts
    return NormalDist().inv_cdf(1 - _FALSE_ALARMS / (200 if weighed else 1))


def _advice(posterior: Posterior, part: str, otherwise: str = "") -> str:
    model = posterior.model
    if model.stated.automatic or part in model.part_names:
        return f" {otherwise}".rstrip()
    return f" {option('model', 'auto')} allows for that. {otherwise}".rstrip()


def autocorrelation(posterior: Posterior, residuals: Floats, edf: float) -> Check:
    series = posterior.model.series
    pooled = series.sum_ties(residuals) / np.sqrt(series.sum_ties(np.ones(series.n)))
    if posterior.model.has("autocorrelation"):  # In a long record, only the middle rows are followed one by one.
        skipped = max(len(pooled) - UNPOOLED, 0) // 2
        pooled = pooled[skipped : len(pooled) - skipped]
    pooled = pooled - pooled.mean()
    n, products = len(pooled), pooled[1:] * pooled[:-1]
    correlation = products.sum() / max(np.dot(pooled, pooled), 1e-300)
    # Smoothing takes out slow variation, which leaves honest residuals anticorrelated by at least about this much.
    expected = -0.6 * math.sin(math.pi * min(edf / len(series.distinct_x), 0.5)) / math.pi
    error = max(math.sqrt(np.dot(products, products)) / max(np.dot(pooled, pooled), 1e-300), n**-0.5)
    most = expected + max(_critical(posterior) * error, _LEAST_CORRELATION)
    fired = n >= _FEWEST_ROWS and correlation > most and not isinstance(posterior.model.family, Spells)
    rougher = {None: "matern32 or matern12", 3: "matern32 or matern12", 2: "matern12"}.get(posterior.model.kernel.order)
    advice = _advice(posterior, "autocorrelation", f"A rougher kernel, such as {rougher}, may suit." if rougher else "")
    size = (
        f"are alike (correlation {correlation:.2f})"
        if correlation >= _LEAST_CORRELATION
        else "are more alike than smoothing should leave them"
    )
    return Check(
        "autocorrelation", bool(fired), correlation,
        f"Neighbouring residuals {size}, so there is finer structure or correlated noise, and the bands are too sure "
        f"of themselves.{advice}",
        f"correlation of neighbouring residuals; fires above {most:.2f}",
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
    widest = int(np.argmax(means))
    times = number_text(ratio, 2) if ratio < 1000 else "over 1,000"
    ends = (series.axis.position_text(series.x[row]) for row in (starts[widest], starts[widest] + sizes[widest] - 1))
    remedy = f"Give {option('yerr')} if you know the errors." if series.extra is None else "Check yerr there."
    advice = _advice(posterior, "changing_spread", remedy)
    fired = series.n >= _FEWEST_ROWS and score > _critical(posterior) and ratio > _LEAST_SPREAD_RATIO
    fired &= series.sides is None  # Limits show no scatter.
    return Check(
        "changing_spread", fired, ratio,
        f"The scatter is uneven: between {' and '.join(ends)} it is {times} times that of the quietest "
        f"stretch, so the bands are too narrow there and too wide elsewhere.{advice}",
        f"widest scatter over the narrowest; fires above {_LEAST_SPREAD_RATIO}, if that is significant",
    )  # fmt: skip


def dispersion(posterior: Posterior, residuals: Floats) -> Check:
    squares = residuals**2
    ratio, error = squares.mean(), max(squares.std(), math.sqrt(2)) / math.sqrt(len(squares))
    most = max(_LEAST_DISPERSION, 1 + _critical(posterior) * error)
    return Check(
        "overdispersion", bool(ratio > most), ratio,
        f"The counts vary {number_text(ratio, 2)} times as much as this family allows, so the curve is too rough and "
        f"its bands too narrow.{_advice(posterior, 'overdispersion')}",
        f"variance over the family's; fires above {most:.2f}",
    )  # fmt: skip


def outliers(posterior: Posterior, residuals: Floats) -> tuple[Check, Integers]:
    series, sizes = posterior.model.series, np.abs(residuals)
    scale = max(MEDIAN_TO_SD * median(sizes), 0.25 * math.sqrt(np.mean(sizes**2)), 1e-100)
    # The search for outliers keeps a skewed tail, and runs of rows, on purpose.
    searched = posterior.model.stated.automatic or "outliers" in posterior.model.part_names
    most = _largest_by_chance(series.n) * (3 if searched else 1)
    far = np.flatnonzero(sizes > scale * most)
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
            f"{option('family', 'student_t')}.{_advice(posterior, 'outliers')}"
        )
    rule = f"largest residual, in robust sds; fires above {most:.1f}"
    return Check("outliers", len(far) > 0, sizes.max() / scale, message, rule), far


def changing_smoothness(posterior: Posterior, edf: float) -> Check:
    """A jump or a burst is fitted, and leaves little in the residuals. It shows as one very sharp bend."""
    model, series, peak = posterior.model, posterior.model.series, posterior.peak
    if model.stated.automatic or model.has("changing_smoothness") or model.has("season"):  # Its evidence was weighed.
        return Check("changing_smoothness", False, 0.0, "", "not needed, as the fit weighed the evidence for this")
    step = min(float(peak["length_scale"][0]), 1 / max(edf, 1.0))
    x = series.distinct_x[:: 1 + int(len(series.distinct_x) / (4 * edf + 200))]
    x = x[(x >= step) & (x <= 1 - step)]
    if edf < _FEWEST_BENDS or len(x) < _FEWEST_ROWS:
        return Check("changing_smoothness", False, 0.0, "", "not made, as the curve has too few bends")
    points, order = np.unique(x + step * np.array([[-1], [0], [1]]), return_inverse=True)
    bends = np.abs(np.diff(posterior.condition(peak, points).mean(0)[order.reshape(3, -1), 0], 2, axis=0)[0])
    ratio = bends.max() / max(MEDIAN_TO_SD * median(bends), 1e-100)
    return Check(
        "changing_smoothness", ratio > _largest_by_chance(edf), ratio,
        f"The curve bends far more sharply near {series.axis.position_text(x[np.argmax(bends)])} than elsewhere. One "
        "length-scale cannot suit both, so expect it to be too smooth there and to ripple elsewhere."
        + _advice(posterior, "changing_smoothness"),
        f"sharpest bend, in robust sds of the bends; fires above {_largest_by_chance(edf):.1f}",
    )  # fmt: skip


def changing_effect(posterior: Posterior, residuals: Floats) -> Check:
    """Whether the residuals go with a covariate more at one end of x than at the other."""
    series = posterior.model.series
    assert series.covariates is not None
    ranks = np.add(*series.ends_of_ties(np.arange(series.n))) / (2 * series.n) - 0.5
    products = series.terms * ranks
    products -= products.mean(axis=1, keepdims=True)
    pulls = products @ residuals
    scores = np.abs(pulls) / np.sqrt(products**2 @ residuals**2 + 1e-100)
    worst = int(scores.argmax())
    size = abs(pulls[worst]) / (np.linalg.norm(products[worst]) * np.linalg.norm(residuals) + 1e-100)
    critical = NormalDist().inv_cdf(1 - _FALSE_ALARMS / 2 / len(scores))
    return Check(
        "changing_effect", scores[worst] > critical and size > _LEAST_CORRELATION, size,
        f"The effect of {series.covariates.names[worst]} changes along x, so its one coefficient holds only where the "
        "rows say most. Fit groups on their own and take their difference, or add its product with x as a covariate.",
        f"correlation of the residuals with a covariate times x; fires above {_LEAST_CORRELATION}, if significant",
    )  # fmt: skip


def _largest_by_chance(count: float) -> float:
    """Of this many normal values, in sds that are estimated from their median size.

    That ratio is like Student's t on 0.37 count degrees of freedom.
    """
    return float(student_quantile(NormalDist().inv_cdf(_FALSE_ALARMS / 2 / count), max(0.37 * count, 2.0)))

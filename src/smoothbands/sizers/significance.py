"""SiZer maps: where a smooth rises or falls significantly, at each of many bandwidths."""

import math
from dataclasses import dataclass, replace
from itertools import pairwise
from statistics import NormalDist
from typing import Any

import numpy as np

from smoothbands.base import Floats, InputError
from smoothbands.checks.student import student_quantile
from smoothbands.data.axis import Axis
from smoothbands.data.options import check_count, generator
from smoothbands.data.series import Series
from smoothbands.densities.sample import Sample
from smoothbands.model.specification import relative_weights
from smoothbands.posterior.curves import Curves
from smoothbands.posterior.grids import sampling_grid
from smoothbands.sizers.local_linear import (
    LEAST_SPREAD,
    KernelSums,
    LocalFits,
    estimate_density,
    regress,
    slope_operator,
)

RULES = ("row", "global", "blocks", "pointwise")
_LEAST_MASS = 5.0
_MOST_POINTS, _MOST_BANDWIDTHS = 4001, 201
_DRAWS = 2048
_MOST_DRAW_POINTS = 4001
_ROUNDING_RIPPLE = 0.75  # From this many steps of rounding, a bandwidth leaves a ripple under 1e-4.

# At a point, smoothing takes about this many points' worth of variance out of the residuals: 2 - 1 / sqrt(2).
_ABSORBED = 1.3


@dataclass(frozen=True)
class Cells:
    """A map in the caller's y units, over the unit interval of `axis`. Arrays are (bandwidths, points)."""

    axis: Axis
    bandwidths: Floats
    curve: Floats
    slope: Floats
    error: Floats
    sign: Any
    sparse: Any
    edf: Floats | None

    def bandwidths_with_edf(self, edfs: Any) -> Floats:
        assert self.edf is not None
        return np.exp(np.interp(-np.log(edfs), -np.log(self.edf), np.log(self.bandwidths)))


def scale_space(axis: Axis, points: Any, bandwidths: Any) -> tuple[int, Floats]:
    """The number of points, and the bandwidths as shares of the span, in increasing order."""
    points = check_count("points", points, 11, _MOST_POINTS)
    step = 1 / (points - 1)
    if np.ndim(bandwidths) == 0:
        return points, np.geomspace(2 * step, 1, check_count("bandwidths", bandwidths, 2, _MOST_BANDWIDTHS))
    given = np.unique(axis.plain_length(bandwidths, "bandwidths")) / axis.span
    if not (0 < len(given) <= _MOST_BANDWIDTHS and given[0] >= step * (1 - 1e-9) and given[-1] <= 100):
        raise InputError(
            f"Give 1 to {_MOST_BANDWIDTHS} bandwidths, from the grid's step ({axis.length_text(step)}) to 100 times "
            "the range of x. For finer ones, ask for more points."
        )
    return points, given


def regression_map(
    series: Series, points: int, bandwidths: Floats, rule: str, level: float, variances: Floats | None
) -> Cells:
    weights = relative_weights(series.extra)
    centre, unit = series.y.mean(), series.sd
    variances = None if variances is None else variances / unit**2
    fits, edf = regress(KernelSums(points, bandwidths), series.x, (series.y - centre) / unit, weights, variances)
    sparse = (fits.mass < _LEAST_MASS) | (fits.spread < LEAST_SPREAD)
    critical = _critical_values(fits, sparse, series.n, bandwidths, rule, level)
    critical /= np.sqrt(1 - _ABSORBED / np.maximum(fits.mass, _LEAST_MASS))
    curve = np.where(fits.mass > 0.2, centre + unit * fits.curve, np.nan)
    signs, per_x = _signs(fits, critical, sparse), unit / series.axis.span
    return Cells(series.axis, bandwidths, curve, fits.slope * per_x, fits.error * per_x, signs, sparse, edf)


def density_map(sample: Sample, points: int, bandwidths: Floats, rule: str, level: float) -> Cells:
    axis = sample.axis
    fits = estimate_density(KernelSums(points, bandwidths), axis.unit_interval(sample.values))
    sparse = fits.mass < _LEAST_MASS
    if sample.rounding is not None:
        sparse |= bandwidths[:, None] < _ROUNDING_RIPPLE * sample.rounding[1] / axis.span
    signs = _signs(fits, _critical_values(fits, sparse, len(sample.values), bandwidths, rule, level), sparse)
    slope, error = fits.slope / axis.span**2, fits.error / axis.span**2
    return Cells(axis, bandwidths, fits.curve / axis.span, slope, error, signs, sparse, None)


def _signs(fits: LocalFits, critical: Floats, sparse: Any) -> Any:
    return np.where(~sparse & (np.abs(fits.slope) > critical * fits.error), np.sign(fits.slope), 0).astype(np.int8)


def independent_tests(rule: str, masses: Floats, n: int, points: int, bandwidths: Floats) -> Floats:
    """For each row, the number of independent tests to allow for. `masses` are the rows' mean weight sums."""
    if rule == "pointwise":
        return np.ones(len(bandwidths))
    if rule == "blocks":
        return np.maximum(n / masses, 1)
    reaches = math.sqrt(3 * math.log(points)) / (points - 1) / (2 * bandwidths)
    per_row = points * np.array([math.erf(reach / math.sqrt(2)) for reach in reaches])
    return np.maximum(per_row if rule == "row" else np.full(len(per_row), per_row.sum()), 1)


def _critical_values(fits: LocalFits, sparse: Any, n: int, bandwidths: Floats, rule: str, level: float) -> Floats:
    masses = np.maximum(np.sum(fits.mass * ~sparse, axis=1) / np.maximum(np.sum(~sparse, axis=1), 1), 1)
    tests = independent_tests(rule, masses, n, sparse.shape[1], bandwidths)
    scores = np.array([NormalDist().inv_cdf(-math.expm1(math.log(level) / count) / 2) for count in tests])[:, None]
    return student_quantile(scores, np.clip(fits.freedom - 2, 2, n))  # Few points carry a cell near the sparse ones.


def posterior_map(curves: Curves, classic: Cells, rule: str, level: float, rng: Any) -> Cells:
    """Flag cells, surest first, for as long as the draws agree with all of their signs together at `level`."""
    at = np.linspace(0, 1, classic.slope.shape[1])
    x = np.linspace(0, 1, min(max(len(at), len(sampling_grid(curves.posterior).points) // 3), _MOST_DRAW_POINTS))
    draws = np.hstack(list(curves.draws(x, 0, _DRAWS, generator(rng))))
    unit = curves.typical_change
    draws = ((draws - np.median(draws[:, 0])) / unit).astype(np.float32)  # Single precision halves the time.
    slopes, errors, dissent = [], [], []
    for bandwidth, sparse in zip(classic.bandwidths, classic.sparse, strict=True):
        smoothed = slope_operator(at, x, bandwidth).astype(np.float32) @ draws
        slopes.append(smoothed.mean(axis=1))
        errors.append(np.maximum(smoothed.std(axis=1), 1e-30))
        opposed = smoothed * np.sign(slopes[-1])[:, None] <= 0
        sureness = np.abs(slopes[-1]) / errors[-1] * ~sparse
        # For each draw, the surest cell that it contradicts.
        dissent.append(opposed.mean(axis=1) if rule == "pointwise" else np.max(opposed * sureness[:, None], axis=0))
    slope, error = np.array(slopes), np.array(errors)
    if rule == "pointwise":
        flagged = np.array(dissent) < 1 - level
    else:
        worst = np.array(dissent) if rule == "row" else np.max(dissent, axis=0, keepdims=True)
        flagged = np.abs(slope) / error > np.quantile(worst, level, axis=1, method="higher", keepdims=True)
    signs = np.where(flagged & ~classic.sparse, np.sign(slope), 0).astype(np.int8)
    per_x = np.float64(unit / curves.axis.span)
    return replace(classic, slope=slope * per_x, error=error * per_x, sign=signs)


def describe_map(cells: Cells) -> str:
    """The row on which the signs change most often."""
    runs = [_runs(row) for row in cells.sign]

    def detail_and_clarity(row: int) -> tuple[int, int]:
        signs, widths = [sign for sign, _, _ in runs[row]], [end - start for _, start, end in runs[row]]
        return int(np.count_nonzero(np.diff([0, *signs]))), min(widths, default=0)

    best = max(range(len(runs)), key=detail_and_clarity)
    if not runs[best]:
        return "No rise or fall is significant at any bandwidth."
    steps, text = cells.sign.shape[1] - 1, cells.axis.position_text
    clauses = [
        f"{'rises' if sign > 0 else 'falls'} from {text(a / steps, 0.01)} to {text(b / steps, 0.01)}"
        for sign, a, b in runs[best]
    ]
    detail = ", ".join(clauses) if len(clauses) <= 8 else f"rises or falls over {len(clauses)} stretches"
    bandwidth = cells.axis.length_text(cells.bandwidths[best])
    return f"The most detail is significant at a bandwidth of {bandwidth}, where the curve {detail}."


def _runs(signs: Any) -> list[tuple[int, int, int]]:
    edges = np.flatnonzero(np.diff(signs, prepend=2, append=2)).tolist()
    return [(int(signs[start]), start, stop - 1) for start, stop in pairwise(edges) if signs[start]]

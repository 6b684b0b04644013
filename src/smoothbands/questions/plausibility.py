"""Whether a given curve could be the true one."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from smoothbands.base import Floats, InputError
from smoothbands.data.options import check_level, generator, tails
from smoothbands.data.wording import Answer, listed, percent, probability_text
from smoothbands.model.means import GivenCurve
from smoothbands.posterior.curves import Curves
from smoothbands.posterior.grids import sampling_grid
from smoothbands.posterior.random_curve import DRAWS
from smoothbands.questions.amplitude import Envelope
from smoothbands.questions.shape import standard_error

_ROUGHNESS_POINTS = 301
_EXACT_ROWS = 4000


@dataclass(frozen=True, eq=False, repr=False)
class CurveCheck(Answer):
    """Three tests of a curve g.

    `inside_band` says whether g stays within the simultaneous band. `fit_pvalue` is the probability that the true
    curve fits the data no better than g does, and `roughness_pvalue` that it is at least as rough. Small values
    reject g. `monte_carlo_error` is the larger of their standard errors.
    """

    inside_band: bool
    fit_pvalue: float
    roughness_pvalue: float
    monte_carlo_error: float


def check_curve(curves: Curves, g: Callable[[Any], Any], level: float, rng: Any) -> CurveCheck:
    if not callable(g):
        raise InputError("The curve to check must be a function of x. For a table of values, wrap numpy.interp.")
    level = check_level(level)
    given = GivenCurve(g, curves.axis, "the curve to check", curves.y_unit)
    series = curves.model.series
    grid = sampling_grid(curves.posterior, least=_ROUGHNESS_POINTS)
    points = even = np.linspace(0, 1, len(grid.points))
    if len(series.distinct_x) <= _EXACT_ROWS and (curves.model.kernel.order is not None or not grid.resolved):
        points = np.union1d(even, series.distinct_x)  # These draws cannot be interpolated.
    on_grid = np.searchsorted(points, even) if len(points) > len(even) else slice(None)

    misfit = _Misfit(curves, points)
    envelope = Envelope(curves.spread(points, 0, tails(level)), level, curves.even_scale())
    statistics = [
        (misfit.of_draws(draws), _roughness(draws[on_grid]), envelope.reach(draws))
        for draws in curves.draws(points, 0, DRAWS, generator(rng))
    ]
    misfits, roughnesses, reaches = np.concatenate(statistics, axis=1)
    values = given(points)
    lower, upper = envelope.widened(reaches).quantiles
    inside = bool(np.all((lower <= values) & (values <= upper)))
    fit_pvalue = float(np.mean(misfits >= misfit.of_rows(series.repeat_ties(given(series.distinct_x)))))
    roughness_pvalue = float(np.mean(roughnesses >= _roughness_of(given, len(even))))

    faults = [
        f"{fault} (p {'' if pvalue < 0.005 else '= '}{probability_text(pvalue)})"
        for fault, pvalue in (("fits the data too poorly", fit_pvalue), ("is too rough", roughness_pvalue))
        if pvalue < 1 - level
    ]
    band = f"the {percent(level)} simultaneous band"
    if not inside:
        sentence = f"The curve is implausible: it {listed([f'leaves {band}', *faults])}."
    elif faults:
        sentence = f"The curve is implausible: it stays inside {band}, but {listed(faults)}."
    else:
        sentence = f"The curve is plausible: it stays inside {band}, fits the data well enough and is not too rough."
    error = max(standard_error(fit_pvalue), standard_error(roughness_pvalue))
    return CurveCheck(inside, fit_pvalue, roughness_pvalue, error, sentence=sentence)


def _roughness_of(curve: GivenCurve, count: int) -> float:
    """The largest on a few grids, in the units of the first: a wiggle could hide between the points of any one."""
    counts = [round(count * share) for share in (1.0, 0.887, 0.763)]
    return max(_roughness(curve(np.linspace(0, 1, k))[:, None])[0] * ((k - 1) / (count - 1)) ** 3 for k in counts)


def _roughness(curves: Floats) -> Floats:
    bends = np.diff(curves, 2, axis=0)
    return np.einsum("ij,ij->j", bends, bends)


class _Misfit:
    """The weighted residual sum of squares, less that of a reference curve, at a cost for each draw that is free of n.

    Only a draw's small departure from the reference is interpolated to the rows, so the sum is a tridiagonal form.
    """

    def __init__(self, curves: Curves, points: Floats) -> None:
        series, peak = curves.model.series, curves.posterior.peak
        self._reference = curves.at_nodes(peak, points)[:, None]
        self._at_rows = series.repeat_ties(curves.at_nodes(peak, series.distinct_x))
        observed, self._weights = curves.observations(self._at_rows)
        self._residuals = observed - self._at_rows

        cells = np.clip(np.searchsorted(points, series.x, side="right") - 1, 0, len(points) - 2)
        right = (series.x - points[cells]) / np.diff(points)[cells]
        left = 1 - right

        def gather(to_left: Floats, to_right: Floats) -> Any:
            sums = np.bincount(cells, self._weights * to_left, len(points))
            return sums + np.bincount(cells + 1, self._weights * to_right, len(points))

        self._linear = gather(left * self._residuals, right * self._residuals)
        self._diagonal = gather(left**2, right**2)
        self._beside = np.bincount(cells, self._weights * left * right, len(points) - 1)

    def of_draws(self, draws: Floats) -> Floats:
        shifts = draws - self._reference
        linear, beside = self._linear @ shifts, self._beside @ (shifts[1:] * shifts[:-1])
        return self._diagonal @ np.square(shifts, out=shifts) + 2 * (beside - linear)

    def of_rows(self, values: Floats) -> float:
        shifts = values - self._at_rows
        return float(np.dot(self._weights * shifts, shifts - 2 * self._residuals))

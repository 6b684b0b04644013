"""What the Poisson and the binomial share: a count, out of some size, whose mean is a function of the process."""

import copy
import math
from dataclasses import replace
from typing import Any, ClassVar, Self

import numpy as np

from smoothbands.base import Floats, InputError, option
from smoothbands.compiled.elementary import exp, quick_log, sqrt
from smoothbands.compiled.jit import inlined
from smoothbands.compiled.lanes import any_above, clip, larger
from smoothbands.data.series import Series
from smoothbands.model.families.base import (
    POISSON,
    RULE,
    SCORES,
    ApproximatedFamily,
    StandIn,
    WorkingRows,
    refuse_rows,
    sizes,
)

LARGEST_COUNT = 1e9  # beyond it, the log-likelihood's terms cancel to less than a double's precision
LARGEST_LOG = 600.0

# The trapezoid rule is accurate to about 1e-4 with these, even for a cavity 30 times wider than the likelihood.
_COUNT_NODES = 16
_COUNT_REACH = 6.0
_HIGHEST_START = 4.0

# Seven Gauss-Hermite nodes do as well up to these sds, on the log and on the logit scale.
_NARROW = (0.7, 1.8)
_HERMITE_NODES, _HERMITE_WIDTHS = np.polynomial.hermite_e.hermegauss(7)
_HERMITE_WIDTHS *= np.exp(_HERMITE_NODES**2 / 2)

_WIDEST = 3.0  # an sd of f, beyond which its posterior is far from normal
_MOST_ROWS_FOR_DISPERSION = 20_000


class CountFamily(ApproximatedFamily):
    linked = True
    log_concave = True
    largest_step = 2.0
    df = math.inf
    link_name: ClassVar[str]
    ceiling: ClassVar[float]  # the largest value that the curve can take

    def link(self, counts: Any, totals: Any) -> Any:
        raise NotImplementedError

    def inverse(self, f: Floats) -> tuple[Floats, Floats, Floats]:
        """The curve's value, and its first two derivatives with respect to f."""
        raise NotImplementedError

    def cumulant(self, f: Floats) -> Floats:
        """The integral of `inverse`."""
        raise NotImplementedError

    def log_constant(self, counts: Floats, totals: Floats) -> float:
        raise NotImplementedError

    def draw(self, curve: Floats, totals: Floats, rng: np.random.Generator) -> Any:
        """New counts."""
        raise NotImplementedError

    def inflation(self, curve: Floats, totals: Floats) -> Floats:
        """A count's variance over the family's own."""
        raise NotImplementedError

    def dispersed_log_densities(self, counts: Floats, totals: Floats, f: Floats) -> Floats:
        """Of each count, if the `dispersion` is not 0."""
        raise NotImplementedError

    def pinned(self, counts: Floats, totals: Floats) -> Any:
        """Which pooled rows keep f from running off to infinity."""
        raise NotImplementedError

    def is_unbounded(self, counts: Floats, totals: Floats, powers: int) -> bool:
        """Whether a polynomial with a flat prior could run off to infinity and fit these pooled rows ever better."""
        raise NotImplementedError

    def checked(self, series: Series) -> Series:
        y = series.y
        rule = f"Under {option('family', self.name)} it must be a whole number from 0 to a billion"
        refuse_rows(series, (y < 0) | (y != np.round(y)) | (y > LARGEST_COUNT), "y", y, rule)
        if not y.any():
            raise InputError("y is 0 in every row, so there is nothing to smooth. Check the choice of column.")
        return series if series.extra is not None else replace(series, extra=np.ones(series.n))

    def check_polynomial(self, series: Series, powers: int) -> None:
        if self.is_unbounded(series.sum_ties(series.y), series.sum_ties(sizes(series)), powers):
            raise InputError(
                "The responses are separated: a polynomial in x splits them perfectly, so its slope has no limit. "
                f"Use {option('mean', 'median')} or {option('mean', 'constant')}, with a kernel other than the spline."
            )

    def observed(self, series: Series) -> Floats:
        return series.y / sizes(series)

    def level(self, series: Series) -> float:
        return float(self.link(series.y.sum(), sizes(series).sum()))

    def variance(self, curve: Floats) -> Floats:
        """Of a count of size 1."""
        return curve * (1 - curve / self.ceiling)

    def row_sd(self, series: Series) -> float:
        """The noise sd that one average row amounts to."""
        return float(sizes(series).mean() * self.inverse(np.array(self.level(series)))[1]) ** -0.5

    def with_dispersion(self, dispersion: float) -> Self:
        other = copy.copy(self)
        other.dispersion = dispersion
        return other

    def best_dispersion(self, model: Any, f: Floats, doubt: Floats) -> float:
        """The one under which the counts are likeliest, on average over the posterior of f."""
        from scipy.optimize import minimize_scalar

        step = 1 + model.series.n // _MOST_ROWS_FOR_DISPERSION
        counts = model.series.y[::step]
        totals = sizes(model.series)[::step]
        nodes = _nodes(model, f, doubt)[:, ::step]

        def cost(log: float) -> float:
            family = self.with_dispersion(math.exp(log))
            return -float(RULE @ family.dispersed_log_densities(counts, totals, nodes).sum(1))

        least = math.log(1e-4 * self.row_sd(model.series) ** 2)
        most = math.log(min(30.0, 0.95 * self.ceiling))
        return math.exp(minimize_scalar(cost, bounds=(min(least, most - 8), most), options={"xatol": 0.01}).x)

    def stand_in(self, model: Any, f: Floats, doubt: Floats, noise: Floats) -> StandIn:
        """A variational step: the score and the information are averaged over f, which keeps runs of zeros low."""
        counts, totals, nodes = model.series.y, sizes(model.series), _nodes(model, f, doubt)
        curve, slope = (RULE @ values for values in self.inverse(nodes)[:2])
        inflation = self.inflation(curve, totals) if self.dispersion else 1.0
        score = (counts - totals * curve) / inflation
        information = np.maximum(totals * slope / inflation, np.maximum(1e-8 * score**2, 1e-12))
        if self.dispersion:
            expected = RULE @ self.dispersed_log_densities(counts, totals, nodes).sum(axis=1)
        else:
            expected = RULE @ (nodes @ counts - self.cumulant(nodes) @ totals) + self.log_constant(counts, totals)
        misfit = np.sum(score**2 / information + information * doubt + np.log(2 * math.pi * noise))
        return StandIn(nodes[2] + score / information, information * noise, float(expected + misfit / 2), nodes[2])

    def working_rows(self, model: Any) -> WorkingRows:
        y, totals = model.series.y, sizes(model.series)
        knees = self.link(y + 0.5, totals + 1 / self.ceiling)
        offset = model.mean.offset(model.series.x)
        return WorkingRows(y, totals, knees, offset, float(len(y)), self.log_constant(y, totals))

    def start(self, rows: WorkingRows, series: Series) -> tuple[Floats, float]:
        """Each row's own rate, shrunk towards the overall one by the weight of a few events."""
        share = rows.y.sum() / rows.sizes.sum()
        prior = 3 / min(share, self.ceiling - share)
        return self.link(rows.y + prior * share, rows.sizes + prior) - rows.offset, self.row_sd(series)

    def expand(self, rows: WorkingRows, f: Floats, noise: float) -> tuple[Floats, Floats]:
        expected, slope, _ = self.inverse(f + rows.offset)
        score = rows.y - rows.sizes * expected
        return score, np.maximum(rows.sizes * slope, np.maximum(1e-8 * score**2, 1e-12))

    def residuals(self, rows: WorkingRows, f: Floats, noise: float) -> Floats:
        score, information = self.expand(rows, f, noise)
        return score / np.sqrt(information)

    def log_likelihood(self, rows: WorkingRows, f: Floats, noise: float) -> float:
        f = f + rows.offset
        return float(np.dot(rows.y, f) - np.dot(rows.sizes, self.cumulant(f)))

    def curve_variance(self, information: Floats, edf: float, noise: float) -> float:
        """Where events are rare, the curve is less certain than on average."""
        return edf / float(information.sum()) * min(float(np.mean(information) * np.mean(1 / information)), 1e6)


def _nodes(model: Any, f: Floats, doubt: Floats) -> Floats:
    return model.mean.offset(model.series.x) + f + np.minimum(np.sqrt(doubt), _WIDEST) * SCORES[:, None]


def log_factorials(counts: Floats) -> float:
    """Their sum."""
    values, repeats = np.unique(counts, return_counts=True)
    return sum(times * math.lgamma(count + 1) for count, times in zip(values, repeats, strict=True))


@inlined
def _cumulant(family: int, f: Any) -> tuple[Any, Any, Any]:
    """exp(f) or log(1 + exp(f)), with its first two derivatives."""
    if family == POISSON:
        rate = exp(clip(f, -200.0, 200.0))
        return rate, rate, rate
    size = larger(f, 0.0 - f)
    odds = exp(0.0 - size)
    both = 1.0 / ((1.0 + odds) * (2.0 + odds))
    commoner, t = both * (2.0 + odds), odds * both * (1.0 + odds)
    # log(1 + odds) = 2 atanh(t), and t <= 1/3, so eight terms leave 1e-9.
    square = t * t
    fourth = square * square
    series = 2.0 + fourth * (2 / 5 + fourth * (2 / 9 + fourth * (2 / 13)))
    series += square * (2 / 3 + fourth * (2 / 7 + fourth * (2 / 11 + fourth * (2 / 15))))
    rarer, is_positive = odds * commoner, clip(f * 1e100, 0.0, 1.0)
    return larger(f, 0.0) + series * t, rarer + is_positive * (commoner - rarer), rarer * commoner


@inlined
def tilted_moments(
    family: int, y: Any, size: Any, knee: Any, centre: Any, spread: Any, mean: Any, variance: Any
) -> tuple[Any, ...]:
    """Return Z as a factor and an exponent, and the site's precision and shift.

    A narrow distribution takes Gauss-Hermite nodes. Otherwise they are evenly spaced in asinh, which resolves both a
    wide cavity and the likelihood's edge at `knee`.
    """
    inverse = 1.0 / spread
    if family == POISSON:  # From far above, Newton's method comes down by only 1 a step.
        mean = clip(mean, -1e300, knee + _HIGHEST_START)
    for newton in range(8):
        base, usual, information = _cumulant(family, mean)
        mode_variance = 1.0 / (inverse + size * information)
        move = clip((y - size * usual - (mean - centre) * inverse) * mode_variance, -1.5, 1.5)
        if newton == 7 or not any_above(move * move - 0.25 * mode_variance, 0.0):
            break
        mean += move
    sd = sqrt(larger(mode_variance, clip(variance, 0.0, 25.0 * mode_variance)))
    narrow = not any_above(sd, _NARROW[family - POISSON])
    origin, scale = move, sqrt(mode_variance)
    growing = shrinking = growth = shrink = step = sd * 0.0 + 1.0
    if not narrow:
        slack = 2.0 * larger(sd - 1.0, 0.0)
        origin, scale = clip(knee - mean, 0.0 - slack, slack), clip(sd, 0.0, 1.0)
        low, high = (origin + _COUNT_REACH * sd) / (2.0 * scale), (_COUNT_REACH * sd - origin) / (2.0 * scale)
        shrinking = low + sqrt(low * low + 1.0)
        step = quick_log((high + sqrt(high * high + 1.0)) * shrinking) * (1 / (_COUNT_NODES - 1))
        growth = exp(step)
        shrink, growing = 1.0 / growth, 1.0 / shrinking
    total = first = second = expected_sum = cross = step * 0.0
    for k in range(len(_HERMITE_NODES) if narrow else _COUNT_NODES):
        if narrow:
            offset, width = origin + scale * _HERMITE_NODES[k], growing * _HERMITE_WIDTHS[k]
        else:
            offset, width = origin + scale * (growing - shrinking), growing + shrinking
        value, expected, _ = _cumulant(family, mean + offset)
        rise = y * offset - size * (value - base) - offset * (mean - centre + 0.5 * offset) * inverse
        # The least weight must still cancel the largest rate, exp(200).
        weight = exp(clip(rise, -300.0, 200.0)) * width
        total += weight
        first += weight * offset
        second += weight * offset * offset
        expected_sum += weight * (expected - usual)
        cross += weight * offset * (expected - usual)
        growing *= growth
        shrinking *= shrink
    first, expected = first / total, expected_sum / total
    # By Stein's identity the site's precision is the slope of the score on f. Unlike 1 / variance - 1 / spread, that
    # form does not cancel when the row adds little.
    precision = size * (cross / total - first * expected) / larger(second / total - first * first, 1e-4 * sd * sd)
    score = y - size * (usual + expected)
    precision = larger(precision, larger(1e-8 * score * score, 1e-12))
    peak = y * mean - size * base - 0.5 * (mean - centre) * (mean - centre) * inverse
    return scale * step * total * sqrt(inverse * (0.5 / math.pi)), peak, precision, score + precision * (mean + first)

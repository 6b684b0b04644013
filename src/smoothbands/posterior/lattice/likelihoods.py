"""Choose the likelihood for a model, and integrate it."""

import math

import numpy as np

from smoothbands.base import Floats
from smoothbands.evidence.approximate.expansion import ExpandedLikelihood
from smoothbands.evidence.approximate.propagation import PropagatedLikelihood
from smoothbands.evidence.gaussian import GaussianLikelihood
from smoothbands.evidence.interface import Likelihood, Setting
from smoothbands.evidence.jitter import JitterLikelihood
from smoothbands.model.families.base import ApproximatedFamily, WorkingRows
from smoothbands.model.specification import Model
from smoothbands.posterior.lattice.lengths import LEAST_NOISE, curve_at_rows
from smoothbands.posterior.lattice.posterior import LatticePosterior
from smoothbands.posterior.lattice.slices import too_little_noise
from smoothbands.posterior.marginals import value_at

_FLOOR = 1e-3  # of sd(y)

# One expansion is tried from this many rows. It is kept if the curve's posterior variance is so small that the
# likelihood is quadratic across it: for counts that variance is on the link's scale, and otherwise in the noise's.
_EXPAND_FROM = 600
_QUADRATIC_VARIANCE = 0.1
# With more rows of Student-t noise, propagation takes minutes, and the length is known too closely to need it.
_PROPAGATE_UP_TO = 50_000
_FIRST_BINS, _MOST_BINS = 512, 32_768
_BINS_PER_EDF, _BINS_PER_LENGTH = 8, 4
_MOST_ROUNDS = 5
_MOST_STEPS = 25
_SETTLED = 0.2  # the curve's last move, in posterior sds


def infer(model: Model, *, expand: bool = True) -> LatticePosterior:
    """Integrate over the hyperparameters, with a floor under the noise if the data show too little to resolve."""
    estimated = model.noise in ("estimated", "scaled") and not model.noise_prior.is_fixed
    for floor in (0.0, _FLOOR) if estimated else (0.0,):
        posterior = integrate(model, floor, expand)
        # A spline's straight ends miss a curve slightly, which would pass for noise.
        faint = estimated and not floor and not model.kernel.stationary and posterior.peak["noise_sd"][0] < _FLOOR
        if not posterior.unresolved and not (faint and posterior.interpolates):
            return posterior
    raise too_little_noise()


def exact_likelihood(model: Model, floor: float) -> Likelihood:
    if model.errors is not None and model.noise == "jitter":
        return JitterLikelihood(model, model.errors)
    return GaussianLikelihood(model, model.response, model.weights, floor)


def integrate(model: Model, floor: float, expand: bool = True) -> LatticePosterior:
    if not isinstance(family := model.family, ApproximatedFamily):
        return LatticePosterior(model, exact_likelihood(model, floor), floor)
    rows, start = family.working_rows(model), None
    if expand and model.series.n >= _EXPAND_FROM:
        posterior, start, quadratic = _expand(model, family, rows, floor)
        if quadratic or (model.series.n > _PROPAGATE_UP_TO and not family.linked):
            return posterior
    # Hundreds of rows that each say almost nothing all overshoot together. Narrow bins of them say the same.
    bins = _FIRST_BINS if family.linked and expand and model.series.n >= _EXPAND_FROM else None
    bins = None if model.mean.covariates else bins
    while True:
        likelihood = PropagatedLikelihood(model, family, rows, floor, start, bins)
        posterior = LatticePosterior(model, likelihood, floor)
        likelihood.stop_learning()
        if bins is None or bins >= min(len(model.series.distinct_x), _MOST_BINS):
            return posterior
        if (
            bins > _BINS_PER_EDF * value_at(posterior.marginal("edf"), 0.975)
            and bins * value_at(posterior.marginal("length_scale"), 0.1) > _BINS_PER_LENGTH
        ):
            return posterior
        bins *= 4


def _expand(
    model: Model, family: ApproximatedFamily, rows: WorkingRows, floor: float
) -> tuple[LatticePosterior, tuple[Floats, float], bool]:
    """Alternate between integrating an expansion and moving it to the curve at the posterior's peak.

    Also returns that curve and noise, and whether the result can be trusted.
    """
    f, noise = family.start(rows, model.series)
    noise = math.exp(model.noise_prior.low) if model.noise_prior.is_fixed else max(noise, floor)
    likelihood, settled = ExpandedLikelihood(model, family, rows, f, noise, 0.0, floor), False
    for _ in range(_MOST_ROUNDS):
        posterior = LatticePosterior(model, likelihood, floor)
        if posterior.unresolved:
            return posterior, (likelihood.f, likelihood.noise), not model.noise_prior.is_fixed
        moved = _recentred(posterior, likelihood, family, rows)
        if settled := moved is likelihood:
            break
        likelihood = moved
    f, noise = likelihood.f, likelihood.noise
    variance = family.curve_variance(likelihood.information, value_at(posterior.marginal("edf"), 0.975), noise)
    return posterior, (f, noise), bool(settled and variance < _QUADRATIC_VARIANCE)


def _recentred(
    posterior: LatticePosterior, likelihood: ExpandedLikelihood, family: ApproximatedFamily, rows: WorkingRows
) -> ExpandedLikelihood:
    """Newton's method for the curve and the noise, at the peak's length and signal."""
    model, (length, ratios, noises) = posterior.model, posterior.best
    edf = posterior.typical_edf
    for _ in range(_MOST_STEPS):
        f, noise = likelihood.f, likelihood.noise
        move = curve_at_rows(model, likelihood, Setting(length, ratios * (noises / noise) ** 2, noises)) - f
        move = np.clip(move, -family.largest_step, family.largest_step)
        if np.dot(move * move, likelihood.information) < _SETTLED**2 * max(edf, 1.0):
            break
        if not model.noise_prior.is_fixed:
            noise = max(family.better_noise(rows, f + move, noise, edf), posterior.floor)
        likelihood = ExpandedLikelihood(model, family, rows, f + move, noise, edf, posterior.floor)
        if noise < LEAST_NOISE and not model.noise_prior.is_fixed:
            break
    return likelihood

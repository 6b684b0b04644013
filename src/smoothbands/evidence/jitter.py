"""The likelihood for Gaussian noise with variance error^2 + jitter^2."""

import math

import numpy as np

from smoothbands.base import Floats
from smoothbands.evidence.gaussian import GaussianLikelihood
from smoothbands.evidence.interface import Latent, NoiseShape, Setting
from smoothbands.evidence.regression import Basis
from smoothbands.model.specification import Model, typical_error

# The interpolation's error over sqrt(n): the most by which it may shift the jitter, in posterior sds.
_ACCURACY = 0.003


class JitterLikelihood:
    """Once the overall size of the noise is taken out, the jitter changes only the rows' relative weights.

    It changes them slowly and over a bounded range, so a few Gaussian likelihoods interpolate every jitter from
    zero to infinity. See `NoiseShape`.
    """

    exact = True

    def __init__(self, model: Model, errors: Floats) -> None:
        self._model, self._variances = model, errors**2
        least, most = float(self._variances.min()), float(self._variances.max())
        half_range = math.log(most / least) / 2
        size = 1
        if half_range > 1e-9:
            # The terms are analytic within pi of the real axis, which sets how fast the series converges.
            rate = math.asinh(math.pi / half_range)
            size = max(2, math.ceil(math.log(math.sqrt(model.series.n) / _ACCURACY) / rate))
        self.shape = NoiseShape(size, least, typical_error(errors) ** 2, most)
        rows = model.series.for_solver
        self._basis = Basis(model.mean, rows.distinct_x, rows.sum_ties(np.ones(rows.n)), rows.terms)

        angles = np.pi * (np.arange(size) + 0.5) / size
        self._to_series = np.cos(np.outer(np.arange(size), angles)) * np.where(np.arange(size), 2, 1)[:, None] / size
        spreads = np.exp(half_range * (np.cos(angles) - 1))
        jitters = (spreads * most - least) / (1 - spreads) if size > 1 else [0.0]
        self._nodes = [self._with_jitter(variance) for variance in jitters]
        self.count = self._nodes[0].count

    @property
    def likely_ratio(self) -> float:
        return min(self._nodes[0].likely_ratio, 1 / self.shape.typical)

    def terms(self, length: float, ratios: Floats) -> Floats:
        return self._to_series @ np.concatenate([node.terms(length, ratios) for node in self._nodes], axis=1)

    def condition(self, setting: Setting, at: Floats) -> Latent:
        return self._with_jitter(float(np.mean(setting.noises**2))).condition(setting, at)

    def footprint(self, length: float, at: Floats) -> float:
        return self._nodes[0].footprint(length, at)

    def precisions(self, curve: Floats, noise: float) -> Floats:
        return 1 / (self._variances + noise**2)

    def residuals(self, curve: Floats, noise: float) -> Floats:
        return (self._model.response - curve) * np.sqrt(self.precisions(curve, noise))

    def _with_jitter(self, variance: float) -> GaussianLikelihood:
        weights = (self.shape.typical + variance) / (self._variances + variance)
        return GaussianLikelihood(self._model, self._model.response, weights, basis=self._basis)

"""The likelihood for Gaussian noise whose variances are known up to one factor."""

import math

import numpy as np

from smoothbands.base import Floats
from smoothbands.compiled.lanes import WIDTH
from smoothbands.compiled.threads import filled
from smoothbands.evidence.interface import FIXED_EDF, LOG_DETERMINANT, LOG_RESIDUAL, OFFSET, Latent, NoiseShape, Setting
from smoothbands.evidence.regression import Basis, Regression
from smoothbands.model.specification import Model


class GaussianLikelihood:
    """Row i has variance scale^2 / weights[i]. The weights should average about 1, and are all 1 if None.

    `floor` is a noise sd that the data are taken to show whatever their residuals.
    """

    shape = NoiseShape()
    exact = True

    def __init__(
        self, model: Model, response: Floats, weights: Floats | None, floor: float = 0.0, basis: Basis | None = None
    ) -> None:
        series = model.series.for_solver
        self._model, self._response, self._weights = model, response, weights
        self.count = float(series.n - model.mean.size)
        offset = -self.count * math.log(math.sqrt(2 * math.pi) * model.unit)
        self._unexplained = series.n * floor**2
        if weights is None:
            weights = np.ones(series.n)
        else:
            offset += np.log(weights).sum() / 2

        pooled_weights, pooled = series.sum_ties(weights), response
        if series.starts is not None:
            pooled = series.sum_ties(weights * response) / pooled_weights
            self._unexplained += np.dot(weights, (response - series.repeat_ties(pooled)) ** 2)
        self._basis = basis or Basis(model.mean, series.distinct_x, pooled_weights, series.terms)
        self._regression = Regression(model.kernel, series.distinct_x, pooled_weights, pooled, self._basis)
        self._constant_terms = np.empty((WIDTH, 1, 4))
        self._constant_terms[..., OFFSET], self._constant_terms[..., FIXED_EDF] = offset, self._basis.size

    @property
    def likely_ratio(self) -> float:
        return (self._model.unit / self._model.series.informative.roughness) ** 2

    def terms(self, length: float, ratios: Floats) -> Floats:
        log_determinant, residual = self._regression.evidence(length, ratios)
        terms = self._constant_terms.copy()
        terms[:, 0, LOG_DETERMINANT] = log_determinant
        terms[:, 0, LOG_RESIDUAL] = np.log(residual + self._unexplained if self._unexplained else residual)
        return terms

    def condition(self, setting: Setting, at: Floats) -> Latent:
        return self._regression.condition(setting.length, setting.ratios, at)

    def footprint(self, length: float, at: Floats) -> float:
        return self._regression.footprint(length, at)

    def precisions(self, curve: Floats, noise: float) -> Floats:
        return np.full(len(curve), noise**-2) if self._weights is None else self._weights / noise**2

    def residuals(self, curve: Floats, noise: float) -> Floats:
        def scaled(part: slice) -> Floats:
            precision = 1 / noise if self._weights is None else np.sqrt(self._weights[part]) / noise
            return (self._response[part] - curve[part]) * precision

        return filled(scaled, len(curve))

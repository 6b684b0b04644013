"""The likelihood for Gaussian noise whose variances are known up to one factor."""

import math

import numpy as np

from smoothbands.base import Floats
from smoothbands.inference.basis import Basis, WithBasis, WithoutBasis, eliminate
from smoothbands.inference.likelihood import (
    FIXED_EDF,
    LOG_DETERMINANT,
    LOG_RESIDUAL,
    OFFSET,
    Latent,
    NoiseShape,
    Setting,
    solver_for,
)
from smoothbands.model.specification import Model
from smoothbands.solvers.interface import Points


class GaussianLikelihood:
    """Row i has variance scale^2 / weights[i]. The weights should average about 1, and are all 1 if None.

    `floor` is a noise sd that the data are taken to show whatever their residuals.
    """

    shape = NoiseShape()
    tolerance = 0.0

    def __init__(
        self, model: Model, response: Floats, weights: Floats | None, floor: float = 0.0, basis: Basis | None = None
    ) -> None:
        series = model.series
        self._model, self._response, self._weights = model, response, weights
        self.count = float(series.n - model.mean.size)
        self._offset = -self.count * math.log(math.sqrt(2 * math.pi) * model.unit)
        self._unexplained = series.n * floor**2
        if weights is None:
            weights = np.ones(series.n)
        else:
            self._offset += np.log(weights).sum() / 2

        pooled_weights, pooled = series.sum_ties(weights), response
        if series.starts is not None:
            pooled = series.sum_ties(weights * response) / pooled_weights
            self._unexplained += np.dot(weights, (response - series.repeat_ties(pooled)) ** 2)
        self.basis = basis or Basis(model.mean, series.distinct_x, pooled_weights)
        columns = pooled[None]
        if self.basis.size:
            # The flat prior makes this subtraction free, and it keeps a strong trend from cancelling in the solver.
            self._removed = self.basis.at_data @ (pooled_weights * pooled) / pooled_weights.sum()
            columns = np.vstack([pooled - self._removed @ self.basis.at_data, self.basis.at_data])
        self._solver = solver_for(model.kernel, Points(series.distinct_x, pooled_weights, columns))

    @property
    def likely_ratio(self) -> float:
        return (self._model.unit / self._model.series.roughness) ** 2

    def terms(self, length: float, ratios: Floats) -> Floats:
        log_determinant, gram = self._solver.evidence(length, ratios)
        residual, basis_log_determinant = eliminate(gram)
        terms = np.empty((len(ratios), 1, 4))
        terms[:, 0, OFFSET] = self._offset
        terms[:, 0, LOG_DETERMINANT] = log_determinant + basis_log_determinant
        terms[:, 0, LOG_RESIDUAL] = np.log(residual + self._unexplained)
        terms[:, 0, FIXED_EDF] = self.basis.size
        return terms

    def condition(self, setting: Setting, at: Floats) -> Latent:
        conditional = self._solver.condition(setting.length, setting.ratios, at)
        if not self.basis.size:
            return WithoutBasis(conditional)
        gram = self._solver.evidence(setting.length, setting.ratios).gram
        return WithBasis(conditional, self.basis, at, gram, self._removed)

    def footprint(self, length: float, at: Floats) -> float:
        return self._solver.footprint(length, at)

    def precisions(self, curve: Floats, noise: float) -> Floats:
        return np.full(len(curve), noise**-2) if self._weights is None else self._weights / noise**2

    def residuals(self, curve: Floats, noise: float) -> Floats:
        residuals = self._response - curve
        residuals *= 1 / noise if self._weights is None else np.sqrt(self._weights) / noise
        return residuals

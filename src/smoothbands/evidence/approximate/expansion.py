"""A non-Gaussian likelihood expanded once, about one curve, into a Gaussian problem.

With many rows to each degree of freedom, the curve hardly moves across the posterior of the hyperparameters, so one
Laplace expansion serves all of them, and the large-n compression applies unchanged.
"""

import math

import numpy as np

from smoothbands.base import Floats
from smoothbands.evidence.gaussian import GaussianLikelihood
from smoothbands.evidence.interface import LOG_RESIDUAL, OFFSET
from smoothbands.model.families.base import ApproximatedFamily, WorkingRows
from smoothbands.model.specification import Model


class ExpandedLikelihood(GaussianLikelihood):
    def __init__(
        self,
        model: Model,
        family: ApproximatedFamily,
        rows: WorkingRows,
        f: Floats,
        noise: float,
        edf: float,
        floor: float,
    ) -> None:
        score, information = family.expand(rows, f, noise)
        self._misfit = float(np.dot(score, score / information))
        self._free = not model.noise_prior.is_fixed
        steps = score / information
        if self._free:  # The Gaussian problem estimates its own scale, which must come out as this noise.
            excess = max(self._misfit / max(len(f) - edf, 1.0) + (floor / noise) ** 2, 0.1)
            information, self._misfit = information / excess, self._misfit / excess
        super().__init__(model, f + steps, information * noise**2, floor)
        self._family, self.edf = family, edf
        self._rows, self.f, self.noise, self.information = rows, f, noise, information
        self._gaussian_count, self.count = self.count, rows.count if self._free else self.count
        self._constant: float | None = None

    @property
    def likely_ratio(self) -> float:
        return max(float(np.var(self.f)), 0.1) / self.noise**2

    def terms(self, length: float, ratios: Floats) -> Floats:
        terms, rows, noise = super().terms(length, ratios), self._rows, self.noise
        if self._constant is None:
            self._constant = self._family.log_likelihood(rows, self.f, noise) + rows.constant + self._misfit / 2
            self._constant += self._model.mean.size * math.log(math.sqrt(2 * math.pi) * noise)
        terms[..., OFFSET] = self._constant + self.count * math.log(noise)
        if self._free:
            # The noise has the rows' own information, and integrating it out leaves the Gaussian problem's evidence.
            change = terms[..., LOG_RESIDUAL] - math.log(self._gaussian_count * noise**2)
            terms[..., LOG_RESIDUAL] = math.log(self.count * noise**2) + change
            terms[..., OFFSET] += (self.count - self._gaussian_count) * (1 + change) / 2
        return terms

    def precisions(self, curve: Floats, noise: float) -> Floats:
        return self._family.expand(self._rows, curve, noise)[1]

    def residuals(self, curve: Floats, noise: float) -> Floats:
        return self._family.residuals(self._rows, curve, noise)

"""The noise's real shape, for prediction: how far the quantiles of the left-out errors lie from a normal's."""

from dataclasses import dataclass
from statistics import NormalDist

import numpy as np

from smoothbands.base import Floats
from smoothbands.model.families.base import ApproximatedFamily
from smoothbands.posterior.interface import Posterior

_PRIOR_ROWS = 100  # the normal shape counts for as many rows as this
_NOT_NORMAL = 13.8  # the 99.9% point of the Jarque-Bera statistic
_BLUR = 0.15  # in normal scores, over which the sample's quantiles are averaged


@dataclass(frozen=True)
class TailShifts:
    scores: Floats  # in order

    @classmethod
    def of(cls, posterior: Posterior) -> TailShifts | None:
        """None where the model's own shape stands: if the caller chose it, or if the plain model fits."""
        model = posterior.model
        if (
            isinstance(model.family, ApproximatedFamily)
            or posterior.floored
            or not (model.stated.automatic or model.part_names)
        ):
            return None
        scores = posterior.left_out_residuals()
        standard = (scores - scores.mean()) / max(float(scores.std()), 1e-100)
        departure = len(scores) / 6 * (np.mean(standard**3) ** 2 + (np.mean(standard**4) - 3) ** 2 / 4)
        return cls(np.sort(scores)) if model.part_names or departure > _NOT_NORMAL else None

    def __call__(self, levels: tuple[float, ...]) -> Floats:
        """In sds. Beyond the sample's reach, the last shift that it supports holds."""
        n, normal = len(self.scores), NormalDist()
        reach = -normal.inv_cdf(min(2 / n, 0.25))
        targets = np.array([normal.inv_cdf(level) for level in levels])
        near = np.clip(targets, -reach, reach)[:, None] + _BLUR * np.array([-1.2, 0, 1.2])
        ranks = np.vectorize(normal.cdf)(near) * (n + 1) - 1
        below = np.clip(np.floor(ranks), 0, n - 2).astype(np.int64)
        seen = self.scores[below] + np.clip(ranks - below, 0, 1) * (self.scores[below + 1] - self.scores[below])
        return (seen - near).mean(axis=1) * n / (n + _PRIOR_ROWS)

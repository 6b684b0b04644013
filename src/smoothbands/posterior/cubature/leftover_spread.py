"""Under skewed noise, the best weights for the curve understate the changes in spread. This finds the rest."""

import math
from dataclasses import dataclass, replace

import numpy as np

from smoothbands.base import Floats
from smoothbands.model.parts import ChangingSpread
from smoothbands.posterior.cubature.modes import Located

_NARROWED = 1.5  # the least narrowing of the prior that leaves anything to find
_STEPS = 8


@dataclass(frozen=True)
class LeftoverSpread:
    waves: ChangingSpread
    scores: Floats
    covariance: Floats  # of the scores and the level
    level: float = 0.0

    @classmethod
    def of(cls, located: Located) -> LeftoverSpread | None:
        """By a regression of the sizes of the left-out errors, which vary far less than their squares."""
        model, groups = located.model, located.composite.groups
        part = model.part(ChangingSpread)
        if part is None or part.narrowing < _NARROWED:
            return None
        waves = part.unnarrowed()
        sizes = np.abs(model.family.normal_scores(located.left_out.scores))
        sizes = sizes if model.outliers is None else sizes[model.outliers.kept]
        design = np.column_stack([waves.design(groups.x, 0), np.ones(len(groups.x))])
        totals = groups.total(sizes)
        prior = np.diag([1.0] * waves.size + [0.0]) * sizes.var() / sizes.mean() ** 2
        precision = prior + (design.T * groups.counts) @ design
        scores = np.zeros(waves.size + 1)
        for _ in range(_STEPS):
            excess = totals / sizes.mean() * np.exp(-design @ scores) - groups.counts
            scores += np.linalg.solve(precision, design.T @ excess - prior @ scores).clip(-1, 1)
        found = cls(waves, scores[:-1], np.linalg.inv(precision) * prior[0, 0])
        mean_square = groups.total(sizes**2) @ np.exp(-2 * found(groups.x)) / (sizes @ sizes)
        return replace(found, level=math.log(mean_square) / 2)

    def __call__(self, at: Floats) -> Floats:
        """What to add to log(spread)."""
        return self.waves.design(at, 0) @ self.scores + self.level

    def doubt(self, at: Floats) -> Floats:
        """The sd of that."""
        design = np.column_stack([self.waves.design(at, 0), np.ones(len(at))])
        return np.sqrt(np.sum(design @ self.covariance * design, axis=1))

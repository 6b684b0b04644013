"""Noise whose size changes slowly along x."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from smoothbands.base import Floats
from smoothbands.data.axis import number_text
from smoothbands.data.groups import Ruler
from smoothbands.model.parts.base import Clues, Found, Part, Terms

_WAVES = np.arange(1, 7)
_SIZE = 0.7
_LEAST_PROMISE = 0.5
_PER_SKEW, _MOST_SKEW = 2.0, 1.75  # a gamma distribution of shape 2 then leaves a fifth of that


@dataclass(frozen=True, eq=False)
class ChangingSpread(Part):
    """log(spread) is a sum of cosines, of which the k-th has the prior sd 0.7 / k, and averages 0 over the rows.

    Under skewed noise, a stretch that happens to lie low also looks quiet, and would drag the curve down with its
    extra weight. So that prior narrows with the skew.
    """

    ruler: Ruler
    cyclic: bool
    sizes: Floats
    centres: Floats | float = 0.0
    name = "changing_spread"
    threshold = 2.5
    of_curve = False
    shapes = True
    size = len(_WAVES)
    phrase = "a noise level that changes slowly along x"

    @classmethod
    def candidates(cls, clues: Clues, demanded: bool) -> Iterator[Self]:
        groups = clues.groups
        part = cls(
            groups.ruler,
            clues.model.series.axis.cyclic,
            _SIZE / _WAVES / (1 + _PER_SKEW * min(abs(clues.skew), _MOST_SKEW) ** 2),
        )
        waves = part.design(groups.x, 0)
        waves -= (centres := groups.counts @ waves / groups.counts.sum())
        # The log Bayes factor of a likelihood that is quadratic about an even spread.
        score = waves.T @ clues.squares * (groups.counts.sum() / max(clues.squares.sum(), 1e-300))
        precision = np.eye(cls.size) + 2 * (waves.T * groups.counts) @ waves
        promise = (score @ np.linalg.solve(precision, score) - np.linalg.slogdet(precision)[1]) / 2
        if demanded or (promise > _LEAST_PROMISE and clues.model.noise != "known"):
            yield replace(part, centres=centres)

    @property
    def narrowing(self) -> float:
        return float(_SIZE / self.sizes[0])

    def unnarrowed(self) -> Self:
        return replace(self, sizes=self.sizes * self.narrowing, centres=self.centres * self.narrowing)

    def design(self, x: Floats, derivative: int) -> Floats:
        angles = np.pi * self.ruler(x)[:, None]
        waves = np.cos(angles * (_WAVES + _WAVES % 2) - _WAVES % 2 * np.pi / 2 if self.cyclic else angles * _WAVES)
        return waves * self.sizes - self.centres

    def apply(self, terms: Terms, design: Floats, scores: Floats) -> None:
        terms.log_spread = design @ scores

    def sentence(self, found: Found) -> str:
        spread = np.exp(found.terms.log_spread).ravel()
        place = found.model.series.axis.position_text
        return (
            f"The scatter changes along x: near {place(found.x[spread.argmax()], 1e-2)} it is "
            f"{number_text(spread.max() / spread.min(), 2)} times that near {place(found.x[spread.argmin()], 1e-2)}."
        )

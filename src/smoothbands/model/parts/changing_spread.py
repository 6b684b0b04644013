"""Noise whose size changes slowly along x, or with a season."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from smoothbands.base import Floats
from smoothbands.data.axis import number_text
from smoothbands.data.groups import Ruler
from smoothbands.model.parts.base import Clues, Found, Part, Terms, heavy_tailed
from smoothbands.model.parts.season import places_of

_WAVES, _HARMONICS = np.arange(1, 7), np.array([1, 1, 2, 2])
_SIZE = 0.7
_LEAST_PROMISE = 0.5
_PER_SKEW, _MOST_SKEW = 2.0, 1.75  # a gamma distribution of shape 2 then leaves a fifth of that


@dataclass(frozen=True, eq=False)
class ChangingSpread(Part):
    """log(spread) is a sum of cosines, of which the k-th has the prior scale 0.7 / k, and averages 0 over the rows.

    Beside them may be two harmonics of a season, with the scales of the first two cosines.

    Under skewed noise, a stretch that happens to lie low also looks quiet, and would drag the curve down with its
    extra weight. So that prior narrows with the skew.
    """

    ruler: Ruler
    cyclic: bool
    sizes: Floats  # of the cosines
    centres: Floats | float = 0.0
    cycles: float = 0.0  # of any season that it follows
    tail_weight: float = 0.8  # of the prior, since noise in proportion to y can grow a thousandfold
    name = "changing_spread"
    threshold = 2.5
    of_curve = False
    shapes = True

    @property
    def size(self) -> int:  # type: ignore[override]
        return len(_WAVES) + len(_HARMONICS) * bool(self.cycles)

    @property
    def phrase(self) -> str:  # type: ignore[override]
        return f"a noise level that changes {'slowly ' * (not self.cycles)}{self._how}"

    @classmethod
    def candidates(cls, clues: Clues, demanded: bool) -> Iterator[Self]:
        part, promise = cls._along_x(clues)._weighed(clues)
        if demanded or (promise > _LEAST_PROMISE and clues.model.noise != "known"):
            yield part

    @classmethod
    def seasonal(cls, clues: Clues, cycles: float) -> Self | None:
        """In place of any that the model has, if the clues show the season in the scatter."""
        part, promise = (clues.model.part(cls) or cls._along_x(clues))._weighed(clues)
        part, with_season = replace(part, cycles=cycles)._weighed(clues)
        return part if with_season > promise + cls.threshold and clues.model.noise != "known" else None

    @classmethod
    def _along_x(cls, clues: Clues) -> Self:
        narrowing = 1 + _PER_SKEW * min(abs(clues.skew), _MOST_SKEW) ** 2
        return cls(clues.groups.ruler, clues.model.series.axis.cyclic, _SIZE / _WAVES / narrowing)

    @property
    def narrowing(self) -> float:
        return float(_SIZE / self.sizes[0])

    def unnarrowed(self) -> Self:
        return replace(self, sizes=self.sizes * self.narrowing, centres=self.centres * self.narrowing)

    def design(self, x: Floats, derivative: int) -> Floats:
        angles = np.pi * self.ruler(x)[:, None]
        waves = np.cos(angles * (_WAVES + _WAVES % 2) - _WAVES % 2 * np.pi / 2 if self.cyclic else angles * _WAVES)
        waves *= self.sizes
        if self.cycles:
            turns = np.outer(places_of(x, self.ruler.mirrored), self.cycles * _HARMONICS) - [0, 0.25, 0, 0.25]
            waves = np.hstack([waves, np.cos(2 * np.pi * turns) * self.sizes[_HARMONICS - 1]])
        return waves - self.centres

    def apply(self, terms: Terms, design: Floats, scores: Floats) -> None:
        terms.log_spread = design @ heavy_tailed(scores, self.tail_weight / self.narrowing**2)

    def sentence(self, found: Found) -> str:
        spread = np.exp(found.terms.log_spread).ravel()
        place = found.model.series.axis.position_text
        widest, narrowest = (place(found.x[k], 0.1 / max(self.cycles, 10)) for k in (spread.argmax(), spread.argmin()))
        ratio = number_text(spread.max() / spread.min(), 2)
        return f"The scatter changes {self._how}: near {widest} it is {ratio} times that near {narrowest}."

    @property
    def _how(self) -> str:
        return "along x and with the season" if self.cycles else "along x"

    def _weighed(self, clues: Clues) -> tuple[Self, float]:
        """This part centred on the rows, and its log Bayes factor if the likelihood were quadratic.

        Under skewed noise the squares vary far more by chance, and count for so much less.
        """
        counts = clues.groups.counts
        columns = replace(self, centres=0.0).design(clues.groups.x, 0)
        columns -= (centres := counts @ columns / counts.sum())
        excess = clues.squares * (counts.sum() / max(clues.squares.sum(), 1e-300)) - counts
        score, precision = columns.T @ excess, np.eye(self.size) + 2 * (columns.T * counts) @ columns
        steps = np.diff(excess / np.sqrt(counts))
        chance = np.clip(steps @ steps / (4 * len(steps)), 1, self.narrowing**2)
        promise = (score @ np.linalg.solve(precision, score) / chance - np.linalg.slogdet(precision)[1]) / 2
        return replace(self, centres=centres), float(promise)

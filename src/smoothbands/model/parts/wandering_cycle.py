"""A cycle whose phase and size wander, as the sunspots' do: a band of waves around one frequency.

The process already draws such a cycle wherever there are data. This carries it across gaps, for prediction.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Self

import numpy as np

from smoothbands.base import Floats
from smoothbands.model.parts.base import Clues, Part, Terms
from smoothbands.model.parts.periodogram import Periodogram

_BAND = 0.35  # of the frequency, on each side
_SPACING = 0.8  # in cycles over the record, so that the band does not repeat within it
_MOST_CYCLES = 60


@dataclass(frozen=True)
class WanderingCycle(Part):
    """The waves' variances follow a Lorentzian line. The scores are of its height, its width and its centre."""

    cycles: float
    name = "wandering_cycle"
    threshold = 2.0
    of_curve = True
    rivals_process = True
    size = 3

    @property
    def columns(self) -> int:  # type: ignore[override]
        return 2 * len(self._offsets())

    @classmethod
    def candidates(cls, clues: Clues, demanded: bool) -> Iterator[Self]:
        periodogram = Periodogram(clues, clues.groups.y)
        yield from (cls(cycles) for cycles in periodogram.strongest() if cycles < min(_MOST_CYCLES, clues.edf / 2))

    def design(self, x: Floats, derivative: int) -> Floats:
        angles = 2 * np.pi * np.outer(x - 0.5, self.cycles + self._offsets())
        return np.hstack([np.cos(angles), np.sin(angles)])[..., None]

    def apply(self, terms: Terms, design: Floats, scores: Floats) -> None:
        height, width, centre = np.clip(scores, -10, 10)
        line = 1 / (1 + ((self._offsets()[:, None] / self.cycles - 0.05 * centre) / (0.07 * np.exp(0.7 * width))) ** 2)
        sizes = 0.5 * np.exp(height) * np.sqrt(line / line.sum(axis=0))
        terms.columns[self.name] = lambda: design * np.tile(sizes, (2, 1))

    def _offsets(self) -> Floats:
        reach = int(_BAND * self.cycles / _SPACING) + 1
        return _SPACING * np.arange(-reach, reach + 1.0)

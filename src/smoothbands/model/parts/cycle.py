"""The process on an x that wraps round: a Fourier series whose terms have the kernel's spectrum."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from smoothbands.base import Floats
from smoothbands.model.parts.base import Clues, Found, Part, Terms
from smoothbands.model.parts.waves import differentiated, harmonics

_FEWEST_WAVES, _MOST_WAVES = 12, 80


@dataclass(frozen=True)
class Cycle(Part):
    waves: int
    name = "cyclic"
    threshold = -math.inf
    of_curve = True

    @property
    def columns(self) -> int:  # type: ignore[override]
        return 1 + 2 * self.waves

    @classmethod
    def candidates(cls, clues: Clues, demanded: bool) -> Iterator[Self]:
        """A wave takes two degrees of freedom, so this leaves room for a curve twice as rough as the one so far."""
        if demanded:
            yield cls(int(min(_FEWEST_WAVES + clues.edf, _MOST_WAVES)))

    def apply(self, terms: Terms, design: Any, scores: Floats) -> None:
        def columns() -> Floats:
            nodes, orders = terms.nodes, np.arange(self.waves + 1)[:, None]
            rates = 2 * np.pi * orders / terms.extent
            variances = np.where(orders, 2, 1) * terms.kernel.spectrum(rates, nodes["length_scale"]) / terms.extent
            sizes = nodes["signal_sd"] * np.sqrt(variances)
            level = np.zeros((len(terms.positions[0]), sizes.shape[1]))
            waves = harmonics(level + terms.positions[0] / terms.extent, level, sizes[1:], terms.blurs)
            waves = terms.chained(lambda derivative: differentiated(waves, 1j * rates[1:], derivative))
            return np.concatenate([(level + sizes[0] * (not terms.derivative))[:, None], waves], axis=1)

        terms.columns[self.name] = columns

    def sentence(self, found: Found) -> str:
        place = found.model.series.axis.position_text
        return f"x wraps round, so the curve at {place(1, 1e-2)} joins up with that at {place(0, 1e-2)}."

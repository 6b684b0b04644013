"""The process on an x that wraps round: a Fourier series whose terms have the kernel's spectrum."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from smoothbands.base import Floats
from smoothbands.model.parts.base import Clues, Found, Part, Terms

_FEWEST_WAVES, _MOST_WAVES = 12, 80


@dataclass(frozen=True)
class Cycle(Part):
    waves: int
    name, threshold, of_curve = "cyclic", -math.inf, True

    @classmethod
    def candidates(cls, clues: Clues, demanded: bool) -> Iterator[Self]:
        """A wave takes two degrees of freedom, so this leaves room for a curve twice as rough as the one so far."""
        if demanded:
            yield cls(int(min(_FEWEST_WAVES + clues.edf, _MOST_WAVES)))

    def apply(self, terms: Terms, design: Any, scores: Floats) -> None:
        nodes, extent, kernel = terms.nodes, terms.extent, terms.kernel
        orders, length = np.arange(self.waves + 1)[:, None, None], nodes["length_scale"]
        rates = 2 * np.pi * orders / extent
        sizes = nodes["signal_sd"] * np.sqrt(np.where(orders, 2, 1) * kernel.spectrum(rates, length) / extent)
        turn = np.exp(1j * rates[1] * terms.positions[0])
        waves = sizes * np.cumprod([np.ones_like(turn), *[turn] * self.waves], axis=0)
        waves = terms.chained(lambda derivative: waves * (1j * rates) ** derivative if derivative else waves)
        terms.columns[self.name] = np.concatenate([waves.real, waves.imag[1:]])

    def sentence(self, found: Found) -> str:
        place = found.model.series.axis.position_text
        return f"x wraps round, so the curve at {place(1, 1e-2)} joins up with that at {place(0, 1e-2)}."

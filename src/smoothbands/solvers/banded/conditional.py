"""Means, variances and draws of a sum of Gaussian bumps, given the data."""

from collections.abc import Callable
from functools import cached_property

import numpy as np

from smoothbands.base import Floats
from smoothbands.compiled.lanes import packed
from smoothbands.solvers.banded import bumps
from smoothbands.solvers.banded.factor import Factor


class BumpConditional:
    """The coefficients have mean ratio * A^-1 Phi' W y and covariance ratio * A^-1, with A = I + ratio * Phi' W Phi."""

    def __init__(
        self, factor: Factor, lattice: bumps.Lattice, positions: Floats, ratios: Floats, gram: Callable[[], Floats]
    ) -> None:
        self.gram = gram
        self._factor, self._lattice, self._positions, self._ratios = factor, lattice, positions, ratios

    @cached_property
    def _coefficients(self) -> Floats:
        return self._factor.solution() * self._ratios

    def mean(self, derivative: int, part: slice = slice(None)) -> Floats:
        return self._curves(self._coefficients, derivative, self._positions[part])

    def penalty(self) -> Floats:
        """w'w / ratio, for the coefficients w of each pair of columns."""
        return np.einsum("jal,jbl->abl", self._coefficients, self._coefficients) / self._ratios

    def deviations(self, derivative: int, repeats: int, rng: np.random.Generator) -> Floats:
        return self._curves(self._factor.draw(repeats, rng) * np.sqrt(self._ratios), derivative, self._positions)

    def variance(self, derivative: int) -> Floats:
        step, s, _, bandwidth, height = self._lattice
        # Two bumps at distances t - d and t + d contribute a polynomial in t (here in half steps) for each power of d.
        polynomials = (
            {0: [1.0]},
            {0: [0, 0, s**2], 2: [-4 * s**2]},
            {0: [4 * s**2, 0, -4 * s**3, 0, s**4], 2: [-16 * s**3, 0, -8 * s**4], 4: [16 * s**4]},
        )[derivative]
        inverse, size = self._factor.inverse_band(), self._factor.size
        total = sum(
            bumps.superpose(
                2 * self._positions, bumps.fold(inverse, size, s, bandwidth, power), 2 * size, s / 2, bandwidth,
                np.array(polynomial, dtype=float),
            )
            for power, polynomial in polynomials.items()
        )  # fmt: skip
        scale = self._ratios * (height / step**derivative) ** 2
        return np.maximum(np.reshape(total, (len(self._positions), -1)) * scale, 0.0)

    def _curves(self, coefficients: Floats, derivative: int, positions: Floats) -> Floats:
        step, s, reach, _, height = self._lattice
        hermite = np.array(([1.0], [0, -2 * s], [-2 * s, 0, 4 * s**2])[derivative])
        polynomial = hermite * (height / step**derivative)
        curves = bumps.superpose(positions, packed(coefficients), self._factor.size, s, reach, polynomial)
        return curves.reshape(len(positions), *coefficients.shape[1:])

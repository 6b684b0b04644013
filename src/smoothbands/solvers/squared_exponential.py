"""The banded solver for the squared-exponential kernel.

Where each point has many neighbours it solves for the coefficients of Gaussian bumps, at a cost set by
span / length. Where points have few neighbours, the correlation matrix is itself narrowly banded, and is factored.
"""

import math
from functools import cached_property

import numpy as np

from smoothbands.base import Floats, Integers
from smoothbands.solvers import bumps
from smoothbands.solvers.banded import Factor, System
from smoothbands.solvers.compiled import compiled
from smoothbands.solvers.compression import Masses, Pyramid
from smoothbands.solvers.interface import Evidence, Points
from smoothbands.solvers.lanes import allocate, load, packed, store

# An error of exp(-depth) in the kernel moves the log-likelihood by about ratio * total weight * exp(-depth).
# These margins put that near 1e-4 at the largest of the ratios, and curves within about 1e-7 of their size.
_EVIDENCE_MARGIN = 9.0
_CURVE_MARGIN = 16.0
_DEPTHS = (12.0, 36.0)  # 36 is the precision of a double

# Twelve nodes in a bin one length wide are accurate to about exp(-22), and each halving gains a factor of 2^12.
_BIN_DEPTH = 22.0
_HALVING_DEPTH = 12 * math.log(2)

# y'Wy - ... loses about 1e-15 of y'Wy, which moves the log-likelihood by n * 1e-15 * y'Wy / Q.
_CANCELLATION_LIMIT = 1e11
_CHUNK = 8192

_NOWHERE = np.empty(0)


class SquaredExponentialSolver:
    def __init__(self, points: Points) -> None:
        self._points = points
        self._total_weight = float(points.weights.sum(axis=0).max())

    def evidence(self, length: float, ratios: Floats) -> Evidence:
        depth = self._depth(ratios, _EVIDENCE_MARGIN)
        if (system := self._correlation_system(length, depth)) is not None:
            factor = Factor(system, ratios, keep=False)
            return Evidence(factor.log_determinant, factor.products)
        factor = Factor(self._bump_system(length, depth, _NOWHERE)[0], ratios, keep=False)
        gram = self._plain_gram - ratios * factor.products
        if min(gram[0, 0, 0], gram[0, 0, -1]) * _CANCELLATION_LIMIT < self._plain_gram[0, 0, 0] * self._total_weight:
            gram = self.condition(length, ratios, self._points.x).gram_from_residuals(self._points)
        return Evidence(factor.log_determinant, gram)

    def condition(self, length: float, ratios: Floats, at: Floats) -> "BumpConditional":
        system, lattice, positions = self._bump_system(length, self._depth(ratios, _CURVE_MARGIN), at)
        return BumpConditional(Factor(system, ratios, keep=True), lattice, positions, ratios)

    def footprint(self, length: float, at: Floats) -> float:
        lattice = bumps.Lattice.of(length, _DEPTHS[1])
        size = bumps.place(self._masses(length, 0.0).x, at, lattice.step, lattice.reach, lattice.bandwidth)[2]
        return 2.0 * size * lattice.bandwidth + len(at)

    def _depth(self, ratios: Floats, margin: float) -> float:
        return min(max(math.log(ratios.max() * self._total_weight) + margin, _DEPTHS[0]), _DEPTHS[1])

    @cached_property
    def _pyramid(self) -> Pyramid:
        x, weights, columns = self._points
        rows = np.empty((1 + len(columns), len(x)))
        rows[0] = weights
        np.multiply(columns, weights, out=rows[1:])
        return Pyramid(Masses(x, rows))

    @cached_property
    def _plain_gram(self) -> Floats:
        _, weights, columns = self._points
        return np.einsum("ai,i,bi->ab", columns, weights, columns)[..., None]

    @cached_property
    def _whitened(self) -> tuple[Floats, Floats]:
        roots = np.sqrt(self._points.weights)
        return roots, (self._points.columns * roots).reshape(-1, *roots.shape[1:])

    def _masses(self, length: float, depth: float) -> Masses:
        halvings = max(0.0, (depth - _BIN_DEPTH) / _HALVING_DEPTH)
        return self._pyramid.level(max(0, math.ceil(halvings - math.log2(length))))

    def _bump_system(self, length: float, depth: float, at: Floats) -> tuple[System, bumps.Lattice, Floats]:
        step, sharpness, reach, bandwidth = lattice = bumps.Lattice.of(length, depth)
        x, rows = self._masses(length, depth)
        positions, at_positions, size = bumps.place(x, at, step, reach, bandwidth)
        system = System(*bumps.project(positions, rows[0], rows[1:].ravel(), size, sharpness, reach, bandwidth))
        return system, lattice, at_positions

    def _correlation_system(self, length: float, depth: float) -> System | None:
        """W^(1/2) K W^(1/2), if it is cheaper to factor than the bumps."""
        x = self._points.x
        radius = length * math.sqrt(2 * depth)
        bandwidth = 2 * depth / math.pi
        if len(x) * min(radius, 1) > 2 * bandwidth:
            return None
        first, origin, cheaper = _neighbours(x, radius, bandwidth)
        if not cheaper:
            return None
        roots, sides = self._whitened
        return System(first, origin, _correlations(x, roots, first, origin, length), sides)


class BumpConditional:
    """The coefficients have mean ratio * A^-1 Phi' W y and covariance ratio * A^-1, with A = I + ratio * Phi' W Phi."""

    def __init__(self, factor: Factor, lattice: bumps.Lattice, positions: Floats, ratios: Floats) -> None:
        self._factor, self._lattice, self._positions, self._ratios = factor, lattice, positions, ratios

    def mean(self, derivative: int) -> Floats:
        return self._curves(self._factor.solution() * self._ratios, derivative, self._positions)

    def deviations(self, derivative: int, repeats: int, rng: np.random.Generator) -> Floats:
        return self._curves(self._factor.draw(repeats, rng) * np.sqrt(self._ratios), derivative, self._positions)

    def variance(self, derivative: int) -> Floats:
        step, s, _, bandwidth = self._lattice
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
        scale = self._ratios * (self._lattice.height / step**derivative) ** 2
        return np.maximum(np.reshape(total, (len(self._positions), -1)) * scale, 0.0)

    def gram_from_residuals(self, points: Points) -> Floats:
        """|y - Phi w|^2 + |w|^2 / ratio, which does not cancel at low noise. The positions must be those of `points`."""
        coefficients = self._factor.solution() * self._ratios
        gram = np.einsum("jal,jbl->abl", coefficients, coefficients) / self._ratios
        for start in range(0, len(points.x), _CHUNK):
            part = slice(start, start + _CHUNK)
            residuals = points.columns[:, part].T[..., None] - self._curves(coefficients, 0, self._positions[part])
            gram += np.einsum("ial,ibl->abl", residuals * points.weights[part, None, None], residuals)
        return gram

    def _curves(self, coefficients: Floats, derivative: int, positions: Floats) -> Floats:
        step, s, reach, _ = self._lattice
        hermite = np.array(([1.0], [0, -2 * s], [-2 * s, 0, 4 * s**2])[derivative])
        polynomial = hermite * (self._lattice.height / step**derivative)
        curves = bumps.superpose(positions, packed(coefficients), self._factor.size, s, reach, polynomial)
        return curves.reshape(len(positions), *coefficients.shape[1:])


@compiled
def _neighbours(x: Floats, radius: float, bump_bandwidth: float) -> tuple[Integers, Integers, bool]:
    """The band of points within `radius` of each other, and whether it costs less than the bumps' band."""
    first, origin = np.empty(len(x), np.int64), np.empty(len(x), np.int64)
    start = stored = 0
    cost, centres = 0.0, 1.5 * bump_bandwidth
    for i in range(len(x)):
        while x[i] - x[start] > radius:
            start += 1
        first[i], origin[i] = start, stored - start
        stored += i - start + 1
        # In multiply-adds of 16 lanes: an exponential costs about 8, and spreading a point onto bumps about 40.
        cost += (i - start) * ((i - start) / 2 + 8) - 40
        if i:
            centres += min((x[i] - x[i - 1]) / radius, 1.0) * bump_bandwidth
    return first, origin, cost < centres * bump_bandwidth * (bump_bandwidth / 2 + 3)


@compiled
def _correlations(x: Floats, roots: Floats, first: Integers, origin: Integers, length: float) -> Floats:
    matrix = allocate(origin[-1] + len(x), roots)
    scale = -0.5 / length**2
    for i in range(len(x)):
        root = load(roots, i)
        for j in range(first[i], i):
            store(matrix, origin[i] + j, root * load(roots, j) * math.exp(scale * (x[i] - x[j]) ** 2))
        store(matrix, origin[i] + i, root * root)
    return matrix

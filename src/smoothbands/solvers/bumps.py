"""The squared-exponential process as a sum of Gaussian bumps with independent coefficients.

With centres c_j spaced h apart and phi_j(x) = (sqrt(2 / pi) h / l)^(1/2) exp(-(x - c_j)^2 / l^2),
sum_j phi_j(x) phi_j(x') is exp(-(x - x')^2 / (2 l^2)) to a relative error of 2 exp(-(pi l / h)^2 / 2).

One number, `depth`, sets every truncation: each neglects terms below exp(-depth). Positions are in units of h, so a
bump is exp(-sharpness t^2) with sharpness = (h / l)^2.
"""

import math
from typing import NamedTuple

import numpy as np

from smoothbands.base import Floats, Integers
from smoothbands.solvers.compiled import compiled, inlined
from smoothbands.solvers.lanes import allocate, load, store


class Lattice(NamedTuple):
    step: float
    sharpness: float
    reach: int  # steps over which a bump falls to exp(-depth)
    bandwidth: int  # steps over which the overlap of two bumps does

    @classmethod
    def of(cls, length: float, depth: float) -> "Lattice":
        sharpness = math.pi**2 / (2 * depth)
        reach = math.sqrt(depth / sharpness)
        return cls(length * math.sqrt(sharpness), sharpness, math.ceil(reach), math.ceil(math.sqrt(2) * reach))

    @property
    def height(self) -> float:
        """The peak of phi_j."""
        return (2 / math.pi * self.sharpness) ** 0.25


@compiled
def place(x: Floats, at: Floats, step: float, reach: int, bandwidth: int) -> tuple[Floats, Floats, int]:
    """Positions on the lattice of two sorted sets of points, and the number of centres that they need.

    A gap that is too long to carry any correlation is shortened, so empty stretches cost nothing.
    """
    x_positions, at_positions = np.empty(len(x)), np.empty(len(at))
    i = j = 0
    anchor = previous = -np.inf
    base = position = float(reach - bandwidth)
    while i < len(x) or j < len(at):
        from_x = j == len(at) or (i < len(x) and x[i] <= at[j])
        point = x[i] if from_x else at[j]
        if point - previous > bandwidth * step:
            anchor, base = point, position + bandwidth
        previous, position = point, base + (point - anchor) / step
        if from_x:
            x_positions[i] = position
            i += 1
        else:
            at_positions[j] = position
            j += 1
    return x_positions, at_positions, int(position + 0.5) + reach + 1


@inlined
def _fill_gaussian(table: Floats, sharpness: float) -> None:
    for k in range(len(table)):
        table[k] = math.exp(-sharpness * k * k)


@compiled
def project(
    positions: Floats, weights: Floats, scores: Floats, size: int, sharpness: float, reach: int, bandwidth: int
) -> tuple[Integers, Integers, Floats, Floats]:
    """The banded system Phi' W Phi and Phi' scores, where `scores` holds each weighted column in turn.

    A product of two bumps is a narrower bump at their midpoint, so one transform of the weights on the
    half-step lattice gives the whole matrix. Each point's bumps follow from two exponentials by recurrence.
    """
    count = len(scores) // len(positions)
    pad = bandwidth
    transform = allocate(2 * size + 2 * pad, weights)
    sides = allocate(count * size, weights)
    for c in range(len(transform)):
        store(transform, c, 0.0)
    for c in range(len(sides)):
        store(sides, c, 0.0)
    overlap = np.empty(bandwidth + 1)
    _fill_gaussian(overlap, sharpness / 2)
    height = (2 / math.pi * sharpness) ** 0.25

    for i in range(len(positions)):
        home = int(positions[i] + 0.5)
        offset = positions[i] - home
        peak = height * math.exp(-sharpness * offset * offset)
        rise = math.exp(2 * sharpness * offset)
        fall = 1 / rise
        weight = load(weights, i) * (peak * peak)
        middle = 2 * home + pad
        store(transform, middle, load(transform, middle) + weight)
        up = down = 1.0
        for k in range(1, bandwidth + 1):
            up *= rise
            down *= fall
            store(transform, middle + k, load(transform, middle + k) + weight * (up * load(overlap, k)))
            store(transform, middle - k, load(transform, middle - k) + weight * (down * load(overlap, k)))
        for a in range(count):
            score = load(scores, a * len(positions) + i) * peak
            middle = a * size + home
            store(sides, middle, load(sides, middle) + score)
            up = down = 1.0
            for k in range(1, reach + 1):
                up *= rise
                down *= fall
                bump = load(overlap, k) * load(overlap, k)
                store(sides, middle + k, load(sides, middle + k) + score * (up * bump))
                store(sides, middle - k, load(sides, middle - k) + score * (down * bump))

    first, origin = np.empty(size, np.int64), np.empty(size, np.int64)
    matrix = allocate(size * (bandwidth + 1), weights)
    for i in range(size):
        first[i], origin[i] = max(0, i - bandwidth), (i + 1) * bandwidth
        for j in range(first[i], i + 1):
            store(matrix, origin[i] + j, load(transform, i + j + pad) * load(overlap, i - j))
    return first, origin, matrix, sides


@compiled
def superpose(
    positions: Floats, coefficients: Floats, size: int, sharpness: float, reach: int, polynomial: Floats
) -> Floats:
    """sum_j coefficients[j, a] p(t) exp(-sharpness t^2), with t = position - j, for each position and column a."""
    count = len(coefficients) // size
    result = allocate(len(positions) * count, coefficients)
    table, bumps = np.empty(reach + 1), np.empty(2 * reach + 1)
    _fill_gaussian(table, sharpness)
    for i in range(len(positions)):
        home = int(positions[i] + 0.5)
        offset = positions[i] - home
        up = down = math.exp(-sharpness * offset * offset) * polynomial[-1]
        rise = math.exp(2 * sharpness * offset)
        fall = 1 / rise
        for k in range(reach + 1):
            store(bumps, reach + k, up * load(table, k))
            store(bumps, reach - k, down * load(table, k))
            up *= rise
            down *= fall
        if len(polynomial) > 1:
            for k in range(2 * reach + 1):
                factor = 1.0
                for power in range(len(polynomial) - 2, -1, -1):
                    factor = factor * (offset + reach - k) + polynomial[power] / polynomial[-1]
                bumps[k] *= factor
        for a in range(count):
            start = (home - reach) * count + a
            total = load(coefficients, start) * bumps[0]
            for k in range(1, 2 * reach + 1):
                total += load(coefficients, start + k * count) * load(bumps, k)
            store(result, i * count + a, total)
    return result


@compiled
def fold(inverse: Floats, size: int, sharpness: float, bandwidth: int, power: int) -> Floats:
    """Sum Z[i, j] overlap(i - j) ((i - j) / 2)^power over the pairs of centres that share a midpoint.

    The result is indexed by i + j, and turns the quadratic form phi' Z phi into one more superposition.
    """
    folded = allocate(2 * size, inverse)
    for c in range(2 * size):
        store(folded, c, 0.0)
    factors = np.empty(bandwidth + 1)
    _fill_gaussian(factors, sharpness / 2)
    for k in range(bandwidth + 1):
        factors[k] *= (2 if k else 1) * (k / 2) ** power
    for i in range(size):
        for j in range(max(0, i - bandwidth), i + 1):
            term = load(inverse, (i + 1) * bandwidth + j) * load(factors, i - j)
            store(folded, i + j, load(folded, i + j) + term)
    return folded

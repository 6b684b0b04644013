"""The squared-exponential process as a sum of Gaussian bumps with independent coefficients.

With centres c_j spaced h apart and phi_j(x) = (sqrt(2 / pi) h / l)^(1/2) exp(-(x - c_j)^2 / l^2),
sum_j phi_j(x) phi_j(x') is exp(-(x - x')^2 / (2 l^2)) to a relative error of 2 exp(-(pi l / h)^2 / 2).

One number, `depth`, sets every truncation: each neglects terms below exp(-depth). Positions are in units of h, so a
bump is exp(-sharpness t^2) with sharpness = (h / l)^2.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from smoothbands.base import Floats, Integers
from smoothbands.compiled.jit import compiled, inlined, internal
from smoothbands.compiled.lanes import WIDTH, larger, powers, smaller, whole
from smoothbands.compiled.memory import allocate, load, load_run, store, store_run, zeros

_HALF = WIDTH // 2


class Lattice(NamedTuple):
    step: float
    sharpness: float
    reach: int  # steps over which a bump falls to exp(-depth)
    bandwidth: int  # steps over which the overlap of two bumps does
    height: float  # the peak of phi_j

    @classmethod
    def of(cls, length: float, depth: float) -> Lattice:
        sharpness = math.pi**2 / (2 * depth)
        reach = math.sqrt(depth / sharpness)
        step, height = length * math.sqrt(sharpness), (2 / math.pi * sharpness) ** 0.25
        return cls(step, sharpness, math.ceil(reach), math.ceil(math.sqrt(2) * reach), height)


@compiled
def place(x: Floats, at: Floats, step: float, reach: int, bandwidth: int) -> tuple[Floats, Floats, int]:
    """Positions on the lattice of two sorted sets of points, and the number of centres that they need.

    A gap that is too long to carry any correlation is shortened, so empty stretches cost nothing.
    """
    x_positions, at_positions = allocate(len(x), x), allocate(len(at), x)
    i = j = 0
    anchor = previous = -np.inf
    base = position = float(reach - bandwidth)
    while i < len(x) or j < len(at):
        from_x = j == len(at) or (i < len(x) and x[i] <= at[j])
        point = x[i] if from_x else at[j]
        if point - previous > bandwidth * step:
            anchor, base = point, position + bandwidth
        previous, position = point, base + (point - anchor) * (1 / step)
        if from_x:
            x_positions[i] = position
            i += 1
        else:
            at_positions[j] = position
            j += 1
    return x_positions, at_positions, whole(position + 0.5) + reach + 1


@internal
def _gaussian(sharpness: float, reach: int, room: int) -> Floats:
    """exp(-sharpness k^2) out to `reach`, and then zeros, for whole runs of k around 0 that reach at least `room`."""
    middle = (room // _HALF + 1) * _HALF
    table = allocate(2 * middle)
    for k in range(-middle, middle):
        store(table, middle + k, math.exp(-sharpness * k * k) if -reach <= k <= reach else 0.0)
    return table


@inlined
def _small_exp(z: Any) -> Any:
    """Exact in doubles below 0.15, which is the most at the greatest depth, and to 1e-10 at the least."""
    total = z * 0.0
    for k in range(10):
        total = (total + 1.0) * (z * (1 / (10 - k)))
    return total + 1.0


@internal
def _shifts(shifts: Floats, positions: Floats, first: int, sharpness: float, width: int) -> None:
    """A point's bumps are those of its nearest centre times peak * rise^k. Find these for 16 points at once.

    `shifts` takes the peaks, the rises, and the factors at the lowest k of a table.
    """
    for k in range(WIDTH):
        position = load(positions, smaller(first + k, len(positions) - 1))
        store(shifts, k, position - whole(position + 0.5))
    offset = load_run(shifts, 0)
    lowest = peak = _small_exp(offset * offset * -sharpness)
    rise = _small_exp(offset * (2 * sharpness))
    fall = 1.0 / rise
    for _ in range(3):
        fall *= fall
    for _ in range(width // WIDTH):
        lowest *= fall
    store_run(shifts, 0, peak)
    store_run(shifts, WIDTH, rise)
    store_run(shifts, 2 * WIDTH, lowest)


@inlined
def _spread(target: Floats, start: int, weight: float, table: Floats, shifts: Floats, point: int, add: bool) -> None:
    """Write one point's bumps, times `weight`, or `add` them to what is there."""
    rise = load(shifts, WIDTH + point % WIDTH)
    run = powers(rise) * (load(shifts, 2 * WIDTH + point % WIDTH) * weight)
    for _ in range(4):
        rise *= rise
    for k in range(0, len(table), WIDTH):
        bumps = run * load_run(table, k)
        store_run(target, start + k, bumps + load_run(target, start + k) if add else bumps)
        run *= rise


@inlined
def _add_to_lanes(target: Floats, middle: int, weight: Any, values: Floats, reach: int) -> None:
    for k in range(-reach, reach + 1):
        store(target, middle + k, load(target, middle + k) + weight * load(values, len(values) // 2 + k))


@compiled
def project(
    x: Floats, rows: Floats, at: Floats, step: float, sharpness: float, reach: int, bandwidth: int, height: float
) -> tuple[Integers, Integers, Floats, Floats, Floats, Floats]:
    """The banded system Phi' W Phi and Phi' W columns, and the positions of `at` on the same lattice.

    `rows` holds the weights, and then each weighted column in turn.

    A product of two bumps is a narrower bump at their midpoint, so one transform of the weights on the
    half-step lattice gives the whole matrix.
    """
    positions, at_positions, size = place(x, at, step, reach, bandwidth)
    count, pad = len(rows) // len(x) - 1, bandwidth + _HALF
    sums = zeros((2 + count) * size + 2 * pad, rows)  # the transform, and then each side
    overlap = _gaussian(sharpness / 2, bandwidth, bandwidth)
    bump = _gaussian(sharpness, reach, bandwidth)
    values, shifts, half = allocate(len(bump)), allocate(3 * WIDTH), len(bump) // 2

    for i in range(len(positions)):
        if i % WIDTH == 0:
            _shifts(shifts, positions, i, sharpness, len(values))
        home = whole(load(positions, i) + 0.5)
        scale = load(shifts, i % WIDTH) * height * height
        if rows.ndim == 1:
            _spread(sums, pad + 2 * home - half, load(rows, i) * scale, overlap, shifts, i, True)
            for a in range(count):
                score = load(rows, (1 + a) * len(x) + i) * height
                _spread(sums, pad + (2 + a) * size + home - half, score, bump, shifts, i, True)
        else:
            _spread(values, 0, scale, overlap, shifts, i, False)
            _add_to_lanes(sums, pad + 2 * home, load(rows, i), values, bandwidth)
            _spread(values, 0, height, bump, shifts, i, False)
            for a in range(count):
                _add_to_lanes(sums, pad + (2 + a) * size + home, load(rows, (1 + a) * len(x) + i), values, reach)

    first, origin = allocate(size, np.int64), allocate(size, np.int64)
    for i in range(size):
        first[i], origin[i] = larger(0, i - bandwidth), (i + 1) * bandwidth
    return first, origin, sums[pad:], sums[pad + 2 * size : -pad], overlap[half:], at_positions


@compiled
def superpose(
    positions: Floats, coefficients: Floats, size: int, sharpness: float, reach: int, polynomial: Floats
) -> Floats:
    """sum_j coefficients[j, a] p(t) exp(-sharpness t^2), with t = position - j, for each position and column a."""
    count = len(coefficients) // size
    result = allocate(len(positions) * count, coefficients)
    table = _gaussian(sharpness, reach, reach)
    values, shifts, half = allocate(len(table)), allocate(3 * WIDTH), len(table) // 2
    for i in range(len(positions)):
        if i % WIDTH == 0:
            _shifts(shifts, positions, i, sharpness, len(values))
        home = whole(load(positions, i) + 0.5)
        offset = load(positions, i) - home
        _spread(values, 0, load(polynomial, len(polynomial) - 1), table, shifts, i, False)
        if len(polynomial) > 1:
            for k in range(len(values)):
                factor = 1.0
                for power in range(len(polynomial) - 2, -1, -1):
                    factor = factor * (offset + half - k) + polynomial[power] / polynomial[-1]
                values[k] *= factor
        for a in range(count):
            middle = home * count + a
            left = load(coefficients, middle) * load(values, half)
            right = left * 0.0
            for k in range(1, reach + 1):
                left += load(coefficients, middle - k * count) * load(values, half - k)
                right += load(coefficients, middle + k * count) * load(values, half + k)
            store(result, i * count + a, left + right)
    return result


@compiled
def fold(inverse: Floats, size: int, sharpness: float, bandwidth: int, power: int) -> Floats:
    """Sum Z[i, j] overlap(i - j) ((i - j) / 2)^power over the pairs of centres that share a midpoint.

    The result is indexed by i + j, and turns the quadratic form phi' Z phi into one more superposition.
    """
    folded = zeros(2 * size, inverse)
    factors = _gaussian(sharpness / 2, bandwidth, bandwidth)
    factors = factors[len(factors) // 2 :]
    for k in range(bandwidth + 1):
        factors[k] *= (2 if k else 1) * (k / 2) ** power
    for i in range(size):
        for j in range(larger(0, i - bandwidth), i + 1):
            term = load(inverse, (i + 1) * bandwidth + j) * load(factors, i - j)
            store(folded, i + j, load(folded, i + j) + term)
    return folded

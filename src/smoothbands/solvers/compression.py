"""Replace many points by few, without changing any weighted sum of a smooth function.

In each bin, the points give way to 12 Chebyshev nodes whose signed weights have the same moments up to degree 11.
"""

from typing import NamedTuple

import numpy as np

from smoothbands.base import Floats
from smoothbands.solvers.compiled import compiled_sums
from smoothbands.solvers.lanes import load, store

NODES = 12
_ANGLES = np.pi * (np.arange(NODES, 0, -1) - 0.5) / NODES
_POSITIONS = np.cos(_ANGLES)
_MOMENTS_TO_WEIGHTS = np.cos(np.outer(_ANGLES, np.arange(NODES))) * np.where(np.arange(NODES), 2, 1) / NODES

# The first pass over the data makes up to 2^11 bins of 64 points or more, from which most lengths are served.
_FIRST_LEVEL = 11
_FIRST_OCCUPANCY = 64
_CHUNK = 256  # points whose polynomials are held in the first-level cache


class Masses(NamedTuple):
    x: Floats
    rows: Floats  # the weights, then each weighted column


class Pyramid:
    """Compressions of the same points into 2^level equal bins of [0, 1], each made when first needed."""

    def __init__(self, masses: Masses) -> None:
        self._masses = masses
        self._levels: dict[int, Masses] = {}

    def level(self, level: int) -> Masses:
        n = len(self._masses.x)
        if n <= 2 * NODES or 1 << level > n << 20 or self._masses.rows.ndim > 2:  # Weights by lane are used only once.
            return self._masses
        if not self._levels:
            first = min(_FIRST_LEVEL, (n // _FIRST_OCCUPANCY).bit_length() - 1)
            if first > level:
                self._levels[first] = _compressed(self._masses, first)
        if level not in self._levels:
            finer = [known for known in self._levels if known > level]
            self._levels[level] = _compressed(self._levels[min(finer)] if finer else self._masses, level)
        return self._levels[level]


def _compressed(masses: Masses, level: int) -> Masses:
    room = min(len(masses.x), NODES << level)
    x, rows = np.empty(room), np.empty((len(masses.rows), room))
    used = _compress(*masses, 2.0**level, _POSITIONS, _MOMENTS_TO_WEIGHTS, x, rows)
    return masses if used == len(masses.x) else Masses(x[:used].copy(), rows[:, :used].copy())


@compiled_sums
def _compress(
    x: Floats, rows: Floats, bins: float, nodes: Floats, to_weights: Floats, new_x: Floats, new_rows: Floats
) -> int:
    n, count = len(x), len(rows)
    moments = np.empty(count * NODES)
    doubled, current, previous = np.empty(_CHUNK), np.empty(_CHUNK), np.empty(_CHUNK)
    start = used = 0
    while start < n:
        edge = (min(np.floor(x[start] * bins), bins - 1) + 1) / bins
        stop = start + 1
        while stop < n and (x[stop] < edge or edge == 1):
            stop += 1
        # The nodes span the points rather than the bin: a tight cluster then keeps its fine detail.
        centre, radius = (x[stop - 1] + x[start]) / 2, (x[stop - 1] - x[start]) / 2
        if stop - start <= NODES or radius < 1e-13:
            if stop - start > NODES:  # Too close together to tell apart.
                new_x[used] = centre
                for a in range(count):
                    total = 0.0
                    for i in range(start, stop):
                        total += rows[a, i]
                    new_rows[a, used] = total
                used += 1
            else:
                for i in range(start, stop):
                    new_x[used] = x[i]
                    for a in range(count):
                        new_rows[a, used] = rows[a, i]
                    used += 1
            start = stop
            continue

        for k in range(count * NODES):
            moments[k] = 0.0
        scale = 1 / radius
        for chunk in range(start, stop, _CHUNK):
            size = min(_CHUNK, stop - chunk)
            for i in range(size):
                t = (load(x, chunk + i) - centre) * scale
                store(doubled, i, 2 * t)
                store(current, i, 1.0)
                store(previous, i, t)
            for degree in range(NODES):
                for a in range(count):
                    row, total = rows[a], 0.0
                    for i in range(size):
                        total += load(row, chunk + i) * load(current, i)
                    moments[a * NODES + degree] += total
                for i in range(size):
                    value = load(current, i)
                    store(current, i, load(doubled, i) * value - load(previous, i))
                    store(previous, i, value)
        for node in range(NODES):
            new_x[used] = centre + radius * nodes[node]
            for a in range(count):
                total = 0.0
                for degree in range(NODES):
                    total += to_weights[node, degree] * moments[a * NODES + degree]
                new_rows[a, used] = total
            used += 1
        start = stop
    return used

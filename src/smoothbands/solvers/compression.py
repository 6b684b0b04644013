"""Replace many points by few, without changing any weighted sum of a smooth function.

In each bin, the points give way to 12 Chebyshev nodes whose signed weights have the same moments up to degree 11.
"""

from functools import partial
from typing import NamedTuple

import numpy as np

from smoothbands.base import Floats
from smoothbands.solvers.compiled import compiled_sums
from smoothbands.solvers.lanes import smaller
from smoothbands.solvers.memory import allocate, load, store
from smoothbands.threads import together

NODES = 12
_ANGLES = np.pi * (np.arange(NODES, 0, -1) - 0.5) / NODES
_POSITIONS = np.cos(_ANGLES)
_MOMENTS_TO_WEIGHTS = np.cos(np.outer(_ANGLES, np.arange(NODES))) * np.where(np.arange(NODES), 2, 1) / NODES

# The first pass over the data makes up to 2^11 bins of 64 points or more, from which most lengths are served.
_FIRST_LEVEL = 11
_FIRST_OCCUPANCY = 64
_FEW = 128  # points, which are as quick to use as they are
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
        if n <= _FEW or 1 << level > n << 20 or self._masses.rows.ndim > 2:  # Weights by lane are used only once.
            return self._masses
        if level not in self._levels:
            first = min(_FIRST_LEVEL, (n // _FIRST_OCCUPANCY).bit_length() - 1)
            self._levels[level] = _compressed(self.level(level + 1) if level < first else self._masses, level)
        return self._levels[level]


def _compressed(masses: Masses, level: int) -> Masses:
    """In two halves, which meet at the edge of a bin."""
    middle = int(np.searchsorted(masses.x, 0.5)) if level and len(masses.x) > _CHUNK**2 else 0

    def compress(start: int, stop: int) -> Masses:
        room = min(stop - start, NODES << level)
        x, rows = np.empty(room), np.empty((len(masses.rows), room))
        used = _compress(*masses, start, stop, 2.0**level, _POSITIONS, _MOMENTS_TO_WEIGHTS, x, rows)
        return Masses(x[:used], rows[:, :used])

    halves = together([partial(compress, *ends) for ends in ((0, middle), (middle, len(masses.x)))], len(masses.x))
    if sum(len(half.x) for half in halves) == len(masses.x):
        return masses
    return Masses(*(np.concatenate(parts, axis=-1) for parts in zip(*halves, strict=True)))


@compiled_sums
def _compress(
    x: Floats,
    rows: Floats,
    start: int,
    n: int,
    bins: float,
    nodes: Floats,
    to_weights: Floats,
    new_x: Floats,
    new_rows: Floats,
) -> int:
    count = len(rows)
    moments = allocate(count * NODES)
    doubled, current, previous = (
        allocate(_CHUNK),
        allocate(_CHUNK),
        allocate(_CHUNK),
    )
    used = 0
    while start < n:
        edge = (smaller(np.floor(x[start] * bins), bins - 1) + 1) / bins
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
            size = smaller(_CHUNK, stop - chunk)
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

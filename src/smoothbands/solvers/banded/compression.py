"""Replace many points by few, without changing any weighted sum of a smooth function.

In each bin, the points give way to 12 Chebyshev nodes whose signed weights have the same moments up to degree 11.
"""

from functools import partial
from typing import NamedTuple

import numpy as np

from smoothbands.base import Floats
from smoothbands.compiled.jit import compiled
from smoothbands.compiled.lanes import WIDTH, powers, smaller
from smoothbands.compiled.memory import allocate, load, load_run, store, store_run
from smoothbands.compiled.threads import together

NODES = 12
_ANGLES = np.pi * (np.arange(NODES, 0, -1) - 0.5) / NODES
_POSITIONS = np.cos(_ANGLES)

# From the moments of powers to those of Chebyshev polynomials, and from those to the nodes' weights. As one matrix,
# whose entries reach a thousand, they would cost three digits. Each row is padded to a whole run of lanes.
_TO_WEIGHTS = np.zeros((2, NODES, WIDTH))
for _degree in range(NODES):
    _TO_WEIGHTS[0, : _degree + 1, _degree] = np.polynomial.chebyshev.cheb2poly(np.eye(NODES)[_degree])
    _TO_WEIGHTS[1, _degree, :NODES] = np.cos(_ANGLES * _degree) * (2 if _degree else 1) / NODES

# The first pass over the data makes up to 2^11 bins of 64 points or more, from which most lengths are served.
_FIRST_LEVEL = 11
_FIRST_OCCUPANCY = 64
_FEW = 128  # points, which are as quick to use as they are
_MANY = 1 << 16  # points, which are worth halving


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
    if NODES << level > len(masses.x) // 2 > _MANY and np.mean(np.diff(masses.x[:: 2 * NODES]) < 2.0**-level) < 0.25:
        return masses  # Few bins hold enough points to repay the pass.
    middle = int(np.searchsorted(masses.x, 0.5)) if level and len(masses.x) > _MANY else 0

    def compress(start: int, stop: int) -> Masses:
        room = min(stop - start, NODES << level) + WIDTH
        x, rows = np.empty(room), np.empty((len(masses.rows), room))
        used = _compress(*masses, start, stop, 2.0**level, _POSITIONS, _TO_WEIGHTS.ravel(), x, rows)
        return Masses(x[:used], rows[:, :used])

    halves = together([partial(compress, *ends) for ends in ((0, middle), (middle, len(masses.x)))], len(masses.x))
    if sum(len(half.x) for half in halves) == len(masses.x):
        return masses
    return Masses(*(np.concatenate(parts, axis=-1) for parts in zip(*halves, strict=True)))


@compiled
def _compress(
    x: Floats, rows: Floats, start: int, n: int, bins: float, nodes: Floats, to_weights: Floats,
    new_x: Floats, new_rows: Floats,
) -> int:  # fmt: skip
    count, used, moments = len(rows), 0, allocate(WIDTH)
    while start < n:
        edge = (smaller(np.floor(x[start] * bins), bins - 1) + 1) / bins
        stop = start + 1
        while stop < n and (load(x, stop) < edge or edge == 1):
            stop += 1
        # The nodes span the points rather than the bin: a tight cluster then keeps its fine detail.
        centre, radius = (x[stop - 1] + x[start]) / 2, (x[stop - 1] - x[start]) / 2
        if stop - start <= NODES:
            for i in range(start, stop):
                store(new_x, used + i - start, load(x, i))
                for a in range(count):
                    store(new_rows[a], used + i - start, load(rows[a], i))
            start, used = stop, used + stop - start
            continue

        distinct = radius >= 1e-13  # If not, one node takes the whole mass.
        scale = 1 / radius if distinct else 0.0
        for a in range(count):
            row, sums = rows[a], powers(0.0) * 0.0
            for i in range(start, stop):
                sums += powers((load(x, i) - centre) * scale) * load(row, i)
            for stage in range(2 * distinct):
                store_run(moments, 0, sums)
                sums *= 0.0
                for k in range(NODES):
                    sums += load_run(to_weights, (stage * NODES + k) * WIDTH) * load(moments, k)
            store_run(new_rows[a], used, sums)
        for node in range(NODES):
            store(new_x, used + node, centre + radius * load(nodes, node) * distinct)
        start, used = stop, used + (NODES if distinct else 1)
    return used

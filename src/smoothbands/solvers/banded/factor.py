"""Factor, solve and invert A = I + ratio * M, where M is symmetric and banded.

Row i of the lower triangle runs from column first[i], which never decreases, to the diagonal.
Entry (i, j) is stored at origin[i] + j. Or M may be given in far less memory, as matrix[i + j] * taper[i - j].
"""

from typing import NamedTuple

import numpy as np

from smoothbands.base import Floats, Integers
from smoothbands.compiled.elementary import log
from smoothbands.compiled.jit import compiled
from smoothbands.compiled.lanes import PRODUCT_LIMIT, any_above, larger, packed
from smoothbands.compiled.memory import allocate, load, store, zeros
from smoothbands.solvers.interface import Evidence

# Every pivot of I + ratio * M is at least 1. Rounding can breach that at the very largest ratios.
_SMALLEST_PIVOT = 0.5


class System(NamedTuple):
    first: Integers
    origin: Integers
    matrix: Floats
    sides: Floats  # k right-hand sides, one after another
    taper: Floats  # this and the next may be empty
    plain: Floats  # if given, the Gram matrix is this less ratio * sides A^-1 sides'


def evidence_of(system: System, ratios: Floats) -> Evidence:
    """log det A and the Gram matrix, holding only the rows within one bandwidth at a time."""
    return Evidence.unpacked(factorise(*system, packed(ratios), False)[2])


class Factor:
    """A = L D L'."""

    def __init__(self, system: System, ratios: Floats) -> None:
        self._first, self._origin = system.first, system.origin
        self.size, self.lanes = len(system.first), len(ratios)
        self._lower, self._forward, totals = factorise(*system, packed(ratios), True)
        self.evidence = Evidence.unpacked(totals)

    def solution(self) -> Floats:
        """A^-1 sides, shape (size, k, lanes)."""
        return self._back_substitute(self._forward.copy(), 1.0)

    def draw(self, repeats: int, rng: np.random.Generator) -> Floats:
        """Draws from N(0, A^-1), shape (size, repeats, lanes)."""
        return self._back_substitute(packed(rng.standard_normal((self.size * repeats, self.lanes))), 0.5)

    def inverse_band(self) -> Floats:
        """The entries of A^-1 within the band, stored by `origin`."""
        return _invert(self._first, self._origin, self._lower)

    def diagonal(self, band: Floats) -> Floats:
        """Of a matrix stored by `origin`, shape (size, lanes)."""
        return band[self._origin + np.arange(self.size)].reshape(self.size, self.lanes)

    def _back_substitute(self, values: Floats, power: float) -> Floats:
        reciprocals = self.diagonal(self._lower)[:, None]
        scaled = values.reshape(self.size, -1, self.lanes)
        scaled *= reciprocals**power
        _solve_transposed(self._first, self._origin, self._lower, values)
        return scaled


@compiled
def factorise(
    first: Integers,
    origin: Integers,
    matrix: Floats,
    sides: Floats,
    taper: Floats,
    plain: Floats,
    ratios: Floats,
    keep: bool,
) -> tuple[Floats, Floats, Floats]:
    """Return L with 1 / D on its diagonal, L^-1 sides, and the Gram matrix sides A^-1 sides' followed by log det A."""
    size = len(first)
    count = len(sides) // size
    widest = 1
    for i in range(size):
        widest = larger(widest, i - first[i] + 1)
    ring = 1
    while ring < (widest + 1) * larger(widest, count):
        ring *= 2
    mask = -1 if keep else ring - 1
    lower = allocate(origin[size - 1] + size if keep else ring, ratios)
    forward = allocate(len(sides) if keep else ring, ratios)
    row = allocate(widest, ratios)
    totals = zeros(count * count + 1, ratios)

    ratio = load(ratios, 0)
    log_determinant = ratio * 0.0
    product = log_determinant + 1.0
    for i in range(size):
        start, here = first[i], origin[i]
        source = i if len(taper) else here
        pivot = 1.0 + ratio * load(matrix, source + i)
        for j in range(start, i):
            there = origin[j]
            value = ratio * (load(matrix, source + j) * (load(taper, i - j) if len(taper) else 1.0))
            for k in range(start, j):
                value -= load(row, k - start) * load(lower, (there + k) & mask)
            store(row, j - start, value)
            multiplier = value * load(lower, (there + j) & mask)
            store(lower, (here + j) & mask, multiplier)
            pivot -= value * multiplier
        pivot = larger(pivot, _SMALLEST_PIVOT)
        reciprocal = 1.0 / pivot
        store(lower, (here + i) & mask, reciprocal)
        product *= pivot
        if any_above(product, PRODUCT_LIMIT) or i == size - 1:
            log_determinant += log(product)
            product = ratio * 0.0 + 1.0

        for a in range(count):
            value = ratio * 0.0 + load(sides, a * size + i)
            for j in range(start, i):
                value -= load(lower, (here + j) & mask) * load(forward, (j * count + a) & mask)
            store(forward, (i * count + a) & mask, value)
            for b in range(a + 1):
                total = load(totals, a * count + b) + value * reciprocal * load(forward, (i * count + b) & mask)
                store(totals, a * count + b, total)
                store(totals, b * count + a, total)
    for entry in range(len(plain)):
        store(totals, entry, load(plain, entry) - ratio * load(totals, entry))
    store(totals, count * count, log_determinant)
    return lower, forward, totals


@compiled
def _solve_transposed(first: Integers, origin: Integers, lower: Floats, values: Floats) -> None:
    count = len(values) // len(first)
    for i in range(len(first) - 1, 0, -1):
        for a in range(count):
            solved = load(values, i * count + a)
            for j in range(first[i], i):
                store(values, j * count + a, load(values, j * count + a) - load(lower, origin[i] + j) * solved)


@compiled
def _invert(first: Integers, origin: Integers, lower: Floats) -> Floats:
    """Takahashi's recurrence: Z[i, j] = [i = j] / D[j] - sum over k > j of Z[i, k] L[k, j]."""
    inverse = allocate(len(lower), lower)
    last = len(first) - 1
    for j in range(len(first) - 1, -1, -1):
        while first[last] > j:
            last -= 1
        diagonal = load(lower, origin[j] + j)
        for i in range(j + 1, last + 1):
            value = diagonal * 0.0
            for k in range(j + 1, i + 1):
                value -= load(inverse, origin[i] + k) * load(lower, origin[k] + j)
            for k in range(i + 1, last + 1):
                value -= load(inverse, origin[k] + i) * load(lower, origin[k] + j)
            store(inverse, origin[i] + j, value)
            diagonal -= value * load(lower, origin[i] + j)
        store(inverse, origin[j] + j, diagonal)
    return inverse

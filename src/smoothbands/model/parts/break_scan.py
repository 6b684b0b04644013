"""Least squares for a polynomial with some breaks, and for one more break in every gap at once."""

import math
from typing import NamedTuple

import numpy as np

from smoothbands.base import Floats
from smoothbands.compiled.jit import compiled
from smoothbands.compiled.lanes import larger
from smoothbands.compiled.memory import zeros
from smoothbands.data.ordering import median
from smoothbands.model.parts.breaks import WIDEST_BREAK

STEP, CORNER = 0, 1  # the derivative that jumps
_AT_EACH_END = 4  # rows that a break leaves there


class Split(NamedTuple):
    order: int
    gap: int


class Fitted(NamedTuple):
    basis: Floats  # orthonormal rows, times the roots of the weights
    residuals: Floats  # likewise weighted, at the highest degree
    misfits: Floats  # the sum of squares, for each degree
    with_another: Floats  # the same, by the order of a further break, the degree and the gap


class Stretch:
    """Rows at distinct x. If they are `pooled`, a step may lie within the bin on either side of its gap."""

    def __init__(self, x: Floats, y: Floats, weights: Floats, pooled: bool) -> None:
        self.x, self.pooled, self._roots = x, pooled, np.sqrt(weights)
        self.along, self._y = (x - x[0]) / (x[-1] - x[0]), (y - y.mean()) * self._roots
        self.middles, gaps = (self.along[1:] + self.along[:-1]) / 2, x[1:] - x[:-1]
        self._allowed = (gaps < WIDEST_BREAK * median(gaps)).astype(float)
        self._allowed[: _AT_EACH_END - 1] = self._allowed[1 - _AT_EACH_END :] = 0

    def shapes(self, order: int, places: Floats, softness: Floats | float = 1e-12) -> Floats:
        """A row for each place: a break, or a ramp or a bend of this width."""
        beyond = places[:, None] + softness / 2 - self.along
        before = (beyond / softness).clip(0, 1)
        return (before * (beyond - before * softness / 2) if order == CORNER else before) * self._roots

    def fitted(self, splits: list[Split], degree: int) -> Fitted:
        known = [
            self.shapes(order, self.middles[gap + np.array([-1, 0, 1] if self.pooled and order == STEP else [0])])
            for order, gap in splits
        ]
        basis = np.concatenate([*known, np.cos(np.arange(degree + 1)[:, None] * np.arccos(2 * self.along - 1))])
        basis[-1 - degree :] *= self._roots
        residuals, misfits = self._y.copy(), np.empty(len(basis))
        with_another = np.empty((2, len(basis), len(self.middles)))
        _scan(basis, residuals, self._roots, self.along, self._allowed, misfits, with_another)
        return Fitted(basis, residuals, misfits[-1 - degree :], with_another[:, -1 - degree :])


@compiled
def _scan(
    basis: Floats, left: Floats, roots: Floats, along: Floats, allowed: Floats, misfits: Floats, with_another: Floats
) -> None:
    """Gram-Schmidt, in place. A break's product with any row is a running sum, since it is 0 beyond its gap."""
    n, least = len(left), 1e-100
    norms = zeros(2 * n)  # of a step in each gap and then of a corner, less their parts in the basis so far
    mass = moment = second = 0.0
    for i in range(n - 1):
        weight, middle = roots[i] * roots[i], (along[i] + along[i + 1]) / 2
        mass, moment, second = mass + weight, moment + weight * along[i], second + weight * along[i] * along[i]
        norms[i], norms[n + i] = mass, middle * (middle * mass - 2 * moment) + second
        least += 1e-10 * left[i] * left[i]
    for j in range(len(basis)):
        for k in range(j):
            overlap = 0.0
            for i in range(n):
                overlap += basis[k, i] * basis[j, i]
            for i in range(n):
                basis[j, i] -= overlap * basis[k, i]
        square = pull = 0.0
        for i in range(n):
            square, pull = square + basis[j, i] * basis[j, i], pull + basis[j, i] * left[i]
        scale, misfit = 1 / math.sqrt(square) if square > 1e-14 * mass else 0.0, least
        for i in range(n):
            basis[j, i] *= scale
            left[i] -= pull * scale * basis[j, i]
            misfit += left[i] * left[i]
        misfits[j] = misfit
        of_row = row_moment = of_left = left_moment = 0.0
        for i in range(n - 1):
            middle = (along[i] + along[i + 1]) / 2
            of_row, row_moment = of_row + basis[j, i] * roots[i], row_moment + basis[j, i] * roots[i] * along[i]
            of_left, left_moment = of_left + left[i] * roots[i], left_moment + left[i] * roots[i] * along[i]
            for order in range(2):
                overlap = middle * of_row - row_moment if order else of_row
                pull = middle * of_left - left_moment if order else of_left
                norms[order * n + i] -= overlap * overlap
                explained = allowed[i] * pull * pull / larger(norms[order * n + i], 1e-9 * mass)
                with_another[order, j, i] = larger(misfit - explained, least)

"""Integrate out the coefficients of a parametric mean, under a flat prior.

The solver's first column is the response and the others are the basis, so its Gram matrix holds all that is needed.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from smoothbands.base import Floats, InputError
from smoothbands.model.means import Mean
from smoothbands.solvers.interface import Conditional

_TINY = 1e-100
_SMALLEST_SHARE = 1e-7  # of a basis function that the ones before it leave unexplained; below it, rounding dominates


class Basis:
    """The mean's basis, made orthonormal over the data so that the Gram matrix is well conditioned."""

    def __init__(self, mean: Mean, x: Floats, weights: Floats) -> None:
        self._mean, self.size = mean, mean.size
        self.at_data = mean.basis(x)
        self._mixing = np.eye(self.size)
        shares = weights / weights.sum()
        for k, row in enumerate(self.at_data):
            before = np.sqrt(np.einsum("i,i,i", row, row, shares))
            for j in range(k):
                overlap = np.einsum("i,i,i", row, self.at_data[j], shares)
                row -= overlap * self.at_data[j]
                self._mixing[k] -= overlap * self._mixing[j]
            after = np.sqrt(np.einsum("i,i,i", row, row, shares))
            if not after > _SMALLEST_SHARE * before:
                raise InputError(f"Term {k + 1} of the mean repeats the ones before it on these x. Use a simpler mean.")
            row /= after
            self._mixing[k] /= after

    def __call__(self, at: Floats, derivative: int) -> Floats:
        return self._mixing @ self._mean.basis(at, derivative)


def eliminate(gram: Floats) -> tuple[Floats, Floats | float]:
    """The response's residual sum of squares about the basis, and the log-determinant of the basis's block."""
    log_determinant: Floats | float = 0.0
    while len(gram) > 1:
        pivot = np.maximum(gram[-1, -1], _TINY)
        log_determinant = log_determinant + np.log(pivot)
        gram = gram[:-1, :-1] - gram[:-1, -1:] * (gram[-1:, :-1] / pivot)
    return np.maximum(gram[0, 0], _TINY), log_determinant


@dataclass(frozen=True)
class WithBasis:
    """f = basis' beta + the smooth of (y - basis' beta), where beta is Gaussian about its least-squares value."""

    conditional: Conditional
    basis: Basis
    at: Floats
    gram: Floats
    removed: Floats  # coefficients already taken out of the response

    @cached_property
    def _root(self) -> Floats:
        """R, with R R' the covariance of beta. Shape (lanes, size, size)."""
        values, vectors = np.linalg.eigh(self.gram[1:, 1:].transpose(2, 0, 1))
        return vectors / np.sqrt(np.maximum(values, 1e-16 * values[:, -1:]))[:, None]

    def _parts(self, derivative: int) -> tuple[Floats, Floats]:
        """The curve with beta at `removed`, and its response to each independent direction of beta."""
        smooths, basis = self.conditional.mean(derivative), self.basis(self.at, derivative).T
        loadings = (basis[..., None] - smooths[:, 1:]).transpose(2, 0, 1) @ self._root
        return smooths[:, 0] + (basis @ self.removed)[:, None], loadings

    def mean(self, derivative: int) -> Floats:
        curve, loadings = self._parts(derivative)
        return curve + (loadings @ np.einsum("lab,al->lb", self._root, self.gram[0, 1:])[..., None])[..., 0].T

    def variance(self, derivative: int) -> Floats:
        return self.conditional.variance(derivative) + np.sum(self._parts(derivative)[1] ** 2, axis=2).T

    def deviations(self, derivative: int, repeats: int, rng: np.random.Generator) -> Floats:
        loadings = self._parts(derivative)[1]
        shocks = rng.standard_normal((len(loadings), self.basis.size, repeats))
        return self.conditional.deviations(derivative, repeats, rng) + (loadings @ shocks).transpose(1, 2, 0)


@dataclass(frozen=True)
class WithoutBasis:
    conditional: Conditional

    def mean(self, derivative: int) -> Floats:
        return self.conditional.mean(derivative)[:, 0]

    def variance(self, derivative: int) -> Floats:
        return self.conditional.variance(derivative)

    def deviations(self, derivative: int, repeats: int, rng: np.random.Generator) -> Floats:
        return self.conditional.deviations(derivative, repeats, rng)

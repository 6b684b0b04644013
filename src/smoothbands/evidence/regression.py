"""Integrate out the coefficients of a parametric mean, under a flat prior.

The solver's first column is the response and the others are the basis, so its Gram matrix holds all that is needed.
"""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import Any

import numpy as np

from smoothbands.base import Floats, InputError
from smoothbands.compiled.jit import compiled
from smoothbands.compiled.lanes import larger
from smoothbands.compiled.memory import allocate
from smoothbands.evidence.interface import Latent, solver_for
from smoothbands.model.kernels import Kernel
from smoothbands.model.means import Mean
from smoothbands.solvers.interface import Evidence, Points

_TINY = 1e-100
_SMALLEST_SHARE = 1e-7  # of a basis function that the ones before it leave unexplained; below it, rounding dominates


class Basis:
    """The mean's basis, recombined so that the Gram matrix is well conditioned.

    It is made orthonormal over the data. If it holds a line, the terms after the constant are then shifted to start at
    zero: a rough spline knows the constant from the first row, and the others far less well.
    """

    def __init__(self, mean: Mean, x: Floats, weights: Floats, covariates: Floats | None = None) -> None:
        self._mean, self.size = mean, mean.size
        self.at_data = mean.basis(x)
        if mean.covariates:
            self.at_data[-mean.covariates :] = covariates
        self.mixing = np.eye(self.size)
        shares = weights / weights.sum() if self.size else weights
        for k, row in enumerate(self.at_data):
            before = np.sqrt(np.einsum("i,i,i", row, row, shares))
            for j in range(k):
                overlap = np.einsum("i,i,i", row, self.at_data[j], shares)
                row -= overlap * self.at_data[j]
                self.mixing[k] -= overlap * self.mixing[j]
            after = np.sqrt(np.einsum("i,i,i", row, row, shares))
            if not after > _SMALLEST_SHARE * before:
                raise InputError(f"Term {k + 1} of the mean repeats the ones before it on these x. Use a simpler mean.")
            row /= after
            self.mixing[k] /= after
        self._shifts = np.eye(self.size)
        if mean.powers > 1:
            self._shifts[1:, 0] = self.at_data[1:, 0] / self.at_data[0, 0]
            self.mixing[1:] -= self._shifts[1:, :1] * self.mixing[0]
            self.at_data[1:] -= self.at_data[1:, :1].copy()

    def coefficients(self, weights: Floats, response: Floats) -> Floats:
        """Those of least squares, if the weights are the basis's own. Shape (size, lanes)."""
        products = (self.at_data @ (weights * response) / weights.sum(axis=0)).reshape(self.size, -1)
        return self._shifts.T @ (self._shifts @ products)

    def __call__(self, at: Floats, derivative: int) -> Floats:
        """Shape (points, size, 1)."""
        return (self.mixing @ self._mean.basis(at, derivative)).T[..., None]

    def with_line_moved(self, columns: Floats, shifts: Floats) -> Floats:
        """The `columns` if the straight line, and nothing else, saw x plus `shifts`."""
        return columns + self.mixing[:, 1, None] * shifts[:, None]


class Regression:
    """Weighted observations of the basis plus the process. The weights and response may differ between lanes."""

    def __init__(self, kernel: Kernel, x: Floats, weights: Floats, response: Floats, basis: Basis) -> None:
        self._x, self._basis = x, basis
        columns = response[None]
        if basis.size:
            # The flat prior makes this subtraction free, and it keeps a strong trend from cancelling in the solver.
            self._removed = basis.coefficients(weights, response)
            columns = np.empty((1 + basis.size, *response.shape))
            columns[0] = response - (basis.at_data.T @ self._removed).reshape(response.shape)
            columns[1:] = basis.at_data.reshape(basis.size, len(x), *[1] * (response.ndim - 1))
        self._solver = solver_for(kernel, Points(x, weights, columns))
        self.footprint = self._solver.footprint

    def evidence(self, length: float, ratios: Floats) -> tuple[Floats, Floats]:
        """The log-determinant and the residual sum of squares."""
        return eliminate(self._solver.evidence(length, ratios))

    def condition(self, length: float, ratios: Floats, at: Floats) -> Latent:
        conditional = self._solver.condition(length, ratios, at)
        if not self._basis.size:
            return WithoutColumns(conditional)
        return WithColumns(conditional, partial(self._basis, at), conditional.gram(), self._removed, self._basis.mixing)

    def smooth(self, length: float, ratios: Floats) -> tuple[Floats, Floats, Latent]:
        """The evidence, and a `Latent` at the rows that gives only the mean and variance of f."""
        evidence, moments = self._solver.smooth(length, ratios)
        if not self._basis.size:
            return *eliminate(evidence), WithoutColumns(moments)
        rows = self._basis.at_data.T[..., None]
        return *eliminate(evidence), WithColumns(
            moments, lambda _: rows, evidence.gram, self._removed, self._basis.mixing
        )


def eliminate(evidence: Evidence, least: float = _TINY) -> tuple[Floats, Floats]:
    log_determinant, gram = evidence
    if len(gram) > 1:
        _sweep(gram := gram.copy())
        log_determinant = log_determinant + np.log(gram.diagonal()[:, 1:]).sum(axis=1)
    return log_determinant, np.maximum(gram[0, 0], least)


@compiled
def _sweep(gram: Floats) -> None:
    """Gaussian elimination from the last column, which leaves the pivots on the diagonal."""
    lanes = gram.shape[2]
    shares = allocate(lanes)
    for last in range(len(gram) - 1, 0, -1):
        for lane in range(lanes):
            gram[last, last, lane] = larger(gram[last, last, lane], _TINY)
        for a in range(last):
            for lane in range(lanes):
                shares[lane] = gram[last, a, lane] / gram[last, last, lane]
            for b in range(a + 1):
                target, source = gram[a, b], gram[last, b]
                for lane in range(lanes):
                    target[lane] -= shares[lane] * source[lane]


@dataclass(frozen=True)
class WithColumns:
    """f = basis' beta + the smooth of (y - basis' beta), where beta is Gaussian about its least-squares value."""

    conditional: Any
    columns: Callable[[int], Floats]  # a derivative of each at the points, shape (points, size, 1 or lanes)
    gram: Floats
    removed: Floats  # coefficients already taken out of the response
    mixing: Floats  # makes the first columns out of the mean's own
    _known: dict[int, tuple[Floats, Floats]] = field(default_factory=dict)

    @cached_property
    def _root(self) -> Floats:
        """R, with R R' the covariance of beta. Shape (lanes, size, size)."""
        block = self.gram[1:, 1:].transpose(2, 0, 1)
        scales = np.sqrt(np.maximum(block.diagonal(0, 1, 2), _TINY))[..., None]  # They can differ by 1e12.
        if len(self.removed) == 1:
            return 1 / scales
        values, vectors = np.linalg.eigh(block / (scales * scales.transpose(0, 2, 1)))
        least = 1e-16 * np.abs(values).max(axis=1, keepdims=True) + _TINY
        return vectors / np.sqrt(np.maximum(values, least))[:, None] / scales

    def _parts(self, derivative: int) -> tuple[Floats, Floats]:
        """The curve with beta at `removed`, and its response to each independent direction of beta."""
        if derivative not in self._known:
            smooths = self.conditional.mean(derivative)
            basis = self.columns(derivative)
            loadings = (basis - smooths[:, 1:]).transpose(2, 0, 1) @ self._root
            self._known[derivative] = smooths[:, 0] + np.einsum("ial,al->il", basis, self.removed), loadings
        return self._known[derivative]

    def mean(self, derivative: int) -> Floats:
        curve, loadings = self._parts(derivative)
        return curve + (loadings @ self._scores)[..., 0].T

    def coefficients(self) -> tuple[Floats, Floats]:
        own = len(self.mixing)
        means = self.removed + (self._root @ self._scores)[..., 0].T
        return self.mixing.T @ means[:own], self.mixing.T @ self._root[:, :own]

    def at_covariates(self, terms: Floats) -> WithColumns:
        shifts = np.zeros((len(self.removed), 1))
        shifts[: len(self.mixing), 0] = self.mixing[:, -len(terms) :] @ terms
        return replace(self, columns=lambda derivative: self.columns(derivative) + shifts * (not derivative), _known={})

    def with_coefficients(self) -> Floats:
        return self.coefficients()[1] @ self._parts(0)[1].transpose(0, 2, 1)

    @cached_property
    def _scores(self) -> Floats:
        return np.einsum("lab,al->lb", self._root, self.gram[0, 1:])[..., None]

    def variance(self, derivative: int) -> Floats:
        loadings = self._parts(derivative)[1]
        return self.conditional.variance(derivative) + np.einsum("lia,lia->il", loadings, loadings)

    def deviations(self, derivative: int, repeats: int, rng: np.random.Generator) -> Floats:
        loadings = self._parts(derivative)[1]
        shocks = rng.standard_normal((len(loadings), len(self.removed), repeats))
        return self.conditional.deviations(derivative, repeats, rng) + (loadings @ shocks).transpose(1, 2, 0)


@dataclass(frozen=True)
class WithoutColumns:
    conditional: Any

    def mean(self, derivative: int) -> Floats:
        return self.conditional.mean(derivative)[:, 0]

    def coefficients(self) -> tuple[Floats, Floats]:
        return np.empty((0, 1)), np.empty((1, 0, 0))

    def at_covariates(self, terms: Floats) -> WithoutColumns:
        return self

    def with_coefficients(self) -> Floats:
        return np.empty((1, 0, 0))

    def variance(self, derivative: int) -> Floats:
        return self.conditional.variance(derivative)

    def deviations(self, derivative: int, repeats: int, rng: np.random.Generator) -> Floats:
        return self.conditional.deviations(derivative, repeats, rng)

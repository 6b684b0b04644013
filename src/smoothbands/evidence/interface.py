"""What the quadrature needs from a likelihood.

With u = log(signal^2 / scale^2), every log-likelihood takes the form

    OFFSET - LOG_DETERMINANT / 2 - count * log(scale) - exp(LOG_RESIDUAL) / (2 scale^2)

and the effective degrees of freedom are FIXED_EDF + d LOG_DETERMINANT / du. The four terms are smooth in u, so a few
values of each are enough. `scale` is the noise sd, unless a `NoiseShape` says otherwise.
"""

from typing import NamedTuple, Protocol

import numpy as np

from smoothbands.base import Floats, Integers
from smoothbands.model.kernels import Kernel
from smoothbands.solvers.banded.solver import SquaredExponentialSolver
from smoothbands.solvers.interface import Lanewise, LanewiseSolver, Points, Solver

OFFSET, LOG_DETERMINANT, LOG_RESIDUAL, FIXED_EDF = range(4)


class NoiseShape(NamedTuple):
    """For noise s that adds to stated errors, and so changes the rows' relative weights.

    Then scale^2 = s^2 + typical, and each term is a Chebyshev series of `size` coefficients in
    1 - 2 log((s^2 + least) / (s^2 + most)) / log(least / most). With `size` 1 the terms do not depend on s.
    """

    size: int = 1
    least: float = 0.0
    typical: float = 0.0
    most: float = 0.0

    def scale(self, noise: Floats) -> Floats:
        return np.sqrt(noise**2 + self.typical)


class Setting(NamedTuple):
    """One length, with 1 or 16 values of the other hyperparameters."""

    length: float
    ratios: Floats
    noises: Floats


class Latent(Protocol):
    """The distribution of f given the data and the hyperparameters. Shapes follow `Conditional`."""

    def mean(self, derivative: int) -> Floats:
        """Shape (points, lanes)."""

    def variance(self, derivative: int) -> Floats: ...

    def coefficients(self) -> tuple[Floats, Floats]:
        """Of the mean's basis: their means, (size, lanes), and a root of their covariance, (lanes, size, any)."""

    def at_covariates(self, terms: Floats) -> Latent:
        """With the covariates at these standardised values, in place of their means."""

    def with_coefficients(self) -> Floats:
        """The covariance of f with each of those, shape (lanes, size, points)."""

    def deviations(self, derivative: int, repeats: int, rng: np.random.Generator) -> Floats: ...


class Likelihood(Protocol):
    count: float
    shape: NoiseShape
    exact: bool  # If not, each call is costly and good only to about 0.01, so the quadrature makes fewer.

    @property
    def likely_ratio(self) -> float:
        """A guess at signal^2 / scale^2, from which the search starts."""

    def terms(self, length: float, ratios: Floats) -> Floats:
        """Shape (16, shape.size, 4)."""

    def condition(self, setting: Setting, at: Floats) -> Latent:
        """Its departures from its mean are per unit of `scale`."""

    def footprint(self, length: float, at: Floats) -> float: ...

    def precisions(self, curve: Floats, noise: float) -> Floats:
        """For each row, the information that it carries about f, given f = `curve` at the rows."""

    def residuals(self, curve: Floats, noise: float) -> Floats:
        """For each row, its departure from `curve` over its own noise sd."""


def covariate_effects(latent: Latent, terms: Floats) -> Floats | float:
    """On rows with these values of the covariates, given a `latent` with one lane."""
    return latent.coefficients()[0][-len(terms) :, 0] @ terms if len(terms) else 0.0


def covariate_doubt(latent: Latent, terms: Floats, points: Integers | slice = slice(None)) -> Floats | float:
    """What those effects add to the variance of f, on rows that lie at these of the latent's `points`."""
    if not len(terms):
        return 0.0
    spreads = terms.T @ latent.coefficients()[1][0, -len(terms) :]
    shared = latent.with_coefficients()[0, -len(terms) :][:, points]
    return np.vecdot(spreads, spreads) + 2 * np.sum(terms * shared, axis=0)


def solver_for(kernel: Kernel, points: Points) -> Solver:
    if kernel.order is None:
        return SquaredExponentialSolver(points)
    from smoothbands.solvers.kalman.solver import Process, StateSpaceSolver  # A default fit starts sooner without it.

    return StateSpaceSolver(Process(kernel.order, float(kernel.stationary)), points)


def lanewise_solver(kernel: Kernel, problem: Lanewise) -> LanewiseSolver:
    from smoothbands.solvers.banded.lanewise import LanewiseBandedSolver
    from smoothbands.solvers.kalman.solver import LanewiseStateSpaceSolver, Process

    if kernel.order is None:
        return LanewiseBandedSolver(problem)
    return LanewiseStateSpaceSolver(Process(kernel.order, float(kernel.stationary)), problem)

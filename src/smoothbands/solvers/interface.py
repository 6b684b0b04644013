"""What every solver supplies.

The model is columns = f + noise, where the noise has variances 1 / weights and f has covariance ratio * K(length).
Write C = diag(1 / weights) + ratio * K. The last axis of a result is the lane: one for each of 1 or 16 ratios.
"""

from typing import NamedTuple, Protocol

import numpy as np

from smoothbands.base import Floats


class Points(NamedTuple):
    """Observations at sorted, distinct x in [0, 1].

    `weights` is (n,) and `columns` is (k, n). Both may have a further axis of 16, to differ between lanes.
    For the spline, the columns after the first begin with a constant and a line.
    """

    x: Floats
    weights: Floats
    columns: Floats


class Evidence(NamedTuple):
    log_determinant: Floats  # log det(I + ratio * K * diag(weights)), shape (lanes,)
    gram: Floats  # columns C^-1 columns', shape (k, k, lanes)


class Moments(Protocol):
    """The mean and variance of f, or of one of its derivatives, at some points."""

    def mean(self, derivative: int) -> Floats:
        """The conditional mean given each column, shape (points, k, lanes)."""

    def variance(self, derivative: int) -> Floats:
        """Shape (points, lanes)."""


class Conditional(Moments, Protocol):
    def deviations(self, derivative: int, repeats: int, rng: np.random.Generator) -> Floats:
        """Joint draws less their mean, shape (points, repeats, lanes)."""

    def gram(self) -> Floats:
        """As in `Evidence`, under the very prior that gave the means."""


class Solver(Protocol):
    def evidence(self, length: float, ratios: Floats) -> Evidence: ...

    def condition(self, length: float, ratios: Floats, at: Floats) -> Conditional:
        """`at` is sorted."""

    def smooth(self, length: float, ratios: Floats) -> tuple[Evidence, Moments]:
        """The evidence, and the mean and variance of f at the solver's own points, in one pass."""

    def footprint(self, length: float, at: Floats) -> float:
        """Roughly how many numbers `condition` holds for each lane."""

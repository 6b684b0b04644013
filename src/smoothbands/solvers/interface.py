"""What every solver supplies.

The model is columns = f + noise, where the noise has variances 1 / weights and f has covariance ratio * K(length).
Write C = diag(1 / weights) + ratio * K. The last axis of a result is the lane: one for each of 1 or 16 ratios.
"""

import math
from collections.abc import Iterable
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


class Lanewise(NamedTuple):
    """A problem in which all but x differs between lanes, and whose noise has a correlated part as well.

    That part has the covariance loadings[i] * loadings[j] * exp(-forgetting * |x[i] - x[j]|). x may have ties.
    For the evidence alone there may be several blocks of 16 lanes.
    """

    x: Floats
    positions: Floats  # where the process sees each point; all lanes may share one
    lengths: Floats
    weights: Floats
    ratios: Floats
    loadings: Floats | None  # None if there is no such part
    forgetting: Floats


class Evidence(NamedTuple):
    log_determinant: Floats  # log det(I + ratio * K * diag(weights)), shape (lanes,)
    gram: Floats  # columns C^-1 columns', shape (k, k, lanes)

    @classmethod
    def unpacked(cls, totals: Floats) -> Evidence:
        """From the entries of the Gram matrix followed by the log-determinant, as compiled loops return them."""
        totals, count = totals.reshape(len(totals), -1), math.isqrt(len(totals) - 1)
        return cls(totals[-1], totals[:-1].reshape(count, count, -1))


class Moments(Protocol):
    """The mean and variance of f, or of one of its derivatives, at some points."""

    def mean(self, derivative: int) -> Floats:
        """The conditional mean given each column, shape (points, k, lanes)."""

    def variance(self, derivative: int) -> Floats:
        """Shape (points, lanes)."""


class KnownMoments(NamedTuple):
    """`Moments` with no derivatives."""

    means: Floats
    variances: Floats

    def mean(self, derivative: int) -> Floats:
        return self.means

    def variance(self, derivative: int) -> Floats:
        return self.variances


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


class LanewiseConditional(Conditional, Protocol):
    """Derivatives are with respect to the positions over the length."""

    def with_noise(self, loadings: Floats) -> Moments:
        """Of f plus the correlated part of the noise, which has these loadings at the output points."""


class LanewiseSolver(Protocol):
    """Columns have the shape (rows, k, lanes)."""

    def evidence(self, stretches: Iterable[Floats]) -> Evidence:
        """The columns come for one stretch of the rows after another, so that they need not all be held."""

    def condition(self, columns: Floats, at: Floats, positions: Floats) -> LanewiseConditional: ...

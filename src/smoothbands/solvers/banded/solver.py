"""The banded solver for the squared-exponential kernel.

Where each point has many neighbours it solves for the coefficients of Gaussian bumps, at a cost set by
span / length. Where points have few neighbours, the correlation matrix is itself narrowly banded, and is factored.
"""

import math
from functools import cached_property
from typing import NamedTuple

import numpy as np

from smoothbands.base import Floats, Integers
from smoothbands.compiled.jit import compiled
from smoothbands.compiled.lanes import packed, smaller
from smoothbands.compiled.memory import allocate, load, store
from smoothbands.solvers.banded import bumps
from smoothbands.solvers.banded.compression import Masses, Pyramid
from smoothbands.solvers.banded.conditional import BumpConditional
from smoothbands.solvers.banded.factor import Factor, System, evidence_of
from smoothbands.solvers.interface import Evidence, Moments, Points

# An error of exp(-depth) in the kernel moves the log-likelihood by about ratio * (weight within one length) *
# exp(-depth). These margins put that near 3e-4 at the largest of the ratios, and curves within 1e-7 of their size.
_EVIDENCE_MARGIN = 8.0
_SMOOTHING_MARGIN = 9.0
_CURVE_MARGIN = 16.0
_DEPTHS = (9.4, 36.0)  # the least keeps a faint signal's errors, which add up along x, near 1e-3; 36 exhausts a double

# Twelve nodes in a bin one length wide are accurate to about exp(-22), and each halving gains a factor of 2^12.
_BIN_DEPTH = 22.0
_HALVING_DEPTH = 12 * math.log(2)

# y'Wy - ... loses about 1e-15 of y'Wy, which moves the log-likelihood by n * 1e-15 * y'Wy / Q.
_CANCELLATION_LIMIT = 1e11
_PILOT_RATIO = 1e13  # times the total weight: as close a fit as doubles allow
_SHARED_PILOT = 7  # the level of the one that serves all long lengths, where there are many points
_CHUNK = 8192
_FEW_POINTS = 2000
_NOWHERE = np.empty(0)


class _Pilot(NamedTuple):
    nodes: Floats
    rows: Floats  # the weights and the weighted residuals, compressed to the nodes
    curves: Floats
    gram: Floats


class _AtPoints(NamedTuple):
    """With A = I + ratio W^(1/2) K W^(1/2), the smoother is I - W^(-1/2) A^-1 W^(1/2)."""

    factor: Factor
    points: Points

    def mean(self, derivative: int) -> Floats:
        x, weights, columns = self.points
        residuals = self.factor.solution() / np.sqrt(weights).reshape(len(x), 1, -1)
        return columns.reshape(len(columns), len(x), -1).transpose(1, 0, 2) - residuals

    def variance(self, derivative: int) -> Floats:
        diagonal = self.factor.diagonal(self.factor.inverse_band())
        return np.maximum(1 - diagonal, 0) / self.points.weights.reshape(len(diagonal), -1)


def _level(length: float, depth: float) -> int:
    """That of the widest bins whose compression is accurate to exp(-depth)."""
    return max(0, math.ceil(max(-1.0, (depth - _BIN_DEPTH) / _HALVING_DEPTH) - math.log2(length)))


def _masses(points: Points) -> Masses:
    rows = np.empty((1 + len(points.columns), *points.weights.shape))
    rows[0] = points.weights
    np.multiply(points.columns, points.weights, out=rows[1:])
    return Masses(points.x, rows)


def _gram(points: Points) -> Floats:
    gram = np.einsum("ai...,i...,bi...->ab...", points.columns, points.weights, points.columns)
    return gram.reshape(len(gram), len(gram), -1)


class SquaredExponentialSolver:
    def __init__(self, points: Points) -> None:
        self._points = points
        self._total_weight = float(points.weights.sum(axis=0).max())
        # Q is at least y'Wy / (1 + ratio * weight), so at less depth than this it cannot cancel.
        self._cancelling_depth = math.log(_CANCELLATION_LIMIT / max(self._total_weight, 1.0)) + _EVIDENCE_MARGIN - 2
        self._pilots: dict[int, _Pilot] = {}

    def evidence(self, length: float, ratios: Floats) -> Evidence:
        depth = self._depth(length, ratios, _EVIDENCE_MARGIN)
        radius = length * math.sqrt(2 * depth)
        if _FEW_POINTS < len(self._points.x) < 1 / radius and radius < self._independent_below:
            pivots = 1 + ratios * self._points.weights[0]
            return Evidence(len(self._points.x) * np.log(pivots), self._plain_gram / pivots)
        if (system := self._correlation_system(length, depth)) is not None:
            return evidence_of(system, ratios)
        evidence = evidence_of(self._bump_system(length, depth, _NOWHERE)[0], ratios)
        shared = self._points.weights.ndim == 1  # One pilot cannot serve lanes whose rows differ.
        if shared and depth > self._cancelling_depth and (evidence.gram < self._least_gram).any():
            return Evidence(evidence.log_determinant, self._gram_from_residuals(length, ratios))
        return evidence

    def condition(self, length: float, ratios: Floats, at: Floats) -> BumpConditional:
        system, lattice, positions = self._bump_system(length, self._depth(length, ratios, _CURVE_MARGIN), at)
        factor = Factor(system, ratios)
        return BumpConditional(factor, lattice, positions, ratios, lambda: self.evidence(length, ratios).gram)

    def smooth(self, length: float, ratios: Floats) -> tuple[Evidence, Moments]:
        depth = self._depth(length, ratios, _SMOOTHING_MARGIN)
        if (system := self._correlation_system(length, depth)) is not None:
            factor = Factor(system, ratios)
            return factor.evidence, _AtPoints(factor, self._points)
        system, lattice, positions = self._bump_system(length, depth, self._points.x)
        factor = Factor(system, ratios)
        return factor.evidence, BumpConditional(factor, lattice, positions, ratios, lambda: factor.evidence.gram)

    def footprint(self, length: float, at: Floats) -> float:
        lattice = bumps.Lattice.of(length, _DEPTHS[1])
        size = (max(at[-1], 1.0) - min(at[0], 0.0)) / lattice.step + 2 * lattice.reach
        if size > _FEW_POINTS:  # Gaps may make it far smaller.
            x = self._pyramid.level(_level(length, 0.0)).x
            size = bumps.place(x, at, lattice.step, lattice.reach, lattice.bandwidth)[2]
        return 2.0 * size * lattice.bandwidth + len(at)

    def _depth(self, length: float, ratios: Floats, margin: float) -> float:
        weight = self._total_weight
        if len(self._points.x) > _FEW_POINTS and self._points.weights.ndim == 1:
            weight = min([weight, *(bound for width, bound in self._crowding if width > length)])
        return min(max(math.log(max(ratios.tolist()) * weight) + margin, _DEPTHS[0]), _DEPTHS[1])

    @cached_property
    def _independent_below(self) -> float:
        """With equal weights and no two points this close, the likelihood has a closed form."""
        x, weights, _ = self._points
        if weights.ndim > 1 or np.any(weights != weights[0]):
            return 0.0
        return float(np.diff(x).min())

    @cached_property
    def _crowding(self) -> list[tuple[float, float]]:
        """Pairs of a width and the most weight that can lie within it."""
        x, heaviest = self._points.x, float(self._points.weights.max())
        strides = (4**k for k in range(2, (len(x).bit_length() - 1) // 2))
        return [(float(np.diff(x[::stride]).min()), 2 * stride * heaviest) for stride in strides]

    def _gram_from_residuals(self, length: float, ratios: Floats) -> Floats:
        """|y - f|^2 + |w|^2 / ratio, which does not cancel at low noise.

        One pass over the data takes residuals e from a pilot curve p. Then y - f = e + (p - f), and sums that involve
        the smooth p - f need only the compressed points. A pilot serves any length longer than its own.
        """
        shared = min(_SHARED_PILOT, (len(self._points.x) // _FEW_POINTS).bit_length())
        level = max(_level(length, _DEPTHS[1]), shared)
        if level not in self._pilots:
            x, weights, columns = self._points
            setting = (
                2.0 ** ((_DEPTHS[1] - _BIN_DEPTH) / _HALVING_DEPTH - level),
                np.array([_PILOT_RATIO / self._total_weight]),
            )
            curves = self.condition(*setting, x).mean(0)[..., 0].T
            residuals = columns - curves
            nodes, rows = Pyramid(_masses(Points(x, weights, residuals))).level(level)
            at_nodes = self.condition(*setting, nodes).mean(0)
            self._pilots[level] = _Pilot(nodes, rows, at_nodes, _gram(Points(x, weights, residuals)))
        nodes, rows, pilot, gram = self._pilots[level]
        conditional = self.condition(length, ratios, nodes)
        gram = gram + conditional.penalty()
        for start in range(0, len(nodes), _CHUNK):
            part = slice(start, start + _CHUNK)
            gaps = pilot[part] - conditional.mean(0, part)
            half = np.einsum("ial,ibl->abl", gaps * (rows[0, part, None, None] / 2) + rows[1:, part].T[..., None], gaps)
            gram += half + half.transpose(1, 0, 2)
        return gram

    @cached_property
    def _pyramid(self) -> Pyramid:
        return Pyramid(_masses(self._points))

    @cached_property
    def _plain_gram(self) -> Floats:
        return _gram(self._points)

    @cached_property
    def _packed_gram(self) -> Floats:
        return packed(self._plain_gram)

    @cached_property
    def _least_gram(self) -> Floats:
        """Below these, the entries on the diagonal have lost too many digits."""
        shares = np.ones(len(self._plain_gram))
        shares[0] = max(self._total_weight, 1.0)
        least = self._plain_gram * (shares / _CANCELLATION_LIMIT)[:, None]
        return np.where(np.eye(len(shares), dtype=bool)[..., None], least, -np.inf)

    @cached_property
    def _whitened(self) -> tuple[Floats, Floats]:
        roots = np.sqrt(self._points.weights)
        return roots, (self._points.columns * roots).reshape(-1, *roots.shape[1:])

    def _bump_system(self, length: float, depth: float, at: Floats) -> tuple[System, bumps.Lattice, Floats]:
        lattice = bumps.Lattice.of(length, depth)
        x, rows = self._pyramid.level(_level(length, depth))
        projection = bumps.project(x, rows.reshape(-1, *rows.shape[2:]), at, *lattice)
        return System(*projection[:5], self._packed_gram), lattice, projection[5]

    def _correlation_system(self, length: float, depth: float) -> System | None:
        """W^(1/2) K W^(1/2), if it is cheaper to factor than the bumps."""
        x = self._points.x
        radius = length * math.sqrt(2 * depth)
        bandwidth = 2 * depth / math.pi
        if len(x) * min(radius, 1) > 2 * bandwidth:
            return None
        first, origin, cheaper = _neighbours(x, radius, bandwidth)
        if not cheaper:
            return None
        roots, sides = self._whitened
        return System(first, origin, _correlations(x, roots, first, origin, length), sides, _NOWHERE, roots[:0])


@compiled
def _neighbours(x: Floats, radius: float, bump_bandwidth: float) -> tuple[Integers, Integers, bool]:
    """The band of points within `radius` of each other, and whether it costs less than the bumps' band."""
    first, origin = allocate(len(x), np.int64), allocate(len(x), np.int64)
    start = stored = 0
    cost, centres = 0.0, 1.5 * bump_bandwidth
    for i in range(len(x)):
        while x[i] - x[start] > radius:
            start += 1
        first[i], origin[i] = start, stored - start
        stored += i - start + 1
        # In multiply-adds of 16 lanes: an exponential costs about 8, and spreading a point onto bumps about 40.
        cost += (i - start) * ((i - start) / 2 + 8) - 40
        if i:
            centres += smaller((x[i] - x[i - 1]) / radius, 1.0) * bump_bandwidth
    return first, origin, cost < centres * bump_bandwidth * (bump_bandwidth / 2 + 3)


@compiled
def _correlations(x: Floats, roots: Floats, first: Integers, origin: Integers, length: float) -> Floats:
    matrix = allocate(origin[-1] + len(x), roots)
    scale = -0.5 / length**2
    for i in range(len(x)):
        root = load(roots, i)
        for j in range(first[i], i):
            store(matrix, origin[i] + j, root * load(roots, j) * math.exp(scale * (x[i] - x[j]) ** 2))
        store(matrix, origin[i] + i, root * root)
    return matrix

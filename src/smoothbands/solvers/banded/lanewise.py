"""The squared-exponential kernel when each lane has its own positions, and the noise may be correlated."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np

from smoothbands.base import Floats
from smoothbands.compiled.jit import compiled
from smoothbands.solvers.banded import bumps
from smoothbands.solvers.banded.conditional import BumpConditional
from smoothbands.solvers.banded.factor import Factor, System, evidence_of
from smoothbands.solvers.interface import Evidence, KnownMoments, Lanewise, Moments
from smoothbands.solvers.kalman.solver import LanewiseStateSpaceSolver, Process

_DEPTH = 25.0  # the same in every lane, so that differences between lanes are smooth
_MEMORY_DEPTH = 16.0  # the correlated noise is followed until it has fallen to exp(-this)
_LONGEST_MEMORY = 120  # in bumps


class LanewiseBandedSolver:
    def __init__(self, problem: Lanewise) -> None:
        loadings = np.zeros_like(problem.weights) if problem.loadings is None else problem.loadings
        self.problem = problem = problem._replace(loadings=loadings)
        problem = problem._replace(positions=problem.positions / problem.lengths)
        self._lanes = [
            Lanewise(problem.x, *(np.ascontiguousarray(np.asarray(field)[..., k]) for field in problem[1:]))
            for k in range(len(problem.ratios))
        ]

    def evidence(self, stretches: Iterable[Floats]) -> Evidence:
        columns, parts = np.concatenate(list(stretches)), []
        for k, lane in enumerate(self._lanes):
            system, _, _, log_determinant = _system(lane, columns[..., k], lane.x[:0])
            found = evidence_of(system, lane.ratios)
            parts.append((found.log_determinant + log_determinant, found.gram))
        return Evidence(*(np.concatenate(field, axis=-1) for field in zip(*parts, strict=True)))

    def condition(self, columns: Floats, at: Floats, positions: Floats) -> _SideBySide:
        conditionals, grams, positions = [], [], positions / self.problem.lengths
        for k, lane in enumerate(self._lanes):
            system, lattice, placed, _ = _system(lane, columns[..., k], np.ascontiguousarray(positions[:, k]))
            factor = Factor(system, lane.ratios)
            conditionals.append(BumpConditional(factor, lattice, placed, lane.ratios, factor.evidence.gram.copy))
            grams.append(factor.evidence.gram)
        return _SideBySide(self, columns, at, conditionals, np.concatenate(grams, axis=-1))


@dataclass(frozen=True)
class _SideBySide:
    solver: LanewiseBandedSolver
    columns: Floats
    at: Floats
    lanes: list[BumpConditional]
    grams: Floats

    def gram(self) -> Floats:
        return self.grams

    def mean(self, derivative: int) -> Floats:
        return np.concatenate([lane.mean(derivative) for lane in self.lanes], axis=-1)

    def variance(self, derivative: int) -> Floats:
        return np.concatenate([lane.variance(derivative) for lane in self.lanes], axis=-1)

    def deviations(self, derivative: int, repeats: int, rng: np.random.Generator) -> Floats:
        return np.concatenate([lane.deviations(derivative, repeats, rng) for lane in self.lanes], axis=-1)

    def with_noise(self, loadings: Floats) -> Moments:
        """The noise is smoothed from what f leaves. For the variance, f is taken as level over its memory."""
        problem, columns = self.solver.problem, self.columns
        left = columns - self.solver.condition(columns, problem.x, problem.positions).mean(0)
        alone = LanewiseStateSpaceSolver(Process(3, 1.0), problem._replace(ratios=0 * problem.ratios))
        left = np.concatenate([left, np.ones_like(left[:, :1])], axis=1)
        noise = alone.condition(left, self.at, 0 * loadings).with_noise(loadings)
        means = noise.mean(0)
        return KnownMoments(
            self.mean(0) + means[:, :-1], noise.variance(0) + (1 - means[:, -1]) ** 2 * self.variance(0)
        )


def _system(lane: Lanewise, columns: Floats, at: Floats) -> tuple[System, bumps.Lattice, Floats, float]:
    """Also returns where `at` lies on the lattice, and the noise's share of the log-determinant."""
    lattice, x = bumps.Lattice.of(1.0, _DEPTH), lane.x
    own_reach, memory = lattice.reach, 0
    if np.any(np.asarray(lane.loadings)):
        speed = np.max(np.interp(x + _MEMORY_DEPTH / lane.forgetting[0], x, lane.positions) - lane.positions)
        memory = min(math.ceil(speed / lattice.step), _LONGEST_MEMORY)
    reach = own_reach + (memory + 1) // 2
    lattice = lattice._replace(reach=reach, bandwidth=2 * reach)
    placed, at_placed, size = bumps.place(lane.positions, at, lattice.step, 2 * reach, 2 * reach)
    matrix, sides, plain, log_determinant = _whiten(
        placed, size, own_reach, 2 * reach, lattice.sharpness, lattice.height,
        lane.weights, np.ascontiguousarray(columns.T), np.asarray(lane.loadings),
        np.exp(-lane.forgetting * np.diff(x, prepend=-np.inf)),
    )  # fmt: skip
    rows = np.arange(size)
    band = np.maximum(rows - 2 * reach, 0), (rows + 1) * 2 * reach
    return System(*band, matrix, sides.ravel(), x[:0], plain.ravel()), lattice, at_placed, log_determinant


@compiled
def _whiten(
    positions: Floats, size: int, reach: int, bandwidth: int, sharpness: float, height: float,
    weights: Floats, columns: Floats, loadings: Floats, shrinks: Floats,
) -> tuple[Floats, Floats, Floats, Any]:  # fmt: skip
    """Phi' C^-1 Phi, Phi' C^-1 columns, columns' C^-1 columns and log det(C W), where C is the noise's covariance.

    A one-state Kalman filter whitens every column and every bump. A whitened bump has a tail, so the band is wider.
    """
    count = len(columns)
    matrix = np.zeros((size + 1) * (bandwidth + 1))
    sides = np.zeros((count, size))
    plain = np.zeros((count, count))
    bump_states, column_states = np.zeros(size), np.zeros(count)
    whitened, innovations = np.zeros(bandwidth + 1), np.zeros(count)
    variance = log_determinant = 0.0
    for i in range(len(positions)):
        shrink, loading = shrinks[i], loadings[i]
        variance = 1 + shrink * shrink * (variance - 1)
        pivot = 1 + weights[i] * loading * loading * variance
        gain = weights[i] / pivot
        pull, first = gain * loading * variance, int(positions[i] + 0.5) + reach - bandwidth
        log_determinant += math.log(pivot)
        variance /= pivot
        for a in range(count):
            innovations[a] = columns[a, i] - loading * shrink * column_states[a]
            column_states[a] = shrink * column_states[a] + pull * innovations[a]
        for a in range(count):
            for b in range(count):
                plain[a, b] += gain * innovations[a] * innovations[b]
        for k in range(bandwidth + 1):
            j = first + k
            bump = height * math.exp(-sharpness * (positions[i] - j) ** 2) if bandwidth - k <= 2 * reach else 0.0
            whitened[k] = bump - loading * shrink * bump_states[j]
            bump_states[j] = shrink * bump_states[j] + pull * whitened[k]
            scaled, row = gain * whitened[k], np.uint64((j + 1) * bandwidth + first)
            for a in range(count):
                sides[a, j] += scaled * innovations[a]
            for m in range(np.uint64(k + 1)):
                matrix[row + m] += scaled * whitened[m]
    return matrix, sides, plain, log_determinant

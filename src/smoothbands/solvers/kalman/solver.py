"""The exact O(n) solver for Matern kernels and the cubic smoothing spline."""

import math
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from smoothbands.base import EMPTY, Floats
from smoothbands.compiled.lanes import WIDTH, packed
from smoothbands.solvers.interface import Evidence, KnownMoments, Lanewise, Moments, Points
from smoothbands.solvers.kalman import smoother
from smoothbands.solvers.kalman.filter import run_filter


@dataclass(frozen=True)
class Process:
    """(D + decay)^order f = white noise. The Matern kernel with smoothness order - 1/2 has decay 1."""

    order: int
    decay: float

    def rate(self, length: float) -> float:
        return (math.sqrt(2 * self.order - 1) if self.decay else 1.0) / length

    def intensity(self, length: float) -> float:
        """That of the white noise: it gives a Matern process unit variance, and f'' of a spline 1 / length^4."""
        p = self.order - 1
        return 2 ** (2 * p + 1) / math.comb(2 * p, p) if self.decay else 1 / length

    def readout(self, length: float, derivative: int) -> Floats:
        """The combination of states that is the given derivative: D^m = ((D + decay) - decay)^m."""
        terms = [math.comb(derivative, k) * (-self.decay) ** max(derivative - k, 0) for k in range(self.order)]
        return np.array(terms) * self.rate(length) ** derivative


class StateSpaceSolver:
    def __init__(self, process: Process, points: Points) -> None:
        self._process, self._points = process, points
        x, columns = points.x, points.columns
        # The spline's line is a path of its process. Filtering it as data would leave nothing but rounding, so its
        # columns are emptied, and each starts from minus its own state, which gives the same innovations.
        self._lines = np.zeros((2, len(columns)))  # each column's value at the first point, and its slope
        if not process.decay and len(columns) > 2:
            first, last = columns[1:3, [0, -1]].reshape(2, 2, -1)[..., 0].T
            self._lines[:, 1:3] = (first, (last - first) / (x[-1] - x[0]))
            columns = columns.copy()
            columns[1:3] = EMPTY
        self._columns = np.ascontiguousarray(columns.swapaxes(0, 1)).reshape(-1, *points.weights.shape[1:])

    def evidence(self, length: float, ratios: Floats) -> Evidence:
        return self._filter(length, ratios, None)[0]

    def condition(self, length: float, ratios: Floats, at: Floats) -> MarkovConditional:
        evidence, records = self._filter(length, ratios, at)
        smoother.link(records, len(at), (0,) * self._process.order)
        return MarkovConditional(self._process, length, records, at - self._points.x[0], self._lines, evidence)

    def smooth(self, length: float, ratios: Floats) -> tuple[Evidence, MarkovConditional]:
        conditional = self.condition(length, ratios, self._points.x)
        return conditional.evidence, conditional

    def footprint(self, length: float, at: Floats) -> float:
        order = self._process.order
        return len(at) * order * (3.0 * order + 2 * len(self._points.columns))

    def _filter(self, length: float, ratios: Floats, at: Floats | None) -> tuple[Evidence, Floats]:
        process, count = self._process, len(self._points.columns)
        initial = np.zeros((count, process.order))
        if not process.decay:
            values, slopes = self._lines
            before = 0.0 if at is None else min(at[0] - self._points.x[0], 0.0)
            initial[:, 0], initial[:, 1] = slopes * (length - before) - values, -slopes * length
        x, intensities = self._points.x, packed(ratios * process.intensity(length))
        outputs = x[:0] if at is None else at
        totals, records = run_filter(
            x, x, self._points.weights, self._columns, intensities,
            np.full(1, process.rate(length)), process.decay, (0,) * process.order, initial.ravel(), outputs, outputs,
            None, None, 0, 1, 0, len(x), intensities[:0],
        )  # fmt: skip
        return Evidence.unpacked(totals), records


class LanewiseStateSpaceSolver:
    def __init__(self, process: Process, problem: Lanewise) -> None:
        self._process, self._problem = process, problem
        x, positions, lengths, weights, ratios, loadings, forgetting = problem
        if positions.shape[1] < min(len(lengths), WIDTH):
            positions = positions.repeat(WIDTH, axis=1)
        self._rows = x, packed(positions), packed(weights)
        self._lanes = packed(ratios * process.intensity(1.0)), packed(process.rate(1.0) / lengths)
        self._noise = (None, None) if loadings is None else (packed(loadings), packed(forgetting))

    def evidence(self, stretches: Iterable[Floats]) -> Evidence:
        (x, positions, _), lanes = self._rows, len(self._problem.ratios)
        nowhere, first, totals = (x[:0], positions[:0]), 0, np.zeros(1)
        for columns in stretches:
            if not first:
                size = self._process.order + 1
                carried = np.empty((len(self._lanes[0]), size * (size + columns.shape[1]), min(lanes, WIDTH)))
            found = [self._filter(columns, *nowhere, block, first, room)[0] for block, room in enumerate(carried)]
            first, totals = first + len(columns), totals + np.concatenate(found, axis=-1)
        return Evidence.unpacked(totals)

    def condition(self, columns: Floats, at: Floats, positions: Floats) -> MarkovConditional:
        positions = np.broadcast_to(positions, (len(at), columns.shape[2])).copy()
        totals, records = self._filter(columns, at, packed(positions), 0, 0, positions[:0])
        noise_states = int(self._problem.loadings is not None)
        smoother.link(records, len(at), (0,) * (self._process.order + noise_states))
        lines = np.zeros((2, columns.shape[1]))
        return MarkovConditional(self._process, 1.0, records, at, lines, Evidence.unpacked(totals), noise_states)

    def _filter(
        self, columns: Floats, at: Floats, at_positions: Floats, block: int, first: int, carried: Floats
    ) -> tuple[Floats, Floats]:
        process, (intensities, rates), (loadings, forgetting) = self._process, self._lanes, self._noise
        return run_filter(
            *self._rows, packed(columns), intensities, rates, process.decay, (0,) * process.order, at[:0],
            at, at_positions, loadings, forgetting, block, len(rates), first, first + len(columns), packed(carried),
        )  # fmt: skip


@dataclass(frozen=True)
class MarkovConditional:
    """Given the data, the states at the output points form a Markov chain, which is walked from right to left."""

    process: Process
    length: float
    records: Floats
    offsets: Floats  # of the output points, from the first datum
    lines: Floats  # taken out of the columns
    evidence: Evidence
    noise_states: int = 0

    @property
    def outputs(self) -> int:
        return len(self.offsets)

    def gram(self) -> Floats:
        return self.evidence.gram

    def mean(self, derivative: int) -> Floats:
        means, (values, slopes) = self._means(self._readout(derivative)), self.lines
        if not self.process.decay:
            means += (slopes if derivative else values + slopes * self.offsets[:, None])[..., None]
        return means

    def variance(self, derivative: int) -> Floats:
        return np.maximum(self._variance(self._readout(derivative)), 0)

    def deviations(self, derivative: int, repeats: int, rng: np.random.Generator) -> Floats:
        readout = self._readout(derivative)
        shocks = rng.standard_normal((self.outputs * repeats * len(readout), *self.records.shape[1:]))
        return self._walk(readout, repeats, shocks)

    def with_noise(self, loadings: Floats) -> Moments:
        curve, noise = np.eye(self.process.order + 1)[[0, -1]]
        of_curve, of_noise, of_sum = map(self._variance, (curve, noise, curve + noise))
        variance = of_curve + loadings * (of_sum - of_curve - of_noise + loadings * of_noise)
        return KnownMoments(self._means(curve) + loadings[:, None] * self._means(noise), np.maximum(variance, 0))

    def _readout(self, derivative: int) -> Floats:
        return np.append(self.process.readout(self.length, derivative), [0.0] * self.noise_states)

    def _means(self, readout: Floats) -> Floats:
        return self._walk(readout, self.lines.shape[1], self.records[:0])

    def _variance(self, readout: Floats) -> Floats:
        return smoother.walk_back_variance(self.records, self.outputs, tuple(readout)).reshape(self.outputs, -1)

    def _walk(self, readout: Floats, count: int, shocks: Floats) -> Floats:
        return smoother.walk_back(self.records, self.outputs, readout, count, shocks).reshape(self.outputs, count, -1)

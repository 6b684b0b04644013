"""The posterior at one length: which ratios to ask the likelihood for, and what they integrate to."""

import math
import time
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from smoothbands.base import Floats, InputError, option
from smoothbands.compiled.lanes import WIDTH
from smoothbands.compiled.threads import available, together
from smoothbands.evidence.interface import Likelihood
from smoothbands.model.specification import Model
from smoothbands.posterior.lattice.ratio_and_noise import (
    DEPTH,
    LOWEST,
    MOST_CELLS,
    NODES,
    SPACING,
    STENCIL,
    Problem,
    integrate,
)
from smoothbands.posterior.lattice.weak_signal import extend_down

# The most that log density may bend over one step: about one sd for an integral, and half of one for quantiles.
_COARSE, _FINE = 2.0, 0.5
_CONTENDER = 50.0  # a slice this far below the best needs only to be shown to be negligible
_ROUGH_DEPTH = 7.0  # for a likelihood that is itself approximate
_TRACKED = 9.0  # ratios within this of the best density are covered by the neighbouring slices too
_WORTH_A_THREAD = 1e-3  # seconds
_HEADROOM = 6  # nodes above the highest ratio that matters
_UNRECORDED = np.empty((4, 0))


@dataclass(slots=True)
class Slice:
    log_length: float
    log_prior: float
    table: Floats
    first: int
    last: int
    log_density: float = -math.inf  # of log(length), up to the evidence
    log_ratio: float = 0.0  # this and the next are at the slice's peak
    log_noise: float = 0.0
    at_cap: float = -math.inf  # the log density at the largest ratio that can be computed
    reach: tuple[float, ...] = ()  # the lowest and highest ratios whose density is not far below the best
    window: tuple[float, float, int] = (0.0, 0.0, 1)


class Slicer:
    def __init__(self, model: Model, likelihood: Likelihood) -> None:
        self._likelihood, self._length_prior = likelihood, model.length_prior
        signal, noise = model.signal_prior, model.noise_prior
        log_scales = np.log(likelihood.shape.scale(np.exp([noise.low, noise.high])))
        low, high = 2 * (signal.low - log_scales[1]), 2 * (signal.high - log_scales[0])
        if model.log_ratio is not None:
            low = high = model.log_ratio
        origin = LOWEST - math.log(model.series.n)
        if low >= origin + (NODES - 1) * SPACING:
            raise too_little_noise()
        if high - low < 1e-12:  # A fixed ratio falls on a node, and is not interpolated.
            high, origin = low, low - WIDTH // 2 * SPACING
        elif high < origin + WIDTH * SPACING / 2:
            origin = high - WIDTH * SPACING / 2
        self._problem = Problem(*map(float, (likelihood.count, *signal[:2], *noise[:2], low, high, origin)))
        shape = likelihood.shape[1:] if likelihood.shape.typical else None
        self._arguments = tuple(self._problem), signal.table, noise.table, shape, None if likelihood.exact else True
        self._ratios = np.exp(origin + SPACING * np.arange(NODES))
        self._guess = math.log(likelihood.likely_ratio) + 1
        self._rows = np.empty((3, MOST_CELLS))
        self.best, self.afresh = -math.inf, True
        self._size = len(model.series.distinct_x)
        self.threads = available(self._size) if likelihood.exact else 1
        self._latest_cost = 0.0
        self._prepared: dict[tuple[float, int], Floats] = {}

    def prepare(self, requests: Sequence[tuple[float, tuple[Slice, ...]]]) -> None:
        """Compute side by side the terms that `at` will probably need for these arguments."""
        if self.threads == 1 or not requests or self._latest_cost < _WORTH_A_THREAD:
            return
        keys = [(log_length, self._start(near)[0]) for log_length, near in requests]
        if keys[0] not in self._prepared:
            tables = together([partial(self._terms, *key) for key in keys], self._size)
            self._prepared.update(zip(keys, tables, strict=True))

    def _start(self, neighbours: tuple[Slice, ...]) -> tuple[int, int, int]:
        """The first node to compute, and the lowest and highest to cover.

        The ratio can have separate modes, so a slice covers every ratio that matters to its neighbours. A scan
        also looks afresh where the data suggest.
        """
        problem = self._problem
        wanted = [self._guess] * (not neighbours or (self.afresh and len(neighbours) < 2))
        for other in neighbours:
            if other.log_density > self.best - _TRACKED and self._likelihood.exact:
                wanted += other.reach
            elif other.log_density > self.best - _CONTENDER:
                wanted.append(other.log_ratio)
        wanted = wanted or [max(neighbours, key=lambda other: other.log_density).log_ratio]
        low = min(max(min(wanted), problem.ratio_low), problem.ratio_high) - problem.origin
        high = max(min(max(wanted), problem.ratio_high) - problem.origin, low)
        lowest = int(low // SPACING)
        middle = int((low + high) // (2 * SPACING))
        highest = int(high // SPACING)
        first = max(middle - WIDTH // 2 + 1, highest + _HEADROOM - WIDTH, 0)
        return min(first, NODES - WIDTH), lowest, highest

    def at(self, log_length: float, neighbours: tuple[Slice, ...] = ()) -> Slice:
        """Compute a slice, given the one before it in a scan or the two around it."""
        first, low, high = self._start(neighbours)
        table = np.empty((NODES, 4 * self._likelihood.shape.size))
        result = Slice(log_length, self._length_prior.at(log_length), table, first, first + WIDTH)
        self._fill(result, first)
        downward, upward = low < result.first, high >= result.last
        while True:
            if downward and self._likelihood.exact and extend_down(table, result.first, self._problem.observations):
                result.first = 0
            if downward and result.first:
                result.first = self._fill(result, max(result.first - WIDTH, 0))
            if upward and result.last < NODES:
                result.last = self._fill(result, min(result.last, NODES - WIDTH)) + WIDTH
            downward, upward = self._integrate(result)
            if not (downward or upward):
                return result

    def reweighted(self, piece: Slice) -> Slice:
        """A slice from another slicer, which differs from this one only by a shift in a prior."""
        result = replace(piece, log_prior=self._length_prior.at(piece.log_length))
        self._integrate(result)
        return result

    def rule(self, piece: Slice) -> tuple[Floats, Floats]:
        """A finer rule for the slice: the rows and the nodes that `integrate` records."""
        low, high, count = piece.window
        count = min(int(count * math.sqrt(_COARSE / _FINE)) + 1, MOST_CELLS)
        room = 32 * count
        while True:
            rows, nodes = np.empty((3, MOST_CELLS)), np.empty((4, room))
            *_, row_count, used = integrate(
                piece.table, piece.first, piece.last, *self._arguments, low, high, count, _FINE, rows, nodes
            )
            if used <= room:
                return rows[:, :row_count], nodes[:, :used]
            room = used

    def _terms(self, log_length: float, first: int) -> Floats:
        start = time.perf_counter()
        terms = self._likelihood.terms(math.exp(log_length), self._ratios[first : first + WIDTH])
        self._latest_cost = time.perf_counter() - start
        return terms.reshape(WIDTH, -1)

    def _fill(self, piece: Slice, first: int) -> int:
        terms = self._prepared.pop((piece.log_length, first), None)
        piece.table[first : first + WIDTH] = self._terms(piece.log_length, first) if terms is None else terms
        return first

    def _integrate(self, piece: Slice) -> tuple[bool, bool]:
        """Integrate over the ratios known so far, and say whether lower and higher ones are needed."""
        problem = self._problem
        lowest, highest = problem.origin + piece.first * SPACING, problem.origin + (piece.last - 1) * SPACING
        log_integral, piece.log_ratio, piece.log_noise, at_floor, at_ceiling, low, high, rows, used, _ = integrate(
            piece.table, piece.first, piece.last, *self._arguments,
            lowest, highest, (piece.last - piece.first) * 3 // 4, _COARSE, self._rows, _UNRECORDED,
        )  # fmt: skip
        piece.window = low, high, rows
        piece.log_density = log_integral + piece.log_prior
        self.best = max(self.best, piece.log_density)
        if piece.log_density > self.best - _TRACKED:
            ratios, densities = self._rows[:2, :used].tolist()
            least = min(self.best - _TRACKED - piece.log_density, max(densities))
            lower = 0
            upper = used - 1
            while densities[lower] < least:
                lower += 1
            while densities[upper] < least:
                upper -= 1
            piece.reach = ratios[lower], ratios[upper]
        if problem.ratio_low == problem.ratio_high:
            return False, False
        depth, contender = (DEPTH, _CONTENDER) if self._likelihood.exact else (_ROUGH_DEPTH, _ROUGH_DEPTH)
        negligible = self.best - depth - piece.log_prior
        # Interpolation is far more accurate where the stencil is centred.
        margin = SPACING * (STENCIL // 2 - 1 if piece.log_density > self.best - contender else 1)
        if piece.last == NODES and highest < problem.ratio_high:
            piece.at_cap = at_ceiling + piece.log_prior
        downward = (at_floor > negligible and lowest > problem.ratio_low) or piece.log_ratio < lowest + margin
        upward = (at_ceiling > negligible and highest < problem.ratio_high) or piece.log_ratio > highest - margin
        return downward and piece.first > 0, upward and piece.last < NODES


def too_little_noise() -> InputError:
    return InputError(
        "The curve's distance from its mean is too many times the noise for double precision. "
        f"Check any fixed noise, yerr and mean against the units of y, or use {option('mean', 'constant')}."
    )

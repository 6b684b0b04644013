"""The posterior of all the hyperparameters as one weighted set of nodes."""

import math
from collections.abc import Callable, Iterator
from functools import cache

import numpy as np

from smoothbands.base import Floats, Integers
from smoothbands.compiled.lanes import WIDTH
from smoothbands.evidence.interface import Setting
from smoothbands.posterior.lattice.ratio_and_noise import EDF, LOG_DENSITY, LOG_NOISE, LOG_RATIO, SHARE, SIZE
from smoothbands.posterior.lattice.slices import Slice, Slicer
from smoothbands.posterior.marginals import Atom, Interpolated, Marginal, Smoothed, value_at, weighted_marginal
from smoothbands.posterior.mixtures import Mixtures, normal_quantiles

# The sharp kernel at this share of the nodes' spacing leaves a ripple under 0.001 sd in a quantile.
_SMOOTHING = 0.75
_LIGHTEST_SLICE = 1e-5
_MOST_COPIES = 24
_MILD = 3.0  # in its logarithm; tripling a half-Cauchy's scale makes at most 2.2

_BLOCKS = 32
_LIGHTEST_BLOCK = 0.002
_GOLDEN = (math.sqrt(5) - 1) / 2

_FEWEST_LENGTHS, _LENGTHS_PER_SD, _MOST_LENGTHS = 3, 12.0, 8
_WIDEST_RATIO = 1.2  # as the sd of its logarithm; wider ones have long tails, which 16 strata miss
_STRATA = (np.arange(WIDTH) + 0.5) / WIDTH
# In an order that is uncorrelated with that of the strata.
_SHUFFLED_SCORES = normal_quantiles(_STRATA[[8, 2, 13, 5, 11, 0, 15, 6, 9, 3, 12, 7, 1, 14, 4, 10]])
_SHUFFLED_SCORES /= _SHUFFLED_SCORES.std()


class NodeTable:
    """Nodes are grouped in slices, which share a length, and within those in rows, which share a ratio."""

    def __init__(self, slicer: Slicer, slices: list[Slice], length: Interpolated | Atom) -> None:
        self._length = length
        weights = length.weights if isinstance(length, Interpolated) else np.ones(1)
        self._kept = np.flatnonzero(weights > _LIGHTEST_SLICE)
        self._masses = weights[self._kept] / weights[self._kept].sum()
        self._slices = [slices[i] for i in self._kept]
        self._log_lengths = np.array([piece.log_length for piece in self._slices])
        row_parts, node_parts = zip(*map(slicer.rule, self._slices), strict=True)
        self._nodes = np.concatenate(node_parts, axis=1)

        rows = np.concatenate(row_parts, axis=1)
        filled = rows[SIZE] > 0
        self._rows = rows[:, filled]
        self._row_slices = np.repeat(np.arange(len(row_parts)), [part.shape[1] for part in row_parts])[filled]
        self._row_sizes = self._rows[SIZE].astype(np.int64)
        self._row_starts = np.cumsum(self._row_sizes) - self._row_sizes
        self._first_rows = _starts(self._row_slices)
        self._slice_bounds = np.concatenate([self._row_starts[self._first_rows], [self._nodes.shape[1]]])
        shares = np.exp(self._rows[LOG_DENSITY])
        self._row_shares = shares / np.add.reduceat(shares, self._first_rows)[self._row_slices]
        self._shares = self._nodes[SHARE] * np.repeat(self._row_shares, self._row_sizes)  # of each slice

    def marginal(self, field: int, limits: tuple[float, float]) -> Marginal:
        """Of the logarithm of one of the quantities that `integrate` records for each node."""
        values = self._logs(field)
        if values.max() - values.min() < 1e-9:
            return Atom(float(values[0]))
        starts, sizes = self._row_starts, self._row_sizes
        row_means = self._row_means(values)
        within = np.abs(values[starts + sizes - 1] - values[starts]) / np.maximum(sizes - 1, 1)
        steps = np.zeros(len(starts) + 1)
        steps[1:-1] = np.abs(row_means[1:] - row_means[:-1])
        steps[self._first_rows] = 0
        between = (steps[1:] + steps[:-1]) / np.where((steps[1:] > 0) & (steps[:-1] > 0), 2, 1)
        widths = _SMOOTHING * np.maximum(np.maximum(within, between), 1e-9)

        means = np.add.reduceat(self._row_shares * row_means, self._first_rows)
        squares = np.add.reduceat(self._shares * (values - means[0]) ** 2, self._slice_bounds[:-1])
        sds = np.sqrt(np.maximum(squares - (means - means[0]) ** 2, 1e-12))
        copies, blur = self._copies(means, sds)
        widths = np.maximum(widths, blur[self._row_slices])
        if within.any():
            return Smoothed(Mixtures(self._shares, values, widths.repeat(sizes), copies, sharp=True), limits)
        copies[:, :2] = starts.searchsorted(copies[:, :2])  # Each row's nodes are alike, and can enter as one.
        return Smoothed(Mixtures(self._row_shares, row_means, widths, copies, sharp=True), limits)

    def typical_edf(self) -> float:
        """The median over the rows, which is quicker to find than the marginal's, and within a few percent of it."""
        masses = self._masses[self._row_slices] * self._row_shares
        return value_at(weighted_marginal(self._row_means(self._logs(EDF)), masses), 0.5)

    def tilted_length(self, field: int | None, log_factor: Callable[[Floats], Floats]) -> Marginal | None:
        """The length's marginal under a further factor on a `field`, or on itself. None unless the factor is mild."""
        logs = log_factor(self._log_lengths if field is None else self._row_means(self._nodes[field]))
        if np.ptp(logs) > _MILD or not isinstance(self._length, Interpolated):
            return None
        if field is not None:
            logs = np.log(np.add.reduceat(self._row_shares * np.exp(logs - logs[0]), self._first_rows))
        return self._length.tilted(self._log_lengths, logs - logs[0])

    def _copies(self, means: Floats, sds: Floats) -> tuple[Floats, Floats]:
        """Carry each slice over the lengths nearest to it, following the trend in its mean and sd.

        Along a ridge the conditional distribution moves by many sds from one slice to the next, and the slices alone
        would make a comb. Also returns, for each slice, any smoothing that its copies still need.
        """
        bounds = self._slice_bounds
        nodes = self._log_lengths
        if len(nodes) < 3 or not isinstance(self._length, Interpolated):
            return np.array([[*bounds[k : k + 2], mass, 0.0, 1.0] for k, mass in enumerate(self._masses)]), 0 * nodes
        lows = self._length.edges[self._kept]
        widths = self._length.edges[self._kept + 1] - lows
        trends = np.array([means, np.log(sds)])
        chords = (trends[:, 1:] - trends[:, :-1]) / (nodes[1:] - nodes[:-1])
        left = np.array([0, *range(len(nodes) - 2), len(nodes) - 3])  # the first of the three nodes around each
        bends = ((chords[:, 1:] - chords[:, :-1]) / (nodes[2:] - nodes[:-2])).take(left, axis=1)
        slopes = chords.take(left, axis=1) + bends * (2 * nodes - (nodes[1:] + nodes[:-1])[left])

        travel = np.abs(slopes[0]) * widths
        counts = np.minimum(travel / sds + 2 + 3 * self._masses, _MOST_COPIES).astype(np.int64)
        owner = np.arange(len(nodes)).repeat(counts)
        positions, rule = np.concatenate([_gauss_legendre(count) for count in counts.tolist()], axis=1)
        positions = lows[owner] + widths[owner] * positions
        weights = rule * (self._length.density(positions) + 1e-100)
        weights *= (self._masses / np.bincount(owner, weights))[owner]
        offsets = positions - nodes[owner]
        shifts, log_stretches = offsets * (slopes.take(owner, axis=1) + bends.take(owner, axis=1) * offsets)
        stretches = np.exp(log_stretches.clip(-0.5, 0.5))
        copies = np.array(
            [bounds[owner], bounds[owner + 1], weights, shifts + means[owner] * (1 - stretches), stretches]
        )
        return np.ascontiguousarray(copies.T), np.where(counts == _MOST_COPIES, 1.2 * travel / counts, 0.0)

    def _logs(self, field: int) -> Floats:
        return np.log(np.maximum(self._nodes[field], 1e-30)) if field == EDF else self._nodes[field]

    def _row_means(self, values: Floats) -> Floats:
        return np.add.reduceat(self._nodes[SHARE] * values, self._row_starts)

    def most_probable_at_edf(self, log_edf: float) -> Setting:
        """The densest point, in log length and log ratio, on a contour of the edf."""
        slices = self._row_slices
        edfs, noises = (self._row_means(self._logs(field)) for field in (EDF, LOG_NOISE))
        heights = self._rows[LOG_DENSITY] + np.array([piece.log_density for piece in self._slices])[slices]
        rows = np.array([edfs, self._log_lengths[slices], self._rows[LOG_RATIO], noises, heights])
        if len(slices) == len(self._slices):  # The ratio is fixed, so the length alone sets the edf.
            contour = _through(rows[:, ::-1], log_edf)[:, None]
        else:
            parts = np.split(rows, self._first_rows[1:], axis=1)
            crossings = [_through(part, log_edf) for part in parts if part[0, 0] <= log_edf <= part[0, -1]]
            contour = np.transpose(crossings or [rows[:, np.argmin(np.abs(edfs - log_edf))]])
        best = int(np.argmax(contour[-1]))
        point = contour[:, best]
        if 0 < best < contour.shape[1] - 1:
            lengths, heights = contour[1, best - 1 : best + 2], contour[-1, best - 1 : best + 2]
            bend, slope, _ = np.polyfit(lengths - point[1], heights, 2)
            point = np.append(log_edf, _through(contour[1:], point[1] - slope / (2 * bend)))
        return Setting(math.exp(point[1]), np.exp(point[2:3]), np.exp(point[3:4]))

    def random(self, size: int, rng: np.random.Generator) -> tuple[Floats, Floats, Floats]:
        """Each length takes a node from the nearest slice, moved along the trend in the ratio and within its cell."""
        log_lengths = self._length.quantiles(rng.random(size))
        slices = np.searchsorted((self._log_lengths[1:] + self._log_lengths[:-1]) / 2, log_lengths)
        picks = np.minimum(np.searchsorted(np.cumsum(self._shares), slices + rng.random(size)), len(self._shares) - 1)
        rows = np.searchsorted(self._row_starts, picks, side="right") - 1
        ratios, noises = self._rows[LOG_RATIO], self._nodes[LOG_NOISE]
        trend = np.add.reduceat(self._row_shares * ratios, self._first_rows)
        shifts = np.interp(log_lengths, self._log_lengths, trend) - trend[slices]
        ratio_steps = np.append(np.diff(ratios) * (np.diff(self._row_slices) == 0), 0)[self._first_rows][slices]
        noise_steps = (noises[self._row_starts + (self._row_sizes > 1)] - noises[self._row_starts])[rows]
        within = rng.random((2, size)) - 0.5
        return (
            np.exp(log_lengths),
            np.exp(ratios[rows] + shifts + ratio_steps * within[0]),
            np.exp(noises[picks] + noise_steps * within[1]),
        )

    def blocks(self) -> Iterator[tuple[float, Setting]]:
        """A few dozen settings, with their weights, that stand for the whole posterior.

        Light slices are merged. Within a slice the lanes are stratified in both ratio and noise, and the strata
        shift from block to block so that together they reach into the tails.
        """
        masses, lanes, count = self._masses, np.arange(WIDTH), 0
        slice_ends = np.append(self._first_rows[1:], len(self._row_slices))
        row_levels, node_levels = np.cumsum(self._row_shares), np.cumsum(self._nodes[SHARE])
        groups = _starts(np.floor((np.cumsum(masses) - masses / 2) / _LIGHTEST_BLOCK))
        for members in np.split(np.arange(len(masses)), groups[1:]):
            chosen, mass = members[np.argmax(masses[members])], masses[members].sum()
            repeats = max(1, round(mass * _BLOCKS))
            for _ in range(repeats):
                count += 1
                levels = (lanes + (0.5 + count * _GOLDEN) % 1) / WIDTH
                rows = np.minimum(np.searchsorted(row_levels, chosen + levels), slice_ends[chosen] - 1)
                levels = ((7 * lanes + 5 * count) % WIDTH + (0.5 + count * math.sqrt(2)) % 1) / WIDTH
                picks = np.minimum(np.searchsorted(node_levels, rows + levels), len(node_levels) - 1)
                ratios = np.exp(self._rows[LOG_RATIO, rows])
                noises = np.exp(self._nodes[LOG_NOISE][picks])
                yield mass / repeats, Setting(math.exp(self._log_lengths[chosen]), ratios, noises)

    def few_blocks(self) -> Iterator[tuple[float, Setting]]:
        """If the posterior is narrow, a few settings that give a band to about 0.01 of its sd. Otherwise none.

        The lengths are a Gauss rule. At each, the lanes are stratified in ratio and noise, with the right variances.
        """
        if not isinstance(self._length, Interpolated):
            return
        ratios, noises = self._rows[LOG_RATIO], self._row_means(self._nodes[LOG_NOISE])
        within = self._row_means((self._nodes[LOG_NOISE] - noises.repeat(self._row_sizes)) ** 2)
        centres, levels = (np.add.reduceat(self._row_shares * values, self._first_rows) for values in (ratios, noises))
        spreads = np.add.reduceat(self._row_shares * (ratios - centres[self._row_slices]) ** 2, self._first_rows) ** 0.5
        count = int(_FEWEST_LENGTHS + _LENGTHS_PER_SD * self._length.width)
        if count > _MOST_LENGTHS or self._masses @ spreads > _WIDEST_RATIO:
            return
        log_lengths, weights = self._length.gauss_rule(count)
        trends = (np.interp(log_lengths, self._log_lengths, values) for values in (centres, spreads, levels))
        middles = np.cumsum(self._row_shares) - self._row_shares / 2
        for log_length, weight, centre, spread, level in zip(log_lengths, weights, *trends, strict=True):
            nearest = np.abs(self._log_lengths - log_length).argmin()
            own = self._row_slices == nearest
            ratio, noise, variance = (
                np.interp(nearest + _STRATA, middles[own], values[own]) for values in (ratios, noises, within)
            )
            ratio -= ratio.sum() / WIDTH
            stretch = spread / math.sqrt(ratio @ ratio / WIDTH + 1e-20)
            noise = level + (noise - noise.sum() / WIDTH) * stretch + np.sqrt(variance) * _SHUFFLED_SCORES
            yield float(weight), Setting(math.exp(log_length), np.exp(centre + ratio * stretch), np.exp(noise))


@cache
def _gauss_legendre(count: int) -> Floats:
    """Nodes and weights on [0, 1]."""
    nodes, weights = np.polynomial.legendre.leggauss(count)
    return np.array([(nodes + 1) / 2, weights / 2])


def _starts(labels: Floats | Integers) -> Integers:
    return np.concatenate([[True], labels[1:] != labels[:-1]]).nonzero()[0]


def _through(rows: Floats, target: float) -> Floats:
    """The column at which the first row, which increases, equals `target`, by a parabola through the nearest three."""
    key = rows[0]
    start = max(min(int(np.argmin(np.abs(key - target))) - 1, len(key) - 3), 0)
    near = rows[:, start : start + 3]
    if near.shape[1] < 3 or not key[0] <= target <= key[-1] or np.diff(near[0]).min() <= 0.25 * np.diff(near[0]).max():
        return np.array([np.interp(target, key, row) for row in rows])
    a, b, c = near[0] - target
    return near @ np.array([b * c / ((a - b) * (a - c)), a * c / ((b - a) * (b - c)), a * b / ((c - a) * (c - b))])

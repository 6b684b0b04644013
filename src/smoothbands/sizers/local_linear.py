"""Gaussian-weighted sums about every point of an even grid, for many bandwidths, after one pass over the data.

Each point is shared among eight nodes of a grid three times as fine, keeping its moments up to degree seven.
The error in a sum is then about (step / bandwidth)^8 / 200. The sums are convolutions, taken by FFT.
"""

from typing import NamedTuple

import numpy as np

from smoothbands.base import Floats
from smoothbands.compiled.jit import compiled
from smoothbands.compiled.lanes import smaller, whole

_REFINE = 3
_ORDER = 8
_PAD = _ORDER // 2 - 1
_MOMENTS_TO_NODES = np.linalg.inv(np.vander(np.arange(_ORDER) - _PAD - 0.5, increasing=True))

# Where the local x have a variance below this many bandwidths squared, there is no slope to estimate.
LEAST_SPREAD = 0.05**2


class LocalFits(NamedTuple):
    """Shape (bandwidths, points). Slopes are per unit of x."""

    curve: Floats
    slope: Floats
    error: Floats
    mass: Floats  # the sum of the kernel weights, which peak at 1
    freedom: Floats  # (sum of weights)^2 / (sum of squared weights)
    spread: Floats  # the weighted variance of x, in bandwidths squared


class KernelSums:
    """On `points` even points from 0 to 1."""

    def __init__(self, points: int, bandwidths: Floats) -> None:
        self._cells, self.bandwidths = (points - 1) * _REFINE, bandwidths[:, None]
        self._nodes = self._cells + _ORDER - 1
        self._length = 256 * -(-2 * self._nodes // 256)
        self.on_grid = (slice(None), slice(_PAD, _PAD + self._cells + 1, _REFINE))
        distances = -np.fft.fftfreq(self._length) * (self._length / self._cells) / self.bandwidths
        weights = np.exp(-np.minimum(distances**2, 600) / 2)
        self._kernels = [
            [np.fft.rfft(part) for part in (kernel, kernel * distances, kernel * distances**2)]
            for kernel in (weights, weights**2)
        ]

    def bin(self, x: Floats, rows: Floats) -> Floats:
        """Share each row of values at x among the nodes."""
        shares = _moments(x, rows, self._cells) @ _MOMENTS_TO_NODES
        binned = np.zeros((len(rows), self._nodes))
        for node in range(_ORDER):
            binned[:, node : node + self._cells] += shares[..., node].T
        return binned

    def sums(self, binned: Floats, degrees: int, power: int = 1) -> list[Floats]:
        """The sums of value * kernel^power * (distance / bandwidth)^k about each node, for k below `degrees`."""
        spectrum = np.fft.rfft(binned, self._length)
        return [
            np.fft.irfft(spectrum * kernel, self._length)[:, : self._nodes]
            for kernel in self._kernels[power - 1][:degrees]
        ]


def regress(
    sums: KernelSums, x: Floats, y: Floats, weights: Floats | None, variances: Floats | None
) -> tuple[LocalFits, Floats]:
    """Local linear fits, and the trace of the smoother at each bandwidth.

    The slope's variance is the local mean of the squared residuals times the sum of its squared weights.
    If the rows' long-run `variances` give more, it is that.
    """
    ones = np.ones(len(x))
    rows = [ones, y, y * y] if weights is None else [weights, weights * y, weights * y * y, ones]
    weight, first, second, *rest = sums.bin(x, np.array(rows))
    total, offset, square = sums.sums(weight, 3)
    level, cross = sums.sums(first, 2)
    squared = sums.sums(weight, 3, power=2)
    mass, mass_squared = (sums.sums(rest[0], 1, power)[0] for power in (1, 2)) if rest else (total, squared[0])

    total = np.maximum(total, 1e-12 * len(x))  # Below this, the FFT's rounding is all that is left.
    offset, level = np.clip(offset / total, -10, 10), level / total
    spread = square / total - offset**2
    safe_spread = np.maximum(spread, LEAST_SPREAD)
    slope = (cross / total - offset * level) / safe_spread
    curve = level - slope * offset
    residuals = sums.sums(second - 2 * curve * first + curve**2 * weight, 1)[0]
    # Rounding in the residuals is about 1e-12 of y's variance, and a perfect fit must not make that significant.
    variance = np.maximum(residuals / np.maximum(mass, 1e-9), 1e-10)

    def about_offset(moments: list[Floats]) -> Floats:
        return np.maximum(moments[2] - 2 * offset * moments[1] + offset**2 * moments[0], 0)

    variance = variance * about_offset(squared)
    if variances is not None:
        stated = sums.bin(x, (variances if weights is None else variances * weights**2)[None])[0]
        variance = np.maximum(variance, about_offset(sums.sums(stated, 3, power=2)))
    error = np.sqrt(variance) / (total * safe_spread)
    freedom = mass**2 / np.maximum(mass_squared, 1e-9)
    fields = curve, slope / sums.bandwidths, error / sums.bandwidths, mass, freedom, spread
    return LocalFits(*(field[sums.on_grid] for field in fields)), (1 + offset**2 / safe_spread) / total @ weight


def estimate_density(sums: KernelSums, x: Floats) -> LocalFits:
    """Kernel density estimates. The slope is a mean of n independent terms, which gives its variance."""
    n, counts = len(x), sums.bin(x, np.ones((1, len(x))))[0]
    mass, pull = (part[sums.on_grid] for part in sums.sums(counts, 2))
    mass_squared, _, pull_squared = (part[sums.on_grid] for part in sums.sums(counts, 3, power=2))
    height = 1 / (n * np.sqrt(2 * np.pi) * sums.bandwidths)
    error = np.sqrt(np.maximum(pull_squared - pull**2 / n, 1e-12) * n / (n - 1)) * height / sums.bandwidths
    freedom = mass**2 / np.maximum(mass_squared, 1e-9)
    return LocalFits(
        np.maximum(mass, 0) * height, pull * height / sums.bandwidths, error, mass, freedom, np.ones_like(mass)
    )


def slope_operator(at: Floats, x: Floats, bandwidth: float) -> Floats:
    """The matrix that takes a function's values at x to its local linear slopes at `at`."""
    distances = x - at[:, None]
    weights = np.exp(-np.minimum((distances / bandwidth) ** 2, 100) / 2)
    distances -= np.sum(weights * distances, axis=1, keepdims=True) / weights.sum(axis=1, keepdims=True)
    return weights * distances / np.sum(weights * distances**2, axis=1, keepdims=True)


@compiled
def _moments(x: Floats, rows: Floats, cells: int) -> Floats:
    """For each cell and row, the sums of value * (distance from the cell's centre)^k."""
    moments = np.zeros((cells, len(rows), _ORDER))
    for i in range(len(x)):
        cell = smaller(whole(x[i] * cells), cells - 1)
        distance = x[i] * cells - cell - 0.5
        for row in range(len(rows)):
            term = rows[row, i]
            for k in range(_ORDER):
                moments[np.uint64(cell), row, k] += term
                term *= distance
    return moments

"""Distribution functions and quantiles of weighted sums of one shifted and scaled kernel."""

import math
from collections.abc import Iterable
from functools import cache
from statistics import NormalDist
from typing import Any

import numpy as np

from smoothbands.base import Floats
from smoothbands.compiled.elementary import exp_plus
from smoothbands.compiled.jit import compiled, inlined
from smoothbands.compiled.lanes import WIDTH, clip, in_blocks, larger, smaller, summed, whole
from smoothbands.compiled.memory import allocate, load, load_run

_FARTHEST = 25.0  # in widths; a kernel is then 1e-136 high, which is nothing even for the narrowest
_LANE_NUMBERS = np.arange(float(WIDTH))


def normal_quantiles(levels: Floats) -> Floats:
    """To about 1e-5, without the time that importing SciPy takes."""
    return np.interp(levels, *_normal_table())


@cache
def _normal_table() -> tuple[Floats, Floats]:
    scores = np.linspace(-7, 7, 2801)
    return np.array([math.erfc(-score / math.sqrt(2)) / 2 for score in scores]), scores


class Mixtures:
    """One for each row of `centres` and `widths`, of standard normal kernels or of `sharp` ones.

    The sharp kernel is the normal times a polynomial that removes its moments up to the seventh. It smooths a
    quadrature rule's nodes into a density without widening that density.

    Each row of `copies` is (start, stop, weight, shift, stretch): the components from start to stop enter the mixture
    with that weight, as the distribution of shift + stretch * value. By default they all enter once, as they are.
    """

    def __init__(
        self, weights: Floats, centres: Floats, widths: Floats, copies: Floats | None = None, sharp: bool = False
    ) -> None:
        copies = np.array([[0, len(weights), 1.0, 0.0, 1.0]]) if copies is None else copies
        weights, centres, widths = (in_blocks(np.atleast_2d(field)) for field in (weights, centres, widths))
        self._rows = len(centres) // len(weights)
        self._fields = (weights, centres, widths, copies, sharp)

    def quantiles(self, levels: Iterable[float]) -> Floats:
        """Shape (levels, rows)."""
        scores = np.array([(level, NormalDist().inv_cdf(level)) for level in levels]).reshape(-1, 2)
        return _quantiles(*self._fields, scores).reshape(self._rows, len(scores)).T

    def density(self, value: float) -> float:
        """Of the first."""
        return _evaluate(*self._fields, 0, value)[1]


@inlined
def _weights_within(weights: Floats, block: int, start: float, stop: float) -> Any:
    index = load_run(_LANE_NUMBERS, 0) + block * WIDTH
    return load(weights, block) * clip(smaller(index - (start - 1), stop - index), 0.0, 1.0)


@compiled
def _evaluate(
    weights: Floats, centres: Floats, widths: Floats, copies: Floats, sharp: bool, first: int, value: float
) -> tuple[float, float]:
    """The distribution function, to 1e-7, and the density of the mixture whose blocks begin at `first`."""
    distribution = density = load(weights, 0) * 0.0
    for copy in range(len(copies)):
        start, stop, weight, stretch = copies[copy, 0], copies[copy, 1], copies[copy, 2], copies[copy, 4]
        target = (value - copies[copy, 3]) / stretch
        for block in range(whole(start) // WIDTH, (whole(stop) + WIDTH - 1) // WIDTH):
            inverse = 1.0 / load(widths, first + block)
            z = clip((target - load(centres, first + block)) * inverse, -_FARTHEST, _FARTHEST)
            square = z * z
            height = exp_plus(square * -0.5, 0.0) * (1 / math.sqrt(2 * math.pi))
            # Abramowitz and Stegun, 26.2.17.
            t = 1.0 / (1.0 + 0.2316419 * larger(z, 0.0 - z))
            tail = 0.31938153 + t * (-0.356563782 + t * (1.781477937 + t * (-1.821255978 + t * 1.330274429)))
            tail *= t * height
            below = tail + clip(z * 1e200, 0.0, 1.0) * (1.0 - 2.0 * tail)
            if sharp:
                below += height * z * (57 / 48 + square * (square * (1 / 48) - 16 / 48))
                height *= 105 / 48 + square * (square * (21 / 48 - square * (1 / 48)) - 105 / 48)
            shares = _weights_within(weights, block, start, stop) * weight
            distribution += shares * below
            density += shares * height * inverse * (1 / stretch)
    return summed(distribution), summed(density)


@compiled
def _quantiles(weights: Floats, centres: Floats, widths: Floats, copies: Floats, sharp: bool, levels: Floats) -> Floats:
    """Newton's method from Cornish and Fisher's approximation, within the bracket that Chebyshev's inequality gives."""
    rows = len(centres) // len(weights)
    result = allocate(rows * len(levels))
    for row in range(rows):
        first = row * len(weights)
        origin = centres[first, 0]
        means = squares = cubes = load(weights, 0) * 0.0
        for copy in range(len(copies)):
            start, stop, weight, stretch = copies[copy, 0], copies[copy, 1], copies[copy, 2], copies[copy, 4]
            for block in range(whole(start) // WIDTH, (whole(stop) + WIDTH - 1) // WIDTH):
                shares = _weights_within(weights, block, start, stop) * weight
                centre = load(centres, first + block) * stretch + (copies[copy, 3] - origin)
                width = load(widths, first + block) * stretch
                means += shares * centre
                squares += shares * (centre * centre + width * width)
                cubes += shares * centre * (centre * centre + 3.0 * width * width)
        mean = summed(means)
        sd = math.sqrt(larger(summed(squares) - mean * mean, 0.0))
        skew = clip((summed(cubes) - mean * (3 * sd * sd + mean * mean)) / (sd * sd * sd + 1e-300), -0.5, 0.5)
        mean += origin
        for k in range(len(levels)):
            level, score = levels[k, 0], levels[k, 1]
            low, high = mean - sd / math.sqrt(level), mean + sd / math.sqrt(1 - level)
            value = mean + (score + skew * (score * score - 1) / 6) * sd
            for _ in range(60):
                distribution, density = _evaluate(weights, centres, widths, copies, sharp, first, value)
                if distribution < level:
                    low = value
                else:
                    high = value
                newton = value + (level - distribution) / density
                if density > 0 and low <= newton <= high:
                    value = newton
                    if abs(level - distribution) < 5e-3 * smaller(level, 1 - level):  # The step squares this error.
                        break
                else:
                    value = (low + high) / 2
            result[row * len(levels) + k] = value
    return result

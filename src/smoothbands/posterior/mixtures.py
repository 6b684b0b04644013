"""Distribution functions and quantiles of weighted sums of one shifted and scaled kernel."""

import math
from functools import cache
from statistics import NormalDist

import numpy as np

from smoothbands.base import Floats
from smoothbands.compiled.jit import compiled
from smoothbands.compiled.lanes import larger, smaller, whole
from smoothbands.compiled.memory import allocate

_REACH = 7.0
_TABLE_SIZE = 2801  # read linearly, the distribution function is accurate to 1e-6


@cache
def kernel_table(sharp: bool) -> Floats:
    """The distribution function and density of the standard normal, or of a `sharp` kernel.

    The sharp one is the normal times a polynomial that removes its moments up to the seventh. It smooths a
    quadrature rule's nodes into a density without widening that density.
    """
    t = np.linspace(-_REACH, _REACH, _TABLE_SIZE)
    density = np.exp(-(t**2) / 2) / math.sqrt(2 * math.pi)
    distribution = np.array([math.erfc(-value / math.sqrt(2)) / 2 for value in t])
    if sharp:
        distribution += density * (57 * t - 16 * t**3 + t**5) / 48
        density *= (105 - 105 * t**2 + 21 * t**4 - t**6) / 48
    return np.column_stack([distribution, density])


def normal_quantiles(levels: Floats) -> Floats:
    """To about 1e-5, without the time that importing SciPy takes."""
    return np.interp(levels, kernel_table(False)[:, 0], np.linspace(-_REACH, _REACH, _TABLE_SIZE))


@compiled
def evaluate(
    table: Floats, weights: Floats, centres: Floats, widths: Floats, copies: Floats, value: float
) -> tuple[float, float]:
    """The mixture's distribution function and density at `value`.

    Each row of `copies` is (start, stop, weight, shift, stretch): the components from start to stop enter the mixture
    with that weight, as the distribution of shift + stretch * value.
    """
    distribution = density = 0.0
    for copy in range(len(copies)):
        weight, stretch = copies[copy, 2], copies[copy, 4]
        target = (value - copies[copy, 3]) / stretch
        below = height = 0.0
        for k in range(np.uint64(copies[copy, 0]), np.uint64(copies[copy, 1])):
            inverse = 1 / widths[k]
            position = ((target - centres[k]) * inverse + _REACH) * ((_TABLE_SIZE - 1) / (2 * _REACH))
            if position >= _TABLE_SIZE - 1:
                below += weights[k]
            elif position > 0:
                index = whole(position)
                share = position - index
                lower, upper = np.uint64(index), np.uint64(index + 1)
                below += weights[k] * (table[lower, 0] + share * (table[upper, 0] - table[lower, 0]))
                height += weights[k] * inverse * (table[lower, 1] + share * (table[upper, 1] - table[lower, 1]))
        distribution += weight * below
        density += weight * height / stretch
    return distribution, density


def quantiles(table: Floats, weights: Floats, centres: Floats, widths: Floats, copies: Floats, level: float) -> Floats:
    """The quantile of the mixture in each row of `centres` and `widths`."""
    return _quantiles(table, weights, centres, widths, copies, level, NormalDist().inv_cdf(level))


@compiled
def _quantiles(
    table: Floats, weights: Floats, centres: Floats, widths: Floats, copies: Floats, level: float, score: float
) -> Floats:
    """Newton's method from the normal approximation, within the bracket that Chebyshev's inequality gives."""
    result = allocate(len(centres))
    for row in range(len(centres)):
        mean = square = 0.0
        for copy in range(len(copies)):
            weight, shift, stretch = copies[copy, 2], copies[copy, 3] - centres[row, 0], copies[copy, 4]
            for k in range(np.uint64(copies[copy, 0]), np.uint64(copies[copy, 1])):
                centre, width = shift + stretch * centres[row, k], stretch * widths[row, k]
                mean += weight * weights[k] * centre
                square += weight * weights[k] * (centre * centre + width * width)
        sd = math.sqrt(larger(square - mean * mean, 0.0))
        mean += centres[row, 0]
        value, low, high = mean + score * sd, mean - sd / math.sqrt(level), mean + sd / math.sqrt(1 - level)
        for _ in range(60):
            distribution, density = evaluate(table, weights, centres[row], widths[row], copies, value)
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
        result[row] = value
    return result

"""A season whose size follows the height of the trend, as the week does in sales, or in an epidemic's cases."""

import math

import numpy as np

from smoothbands.base import Floats
from smoothbands.model.parts.base import Clues

_PER_CYCLE, _MOST_POINTS = 2, 400
_FEWEST_CYCLES = 5  # with fewer, a drift does as well
_FITFUL = 0.5  # a trend that changes more from cycle to cycle would only copy each one's size from the data
_HARMONICS = np.arange(1, 4)
_FLOORS, _DRIFTS = np.array([[0.02], [0.2], [0.6], [2.0]]), np.linspace(-5, 5, 21)[:, None]
_BEYOND_CHANCE, _WORTH_HAVING = 6.0, 0.002  # in log-likelihood, and as a share of the season's power
_FLOOR, _FLOOR_DOUBT = -2.0, 2.0


def followed_heights(clues: Clues, cycles: float) -> tuple[float, ...]:
    """At evenly spaced x, from 0 to 1. There are none unless they give the wave's size better than any drift does.

    They count from whichever end of the trend's range has the smaller waves, so y's offset and sign change nothing.
    """
    groups = clues.groups
    if cycles < _FEWEST_CYCLES or clues.model.family.linked or clues.model.series.axis.cyclic:
        return ()
    grid = np.linspace(0, 1, min(int(_PER_CYCLE * cycles), _MOST_POINTS))
    trend = _over_whole_cycles(groups.x, clues.curve, grid, cycles)
    if trend is None or not (extent := np.ptp(trend)) > 1e-6:
        return ()
    if np.mean((trend[_PER_CYCLE:] - trend[:-_PER_CYCLE]) ** 2) > _FITFUL * trend.var():
        return ()
    rising, left = (trend - trend.min()) / extent, groups.y - np.interp(groups.x, grid, trend)
    pulls = np.exp(2j * np.pi * cycles * np.outer(groups.x, _HARMONICS)) * (groups.weights * left)[:, None]

    def power(envelopes: Floats) -> float:
        sums = envelopes @ pulls.view(float)
        return float(np.max(np.vecdot(sums, sums) / (envelopes**2 @ groups.weights)))

    options = [(power(np.interp(groups.x, grid, each) + _FLOORS), each) for each in (rising, 1 - rising)]
    best, heights = max(options, key=lambda option: option[0])
    noise = max(float(groups.weights @ left**2) - 2 * best, 0) / len(left)
    gain = best - power(np.exp(_DRIFTS * (groups.x - 0.5)))
    return tuple(heights.tolist()) if gain > max(_BEYOND_CHANCE * noise, _WORTH_HAVING * best) else ()


def _over_whole_cycles(x: Floats, curve: Floats, grid: Floats, cycles: float) -> Floats | None:
    """A running mean, which is interpolated past any gap of half a cycle. None if most of it would be."""
    steps, width = np.diff(x), math.ceil(cycles / len(grid)) / cycles
    starts = (grid - width / 2).clip(x[0], x[-1] - width)

    def in_windows(amounts: Floats) -> Floats:
        return np.diff(np.interp([starts, starts + width], x, np.append(0, amounts.cumsum())), axis=0)[0] / width

    seen = in_windows(steps * (steps * cycles > 0.5)) < 0.01
    means = in_windows(steps * (curve[1:] + curve[:-1]) / 2)
    return np.interp(grid, grid[seen], means[seen]) if seen.mean() > 0.25 else None


class Heights:
    """At some x. The season's size goes as the height plus a floor, whose logarithm is normal."""

    def __init__(self, heights: tuple[float, ...], x: Floats) -> None:
        grid, self._mean = np.linspace(0, 1, len(heights)), float(np.mean(heights))
        self._values = np.interp(x, grid, heights)[:, None]
        self._slopes = np.interp(x, grid, np.gradient(heights, grid), 0, 0)[:, None]

    def log_sizes(self, score: Floats) -> Floats:
        floor = _floor(score)
        return np.log((self._values + floor) / (self._mean + floor))

    def growths(self, score: Floats) -> Floats:
        """The slopes of those."""
        return self._slopes / (self._values + _floor(score))


def _floor(score: Floats) -> Floats:
    return np.exp(_FLOOR + _FLOOR_DOUBT * score.clip(-20, 20))

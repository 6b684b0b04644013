"""Steps and corners that many rows show together, though no two of them show just where."""

import math
from collections.abc import Callable, Iterator
from functools import cache
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from smoothbands.base import Floats
from smoothbands.data.ordering import median
from smoothbands.model.parts.breaks import PLACES, WIDEST_BREAK, Break, is_usual_gap, noise_in

_WIDTHS = [8, 12, 18, 24]  # on each side of a break; the last two serve again each time the rows are pooled in pairs
_FEWEST_ROWS, _MOST_PER_WIDTH, _MOST_FAILURES = 12, 12, 3
_PER_EDF = 3.0  # the deviance that the curve pays for each degree of freedom
_BESIDE_OTHERS, _PER_SKEW = 4.0, 3.0  # in log odds; each further step costs the curve its level
_MIDWAY = 4.0  # in sds; a row beside a break that lies so far off shows a steep rise instead

type Rows = tuple[Floats, Floats, Floats]  # distinct x, with y and its weight at each
type Unpooled = Callable[[float, float], Rows]


class _Split(NamedTuple):
    """A stretch of rows as a parabola with a break."""

    gain: float  # in log-likelihood over a polynomial with as many terms, summed over the gaps where the break may be
    found: Break


def find_faint_breaks(rows: Rows, curve: Floats, edf: float, skew: float, unpooled: Unpooled | None) -> list[Break]:
    """They must fit better than this `curve`. If the `rows` are bins, `unpooled` gives those between two x."""
    (x, y, weights), breaks, failures = rows, list[Break](), 0
    price = math.log(len(x)) + _PER_SKEW * skew**2  # Under skewed noise, a few large values can make an edge.
    even = _evened(x)
    stretches = _promising_stretches(np.interp(even, x, y), np.interp(even, x, curve), edf)
    for _, first, last, order in sorted(stretches, reverse=True):
        first, stop = x.searchsorted(even[[first, last]] + [-1e-12, 1e-12])
        if stop - first < _FEWEST_ROWS or any(other.is_near(x[first], x[stop - 1]) for other in breaks):
            continue
        split = _split(x[first:stop], y[first:stop], weights[first:stop], order)
        if split is not None and split.gain > price + _BESIDE_OTHERS * bool(breaks):
            exact = split if unpooled is None else _split(*unpooled(x[first], x[stop - 1]), order)
            breaks += [] if exact is None else [exact.found]
        elif (failures := failures + 1) == _MOST_FAILURES:
            break
    return breaks


def _evened(x: Floats) -> Floats:
    """As many points, which are even between one wide gap and the next."""
    gaps = np.diff(x)
    wide = np.flatnonzero(gaps > WIDEST_BREAK * median(gaps))
    ends = np.unique([0, *wide, *(wide + 1), len(gaps)])
    return np.interp(np.arange(len(x)), ends, x[ends])


def _promising_stretches(y: Floats, curve: Floats, edf: float) -> Iterator[tuple[float, int, int, int]]:
    """What a break in the middle would gain, the first and last index, and the derivative that would jump."""
    values, size, widths = np.array([y - y.mean(), y - curve]), 1, _WIDTHS
    while values.shape[1] >= 2 * widths[0]:
        totals = np.hstack([np.zeros((2, 1)), (values * values).cumsum(axis=1)])
        for width in (width for width in widths if 2 * width <= values.shape[1]):
            squares = (_shapes(width) @ sliding_window_view(values[0], 2 * width).T) ** 2
            whole, about_curve = totals[:, 2 * width :] - totals[:, : -2 * width]
            about_parabola = whole - squares[:3].sum(axis=0)
            misfits = np.maximum(about_parabola - squares[5:], 1e-12 * totals[0, -1] + 1e-100)
            rivals = np.minimum(about_parabola - squares[3:5], about_curve * math.exp(_PER_EDF * edf / values.shape[1]))
            for order, gains in enumerate((width - 2) * np.log(np.maximum(rivals / misfits, 1))):
                for _ in range(_MOST_PER_WIDTH):
                    if (gain := gains[first := int(gains.argmax())]) < 1.5 + math.log(values.shape[1] / width):
                        break
                    yield gain, first * size, (first + 2 * width) * size - 1, order
                    gains[max(first - width, 0) : first + width] = 0
        values, size, widths = values[:, 1::2] + values[:, :-1:2], 2 * size, _WIDTHS[-2:]


@cache
def _shapes(width: int) -> Floats:
    """Orthonormal polynomials up to the quartic. Then a step and a corner, each less its fit by the first three."""
    line = np.linspace(-1, 1, 2 * width)
    powers, shapes = np.linalg.qr(np.vander(line, 5, increasing=True))[0].T, np.array([np.sign(line), np.abs(line)])
    shapes -= shapes @ powers[:3].T @ powers[:3]
    return np.vstack([powers, shapes / np.linalg.norm(shapes, axis=1, keepdims=True)])


def _split(x: Floats, y: Floats, weights: Floats, order: int) -> _Split | None:
    """None unless the best place is in the middle half of the stretch."""
    n, roots, width = len(x), np.sqrt(weights), x[-1] - x[0]
    along = (x - x[0]) / width
    powers = np.linalg.qr(np.vander(along - 0.5, 4 + order, increasing=True) * roots[:, None])[0]
    parabola, left = powers[:, :3], y * roots
    left -= parabola @ (left @ parabola)
    middles = (along[1:] + along[:-1]) / 2

    def before_each_gap(values: Floats, power: int) -> Floats:
        """Their sum, each times this power of its distance from the gap."""
        if not power:
            return values.cumsum(axis=-1)[..., :-1]
        return middles * before_each_gap(values, power - 1) - before_each_gap(values * along, power - 1)

    overlaps, pulls = (before_each_gap(values * roots, order) for values in (parabola.T, left))
    sizes = np.maximum(before_each_gap(weights, 2 * order) - (overlaps**2).sum(axis=0), 1e-9 * weights.sum())
    best = int((explained := pulls**2 / sizes).argmax())
    if not (n / 4 < best + 1 < 3 * n / 4 and is_usual_gap(x, best)):
        return None
    size, shape = pulls[best] / sizes[best], (np.arange(n) <= best) * (middles[best] - along) ** order
    rest = left - size * (roots * shape - parabola @ overlaps[:, best])
    if np.abs(rest[best : best + 2]).max() > _MIDWAY * noise_in(rest):
        return None
    # Whether the noise is correlated or the parabola is too stiff, alike residuals make the rows count for less.
    misfit = rest @ rest + 1e-12 * (left @ left) + 1e-100
    alike = np.clip(rest[1:] @ rest[:-1] / misfit, 0, 0.999)
    half_rows = (n - 5) / 2 * (1 - alike) / (1 + alike)
    logs = -half_rows * np.log1p((explained[best] - explained) / misfit)
    gain = half_rows * math.log1p((explained[best] - np.sum((left @ powers[:, 3:]) ** 2)) / misfit)
    logs -= (log_gaps := math.log(np.exp(logs).sum()))
    totals = np.append(0, np.exp(logs).cumsum())
    gaps, places = totals.searchsorted(PLACES) - 1, np.interp(PLACES, totals, x)
    return _Split(gain + log_gaps, Break(x[gaps[0]], x[gaps[-1] + 1], places, logs[gaps], order * abs(size) / width))

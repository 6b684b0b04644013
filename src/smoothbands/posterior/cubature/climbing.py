"""Find a mode and its curvature by Newton's method, with all the differences and trial steps taken side by side."""

import math
from collections.abc import Callable, Sequence
from functools import cache
from typing import NamedTuple

import numpy as np

from smoothbands.base import Floats, Integers

STEP = 2e-3  # rounding and the third derivative each then cost a curvature under 1%
_FLATTEST = 0.2  # no prior is much flatter than this where it has mass
_LONGEST_MOVE = 2.5
_SETTLED = 0.01  # in log density
_CLOSE = 0.1  # a gain that also ends a climb, if it is what Newton's method promised
_TRUSTED = 1.0  # a promise below which his step is right 19 times in 20, and so is not tried first
_SAME = 4.0  # a squared distance in sds, within which two modes would be one
_MOST_ROUNDS = 60
_ALWAYS_FRESH = 9  # with more coordinates than this, the curvature is updated from gradients between rounds
_DAMPINGS = np.array([0, 0, 0, 0, 0, 0, 0.3, 1, 3, 10, 30, 100, 300, 1e3, 1e4, 1e6])
_STRETCHES = np.array([1, 0.25, 0.55, 1.5, 2.3, 4, *[1] * 10])


class Mode(NamedTuple):
    point: Floats
    height: float
    precision: Floats

    @property
    def log_mass(self) -> float:
        """Laplace's approximation."""
        return self.height - float(np.linalg.slogdet(self.precision / (2 * math.pi))[1]) / 2

    def distances(self, points: Floats) -> Floats:
        """Squared, in sds."""
        offsets = points - self.point[:, None]
        return np.einsum("ij,ij->j", offsets, self.precision @ offsets)


def climb(
    function: Callable[[Floats], Floats], start: Floats, needed: float = -math.inf, known: Sequence[Mode] = (),
    step: float = STEP,
) -> Mode | None:  # fmt: skip
    """None if the path leads to a `known` mode, or cannot hope for the `needed` log mass."""
    point, fresh, trusted = start, True, _TRUSTED
    if not len(point):
        return Mode(point, float(function(point[:, None])[0]), np.eye(0))
    slope = move = np.zeros(len(point))
    gain, least = 0.0, -math.inf
    for count in range(_MOST_ROUNDS):
        if fresh:
            height, slope, precision = _differences(function, point, step, True)
        else:
            before, (height, slope, _) = slope, _differences(function, point, step, False)
            precision = _updated(precision, move, before - slope)
        if height < least:  # A step that was taken on trust went downhill.
            point, fresh, trusted, least = point - move, True, 0.0, -math.inf
            continue
        if not math.isfinite(precision.sum()) or height < -1e299:
            return None
        values, vectors = np.linalg.eigh(precision)
        concave, values = values[0] > 0, np.maximum(np.abs(values), _FLATTEST)
        precision, pulls = (vectors * values) @ vectors.T, slope @ vectors
        mode, promise = Mode(point, height, precision), float(pulls**2 @ (1 / values)) / 2
        if count > (0 if concave else 1) and mode.log_mass + 3 * max(promise, gain) + 2 < needed:
            return None
        gain, least = 0.0, -math.inf
        if fresh and concave and _SETTLED < promise < trusted:
            move, gain, least = vectors @ (pulls / values), promise, height
        elif promise > _SETTLED:
            moves = vectors @ (pulls[:, None] / (values[:, None] + _DAMPINGS))
            moves *= _STRETCHES / np.maximum(np.abs(moves).max(axis=0) / _LONGEST_MOVE, 1)
            heights = function(point[:, None] + moves)
            move, gain = moves[:, (best := heights.argmax())], float(heights[best]) - height
        if gain > 0:
            point, mode = point + move, Mode(point + move, height + gain, precision)
        if any(other.distances(point[:, None])[0] < _SAME for other in known):
            return None
        settled = gain < (_CLOSE if concave and abs(gain - promise) < promise / 4 else _SETTLED)
        if settled and fresh:
            break
        fresh = len(point) <= _ALWAYS_FRESH or settled or count % 12 == 11
    return mode


@cache
def _pairs(size: int) -> tuple[Integers, ...]:
    return np.triu_indices(size, 1)


@cache
def _stencil(size: int, pairs: bool) -> Floats:
    units, (first, second) = np.eye(size), _pairs(size if pairs else 0)
    return np.hstack([np.zeros((size, 1)), units, -units, units[:, first] + units[:, second]])


def _differences(
    function: Callable[[Floats], Floats], point: Floats, step: float, pairs: bool
) -> tuple[float, Floats, Floats]:
    """The height, the gradient and, given `pairs`, minus the Hessian."""
    size, values = len(point), function(point[:, None] + step * _stencil(len(point), pairs))
    rises = np.maximum(values - values[0], -1e100)
    ahead, behind = rises[1 : 1 + size], rises[1 + size : 1 + 2 * size]
    bends = np.diag(ahead + behind)
    if pairs:
        first, second = _pairs(size)
        bends[first, second] = bends[second, first] = rises[1 + 2 * size :] - ahead[first] - ahead[second]
    return float(values[0]), (ahead - behind) / (2 * step), -bends / step**2


def _updated(precision: Floats, move: Floats, change: Floats) -> Floats:
    """The BFGS update, with Powell's damping."""
    expected = precision @ move
    curvature, seen = move @ expected, move @ change
    if seen < 0.2 * curvature:
        change = expected + (change - expected) * (0.8 * curvature / (curvature - seen))
    return precision - np.outer(expected, expected) / curvature + np.outer(change, change) / (move @ change)

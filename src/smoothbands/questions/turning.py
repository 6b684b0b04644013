"""Rises, falls and turning points of many curves at once. Each curve is a column."""

import numpy as np
from numpy.typing import NDArray

from smoothbands.base import Floats, Integers
from smoothbands.compiled.jit import compiled
from smoothbands.compiled.lanes import clip, larger, smaller
from smoothbands.compiled.memory import allocate


def turning_points(curves: Floats, prominence: float) -> NDArray[np.int8]:
    """Mark with 1 or -1 each interior maximum or minimum from which the curve moves by over `prominence` both ways."""
    marks = np.zeros(curves.shape, np.int8)
    _mark(marks, curves, prominence)
    return marks


@compiled
def _mark(marks: NDArray[np.int8], curves: Floats, prominence: float) -> None:
    for column in range(curves.shape[1]):
        heading = extreme = 0
        lowest = highest = curves[0, column]
        for i in range(1, len(curves)):
            value = curves[i, column]
            if heading == 0:
                lowest, highest = smaller(lowest, value), larger(highest, value)
                if highest - lowest > prominence:
                    heading, extreme = (1 if value == highest else -1), i
            else:
                gain = heading * (value - curves[extreme, column])
                if gain > 0:
                    extreme = i
                elif -gain > prominence:
                    marks[extreme, column] = heading
                    heading, extreme = -heading, i


@compiled
def deepest_dips(curves: Floats) -> tuple[Floats, Integers]:
    """The largest min(f(s), f(u)) - f(t) over s <= t <= u, and that t."""
    points, count = curves.shape
    left = curves.copy()
    for i in range(1, points):
        for column in range(count):
            left[i, column] = larger(left[i, column], left[i - 1, column])
    right, depths, places = curves[-1].copy(), np.zeros(count), np.zeros(count, np.int64)
    for i in range(points - 1, -1, -1):
        for column in range(count):
            right[column] = larger(right[column], curves[i, column])
            depth = smaller(left[i, column], right[column]) - curves[i, column]
            places[column] = i if depth > depths[column] else places[column]
            depths[column] = larger(depth, depths[column])
    return depths, places


@compiled
def largest_moves(curves: Floats) -> tuple[Floats, Floats]:
    """The largest rise and the largest fall."""
    points, count = curves.shape
    lowest = curves[0].copy()
    highest = curves[0].copy()
    rises = np.zeros(count)
    falls = np.zeros(count)
    for i in range(points):
        for column in range(count):
            value = curves[i, column]
            lowest[column] = smaller(lowest[column], value)
            highest[column] = larger(highest[column], value)
            rises[column] = larger(rises[column], value - lowest[column])
            falls[column] = larger(falls[column], highest[column] - value)
    return rises, falls


def vertices(x: Floats, y: Floats, indices: Integers) -> tuple[Floats, Floats]:
    """The turning point of the parabola through each indexed point and its two neighbours."""
    previous, here, following = (y[indices + k] for k in (-1, 0, 1))
    before, after = x[indices - 1] - x[indices], x[indices + 1] - x[indices]
    left, right = (previous - here) / before, (following - here) / after
    bend = (right - left) / (after - before)
    slope = left - bend * before
    shift = np.divide(-slope, 2 * bend, out=np.zeros(len(indices)), where=bend != 0)
    # Beside a much wider step, the parabola says little about that side.
    reach = np.minimum(-before, after)
    shift = np.clip(shift, -reach, reach)
    return x[indices] + shift, here + shift * (slope + bend * shift)


def summits(x: Floats, curves: Floats, indices: Integers, smooth: bool) -> tuple[Floats, Floats]:
    """The place and height of each curve's turn beside its index. One at an end, or on a rough curve, stays there."""
    return _refine(x, curves, indices, np.nan) if smooth else (x[indices], curves[indices, np.arange(len(indices))])


def crossings(x: Floats, curves: Floats, indices: Integers, value: float) -> Floats:
    """Where each curve passes the value, between its index and the next."""
    return _refine(x, curves, indices, value)[0]


@compiled
def _refine(x: Floats, curves: Floats, indices: Integers, value: float) -> tuple[Floats, Floats]:
    """Newton's method on the quartic through the five nearest points: for its slope, if `value` is NaN."""
    places = allocate(len(indices))
    heights = allocate(len(indices))
    terms = allocate(5)
    turn = value != value
    for column in range(len(indices)):
        i = indices[column]
        places[column], heights[column] = x[i], curves[i, column]
        if turn and (i == 0 or i == len(x) - 1):
            continue
        first, low, high = clip(i - 2, 0, len(x) - 5), x[i - 1 if turn else i], x[i + 1]
        for k in range(5):
            terms[k] = curves[first + k, column]
        for order in range(1, 5):
            for k in range(4, order - 1, -1):
                terms[k] = (terms[k] - terms[k - 1]) / (x[first + k] - x[first + k - order])
        place = x[i]
        if turn:  # Beside a much wider step, the polynomial says little about that side.
            reach = smaller(place - low, high - place)
            low, high = place - reach, place + reach
        else:
            place += (high - low) * (value - curves[i, column]) / (curves[i + 1, column] - curves[i, column])
        for _ in range(4):
            height = slope = bend = 0.0
            for k in range(4, -1, -1):
                offset = place - x[first + k]
                height, slope, bend = height * offset + terms[k], slope * offset + height, bend * offset + 2 * slope
            places[column], heights[column] = place, height
            place = clip(place - (slope / bend if turn else (height - value) / slope), low, high)
    return places, heights

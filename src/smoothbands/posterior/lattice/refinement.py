"""Where the log density of the length needs another node."""

import math
from typing import NamedTuple

import numpy as np


class Care(NamedTuple):
    tail: float  # the scan stops where the log density has fallen by this much
    idle_octaves: int  # its step where lengths are hopeless
    bend: float  # the most that the log density may bend over one step: (step / sd)^2
    order: int  # of the difference that bounds the error of interpolation
    wiggle: float  # the most that this difference times the mass may be
    rough_below: float  # over shorter steps, that difference is only the likelihood's own error
    sharp: float  # a bend from which halving would take many rounds to reach the peak, so parabolas are used
    most_slices: int


EXACT = Care(11.5, 2, 1.5, 6, 0.05, 0.0, 60.0, 600)  # for quantiles within about 0.05%
APPROXIMATE = Care(7.0, 3, 4.0, 4, 1.0, 0.1, math.inf, 80)  # within about 1%

# Within a mode narrower than this, the other hyperparameters hardly vary, so steps of up to three sds will do.
_NARROW = 0.1
_WIDEST_STEP = 3.0
_FLANK = 1000.0  # beside a peak that bends by more than this, its own parabola is believed
_BELIEVED = 0.55  # of the bend, where it is; elsewhere all of it, which allows for a peak that is twice as sharp
_FINEST_STEP = 1e-6
_HOPELESS = 30.0
_LIGHT = 1e-3  # of the mass


def new_nodes(nodes: list[float], values: list[float], care: Care) -> list[tuple[int, float]]:
    """The intervals that may hold mass which their ends do not yet describe, and where to split each."""
    steps, second, differences = _derivatives(nodes, values, care.order)
    widths = [math.inf, *steps, math.inf]
    peak = max(values)
    least_mass = 0.1 * math.exp(-care.tail)
    heights = [-math.inf, *(value - peak for value in values), -math.inf]
    total = float(np.exp(np.maximum(heights[1:-2], heights[2:-1])) @ steps)

    splits = []
    for i, width in enumerate(steps):
        bend = max(abs(second[i]), abs(second[i + 1])) * width * width
        if heights[i + 1] + bend < -_HOPELESS > heights[i + 2] + bend or width < _FINEST_STEP:
            continue
        # Everything is seen from the interval's higher end, beyond which lies a neighbouring interval.
        up, down, beyond = (i, i + 1, i - 1) if heights[i + 1] > heights[i + 2] else (i + 1, i, i + 2)
        high, drop = heights[up + 1], heights[up + 1] - heights[down + 1]
        top, share = high + _bulge(bend, drop), 0.5
        if bend > care.sharp:
            own = -second[up] * width * width
            if heights[beyond + 1] > high:  # A cliff further down says nothing of a peak here.
                bend = max(abs(own), care.sharp)
                top = high + _bulge(bend * (_BELIEVED if own > _FLANK else 1.0), drop)
            near = width < 2 * _NARROW and max(second[up], second[down]) < 0
            if near or (high == 0 and own > 0):
                vertex = 0.5 - drop / (bend if near else own)
                least = 0.9 * _WIDEST_STEP / math.sqrt(bend) if near else 0.1
                if high == 0 and vertex < -least * near and width < 3 * widths[min(up, beyond) + 1] < math.inf:
                    continue  # The other side of the summit comes first, and may rule this one out.
                top = high + _bulge(_BELIEVED * bend, drop) if near else top
                share = max(vertex, least) if near or vertex >= 0 else 0.5

        mass = (math.exp(top) if top < 0 else 1.0) * width / total
        if mass > least_mass and (
            bend > min(max(_NARROW / width, care.bend), _WIDEST_STEP**2) * (1 if mass > _LIGHT else 6)
            or (mass > 1e-2 and width > 0.5 * care.bend**0.5)
            or (width > 0.02 and (width > 4.5 * widths[i] or width > 4.5 * widths[i + 2]))
            or (
                width > care.rough_below
                and mass * differences[i] * (10 * width if width > 0.1 and mass > _LIGHT else 1.0) > care.wiggle
            )
        ):
            splits.append((i, nodes[up] + (nodes[down] - nodes[up]) * share))
    return splits


def _bulge(bend: float, drop: float) -> float:
    """How far -drop t + bend t (1 - t) rises above 0, for t from 0 to 1."""
    return (bend - drop) ** 2 / (4 * bend) if bend > drop else 0.0


def _derivatives(nodes: list[float], values: list[float], order: int) -> tuple[list[float], list[float], list[float]]:
    """Each interval's width; the second derivative at each node; and each interval's difference of the given order."""
    x, rows = np.array(nodes), [np.array(values)]
    order = min(order, (len(x) - 1) // 2 * 2)
    for k in range(1, order + 1):
        rows.append((rows[-1][1:] - rows[-1][:-1]) / (x[k:] - x[:-k]))
    widths, second, sizes = x[1:] - x[:-1], (2 * rows[2]).tolist(), np.abs(rows[-1])
    sizes = sizes.take(np.arange(-(order // 2), len(x) - order // 2), mode="clip")
    differences = np.maximum(sizes[1:], sizes[:-1]) * widths**order * math.factorial(order)
    return widths.tolist(), second[:1] + second + second[-1:], differences.tolist()

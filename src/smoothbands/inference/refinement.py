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
    most_slices: int


EXACT = Care(11.5, 2, 1.5, 6, 0.05, 0.0, 600)  # for quantiles within about 0.05%
APPROXIMATE = Care(7.0, 3, 4.0, 4, 1.0, 0.1, 80)  # within about 1%

# Within a mode narrower than this, the other hyperparameters hardly vary, so steps of up to three sds will do.
_NARROW = 0.1
_WIDEST_STEP = 3.0
_SHARP = 60.0  # a bend from which halving would take many rounds to reach the peak
_FLANK = 1000.0  # beside a peak that bends by more than this, its own parabola is believed
_FINEST_STEP = 1e-6
_HOPELESS = 30.0


def new_nodes(nodes: list[float], values: list[float], care: Care) -> list[tuple[int, float]]:
    """The intervals that may hold mass which their ends do not yet describe, and where to split each."""
    steps, second, high = _derivatives(nodes, values, care.order)
    widths, peak, least_mass = [math.inf, *steps, math.inf], max(values), 0.1 * math.exp(-care.tail)
    heights = [-math.inf, *(value - peak for value in values), -math.inf]
    total = sum(math.exp(max(heights[i + 1], heights[i + 2])) * width for i, width in enumerate(steps))

    splits = []
    for i, width in enumerate(steps):
        left, right = heights[i + 1], heights[i + 2]
        higher, summit = (left, left >= heights[i]) if left > right else (right, right >= heights[i + 3])
        uphill, downhill = (second[i], second[i + 1]) if left > right else (second[i + 1], second[i])
        bend = max(uphill, -uphill, downhill, -downhill) * width * width
        if bend > _SHARP and not summit and care is EXACT:
            bend = max(abs(uphill) * width * width, _SHARP)  # A cliff further down says nothing of a peak here.
            if bend > _FLANK and uphill < 0:
                bend *= 0.55
        if higher + bend < -_HOPELESS or width < _FINEST_STEP:
            continue
        # The top of a parabola that bends twice as sharply as either end shows, which allows for other shapes.
        excess = bend - abs(right - left)
        top = higher + excess * excess / (4 * bend) if excess > 0 else higher
        split = 0.5
        if bend > _SHARP and care is EXACT and uphill < 0:
            if width < 2 * _NARROW and downhill < 0:  # So close to a peak, the parabola itself is a good guide.
                vertex, step = min(max(0.5 + (right - left) / bend, 0.0), 1.0), 0.9 * _WIDEST_STEP / math.sqrt(bend)
                top = max(left + (right - left) * vertex + 0.55 * bend * vertex * (1 - vertex), higher)
                split = min(max(vertex, step), 1 - step)
            elif summit and higher == 0:
                vertex = 0.5 - (right - left) / (uphill * width * width)
                if 0 <= vertex <= 1:
                    split = min(max(vertex, 0.1), 0.9)
                elif width < 3 * widths[i if left > right else i + 2] < math.inf:
                    continue  # The other side of the summit comes first, and may rule this one out.
        mass = (math.exp(top) if top < 0 else 1.0) * width / total
        if mass > least_mass and (
            bend > min(max(_NARROW / width, care.bend), _WIDEST_STEP**2) * (1 if mass > 1e-3 else 6)
            or (mass > 1e-2 and width > 0.5 * care.bend**0.5)
            or (width > 0.02 and (width > 4.5 * widths[i] or width > 4.5 * widths[i + 2]))
            or (width > care.rough_below and mass * high[i] * max(1.0, 10 * width) > care.wiggle)
        ):
            splits.append((i, nodes[i] + width * split))
    return splits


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

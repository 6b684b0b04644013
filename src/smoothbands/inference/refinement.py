"""Where the log density of the length needs another node."""

import math
from itertools import pairwise
from typing import NamedTuple


class Care(NamedTuple):
    tail: float  # the scan stops where the log density has fallen by this much
    idle_octaves: int  # its step where lengths are hopeless
    bend: float  # the most that the log density may bend over one step: (step / sd)^2
    wiggle: float  # the most that its fourth difference times the mass may be, which bounds the error of interpolation
    rough_below: float  # over shorter steps, that difference is only the likelihood's own error
    most_slices: int


EXACT = Care(11.5, 2, 1.5, 1e-2, 0.0, 600)  # for quantiles within about 0.05%
APPROXIMATE = Care(7.0, 3, 4.0, 1.0, 0.1, 80)  # within about 1%

# Within a mode narrower than this, the other hyperparameters hardly vary, so steps of up to three sds will do.
_NARROW = 0.1
_WIDEST_STEP = 3.0
_SHARP = 60.0  # a bend from which halving would take many rounds to reach the peak
_FINEST_STEP = 1e-6


def new_nodes(nodes: list[float], values: list[float], care: Care) -> list[tuple[int, float]]:
    """The intervals that may hold mass which their ends do not yet describe, and where to split each.

    There are too few nodes to gain from NumPy.
    """
    second, fourth = _derivatives(nodes, values)
    widths = [math.inf, *(end - start for start, end in pairwise(nodes)), math.inf]
    peak = max(values)
    total = sum(math.exp(max(pair) - peak) * width for pair, width in zip(pairwise(values), widths[1:], strict=False))

    splits = []
    for i, (left, right) in enumerate(pairwise(values)):
        width = widths[i + 1]
        bend = max(abs(second[i]), abs(second[i + 1])) * width**2
        if left + bend < peak - 30 > right + bend or width < _FINEST_STEP:
            continue
        # The top of a parabola that bends twice as sharply as either end shows, which allows for other shapes.
        top = max(left, right) + max(bend - abs(right - left), 0.0) ** 2 / (4 * bend + 1e-300)
        sharp = bend > _SHARP and width < 2 * _NARROW and care is EXACT and max(second[i : i + 2]) < 0
        if sharp:  # So close to a peak, the parabola itself is a good guide.
            vertex = min(max(0.5 + (right - left) / bend, 0.0), 1.0)
            top = max(left + (right - left) * vertex + 0.55 * bend * vertex * (1 - vertex), left, right)
        mass = math.exp(min(top - peak, 0.0)) * width / total
        if mass < 0.1 * math.exp(-care.tail):
            continue
        wiggle = max(abs(fourth[i]), abs(fourth[i + 1])) * width**4 * max(1.0, 10 * width)
        most_bend = min(max(_NARROW / width, care.bend), _WIDEST_STEP**2) * (1 if mass > 1e-3 else 6)
        uneven = width > max(4.5 * min(widths[i], widths[i + 2]), 0.02)
        wide = uneven or (width > 0.5 * care.bend**0.5 and mass > 1e-2)
        if sharp:
            step = 0.9 * _WIDEST_STEP / math.sqrt(bend)
            splits.append((i, nodes[i] + width * min(max(vertex, step), 1 - step)))
        elif bend > most_bend or wide or (mass * wiggle > care.wiggle and width > care.rough_below):
            splits.append((i, nodes[i] + width / 2))
    return splits


def _derivatives(nodes: list[float], values: list[float]) -> tuple[list[float], list[float]]:
    """The second and the fourth, by divided differences centred on each node."""
    rows = [values]
    for order in range(1, 5):
        ends = zip(rows[-1], rows[-1][1:], nodes, nodes[order:], strict=False)
        rows.append([(right - left) * order / (end - start) for left, right, start, end in ends])
    second, fourth = rows[2], rows[4] or [0.0]
    return second[:1] + second + second[-1:], fourth[:1] * 2 + fourth + fourth[-1:] * 2

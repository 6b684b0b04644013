"""A warp of x whose slope is linear between knots."""

import numpy as np

from smoothbands.base import Floats
from smoothbands.data.ordering import median

_LOPSIDED = 0.06  # the median x lies so near one end if x is log-spaced over three decades
_WIDEST_GAP = 0.35  # of the range of the logarithm; a wider one is that to a stray x


def logarithmic_knots(x: Floats, count: int) -> tuple[Floats, Floats] | None:
    """Even steps in log(x + shift), and the logarithm of its slope there. None unless x is spaced like that.

    The shift puts the median x in the middle.
    """
    if (middle := median(x[(len(x) - 1) // 2 : len(x) // 2 + 1])) > 1 - _LOPSIDED:
        found = logarithmic_knots(1 - x[::-1], count)
        return found and (1 - found[0][::-1], found[1][::-1])
    if middle > _LOPSIDED:
        return None
    shift = middle**2 / (1 - 2 * middle)
    logs = np.log(x + shift)
    if np.diff(logs).max() > _WIDEST_GAP * (logs[-1] - logs[0]):
        return None
    shifted = np.geomspace(shift, 1 + shift, count)
    return shifted - shift, -np.log(shifted)


def hats(knots: Floats, x: Floats, derivative: int) -> Floats:
    """The matrix that takes the slopes at the knots to the warp, or a derivative of it. The slope is level outside."""
    widths, rows = np.diff(knots), np.arange(len(x))
    cell = np.clip(knots.searchsorted(x) - 1, 0, len(widths) - 1)
    offset, width = x - knots[cell], widths[cell]
    share = np.clip(offset / width, 0, 1)
    matrix = np.zeros((len(x), len(knots)))
    if derivative == 0:
        areas = (np.eye(len(widths), len(knots)) + np.eye(len(widths), len(knots), 1)) * widths[:, None] / 2
        matrix += (np.cumsum(areas, axis=0) - areas)[cell]
    whole, right = (
        (offset, share * (offset - share * width / 2)), (1.0, share), (0.0, (np.abs(x - 0.5) <= 0.5) / width)
    )[derivative]  # fmt: skip
    matrix[rows, cell] += whole - right
    matrix[rows, cell + 1] += right
    return matrix

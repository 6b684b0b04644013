"""A warp of x whose slope is linear between knots."""

from typing import NamedTuple

import numpy as np

from smoothbands.base import Floats, Integers
from smoothbands.compiled.jit import compiled
from smoothbands.compiled.lanes import WIDTH, in_blocks
from smoothbands.compiled.memory import allocate, load, store, zeros
from smoothbands.data.ordering import quantile_of_sorted

# The median x lies so near one end if x is log-spaced over three decades, or over one and a bit.
_LOPSIDED, _IF_DESIGNED = 0.06, 0.2
_DESIGNED = 2.0  # the widest step in the logarithm over the mean one, which random x seldom keep under
_WIDEST_GAP = 0.35  # of the range of the logarithm; a wider one is that to a stray x


def logarithmic_knots(x: Floats, count: int) -> tuple[Floats, Floats] | None:
    """Even steps in log(x + shift), and the logarithm of its slope there. None unless x is spaced like that.

    The shift puts the median x in the middle.
    """
    if (middle := quantile_of_sorted(x, 0.5)) > 1 - _IF_DESIGNED:
        found = logarithmic_knots(1 - x[::-1], count)
        return found and (1 - found[0][::-1], found[1][::-1])
    if middle > _IF_DESIGNED:
        return None
    shift = max(middle**2 / (1 - 2 * middle), 1e-14)  # Closer knots would round to the same x.
    steps = np.diff(np.log(x + shift))
    if steps.max() > _WIDEST_GAP * steps.sum() or (middle > _LOPSIDED and steps.max() > _DESIGNED * steps.mean()):
        return None
    shifted = np.geomspace(shift, 1 + shift, count)
    return shifted - shift, -np.log(shifted)


class Hats(NamedTuple):
    """The sparse matrix that takes the slopes at the knots to the warp, or to a derivative of it, at some x."""

    cells: Integers
    weights: Floats  # for each x, of the slopes at its cell's two ends
    halves: Floats  # of the cells' widths, or 0 for a derivative

    @classmethod
    def at(cls, knots: Floats, x: Floats, derivative: int) -> Hats:
        """The slope is level beyond the knots."""
        widths = np.diff(knots)
        cells = (knots.searchsorted(x) - 1).clip(0, len(widths) - 1)
        offset, width = x - knots[cells], widths[cells]
        share = (offset / width).clip(0, 1)
        whole, right = (
            (offset, share * (offset - share * width / 2)), (1.0, share), (0.0, (np.abs(x - 0.5) <= 0.5) / width)
        )[derivative]  # fmt: skip
        return cls(cells, np.column_stack([whole - right, right]), widths * (0.0 if derivative else 0.5))

    def __matmul__(self, slopes: Floats) -> Floats:
        lanes = slopes.shape[1]
        product = _product(*self, in_blocks(slopes))
        return np.ascontiguousarray(product.reshape(len(self.cells), -(-lanes // WIDTH) * WIDTH)[:, :lanes])


@compiled
def _product(cells: Integers, weights: Floats, halves: Floats, slopes: Floats) -> Floats:
    blocks = len(slopes) // (len(halves) + 1)
    at_knots, result = zeros(len(slopes), slopes), allocate(len(cells) * blocks, slopes)
    for k in range(len(slopes) - blocks):
        area = (load(slopes, k) + load(slopes, k + blocks)) * halves[k // blocks]
        store(at_knots, k + blocks, load(at_knots, k) + area)
    for i in range(len(cells)):
        for block in range(blocks):
            k = cells[i] * blocks + block
            within = load(slopes, k) * weights[i, 0] + load(slopes, k + blocks) * weights[i, 1]
            store(result, i * blocks + block, load(at_knots, k) + within)
    return result

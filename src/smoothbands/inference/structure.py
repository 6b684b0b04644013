"""Look for structure in residuals at every octave of x at once.

In bins of one width, let S, S2 and S4 be the sums of the residuals, of their squares and of their fourth powers.
Without structure, z = sum(S^2 - S2) / sqrt(2 sum(S2^2 - S4)) is about standard normal.
"""

from functools import partial

import numpy as np

from smoothbands.base import Floats
from smoothbands.solvers.compiled import compiled
from smoothbands.solvers.lanes import whole
from smoothbands.solvers.memory import allocate
from smoothbands.threads import together

_OCTAVES = 44
_BIAS = 1023  # of a double's exponent


def structure_by_octave(x: Floats, residuals: Floats) -> Floats:
    """z for bins 2^-k wide, from k = 0, given sorted x in [0, 1]."""
    middle = int(np.searchsorted(x, 0.5))  # Pairs across the middle share only the whole range, which says nothing.
    halves = [
        partial(_pairs_by_octave, x[half], residuals[half])
        for half in (slice(middle), slice(middle, None))
        if len(x[half])
    ]
    products, variances = np.cumsum(np.sum(together(halves, len(x)), axis=0)[::-1], axis=0)[::-1].T
    return np.divide(products, np.sqrt(variances), out=np.zeros(len(products)), where=variances > 0)


@compiled
def _pairs_by_octave(x: Floats, residuals: Floats) -> Floats:
    """Sum r_i r_j and (r_i r_j)^2 over the pairs, by the finest octave at which the two share a bin.

    Neighbours part at the highest bit in which their positions differ. A stack holds the runs that still await a
    right-hand half, so one pass merges every bin.
    """
    totals = np.zeros((_OCTAVES + 1, 2))
    octaves, sums, squares = (
        allocate(_OCTAVES + 3, np.int64),
        allocate(_OCTAVES + 3),
        allocate(_OCTAVES + 3),
    )
    octaves[0], height = -2, 0
    scale = 2.0**_OCTAVES * (1 - 1e-15)
    key = whole(x[0] * scale)
    for i in range(len(x)):
        octave = -1
        if i + 1 < len(x):
            following = whole(x[i + 1] * scale)
            octave = _OCTAVES - (whole(np.float64(2 * (key ^ following) + 1).view(np.int64) >> 52) - _BIAS)
            key = following
        total, square = residuals[i], residuals[i] ** 2
        while octaves[height] >= octave:
            totals[octaves[height], 0] += sums[height] * total
            totals[octaves[height], 1] += squares[height] * square
            total += sums[height]
            square += squares[height]
            height -= 1
        height += 1
        octaves[height], sums[height], squares[height] = octave, total, square
    return totals

"""Numbers that archives write in place of a missing value."""

import numpy as np
from numpy.typing import NDArray

from smoothbands.base import Floats

_NINES = [float(f"{'9' * whole}.{'9' * part}") for whole in range(1, 9) for part in range(7) if whole + part > 1]
_FILLS = np.array([*_NINES, 32767, 32768, 2147483647, 2147483648, 1e20, 1e30, 1e32, 1e35, 1e36, 9.96921e36, 1e38, 1e99])


def fill_values(values: Floats) -> list[float]:
    """The conventional fill numbers in a column that lie far from its other values."""
    known = values[np.isfinite(values)]
    found: list[float] = []
    if not len(known) or not (_conventional(np.array([known.min(), known.max()]))).any():
        return found
    distinct = np.unique(known)
    suspect = _conventional(distinct)
    rest = distinct[~suspect]
    if len(rest) < 2:
        return found
    low, high = rest[0], rest[-1]
    for value in distinct[suspect]:
        # A long upper tail is common in real data. One negative value among positive ones is not.
        sign_apart = value <= -99 and low >= 0 and low - value > 10 * (high - low) / len(rest)
        # So many nines, again and again, are no measurement.
        repeated = str(value).count("9") >= 4 and np.count_nonzero(known == value) > 2
        if value - high > (1 if repeated else 3) * (high - low) or low - value > high - low or sign_apart:
            found.append(float(value))
    return found


def _conventional(values: Floats) -> NDArray[np.bool_]:
    """To single precision, in which many archives store them."""
    sizes, fills = np.abs(values), np.sort(_FILLS)
    nearest = np.minimum(np.searchsorted(fills, sizes * (1 - 2e-7)), len(fills) - 1)
    return np.abs(fills[nearest] - sizes) <= 2e-7 * sizes

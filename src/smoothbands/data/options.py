"""Checks on the options that many answers share."""

import math
import numbers
from typing import Any

import numpy as np

from smoothbands.base import InputError
from smoothbands.data.axis import Axis, in_unit

_DEFAULT_SEED = 2016
_FARTHEST_WINDOW = 0.5  # of the range of x; one that starts further from the data is likelier a slip than a forecast


def check_level(level: Any) -> float:
    if not isinstance(level, numbers.Real) or not 0 < float(level) < 1:
        raise InputError(f"level is {level!r}. It must lie between 0 and 1, as in 0.95.")
    return float(level)


def check_quantile_levels(q: Any) -> Any:
    levels = np.asarray(q)
    if levels.dtype.kind not in "iuf" or not np.all((levels >= 0) & (levels <= 1)):
        raise InputError(f"q is {q!r}. A quantile's level must lie between 0 and 1.")
    return levels


def tails(level: float) -> tuple[float, float]:
    level = check_level(level)
    return (1 - level) / 2, (1 + level) / 2


def check_prominence(prominence: Any, unit: Any = None) -> float:
    prominence = in_unit(prominence, unit, "prominence")
    if not isinstance(prominence, numbers.Real) or not 0 <= float(prominence) < math.inf:
        raise InputError(
            f"prominence is {prominence!r}. Give the smallest change that matters, as a positive number in y's units."
        )
    return float(prominence)


def check_count(option: str, value: Any, least: int, most: int) -> int:
    if not isinstance(value, numbers.Integral) or not least <= int(value) <= most:
        raise InputError(f"{option} is {value!r}. It must be a whole number from {least:,} to {most:,}.")
    return int(value)


def _is_pair(value: Any) -> bool:
    return len(value) == 2 if isinstance(value, list | tuple) else np.shape(value) == (2,)


def check_window(between: Any, axis: Axis, anywhere: bool = False) -> tuple[float, float]:
    if between is None:
        return 0.0, 1.0
    if not _is_pair(between):
        raise InputError(f"between is {between!r}. Give two positions, as in between=(start, end).")
    low, high = (float(end) if given is None else axis.scaled(given, "between")[0] for end, given in enumerate(between))
    if axis.cyclic and high < low:  # It runs across the join.
        high += math.ceil(low - high)
    if not low < high:
        raise InputError(
            f"The window is {'empty' if low == high else 'reversed'}. Give a start that is before the end."
        )
    if (high <= -_FARTHEST_WINDOW or low >= 1 + _FARTHEST_WINDOW) and not (axis.cyclic or anywhere):
        raise InputError(
            f"The window lies far outside the data, which run from {axis.position_text(0)} to {axis.position_text(1)}. "
            "Give it in the units of x."
        )
    return low, high


def check_cycle(cyclic: Any) -> Any:
    if not _is_pair(cyclic):
        raise InputError(
            f"cyclic is {cyclic!r}. Give the two values of x that are the same place, as in cyclic=(0, 24)."
        )
    return cyclic


def generator(rng: Any) -> np.random.Generator:
    try:
        return np.random.default_rng(_DEFAULT_SEED if rng is None else rng)
    except TypeError, ValueError:
        raise InputError(f"rng is {rng!r}. Give a NumPy Generator, or a seed that is a whole number from 0.") from None

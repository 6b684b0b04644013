"""Points that are close enough together to show everything that the posterior's curves do."""

import math
from functools import reduce
from typing import NamedTuple

import numpy as np

from smoothbands.base import Floats
from smoothbands.model.parts.base import Nodes
from smoothbands.model.parts.season import only_phases
from smoothbands.posterior.interface import Posterior

_REACH = 4.0  # lengths from the nearest datum, beyond which a conditional mean has returned to the prior's
MOST_POINTS = 200_000
_SPARSER = 1.2


class Grid(NamedTuple):
    points: Floats
    resolved: bool  # False if the limit on its size made it coarser than half a length


def drawing_grid(posterior: Posterior, nodes: Nodes) -> Floats:
    """For a conditional mean, which is flat far from the data: eight points to a length."""
    length = float(nodes["length_scale"][0])
    return _grid(posterior, length, (0.0, 1.0), per_length=8, least=401, even_up_to=4000, most=2_000_000).points


def sampling_grid(posterior: Posterior, window: tuple[float, float] = (0.0, 1.0), least: int = 0) -> Grid:
    """For draws, which vary everywhere. At six points to a length, a peak's height is low by 0.2% of the signal sd."""
    most = min(max(4000, 3 * len(posterior.model.series.distinct_x), 8 * posterior.model.mean.turns), MOST_POINTS)
    least = least or (401 if posterior.model.kernel.order == 1 else 121)
    return _grid(posterior, posterior.short_length, window, per_length=6, least=least, even_up_to=most, most=most)


def _grid(
    posterior: Posterior, length: float, window: tuple[float, float], *,
    per_length: int, least: int, even_up_to: int, most: int,
) -> Grid:  # fmt: skip
    low, high = window
    if phases := only_phases(posterior.model):
        origin, spacing = phases
        first, last = math.ceil((low - origin) / spacing - 0.2), math.floor((high - origin) / spacing + 0.2)
        if 2 <= last - first < MOST_POINTS:
            return Grid((origin + spacing * np.arange(first, last + 1)).clip(low, high), True)
    x = posterior.model.series.distinct_x
    x = x[np.searchsorted(x, low) : np.searchsorted(x, high, side="right")]
    step, extra = length / per_length, x[:0]
    if posterior.model.kernel.order is not None:
        # These curves bend within their length, wherever the data are dense.
        edf = posterior.high_edf
        step = min(step, 1 / (per_length * edf))
        wanted = max(per_length * edf, 1 if posterior.model.parts else least)
        extra = x[:: max(1, int(len(posterior.model.series.distinct_x) // min(wanted, most)))]
    details = [part.detail(posterior.peak, window, 1 / step, most) for part in posterior.model.parts]
    step = min(step, 1 / (2 * per_length * max(posterior.model.mean.turns, 1e-9)))
    needed = math.ceil((high - low) / step) + 1
    if needed <= even_up_to or not len(x) or posterior.model.mean.turns > least / per_length:
        points = np.linspace(low, high, min(max(needed, least), most))
    else:
        points = _near_data(x, window, _REACH * max(length, per_length * step), step, most)
        if len(points) < needed:
            extra = np.append(extra, np.linspace(low, high, least))
    # With parts each point is costly, so none is added where there are already enough.
    points = reduce(_filled_in, [*details, points, extra], x[:0]) if details else np.union1d(points, extra)
    points = points[np.append(np.diff(points) > 1e-6 * min(step, 1e-3), True)]
    points[0] = low
    return Grid(points, (high - low) / (len(points) - 1) <= length / 2)


def _filled_in(points: Floats, more: Floats) -> Floats:
    """With any of `more` that fall in a gap that is wider than their own spacing."""
    more = np.unique(more)
    gaps = np.diff(points, prepend=-np.inf, append=np.inf)[points.searchsorted(more)]
    return np.union1d(points, more[gaps > _SPARSER * np.gradient(more)] if len(more) > 1 else more)


def _near_data(x: Floats, window: tuple[float, float], reach: float, step: float, most: int) -> Floats:
    breaks = np.flatnonzero(np.diff(x) > 2 * reach)
    starts = np.maximum(x[np.append(0, breaks + 1)] - reach, window[0])
    widths = np.minimum(x[np.append(breaks, len(x) - 1)] + reach, window[1]) - starts
    # An odd number of points puts one on top of a lone datum.
    counts = 2 * np.floor(widths / max(2 * step, 2 * widths.sum() / most) + 0.5 + 1e-6).astype(np.int64) + 1
    owner = np.repeat(np.arange(len(starts)), counts)
    index = np.arange(len(owner)) - (np.cumsum(counts) - counts)[owner]
    shares = np.where(counts[owner] > 1, index / np.maximum(counts[owner] - 1, 1), 0.5)
    return starts[owner] + widths[owner] * shares

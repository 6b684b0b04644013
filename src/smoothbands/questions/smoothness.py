"""Smoothness bands: the curves at the two ends of a credible interval for smoothness."""

from dataclasses import dataclass
from functools import partial
from statistics import NormalDist
from typing import Any

import numpy as np

from smoothbands.base import Floats, check_choice
from smoothbands.compiled.threads import together
from smoothbands.data.options import check_prominence, tails
from smoothbands.data.wording import counted, percent
from smoothbands.posterior.curves import Curves, sorted_positions
from smoothbands.posterior.grids import drawing_grid
from smoothbands.questions.turning import turning_points, vertices

RULES = ("length_scale", "edf")
DEFAULT_PROMINENCE = 0.01  # of sd(y)
_FLAT = 1e-6  # of sd(y): well above the solvers' error, and far below any prominence


@dataclass(frozen=True, eq=False)
class Optima:
    """A curve's interior maxima and minima, in order of `position`, with their `height` and `kind`.

    `kind` is "maximum" or "minimum". `len()` counts them.
    """

    position: Any
    height: Floats
    kind: Any

    def __len__(self) -> int:
        return len(self.height)

    @property
    def maxima(self) -> int:
        """How many are maxima."""
        return int(np.count_nonzero(self.kind == "maximum"))

    def to_dict(self) -> dict[str, Any]:
        """The columns `position`, `height` and `kind`."""
        return {"position": self.position, "height": self.height, "kind": self.kind}


@dataclass(frozen=True, eq=False, repr=False)
class SmoothnessBands:
    """The `rough` and `smooth` curves at the points `x`, with their `rough_optima` and `smooth_optima`.

    The two cross each other, and do not enclose the true curve. `rough_length` and `smooth_length` are the
    length-scales at which they are drawn.
    """

    x: Any
    rough: Floats
    smooth: Floats
    rough_optima: Optima
    smooth_optima: Optima
    rough_length: Any
    smooth_length: Any
    level: float
    by: str
    prominence: float

    def to_dict(self, *, stacked: bool = False) -> dict[str, Any]:
        """The columns `x`, `rough` and `smooth`; or if `stacked`, `x`, `y` and `curve`, which names the curve."""
        if not stacked:
            return {"x": self.x, "rough": self.rough, "smooth": self.smooth}
        names, rows = np.repeat(["rough", "smooth"], len(self.x)), np.tile(np.arange(len(self.x)), 2)
        return {"x": self.x[rows], "y": np.append(self.rough, self.smooth), "curve": names}

    def __repr__(self) -> str:
        return (
            f"At the {percent(self.level)} level, the rough curve has "
            f"{counted(len(self.rough_optima), 'optimum', 'optima')} and the smooth curve {len(self.smooth_optima):,}."
        )


def smoothness_bands(
    curves: Curves, level: float, at: Any, by: str | None, prominence: float | None
) -> SmoothnessBands:
    posterior, axis = curves.posterior, curves.axis
    low, high = tails(level)
    by = curves.model.kernel.bands_by if by is None else check_choice("by", by, RULES)
    prominence = DEFAULT_PROMINENCE * curves.typical_change if prominence is None else check_prominence(prominence)
    settings = posterior.setting_at(low, by), posterior.setting_at(high, by)

    points = drawing_grid(posterior, min(setting.length for setting in settings))
    values = together(
        [partial(curves.at_setting, setting, points) for setting in settings], len(curves.model.series.distinct_x)
    )
    optima = [find_optima(curves, points, curve, prominence) for curve in values]
    if at is not None:
        distinct, order = sorted_positions(curves, at)
        points, values = distinct[order], [curves.at_setting(setting, distinct)[order] for setting in settings]
    lengths = [axis.lengths(setting.length) for setting in settings]
    return SmoothnessBands(
        axis.positions(points),
        values[0],
        values[1],
        optima[0],
        optima[1],
        lengths[0],
        lengths[1],
        float(level),
        by,
        prominence,
    )


def supported_optima(curves: Curves, bands: SmoothnessBands) -> int:
    """How many of the smooth curve's optima stand clear of its uncertainty.

    Even the smooth curve ripples along a flat stretch. A rise or a fall counts here only if the intervals
    at its two ends, widened for their number, do not overlap.
    """
    if not len(bands.smooth_optima):
        return 0
    posterior, level = curves.posterior, tails(bands.level)[1]
    setting, at = (
        posterior.setting_at(level, bands.by),
        np.union1d(curves.axis.scaled(bands.smooth_optima.position, "x"), [0, 1]),
    )
    latent = posterior.likelihood.condition(setting, at)
    mean = latent.mean(0)[:, 0] + curves.model.mean.offset(at) / curves.model.unit
    margin = (
        NormalDist().inv_cdf(1 - (1 - level) / len(at))
        * np.sqrt(latent.variance(0)[:, 0])
        * posterior.likelihood.shape.scale(setting.noises)
    )
    heading, moves, floor, ceiling = 0, 0, -np.inf, np.inf  # the highest lower end and the lowest upper end of this run
    for lower, upper in zip((mean - margin).tolist(), (mean + margin).tolist(), strict=True):
        if (heading <= 0 and lower > ceiling) or (heading >= 0 and upper < floor):
            heading, moves, floor, ceiling = (1 if heading <= 0 and lower > ceiling else -1), moves + 1, lower, upper
        floor, ceiling = max(floor, lower), min(ceiling, upper)
    return max(moves - 1, 0)


def find_optima(curves: Curves, points: Floats, curve: Floats, prominence: float) -> Optima:
    flat = _FLAT * curves.typical_change
    marks = turning_points(curve[:, None], max(prominence, flat))[:, 0]
    indices = np.flatnonzero(marks)
    positions, heights = points[indices], curve[indices]
    if curves.model.kernel.derivatives:
        positions, heights = vertices(points, curve, indices)
    # In a long gap the curve lies on the prior's mean, and rounding would choose the place. Take the middle.
    level = np.abs(curve[indices] - np.array([curve[indices - 1], curve[indices + 1]])).max(axis=0, initial=0) < flat
    for k in np.flatnonzero(level):
        before = indices[k - 1] if k else 0
        near = before + np.flatnonzero(
            np.abs(curve[before : indices[k + 1] if k + 1 < len(indices) else None] - heights[k]) < flat
        )
        positions[k] = (points[near[0]] + points[near[-1]]) / 2
    return Optima(curves.axis.positions(positions), heights, np.where(marks[indices] > 0, "maximum", "minimum"))

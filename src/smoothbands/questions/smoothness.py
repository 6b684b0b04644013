"""Smoothness bands: the curves at the two ends of a credible interval for smoothness."""

from dataclasses import dataclass
from functools import partial
from statistics import NormalDist
from typing import Any

import numpy as np

from smoothbands.base import Floats, check_choice
from smoothbands.compiled.threads import together
from smoothbands.data.options import check_prominence, tails
from smoothbands.data.wording import counted, percent, table_text
from smoothbands.model.parts import Season
from smoothbands.model.parts.base import Nodes
from smoothbands.posterior.curves import Curves
from smoothbands.posterior.grids import drawing_grid
from smoothbands.questions.turning import turning_points, vertices

RULES = ("length_scale", "edf")
DEFAULT_PROMINENCE = 0.01  # of sd(y)
_RIPPLE = 2.2  # in posterior sds: what a smoother leaves of the noise, along a flat stretch, is seldom larger
_FLAT = 1e-6  # of sd(y): well above the solvers' error, and far below any prominence


@dataclass(frozen=True, eq=False, repr=False)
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

    def __repr__(self) -> str:
        return table_text(self.to_dict()) if len(self) else "No optima."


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
        names = np.repeat(["rough", "smooth"], len(self.x))
        rows = np.tile(np.arange(len(self.x)), 2)
        return {"x": self.x[rows], "y": np.append(self.rough, self.smooth), "curve": names}

    def __repr__(self) -> str:
        return (
            f"At the {percent(self.level)} level, the rough curve has "
            f"{counted(len(self.rough_optima), 'optimum', 'optima')} and the smooth curve {len(self.smooth_optima):,}."
            f"\n{table_text(self.to_dict())}"
        )


def smoothness_bands(
    curves: Curves, level: float, at: Any, by: str | None, prominence: float | None
) -> SmoothnessBands:
    posterior, axis = curves.posterior, curves.axis
    low, high = tails(level)
    by = curves.model.kernel.bands_by if by is None else check_choice("by", by, RULES)
    sifted = prominence is None and (curves.model.stated.automatic or bool(curves.model.parts))
    if prominence is None:
        prominence = DEFAULT_PROMINENCE * curves.typical_change
    else:
        prominence = check_prominence(prominence, curves.y_unit)
    ends = posterior.at_smoothness(low, by), posterior.at_smoothness(high, by)

    points = drawing_grid(posterior, min(ends, key=lambda nodes: nodes["length_scale"][0]))
    size = len(curves.model.series.distinct_x)
    rough, smooth = together([partial(curves.at_nodes, nodes, points) for nodes in ends], size)
    rough_optima, smooth_optima = (find_optima(curves, points, curve, prominence) for curve in (rough, smooth))
    if sifted:
        smooth_optima = _standing_clear(curves, ends[1], smooth_optima, _RIPPLE)
    if at is not None:
        distinct, order = curves.sorted_positions(at)
        points = distinct[order]
        rough, smooth = (curves.at_nodes(nodes, distinct)[order] for nodes in ends)
    short, long = (axis.lengths(float(nodes["length_scale"][0])) for nodes in ends)
    x = axis.positions(points)
    return SmoothnessBands(x, rough, smooth, rough_optima, smooth_optima, short, long, float(level), by, prominence)


def supported_optima(curves: Curves, bands: SmoothnessBands) -> int:
    """How many of the smooth curve's optima stand clear of its uncertainty, when that is widened for their number."""
    level = tails(bands.level)[1]
    sds = NormalDist().inv_cdf(1 - (1 - level) / (len(bands.smooth_optima) + 2))
    return len(_standing_clear(curves, curves.posterior.at_smoothness(level, bands.by), bands.smooth_optima, sds))


def _standing_clear(curves: Curves, nodes: Nodes, optima: Optima, sds: float) -> Optima:
    """Even the smooth curve ripples along a flat stretch.

    A rise or a fall counts here only if the intervals at its two ends, of so many `sds`, do not overlap.
    """
    if not len(optima):
        return optima
    at = np.concatenate([[0], np.clip(curves.axis.scaled(optima.position, "x"), 0, 1), [1]])
    latent = curves.posterior.condition(nodes, at, curves.part)
    mean = latent.mean(0)[:, 0] + (curves.part != Season.name) * curves.model.mean.offset(at) / curves.model.unit
    margin = sds * np.sqrt(latent.variance(0)[:, 0])
    lowers, uppers, heights = (mean - margin).tolist(), (mean + margin).tolist(), mean.tolist()
    if curves.axis.cyclic:  # Go round from the highest optimum back to it.
        order = 1 + (np.arange(len(optima) + 1) + np.argmax(mean[1:-1])) % len(optima)
    else:
        order = np.arange(len(at))
    turns, heading, run = [], 0, [int(order[0])]
    floor, ceiling = lowers[order[0]], uppers[order[0]]  # the highest lower end and the lowest upper end of this run
    for k in order[1:].tolist():
        rises = heading <= 0 and lowers[k] > ceiling
        if rises or (heading >= 0 and uppers[k] < floor):
            if heading or curves.axis.cyclic:
                turns.append((min if rises else max)(run, key=heights.__getitem__) - 1)
            heading, run, floor, ceiling = (1 if rises else -1), [], lowers[k], uppers[k]
        run.append(k)
        floor, ceiling = max(floor, lowers[k]), min(ceiling, uppers[k])
    kept = np.unique(np.clip(turns, 0, len(optima) - 1)).astype(int)
    return Optima(optima.position[kept], optima.height[kept], optima.kind[kept])


def find_optima(curves: Curves, points: Floats, curve: Floats, prominence: float) -> Optima:
    flat = _FLAT * curves.typical_change
    if curves.axis.cyclic:  # An optimum may lie on the join, or need the far side of it to show its prominence.
        points = np.concatenate([points[:-1] + k for k in (-1, 0, 1)])
        curve = np.tile(curve[:-1], 3)
    marks = turning_points(curve[:, None], max(prominence, flat))[:, 0]
    indices = np.flatnonzero(marks * ((points >= 0) & (points < 1)))
    positions, heights = points[indices], curve[indices]
    if curves.smooth:
        positions, heights = vertices(points, curve, indices)
    # In a long gap the curve lies on the prior's mean, and rounding would choose the place. Take the middle.
    beside = np.array([curve[indices - 1], curve[indices + 1]])
    neighbours = np.concatenate([[0], indices, [len(curve)]])
    for k in np.flatnonzero(np.abs(curve[indices] - beside).max(axis=0, initial=0) < flat):
        before, after = neighbours[k], neighbours[k + 2]
        near = before + np.flatnonzero(np.abs(curve[before:after] - heights[k]) < flat)
        positions[k] = (points[near[0]] + points[near[-1]]) / 2
    return Optima(curves.axis.positions(positions), heights, np.where(marks[indices] > 0, "maximum", "minimum"))

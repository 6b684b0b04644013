"""The curves over the data, and their slope."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from smoothbands.base import Integers
from smoothbands.data.axis import Axis
from smoothbands.data.wording import percent
from smoothbands.evidence.composite import WITH_NOISE
from smoothbands.model.families.base import sizes
from smoothbands.model.families.censored import limit_sides
from smoothbands.model.families.counts import Counts
from smoothbands.model.parts import Autocorrelation
from smoothbands.plots import canvas
from smoothbands.posterior.curves import Curves
from smoothbands.questions.amplitude import Band
from smoothbands.questions.shape import SlopeIntervals
from smoothbands.questions.smoothness import SmoothnessBands

_MOST_CIRCLED = 2000
_MOST_WIGGLES = 20_000


def draw_rows(ax: Axes, curves: Curves, downweighted: Integers) -> None:
    model, series = curves.model, curves.model.all_rows
    x, rest = canvas.across(series.axis, series.x), curves.other_part(series)
    observed = model.family.observed(series)
    if isinstance(model.family, Counts) and curves.part == "season":
        observed = model.family.working_rows(model).knees
    y, less = observed - rest, {"trend": ", less the season", "season": ", less the trend"}
    canvas.set_up(ax, series.axis, model.curve_label + less.get(curves.part or "", ""))
    shown = np.ones(series.n, bool)
    if model.errors is not None and series.informative is not series:
        shown = np.isin(series.rows, series.informative.rows)
        inside = np.clip(y[~shown], y[shown].min(), y[shown].max())
        ax.plot(x[~shown], inside, "x", color=canvas.DATA, markersize=5, label="error beyond the axis")
    for side in (-1, 1):
        if (limits := limit_sides(series) == side).any():
            arrow = "$\\uparrow$" if (side > 0) != ax.yaxis_inverted() else "$\\downarrow$"
            ax.plot(
                x[limits],
                y[limits],
                linestyle="",
                marker=arrow,
                markersize=7,
                color=canvas.DATA,
                markeredgewidth=0.2,
                label="limit",
            )
            shown &= ~limits
    canvas.draw_points(ax, x[shown], y[shown], None if model.errors is None else sizes(series)[shown])
    if 0 < len(downweighted) <= _MOST_CIRCLED:
        ax.plot(
            x[downweighted], y[downweighted], "o", color=canvas.INK, markerfacecolor="none", markersize=6,
            markeredgewidth=0.7, label="down-weighted" if model.outliers is None else "set aside",
        )  # fmt: skip
    if model.has(Autocorrelation.name) and not model.family.linked:
        at = series.only(slice(None, None, 1 + series.n // _MOST_WIGGLES))
        line = at.repeat_ties(Curves(curves.posterior, WITH_NOISE).at_nodes(curves.posterior.peak, at.distinct_x))
        ax.plot(
            canvas.across(series.axis, at.x), line - curves.other_part(at), color=canvas.INK, linewidth=0.5, alpha=0.35,
            zorder=2.5, label="with correlated noise",
        )  # fmt: skip


def draw_local_length(ax: Axes | None, axis: Axis, band: Band) -> Axes:
    median, lower, upper = (axis.plain_length(v, "length") / axis.span for v in (band.mean, band.lower, band.upper))
    ax, (unit, per_span) = canvas.axes_or_new(ax), axis.length_unit(float(np.median(median)))
    canvas.set_up(ax, axis, f"local length-scale ({unit or f'units of {axis.label}'})")
    ax.plot(canvas.placed(axis, band.x), median * per_span, color=canvas.INK, linewidth=1.5, label="median")
    _shade(ax, axis, replace(band, lower=lower * per_span, upper=upper * per_span, kind="pointwise"))
    canvas.log_scale(ax, "y", upper.max() / lower.min())
    canvas.legend_above(ax)
    return ax


def draw_bands(
    ax: Axes | None, axis: Axis, draw_data: Callable[[Axes], None], describe: Callable[[Any, Any], str],
    bands: SmoothnessBands, band: Band | None, slopes: SlopeIntervals | None,
) -> Axes:  # fmt: skip
    draw_data(ax := canvas.axes_or_new(ax))
    if band is not None:
        _shade(ax, axis, band)
    x, width = canvas.placed(axis, bands.x), 1.0 if len(bands.rough_optima) > 60 else 1.5
    for name, values, optima, colour, style in (
        ("rough", bands.rough, bands.rough_optima, canvas.ROUGH, "-"),
        ("smooth", bands.smooth, bands.smooth_optima, canvas.SMOOTH, "--"),
    ):
        label = f"{name} ({describe(values, optima)})"
        ax.plot(x, values, style, color=colour, linewidth=width, zorder=3, label=label)
    if slopes is not None:
        _mark_slopes(ax, axis, slopes)
    canvas.legend_above(ax, 4 if len(ax.get_legend_handles_labels()[1]) in (4, 7, 8) else 3)
    return ax


def draw_slope(ax: Axes | None, curves: Curves, band: Band, slopes: SlopeIntervals) -> Axes:
    ax, axis = canvas.axes_or_new(ax), curves.axis
    per = "day" if axis.clock else f"unit of {axis.label}"
    canvas.set_up(ax, axis, f"change in {curves.model.curve_label} per {per}")
    ax.axhline(0, color=canvas.DATA, linewidth=0.8)
    ax.plot(canvas.placed(axis, band.x), band.mean, color=canvas.INK, linewidth=1.5, label="slope")
    _shade(ax, axis, band)
    _mark_slopes(ax, axis, slopes)
    canvas.legend_above(ax, 4)
    return ax


def _shade(ax: Axes, axis: Axis, band: Band) -> None:
    ax.fill_between(
        canvas.placed(axis, band.x), band.lower, band.upper, color=canvas.BAND, alpha=0.7, linewidth=0, zorder=1,
        label=f"{percent(band.level)} {band.kind} band",
    )  # fmt: skip


def _mark_slopes(ax: Axes, axis: Axis, slopes: SlopeIntervals) -> None:
    """Bars along the foot of the frame, at two heights so that they differ without colour too."""
    starts, ends = canvas.placed(axis, slopes.start), canvas.placed(axis, slopes.end)
    ax.use_sticky_edges = False
    ax.margins(y=0.1)
    for direction, colour, height in (("increasing", canvas.RISING, 0.04), ("decreasing", canvas.FALLING, 0.018)):
        if (chosen := slopes.direction == direction).any():
            x = [end for pair in zip(starts[chosen], ends[chosen], strict=True) for end in (*pair, float("nan"))]
            ax.plot(
                x, [height] * len(x), color=colour, linewidth=4, solid_capstyle="butt",
                transform=ax.get_xaxis_transform(), label=f"credibly {direction}",
            )  # fmt: skip

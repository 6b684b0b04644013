"""The curves over the data, and their slope."""

from collections.abc import Callable
from typing import Any

from matplotlib.axes import Axes

from smoothbands.base import Integers
from smoothbands.data.axis import Axis
from smoothbands.data.wording import percent
from smoothbands.model.specification import Model
from smoothbands.plots import canvas
from smoothbands.posterior.curves import Curves
from smoothbands.questions.amplitude import Band
from smoothbands.questions.shape import SlopeIntervals
from smoothbands.questions.smoothness import SmoothnessBands

_MOST_CIRCLED = 2000


def draw_rows(ax: Axes, model: Model, downweighted: Integers) -> None:
    series, x = model.series, canvas.across(model.series.axis, model.series.x)
    canvas.set_up(ax, series.axis, model.curve_label)
    canvas.draw_points(ax, x, model.family.observed(series), None if model.errors is None else series.extra)
    if 0 < len(downweighted) <= _MOST_CIRCLED:
        style: dict[str, Any] = {
            "color": canvas.INK,
            "markerfacecolor": "none",
            "markersize": 6,
            "markeredgewidth": 0.7,
        }
        ax.plot(x[downweighted], series.y[downweighted], "o", **style, label="down-weighted")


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
    canvas.legend_above(ax, 4)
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

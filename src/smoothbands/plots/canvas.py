"""What all the figures share: colours, axes that understand dates, and clouds of points of any size."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import LinearSegmentedColormap, LogNorm
from matplotlib.lines import Line2D
from matplotlib.ticker import FuncFormatter, LogLocator, NullFormatter

from smoothbands.base import Floats, InputError
from smoothbands.data.axis import Axis

# From Okabe and Ito's palette, which readers with any common colour blindness can tell apart.
ROUGH, SMOOTH, RISING, FALLING = "#0072B2", "#D55E00", "#009E73", "#CC79A7"
DATA, BAND, INK = "#6b6b6b", "#b9d3e6", "#222222"
SIZE = (7.5, 4.5)
LITERAL: dict[str, Any] = {"parse_math": False, "usetex": False}  # shows the user's text as typed

_MOST_MARKERS = 20_000
_MOST_ERROR_BARS = 3000
_CELLS = (480, 280)


def axes_or_new(ax: Axes | None, size: tuple[float, float] = SIZE) -> Axes:
    if ax is not None:
        return ax
    import matplotlib.pyplot as plt

    return plt.subplots(figsize=size, layout="constrained")[1]


def add_panel(ax: Axes, side: str, share: float) -> Axes:
    """Give a share of the room that `ax` has to a new Axes, "above" it or to its "right"."""
    if (place := ax.get_subplotspec()) is None:
        raise InputError("This figure has two panels, so ax must come from subplots() or add_subplot().")
    if side == "above":
        grid = place.subgridspec(2, 1, height_ratios=(share, 1 - share))
        new, own = grid[0], grid[1]
    else:
        grid = place.subgridspec(1, 2, width_ratios=(1 - share, share))
        own, new = grid[0], grid[1]
    ax.set_subplotspec(own)
    return ax.figure.add_subplot(new, **{"sharex" if side == "above" else "sharey": ax})


def label_axes(ax: Axes, x_label: str, y_label: str) -> None:
    ax.set_xlabel(x_label, **LITERAL)
    ax.set_ylabel(y_label, **LITERAL)
    ax.spines[["top", "right"]].set_visible(False)


def set_up(ax: Axes, axis: Axis, y_label: str) -> None:
    clock = axis.clock
    label_axes(ax, axis.label if clock is None or clock.has_dates else f"{axis.label} (days)", y_label)
    if ax.get_yscale() == "linear":
        ax.ticklabel_format(axis="y", useOffset=False)
    if clock is not None and clock.has_dates:
        from matplotlib import dates

        ax.xaxis_date(clock.zone)
        locator = dates.AutoDateLocator(clock.zone)
        ax.xaxis.set_major_locator(locator)
        ax.xaxis.set_major_formatter(dates.ConciseDateFormatter(locator, clock.zone))
    elif ax.get_xscale() == "linear":
        ax.ticklabel_format(axis="x", useOffset=axis.span < 1e-6 * abs(axis.start), scilimits=(-5, 8))


def log_scale(ax: Axes, which: str, ratio: float) -> None:
    """With plain numbers as labels, for a range whose ends are in this ratio."""
    ax.set(**{f"{which}scale": "log"})
    axis = ax.xaxis if which == "x" else ax.yaxis
    axis.set_major_locator(LogLocator(subs=(1, 2, 5) if ratio < 1e3 else (1,)))
    axis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:g}"))
    axis.set_minor_formatter(NullFormatter())


def across(axis: Axis, scaled: Any) -> Floats:
    """Positions on the unit interval, as Matplotlib's coordinates."""
    values, clock = axis.values(np.asarray(scaled)), axis.clock
    if clock is None:
        return values
    if not clock.has_dates:
        return values + clock.origin / np.timedelta64(1, "D")
    from matplotlib import dates

    return values + dates.date2num(clock.origin)


def placed(axis: Axis, positions: Any) -> Floats:
    """The caller's positions, as Matplotlib's coordinates."""
    return across(axis, axis.scaled(positions, "x")) if len(positions) else np.empty(0)


def count_in_cells(x: Floats, y: Floats) -> tuple[Any, tuple[float, float, float, float]]:
    """An image of how many points lie in each cell, and its left, right, bottom and top."""
    extent = float(x.min()), float(x.max()), float(y.min()), float(y.max())
    column, row = (
        ((values - low) * (cells * (1 - 1e-9) / (high - low or 1))).astype(np.intp)
        for values, low, high, cells in ((x, *extent[:2], _CELLS[0]), (y, *extent[2:], _CELLS[1]))
    )
    return np.bincount(row * _CELLS[0] + column, minlength=_CELLS[0] * _CELLS[1]).reshape(_CELLS[::-1]), extent


def draw_points(ax: Axes, x: Floats, y: Floats, errors: Floats | None = None, label: str | None = "data") -> None:
    """Markers, or for very many points a shaded count in which a lone point still shows."""
    n = len(x)
    if n <= _MOST_MARKERS:
        if errors is not None and n <= _MOST_ERROR_BARS:
            ax.errorbar(x, y, errors, fmt="none", ecolor=DATA, elinewidth=0.6, alpha=0.45, zorder=1.9)
        size = float(np.clip(40 / n**0.45, 1.0, 4.0))
        ax.plot(x, y, "o", color=DATA, markersize=size, markeredgewidth=0, alpha=0.7, rasterized=n > 2000, label=label)
        return
    counts, extent = count_in_cells(x, y)
    shades = LinearSegmentedColormap.from_list("counts", ["#cfcfcf", "#8a8a8a"])
    image = ax.imshow(
        np.ma.masked_equal(counts, 0), shades, LogNorm(1, max(counts.max(), 2)), aspect="auto",
        interpolation="nearest", origin="lower", extent=extent, zorder=0.5,
    )  # fmt: skip
    image.sticky_edges.x.clear()
    image.sticky_edges.y.clear()
    ax.set_autoscale_on(True)
    ax.plot([], [], "s", color="#a8a8a8", label=label and f"{label} ({n:,} points, darker where denser)")


def legend_above(ax: Axes, columns: int = 3, handles: Any = None) -> None:
    """Above the frame, where it can never hide data."""
    legend = ax.legend(
        handles=handles, loc="lower center", bbox_to_anchor=(0.5, 1.0), ncols=columns, frameon=False, fontsize="small",
        columnspacing=1.2,
    )  # fmt: skip
    for handle in legend.legend_handles:
        if isinstance(handle, Line2D):
            handle.set_markersize(5)

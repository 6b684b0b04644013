"""What all the figures share: axes that understand dates, and panels beside them."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import FuncFormatter, LogLocator, NullFormatter

from smoothbands.base import Floats, InputError
from smoothbands.data.axis import Axis
from smoothbands.plots.lettering import as_typed
from smoothbands.plots.scene import log_steps

SIZE = (7.5, 4.5)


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


def set_up(ax: Axes, axis: Axis | None, x_label: str, y_label: str) -> None:
    clock = None if axis is None else axis.clock
    ax.set_xlabel(x_label, **as_typed(x_label))
    ax.set_ylabel(y_label, **as_typed(y_label))
    ax.spines[["top", "right"]].set_visible(False)
    if ax.get_yscale() == "linear":
        ax.ticklabel_format(axis="y", useOffset=False)
    if clock is not None and clock.has_dates:
        from matplotlib import dates

        ax.xaxis_date(clock.zone)
        locator = dates.AutoDateLocator(
            clock.zone, minticks=3, maxticks=max(4, int(ax.bbox.width / ax.figure.dpi * 1.5))
        )
        ax.xaxis.set_major_locator(locator)
        ax.xaxis.set_major_formatter(dates.ConciseDateFormatter(locator, clock.zone))
    elif axis is not None and ax.get_xscale() == "linear":
        ax.ticklabel_format(axis="x", useOffset=axis.span < 1e-6 * abs(axis.start), scilimits=(-5, 8))


def log_scale(ax: Axes, which: str) -> None:
    """With plain numbers as labels."""
    ax.set(**{f"{which}scale": "log"})
    axis = ax.xaxis if which == "x" else ax.yaxis
    low, high = axis.get_data_interval()
    axis.set_major_locator(LogLocator(subs=log_steps(high / low)))
    axis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:g}"))
    axis.set_minor_formatter(NullFormatter())


def across(axis: Axis, scaled: Any) -> Floats:
    """Positions on the unit interval, as Matplotlib's coordinates."""
    values, clock = axis.coordinates(np.asarray(scaled)), axis.clock
    if clock is None or not clock.has_dates:
        return values
    from matplotlib import dates

    return values + dates.date2num(clock.origin)

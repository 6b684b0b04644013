"""The length-scale's posterior, and the residuals."""

import numpy as np
from matplotlib.axes import Axes

from smoothbands.checks.diagnostics import Diagnostics
from smoothbands.data.series import Series
from smoothbands.data.wording import percent
from smoothbands.plots import canvas
from smoothbands.questions.distribution import LengthProfile

_MOST_NAMED = 5


def draw_length(ax: Axes | None, profile: LengthProfile) -> Axes:
    ax, lengths = canvas.axes_or_new(ax), profile.lengths
    canvas.label_axes(ax, profile.label, "probability per factor of e")
    inside = (lengths >= profile.interval[0]) & (lengths <= profile.interval[1])
    ax.plot(lengths, profile.posterior, color=canvas.ROUGH, label="posterior")
    ax.plot(lengths, profile.prior, ":", color=canvas.INK, label="prior")
    ax.fill_between(
        lengths,
        profile.posterior,
        where=inside,
        color=canvas.BAND,
        linewidth=0,
        label=f"{percent(profile.level)} interval",
    )
    canvas.log_scale(ax, "x", lengths[-1] / lengths[0])
    ax.set_ylim(bottom=0)
    canvas.legend_above(ax)
    return ax


def draw_diagnostics(ax: Axes | None, series: Series, diagnostics: Diagnostics) -> Axes:
    along = canvas.axes_or_new(ax)
    against_normal = canvas.add_panel(along, "right", 0.3)
    against_normal.tick_params(labelleft=False)
    x, residuals = canvas.across(series.axis, series.x), diagnostics.residuals
    canvas.set_up(along, series.axis, "residual, in standard deviations")
    along.axhline(0, color=canvas.INK, linewidth=0.8)
    canvas.draw_points(along, x, residuals, label=None)
    for rank, row in enumerate(diagnostics.outliers[:_MOST_NAMED]):
        (index,) = np.flatnonzero(series.rows == row)
        along.plot(x[index], residuals[index], "o", color=canvas.SMOOTH, markerfacecolor="none", markersize=8)
        if not rank:
            along.annotate(
                f"row {row + 1}", (x[index], residuals[index]), (7, -3), textcoords="offset points", fontsize="small"
            )
    found = ", ".join(check.name.replace("_", " ") for check in diagnostics.fired)
    along.set_title(f"Flagged: {found}" if found else "No check found a problem", fontsize="medium", loc="left")

    expected, observed = diagnostics.against_normal()
    canvas.label_axes(against_normal, "normal quantile", "")
    against_normal.axline((0, 0), slope=1, color=canvas.INK, linewidth=0.8)
    canvas.draw_points(against_normal, expected, observed, label=None)
    return along

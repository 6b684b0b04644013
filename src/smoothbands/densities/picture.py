"""A sample, as the background to its density."""

import numpy as np
from matplotlib.axes import Axes

from smoothbands.data.axis import WarpedAxis
from smoothbands.densities.sample import Sample
from smoothbands.plots import canvas

_MOST_IN_RUG = 600


def draw_sample(ax: Axes, sample: Sample) -> None:
    """A histogram, with a rug for a small sample. With long tails, the view is of the bulk."""
    axis, n = sample.domain, len(sample.values)
    canvas.set_up(ax, axis, "density" if axis.clock is None else "density, per day")
    edges = sample.edges(int(np.clip(5 * n ** (1 / 3), 16, 200)) * (2 if isinstance(axis, WarpedAxis) else 1))
    heights = sample.counts(edges) / (n * np.diff(axis.values(edges)))
    ax.stairs(heights, canvas.across(axis, edges), fill=True, color="#dedede", zorder=0.5, label="data")
    if n <= _MOST_IN_RUG:
        x = canvas.across(axis, axis.unit_interval(sample.values))
        ax.plot(x, np.zeros(n), linestyle="", marker=2, markersize=5, color=canvas.DATA, markeredgewidth=0.5)
    if isinstance(axis, WarpedAxis):
        low, high = sample.values[[n // 20, -1 - n // 20]]
        view = np.clip(axis.unit_interval(np.array([2.5 * low - 1.5 * high, 2.5 * high - 1.5 * low])), 0, 1)
        ax.set_xlim(*canvas.across(axis, view))

"""A sample, as the background to its density."""

import numpy as np

from smoothbands.data.axis import WarpedAxis
from smoothbands.densities.sample import Sample
from smoothbands.plots.scene import DATA, Points, Ribbon, Scene

_MOST_IN_RUG = 600


def sample_scene(sample: Sample) -> Scene:
    """A histogram, with a rug for a small sample. With long tails, the view is of the bulk."""
    axis, n, view = sample.domain, len(sample.values), None
    edges = sample.edges(int(np.clip(5 * n ** (1 / 3), 16, 200)) * (2 if isinstance(axis, WarpedAxis) else 1))
    heights = np.repeat(sample.counts(edges) / (n * np.diff(axis.values(edges))), 2)
    if isinstance(axis, WarpedAxis):
        low, high = sample.values[[n // 20, -1 - n // 20]]
        view = np.clip(axis.unit_interval(np.array([2.5 * low - 1.5 * high, 2.5 * high - 1.5 * low])), 0, 1)
    histogram = Ribbon(np.repeat(edges, 2)[1:-1], 0 * heights, heights, "data", DATA, 0.22)
    scene = Scene(axis, "density" if axis.clock is None else "density, per day", (histogram,), view=view)
    if n > _MOST_IN_RUG:
        return scene
    return scene.with_layers(Points(axis.unit_interval(sample.values), np.zeros(n), None, mark="tick"))

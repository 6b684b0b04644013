"""A SiZer map under its family of smooths."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import ListedColormap
from matplotlib.lines import Line2D
from matplotlib.patches import Patch

from smoothbands.base import Floats
from smoothbands.data.series import Series
from smoothbands.densities.picture import sample_scene
from smoothbands.densities.sample import Sample
from smoothbands.plots import canvas
from smoothbands.plots.figures import draw
from smoothbands.plots.scene import DATA, ROUGH, Points, Scene
from smoothbands.sizers.significance import Cells

SIZE = (7.5, 7.0)

# The four differ in lightness too, so the map reads in grey.
_CLASSES = {"decreasing": "#E69F00", "not significant": "#d4d4d4", "increasing": "#0072B2", "too few data": "#ffffff"}
_CREDIBLE: dict[str, Any] = {"color": "black", "linewidth": 1.1, "zorder": 4}
_OTHER: dict[str, Any] = {"color": ROUGH, "linewidth": 0.5, "alpha": 0.5, "zorder": 3}


def draw_map(ax: Axes | None, cells: Cells, data: Series | Sample, credible: Floats | None) -> Axes:
    ax, axis = canvas.axes_or_new(ax, SIZE), cells.axis
    x = canvas.across(axis, np.linspace(0, 1, cells.sign.shape[1]))
    unit, per_span = axis.length_unit(float(np.median(cells.bandwidths)))
    logs = np.log(cells.bandwidths * per_span)
    half = np.diff(logs) / 2 if len(logs) > 1 else np.full(1, 0.1)
    edges = np.exp(np.append(logs[0] - half[0], logs + np.append(half, half[-1])[: len(logs)]))
    ax.pcolormesh(
        np.concatenate([x[:1], (x[1:] + x[:-1]) / 2, x[-1:]]), edges, np.where(cells.sparse, 3, cells.sign + 1),
        cmap=ListedColormap(list(_CLASSES.values())), vmin=-0.5, vmax=3.5, rasterized=True,
    )  # fmt: skip
    canvas.log_scale(ax, "y")
    canvas.set_up(ax, axis, Scene(axis, "", ()).across, f"bandwidth ({unit})" if unit else "bandwidth")
    handles: list[Patch | Line2D] = [
        Patch(facecolor=c, edgecolor=DATA, linewidth=0.5, label=name) for name, c in _CLASSES.items()
    ]
    handles = [handles[k] for k in (2, 0, 1, 3)]
    believed = np.zeros(len(logs), bool)
    if credible is not None:
        style: dict[str, Any] = {"color": "black", "linestyle": "--", "linewidth": 1.2}
        handles += [ax.axhline(end * per_span, label="credible bandwidths", **style) for end in credible][:1]
        believed = (edges[1:] > credible[0] * per_span) & (edges[:-1] < credible[1] * per_span)
    above: dict[str, Any] = {"loc": "lower center", "bbox_to_anchor": (0.5, 1.0), "frameon": False, "fontsize": "small"}
    ax.legend(handles=handles, ncols=5 if ax.bbox.width > 5.5 * ax.figure.dpi else 2, columnspacing=1.2, **above)

    family = canvas.add_panel(ax, "above", 0.45)
    scene = Scene(axis, data.y_label, (Points(data.x, data.y),)) if isinstance(data, Series) else sample_scene(data)
    draw(scene, family, legend=False)
    family.autoscale_view()
    limits = family.get_ylim()
    for curve, strong, sparse in zip(cells.curve, believed, cells.sparse, strict=True):
        if strong or not sparse.all():
            family.plot(x, np.where(sparse & ~strong, np.nan, curve), **(_CREDIBLE if strong else _OTHER))
    family.set(xlabel="", ylim=limits, xlim=(x[0], x[-1]))
    family.tick_params(labelbottom=False)
    family.xaxis.offsetText.set_visible(False)
    return ax

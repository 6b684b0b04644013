"""A scene, drawn with Matplotlib."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import LinearSegmentedColormap, LogNorm, to_rgba

from smoothbands.base import Floats
from smoothbands.plots import canvas
from smoothbands.plots.legends import add_legend
from smoothbands.plots.scene import DATA, HAIRLINE, Line, Points, Ribbon, Scene, Strips

_MOST_MARKERS = 20_000
_MOST_ERROR_BARS = 3000
_CELLS = (480, 280)
_DASHES = {"solid": "-", "dashed": "--", "dotted": ":"}
_MARKS: dict[str, dict[str, Any]] = {
    "ring": {"marker": "o", "markerfacecolor": "none", "markersize": 6, "markeredgewidth": 0.7},
    "cross": {"marker": "x", "markersize": 5},
    "tick": {"marker": 2, "markersize": 5, "markeredgewidth": 0.5},
    "up": {"marker": r"$\uparrow$", "markersize": 7, "markeredgewidth": 0.2},
    "down": {"marker": r"$\downarrow$", "markersize": 7, "markeredgewidth": 0.2},
}


def draw(scene: Scene, ax: Axes | None, legend: bool = True) -> Axes:
    ax = canvas.axes_or_new(ax)
    inverted = scene.inverted or ax.yaxis_inverted()

    def across(x: Any) -> Floats:
        return np.asarray(x) if scene.axis is None else canvas.across(scene.axis, x)

    canvas.set_up(ax, scene.axis, scene.across, scene.y_label)
    if scene.zero:
        ax.axhline(0, color=DATA, linewidth=0.8)
    for layer in scene.layers:
        label = layer.label
        if scene.name is not None and not isinstance(layer, Strips):
            label = f"{scene.name}: {label}" if isinstance(layer, Line) and layer.width > HAIRLINE else None
        style: dict[str, Any] = {
            "color": layer.colour if scene.colour is None or isinstance(layer, Strips) else scene.colour
        }
        style["label"] = label and label.replace("_", "\u200b_", label.startswith("_"))  # A leading _ would hide it.
        if isinstance(layer, Points):
            _draw_points(ax, layer._replace(x=across(layer.x)), inverted, style)
        elif isinstance(layer, Line):
            ax.plot(across(layer.x), layer.y, linestyle=_DASHES[layer.dash], linewidth=layer.width, alpha=layer.opacity,
                    zorder=3 if layer.opacity == 1 else 2.5, **style)  # fmt: skip
        elif isinstance(layer, Ribbon):
            opacity = layer.opacity * (1 if scene.colour is None else 0.5)
            ax.fill_between(across(layer.x), layer.lower, layer.upper, alpha=opacity, linewidth=0, zorder=1, **style)
        else:
            x = np.column_stack([across(layer.starts), across(layer.ends), np.nan * layer.ends]).ravel()
            ax.plot(x, np.full(len(x), (layer.bottom + layer.top) / 2), linewidth=4, solid_capstyle="butt",
                    transform=ax.get_xaxis_transform(), **style)  # fmt: skip
            ax.margins(y=0.1)
    if scene.logarithmic:
        canvas.log_scale(ax, scene.logarithmic)
    if scene.view is not None:
        ax.set_xlim(*across(scene.view))
    ax.yaxis.set_inverted(inverted)  # An image of many points turns the axis back.
    if legend:
        add_legend(ax)
    return ax


def _draw_points(ax: Axes, points: Points, inverted: bool, style: dict[str, Any]) -> None:
    """Markers, or for very many points a shaded count in which a lone point still shows."""
    x, y, n = points.x, points.y, len(points.x)
    if points.mark != "dot":
        arrows = {"larger": "down" if inverted else "up", "smaller": "up" if inverted else "down"}
        ax.plot(x, y, linestyle="", **_MARKS[arrows.get(points.mark, points.mark)], **style)
    elif n <= _MOST_MARKERS:
        if points.errors is not None and n <= _MOST_ERROR_BARS:
            ax.errorbar(x, y, points.errors, fmt="none", ecolor=style["color"], elinewidth=0.6, alpha=0.45, zorder=1.9)
        size = float(np.clip(40 / n**0.45, 1.0, 4.0))
        ax.plot(x, y, "o", markersize=size, markeredgewidth=0, alpha=0.7, rasterized=n > 2000, **style)
    else:
        counts, extent = _count_in_cells(x, y)
        shades = LinearSegmentedColormap.from_list("counts", [to_rgba(style["color"], share) for share in (0.3, 0.8)])
        image = ax.imshow(
            np.ma.masked_equal(counts, 0), shades, LogNorm(1, max(counts.max(), 2)), aspect="auto",
            interpolation="nearest", origin="lower", extent=extent, zorder=0.5,
        )  # fmt: skip
        image.sticky_edges.x.clear()
        image.sticky_edges.y.clear()
        ax.set_autoscale_on(True)
        label = style["label"] and f"{style['label']} ({n:,} points, darker where denser)"
        ax.plot([], [], "s", color=style["color"], alpha=0.6, label=label)


def _count_in_cells(x: Floats, y: Floats) -> tuple[Any, tuple[float, float, float, float]]:
    """An image of how many points lie in each cell, and its left, right, bottom and top."""
    extent = float(x.min()), float(x.max()), float(y.min()), float(y.max())
    column, row = (
        ((values - low) * (cells * (1 - 1e-9) / (high - low or 1))).astype(np.intp)
        for values, low, high, cells in ((x, *extent[:2], _CELLS[0]), (y, *extent[2:], _CELLS[1]))
    )
    return np.bincount(row * _CELLS[0] + column, minlength=_CELLS[0] * _CELLS[1]).reshape(_CELLS[::-1]), extent

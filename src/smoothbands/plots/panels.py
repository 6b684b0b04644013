"""Figures with several panels."""

import math
import textwrap
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import AutoLocator

from smoothbands.plots import canvas
from smoothbands.plots.figures import draw
from smoothbands.plots.lettering import as_typed
from smoothbands.plots.scene import Scene

_PANEL = (3.6, 2.6)
_LEAST_FILLED = 0.25  # of a shared y axis, by each panel's own data


def sheet_shape(count: int) -> tuple[int, int]:
    columns = min(math.ceil(math.sqrt(count)), 4)
    return math.ceil(count / columns), columns


def sheet_size(count: int) -> tuple[float, float]:
    rows, columns = sheet_shape(count)
    return max(columns * _PANEL[0], 7.5), max(rows * _PANEL[1] + 0.5, 3.8)


def draw_panels(figure: Any, panels: list[tuple[str, Callable[[Any], Any] | str]], may_share: bool) -> None:
    """Each panel has a title, and either a function that draws on its Axes or the reason why there is none."""
    legend: dict[str, Any] = {}
    for number, (title, content) in enumerate(panels, 1):
        ax = figure.add_subplot(*sheet_shape(len(panels)), number)
        if isinstance(content, str):
            ax.set_axis_off()
            ax.text(
                0.5, 0.5, textwrap.fill(content, 44), ha="center", va="center", fontsize="small", **as_typed(content)
            )
        else:
            content(ax)
            legend |= {
                label.partition(" (")[0]: handle for handle, label in zip(*ax.get_legend_handles_labels(), strict=True)
            }
            if ax.get_legend() is not None:
                ax.get_legend().remove()
                ax.autoscale_view()
            ax.tick_params(labelsize="small")
            if isinstance(ax.xaxis.get_major_locator(), AutoLocator):
                ax.locator_params(axis="x", nbins=4)
        ax.set_title(title if len(title) <= 40 else f"...{title[-37:]}", fontsize="medium", **as_typed(title))
    columns = int(figure.get_figwidth() / 1.8)
    figure.legend(legend.values(), legend, loc="outside upper center", ncols=columns, frameon=False, fontsize="small")
    used = [ax for ax in figure.axes if ax.axison]
    limits = np.sort([ax.yaxis.get_transform().transform(np.array(ax.get_ylim())) for ax in used] or [[0, 1]])
    if may_share and np.diff(limits).min() > _LEAST_FILLED * np.ptp(limits):
        for ax in used[1:]:
            ax.sharey(used[0])
        used[0].autoscale(axis="y")


def draw_stack(figure: Any, scenes: dict[str, Scene]) -> Any:
    """One above another, with their titles. Those that run along x come first, and share it."""
    if figure is None:
        figure = canvas.axes_or_new(None).figure
        figure.clear()
        figure.set_size_inches(stack_size(len(scenes)))
    axes = figure.subplots(len(scenes), squeeze=False)[:, 0]
    along_x = axes[: sum(scene.axis is not None for scene in scenes.values())]
    for ax in along_x[1:]:
        ax.sharex(along_x[0])
    for ax, (title, scene) in zip(axes, scenes.items(), strict=True):
        draw(replace(scene, y_label=textwrap.fill(scene.y_label, 24)), ax, legend=ax is axes[0])
        ax.set_title(title, loc="left", fontsize="medium", **as_typed(title))
    for ax in along_x[:-1]:
        ax.set_xlabel("")
        ax.tick_params(labelbottom=False)
        ax.xaxis.offsetText.set_visible(False)
    return figure


def stack_size(count: int) -> tuple[float, float]:
    return canvas.SIZE[0], max(canvas.SIZE[1], 0.6 + 2.2 * count)


def draw_side_by_side(ax: Axes | None, main: Scene, side: Scene, title: str) -> Axes:
    beside = canvas.add_panel(ax := canvas.axes_or_new(ax), "right", 0.3)
    draw(side, beside).tick_params(labelleft=False)
    draw(main, ax).set_title(title, fontsize="medium", loc="left")
    return ax

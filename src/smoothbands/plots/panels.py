"""Many fits on one sheet."""

import math
import textwrap
from collections.abc import Callable
from typing import Any

from matplotlib.ticker import AutoLocator

from smoothbands.plots.canvas import LITERAL

_PANEL = (3.6, 2.6)


def sheet_shape(count: int) -> tuple[int, int]:
    columns = min(math.ceil(math.sqrt(count)), 4)
    return math.ceil(count / columns), columns


def sheet_size(count: int) -> tuple[float, float]:
    rows, columns = sheet_shape(count)
    return max(columns * _PANEL[0], 6), max(rows * _PANEL[1] + 0.4, 3.8)


def draw_panels(figure: Any, panels: list[tuple[str, Callable[[Any], Any] | str]]) -> None:
    """Each panel has a title, and either a function that draws on its Axes or the reason why there is none."""
    legend: dict[str, Any] = {}
    for number, (title, content) in enumerate(panels, 1):
        ax = figure.add_subplot(*sheet_shape(len(panels)), number)
        if isinstance(content, str):
            ax.set_axis_off()
            ax.text(0.5, 0.5, textwrap.fill(content, 44), ha="center", va="center", fontsize="small", **LITERAL)
        else:
            content(ax)
            legend |= {
                label.partition(" (")[0]: handle for handle, label in zip(*ax.get_legend_handles_labels(), strict=True)
            }
            if ax.get_legend() is not None:
                ax.get_legend().remove()
            ax.tick_params(labelsize="small")
            if isinstance(ax.xaxis.get_major_locator(), AutoLocator):
                ax.locator_params(axis="x", nbins=4)
        ax.set_title(title if len(title) <= 40 else f"...{title[-37:]}", fontsize="medium", **LITERAL)
    figure.legend(legend.values(), legend.keys(), loc="outside upper center", ncols=6, frameon=False)

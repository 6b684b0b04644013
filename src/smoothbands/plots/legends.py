"""A legend inside the frame, clear of any title and any neighbour, with room made for it beside the data."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.lines import Line2D

from smoothbands.plots.lettering import as_typed

_TALLEST = 0.3  # of the frame
_STYLE: dict[str, Any] = {
    "frameon": False, "columnspacing": 1.1, "handlelength": 1.7, "handletextpad": 0.5, "labelspacing": 0.25,
    "borderaxespad": 0.2,
}  # fmt: skip


def add_legend(ax: Axes) -> None:
    handles, labels = ax.get_legend_handles_labels()
    if not (entries := dict(zip(labels, handles, strict=True))):
        return
    width, height = np.array(ax.bbox.size) * 72 / ax.figure.dpi
    for size in (8.5, 7.0, 6.0):
        rows = _fewest_rows([size * (0.56 * len(label) + 3.3) for label in entries], width)
        if (share := size * (1.3 * rows + 1) / height) < _TALLEST:
            break
    # "best" finds the room even if the caller then turns the axis over.
    legend = ax.legend(entries.values(), entries, loc="best", ncols=-(-len(entries) // rows), fontsize=size, **_STYLE)
    legend.set_in_layout(False)
    for text, handle in zip(legend.get_texts(), legend.legend_handles, strict=True):
        text.set(**as_typed(text.get_text()))
        if isinstance(handle, Line2D):
            handle.set_markersize(5)
    if ax.get_autoscaley_on():
        ax.autoscale_view()
        scale = ax.yaxis.get_transform()
        bottom, top = scale.transform(np.array(ax.get_ylim()))
        top = bottom + (top - bottom) * max(0.98 / (1 - min(share, 0.5)), 1)
        ax.set_ylim(*scale.inverted().transform(np.array([bottom, top])), auto=None)


def _fewest_rows(widths: list[float], room: float) -> int:
    for rows in range(1, len(widths)):
        columns = np.array_split(np.array(widths), -(-len(widths) // rows))
        if sum(column.max() for column in columns) <= room:
            return rows
    return len(widths)

"""How a fit shows itself in a notebook."""

import base64
import html
import io
from collections.abc import Callable
from typing import Any

from matplotlib.figure import Figure

from smoothbands.plots.canvas import SIZE


def summary_with_picture(summary: str, draw: Callable[[Any], Any]) -> str:
    figure, picture = Figure(SIZE, layout="constrained"), io.BytesIO()  # Outside pyplot, so it is not shown twice.
    draw(figure.subplots())
    figure.savefig(picture, format="png", dpi=130)
    lines = "<br>".join(map(html.escape, summary.splitlines()))
    source = base64.b64encode(picture.getvalue()).decode()
    return f'<p>{lines}</p><img src="data:image/png;base64,{source}" alt="The rough and smooth curves" width="720">'

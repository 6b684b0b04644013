"""One self-contained HTML page about a fit."""

import base64
import html
import json
from importlib.resources import files
from string import Template
from typing import Any

import numpy as np

from smoothbands.base import Floats, optional_import
from smoothbands.checks.diagnostics import Diagnostics
from smoothbands.data.axis import Axis, number_text
from smoothbands.data.options import tails
from smoothbands.data.wording import counted, percent
from smoothbands.plots import canvas
from smoothbands.posterior.curves import Curves
from smoothbands.questions.distribution import LengthProfile
from smoothbands.questions.sweep import Frame

# Plotly itself takes about 5 MB. These limits keep the rest under 2.5 MB.
_MOST_MARKERS = 10_000
_MOST_CURVE_POINTS = 8000
_MOST_OPTIMA = 500
_MILLISECONDS = 86_400_000


def report_page(
    curves: Curves,
    summary: str,
    frames: list[Frame],
    profile: LengthProfile | None,
    diagnostics: Diagnostics,
    level: float,
    invert_y: bool,
) -> str:
    plotly = optional_import("plotly.offline", "report")
    model, axis, series = curves.model, curves.axis, curves.model.all_rows
    dates = axis.clock is not None and axis.clock.has_dates
    start, end = canvas.across(axis, np.array([0.0, 1.0]))
    if axis.clock is not None and dates:
        start = (axis.clock.origin - np.datetime64("1970-01-01")) / np.timedelta64(1, "ms") + axis.start * _MILLISECONDS
        end = start + axis.span * _MILLISECONDS
    x_label = axis.label + ("" if axis.clock is None else " (UTC)" if axis.clock.zone else "" if dates else " (days)")
    quantiles = np.array([frame.quantile for frame in frames])
    content = {
        "x": {"label": _markup(x_label), "start": start, "span": end - start, "dates": dates},
        "y": {"label": _markup(model.curve_label), "inverted": invert_y},
        "data": _cloud(series.x, model.family.observed(series), None if model.errors is None else series.extra),
        "residuals": _cloud(series.x, diagnostics.residuals, None),
        "frames": [_frame(frame, axis, profile) for frame in frames],
        "ends": [int(np.argmin(np.abs(quantiles - quantile))) for quantile in (*tails(level), 0.5)],
        "profile": profile
        and {name: _numbers(getattr(profile, name)) for name in ("lengths", "posterior", "prior")}
        | {"label": _markup(profile.label)},
        "colours": {"rough": canvas.ROUGH, "smooth": canvas.SMOOTH, "data": canvas.DATA, "ink": canvas.INK},
    }
    checks = (
        f"<tr class={'fired' if check.fired else 'passed'}><th>{check.name.replace('_', ' ')}"
        f"<td>{number_text(check.statistic)}<td>{html.escape(check.message) or 'Nothing found.'}"
        for check in diagnostics
    )
    return Template(files("smoothbands.plots").joinpath("report.html").read_text("utf-8")).substitute(
        title=html.escape(f"{model.curve_label} against {axis.label}"),
        summary="".join(f"<p>{html.escape(line)}" for line in summary.splitlines()),
        level=percent(level),
        checks="".join(checks),
        plotly=plotly.get_plotlyjs(),
        content=json.dumps(content, allow_nan=False).replace("<", "\\u003c"),
    )


def _markup(text: str) -> str:
    """Plotly reads tags and entities in its labels."""
    return html.escape(text, quote=False)


def _numbers(values: Floats, shifted: bool = False) -> dict[str, Any]:
    """In single precision. Heights are stored from their lowest, so that none of their detail is lost."""
    base = float(values.min()) if shifted and len(values) else 0.0
    unit = float(np.abs(values - base).max(initial=0)) or 1.0
    return {
        "base": base,
        "unit": unit,
        "bytes": base64.b64encode(((values - base) / unit).astype("<f4").tobytes()).decode(),
    }


def _cloud(x: Floats, y: Floats, errors: Floats | None) -> dict[str, Any]:
    if len(x) <= _MOST_MARKERS:
        return {"x": _numbers(x), "y": _numbers(y, True), "errors": None if errors is None else _numbers(errors)}
    counts, extent = canvas.count_in_cells(x, y)
    shades = np.where(counts > 0, 1 + 254 * np.log(np.maximum(counts, 1)) / np.log(max(counts.max(), 2)), 0)
    return {
        "shades": base64.b64encode(shades.astype(np.uint8).tobytes()).decode(),
        "shape": counts.shape,
        "extent": extent,
    }


def _frame(frame: Frame, axis: Axis, profile: LengthProfile | None) -> dict[str, Any]:
    kept, optima = _outline(frame.curve), frame.optima
    shown = optima.height if 0 < len(optima) <= _MOST_OPTIMA else np.empty(0)
    return {
        "x": _numbers(frame.points[kept]),
        "y": _numbers(frame.curve[kept], True),
        "optima_x": _numbers(axis.scaled(optima.position, "x") if len(shown) else shown),
        "optima_y": _numbers(shown, True),
        "length": profile and frame.length * profile.per_span,
        "text": f"{percent(frame.quantile)} quantile from the rough end: "
        f"length-scale {axis.length_text(frame.length)}, {counted(len(optima), 'optimum', 'optima')}",
    }


def _outline(curve: Floats) -> Any:
    """The indices to draw: all of them, or the lowest and highest of each short run."""
    if len(curve) <= _MOST_CURVE_POINTS:
        return slice(None)
    run = -(-2 * len(curve) // _MOST_CURVE_POINTS)
    runs = np.pad(curve, (0, -len(curve) % run), mode="edge").reshape(-1, run)
    return np.unique(run * np.arange(len(runs)) + np.array([runs.argmin(axis=1), runs.argmax(axis=1)]))

"""A scene as the data from which the report's script draws it."""

import base64
import math
from typing import Any

import numpy as np

from smoothbands.base import Floats
from smoothbands.data.axis import Axis
from smoothbands.plots.scene import Layer, Line, Points, Ribbon, Scene, Strips, log_steps

MOST_POINTS, THINNED_POINTS = 250_000, 50_000
_MOST_CURVE_POINTS = 4000
_SHORT = 1000  # arrays up to this long cost too little to be worth rounding
_MILLISECONDS = 86_400_000


class Charts:
    """Each array is stored once, in `arrays`, however many layers use it."""

    def __init__(self) -> None:
        self.arrays: list[dict[str, Any]] = []
        self._places: dict[tuple[Any, ...], int] = {}

    def chart(self, scene: Scene, exact: bool = False) -> dict[str, Any]:
        """If `exact`, its points keep every digit, so that hovering over one gives the value in the file."""
        clock = None if scene.axis is None else scene.axis.clock
        x: dict[str, Any] = {"label": scene.across, "dates": bool(clock and clock.has_dates)}
        y: dict[str, Any] = {"label": scene.y_label, "inverted": scene.inverted, "zero": scene.zero}
        if scene.view is not None:
            x["view"] = _across(scene.axis, scene.view).tolist()
        if scene.logarithmic:
            lines = [getattr(layer, scene.logarithmic) for layer in scene.layers if isinstance(layer, Line)]
            (x if scene.logarithmic == "x" else y)["ticks"] = _log_ticks(np.concatenate(lines))
        return {"x": x, "y": y, "layers": [self.layer(layer, scene.axis, exact) for layer in scene.layers]}

    def layer(self, layer: Layer, axis: Axis | None, exact: bool = False) -> dict[str, Any]:
        fields, kept = layer._asdict() | {"kind": type(layer).__name__.lower()}, _kept(layer)
        for name, values in fields.items():
            if name in ("x", "starts", "ends"):
                fields[name] = self._stored(_across(axis, values[kept]), isinstance(layer, Points))
            elif isinstance(values, np.ndarray):
                fields[name] = self._stored(values[kept], exact and name == "y" and isinstance(layer, Points))
        if isinstance(layer, Points) and len(layer.x) > MOST_POINTS and layer.label:
            fields["label"] = f"{layer.label} (about {THINNED_POINTS:,} of {len(layer.x):,} rows, with the extremes)"
        return fields

    def _stored(self, values: Floats, exact: bool) -> int:
        """In single precision, values are stored from their lowest, so that little of their detail is lost."""
        base, unit, kind = 0.0, 1.0, "<f8"
        if not exact and len(values) > _SHORT:
            base, unit, kind = float(values.min()), float(np.ptp(values)) or 1.0, "<f4"
        raw = ((values - base) / unit).astype(kind).tobytes()
        if (place := self._places.setdefault((base, unit, raw), len(self.arrays))) == len(self.arrays):
            self.arrays.append(
                {"base": base, "unit": unit, "size": int(kind[-1]), "bytes": base64.b64encode(raw).decode()}
            )
        return place


def _kept(layer: Layer) -> Any:
    if isinstance(layer, Strips):
        return slice(None)
    if isinstance(layer, Points):
        if (count := len(layer.x)) <= MOST_POINTS:
            return slice(None)
        return np.union1d(np.arange(0, count, count // THINNED_POINTS), _outline(layer.y))
    return np.union1d(_outline(layer.lower), _outline(layer.upper)) if isinstance(layer, Ribbon) else _outline(layer.y)


def _outline(values: Floats) -> Any:
    """The indices to draw: all of them, or the ends with the lowest and highest of each short run."""
    if len(values) <= _MOST_CURVE_POINTS:
        return np.arange(len(values))
    run = -(-2 * len(values) // _MOST_CURVE_POINTS)
    runs = np.pad(values, (0, -len(values) % run), mode="edge").reshape(-1, run)
    extremes = run * np.arange(len(runs)) + np.array([runs.argmin(axis=1), runs.argmax(axis=1)])
    return np.union1d(extremes, [0, len(values) - 1])


def _across(axis: Axis | None, scaled: Any) -> Floats:
    """As numbers; for dates, as the milliseconds since 1970 that the data's own clock shows."""
    if axis is None or not len(scaled):
        return np.asarray(scaled, float)
    values, clock = axis.coordinates(np.asarray(scaled)), axis.clock
    if clock is None:  # The way to the unit interval and back blurs the last digits.
        return np.round(values, 13 - math.floor(math.log10(max(abs(axis.start), abs(axis.start + axis.span)))))
    if not clock.has_dates:
        return values
    if clock.zone is not None:
        values = values + np.array([time.utcoffset().total_seconds() for time in clock.times(values)]) / 86400
    return np.round((clock.origin - np.datetime64("1970-01-01")) / np.timedelta64(1, "ms") + values * _MILLISECONDS, 1)


def _log_ticks(values: Floats) -> list[float]:
    low, high = float(values.min()), float(values.max())
    powers = range(math.floor(math.log10(low)) - 1, math.ceil(math.log10(high)) + 1)
    return [float(f"{step}e{power}") for power in powers for step in log_steps(high / low)]

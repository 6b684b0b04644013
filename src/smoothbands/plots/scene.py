"""One description of what is drawn, which the figures and the report both follow."""

from dataclasses import dataclass, replace
from typing import Any, NamedTuple

from smoothbands.base import Floats
from smoothbands.data.axis import Axis

# From Okabe and Ito's palette, which readers with any common colour blindness can tell apart.
ROUGH, SMOOTH, RISING, FALLING = "#0072B2", "#D55E00", "#009E73", "#CC79A7"
DATA, BAND, INK, WINDOW = "#6b6b6b", "#7fb0d4", "#222222", "#E69F00"
HAIRLINE = 0.5  # the width of a line that is only an aside


class Points(NamedTuple):
    x: Floats
    y: Floats
    label: str | None = "data"
    errors: Floats | None = None
    mark: str = "dot"  # or "ring", "cross", "tick", or an arrow that points to "larger" or "smaller" y
    colour: str = DATA


class Line(NamedTuple):
    x: Floats
    y: Floats
    label: str | None
    colour: str = INK
    dash: str = "solid"  # or "dashed", "dotted"
    width: float = 1.5
    opacity: float = 1.0


class Ribbon(NamedTuple):
    x: Floats
    lower: Floats
    upper: Floats
    label: str | None
    colour: str = BAND
    opacity: float = 0.4


class Strips(NamedTuple):
    """Stretches of x, which reach from `bottom` to `top` as shares of the frame's height."""

    starts: Floats
    ends: Floats
    label: str
    colour: str
    bottom: float = 0.0
    top: float = 1.0


Layer = Points | Line | Ribbon | Strips


@dataclass(frozen=True)
class Scene:
    """With an `axis`, x is on its unit interval. Otherwise x is as it is drawn, and has the `x_label`."""

    axis: Axis | None
    y_label: str
    layers: tuple[Layer, ...]
    x_label: str = ""
    logarithmic: str = ""  # "x" or "y"
    inverted: bool = False
    zero: bool = False  # whether to rule a line there
    view: Any = None  # the ends of x, if not those of the layers
    colour: Any = None  # for every layer
    name: str | None = None

    def with_layers(self, *layers: Layer) -> Scene:
        return replace(self, layers=(*self.layers, *layers))

    @property
    def across(self) -> str:
        """The label of x."""
        if self.axis is None:
            return self.x_label
        clock = self.axis.clock
        unit = "" if clock is None else str(clock.zone or "") if clock.has_dates else "days"
        return f"{self.axis.label} ({unit})" if unit else self.axis.label


def log_steps(ratio: float) -> tuple[float, ...]:
    """The multiples of each power of ten to label, on a logarithmic axis whose ends are in this ratio."""
    return (1,) if ratio > 1e3 else (1, 2, 5) if ratio > 8 else (1, 1.5, 2, 3, 4, 5, 7)

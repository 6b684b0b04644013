"""The map between the caller's x and the unit interval on which everything is computed."""

import datetime
import numbers
from dataclasses import dataclass
from typing import Any

import numpy as np

from smoothbands.base import Floats, InputError
from smoothbands.tables.clock import DAY, Clock
from smoothbands.tables.columns import read_column

# Further out than this many spans, a lattice position or a polynomial mean has lost its precision.
_FARTHEST = 1e6
_BY_THE_CLOCK = 2.0  # days; durations that span fewer are written like 22:30:00
_UNITS = (("years", 365.25), ("days", 1.0), ("hours", 1 / 24), ("minutes", 1 / 1440), ("seconds", 1 / 86400))


@dataclass(frozen=True)
class Axis:
    """x = start + span * scaled. With a clock, `start` and `span` are in days."""

    label: str
    start: float
    span: float
    clock: Clock | None = None
    unit: Any = None
    cyclic: bool = False  # whether its two ends are the same place

    def scaled(self, positions: Any, role: str) -> Floats:
        """The caller's positions, given for the option `role`, on the unit interval."""
        scaled = self.unit_interval(self.numbers(positions, role))
        if not np.all(np.abs(scaled) <= _FARTHEST):
            raise InputError(f"{role} has a value that is missing, or over a million spans from the data. Remove it.")
        return scaled

    def unit_interval(self, values: Any) -> Any:
        return (values - self.start) / self.span

    def values(self, scaled: Any) -> Any:
        return self.start + self.span * scaled

    def coordinates(self, scaled: Any) -> Any:
        """Like `values`, but durations are in days from 0, and not from the first of them."""
        return self.values(scaled) + (self.clock.origin / DAY if self.clock and not self.clock.has_dates else 0.0)

    def numbers(self, positions: Any, role: str) -> Floats:
        """The caller's positions as plain numbers, which for a time axis are days on its clock."""
        positions = in_unit(positions, self.unit, role)
        if np.ndim(positions) == 0:
            positions = positions.reshape(1) if hasattr(positions, "reshape") else [positions]
        written = np.asarray(positions).dtype.kind == "U" if self.clock else False
        if self.clock and written:
            positions = [self.clock.parsed(text, role) for text in positions]
        column = read_column(positions, role, clock=self.clock)
        if not len(column.values):
            raise InputError(f"{role} is empty. Give at least one position.")
        if (column.clock is None) != (self.clock is None):
            raise InputError(f"{role} must hold {self.clock.form if self.clock else 'numbers'}, as x does.")
        return self._on_own_day(column.values) if written else column.values

    def positions(self, scaled: Any) -> Any:
        values = self.values(scaled)
        return values if self.clock is None else self.clock.times(values)

    def lengths(self, scaled: Any) -> Any:
        values = self.span * scaled
        return values if self.clock is None else self.clock.durations(values)

    def plain_length(self, length: Any, role: str) -> Any:
        """A length as a number, which for a time axis is in days."""
        length = in_unit(length, self.unit if self.clock is None else "d", role)
        if isinstance(length, numbers.Real) and not isinstance(length, np.timedelta64):
            return float(length)
        lengths = np.asarray(length)
        if lengths.dtype.kind == "m" or isinstance(next(lengths.flat, None), datetime.timedelta):
            if self.clock is None:
                raise InputError(f"{role} is a duration, but x holds plain numbers. Give it in the units of x.")
            return ((lengths if lengths.dtype.kind == "m" else lengths.astype("m8[us]")) / DAY)[()]
        return lengths.astype(float)[()]

    def length_unit(self, scaled: float) -> tuple[str, float]:
        """A unit that suits lengths of about this size, and how many of it make the span."""
        if self.clock is None:
            return ("" if self.unit is None else str(self.unit)), self.span
        name, days = next((unit for unit in _UNITS if scaled * self.span >= 2 * unit[1]), _UNITS[-1])
        return name, self.span / days

    def length_text(self, scaled: float, digits: int = 3) -> str:
        name, per_span = self.length_unit(scaled)
        return f"{number_text(scaled * per_span, digits)} {name}".rstrip()

    def position_text(self, scaled: float, resolution: float = 1e-3) -> str:
        """A position, written finely enough to show `resolution` of the span."""
        value, finest = self.coordinates(scaled), self.span * resolution
        if self.clock is not None and not self.clock.has_dates and self.span < _BY_THE_CLOCK:
            return "-" * bool(value < 0) + _clock_text(abs(value), finest)
        if self.clock is None or not self.clock.has_dates:
            digits = int(np.ceil(-np.log10(finest)))
            text = f"{value:.{max(digits, 0)}f}" if digits < 12 else f"{value:.6g}"
            return text if self.clock is None else f"{text} days"
        if self.clock.zone is not None:
            return str(self.positions(scaled).isoformat(" ", "seconds" if finest > 1e-5 else "microseconds"))
        unit: Any = "D" if finest > 0.1 else "m" if finest > 1e-3 else "s" if finest > 1e-5 else "us"
        return str(np.datetime_as_string(self.positions(scaled), unit)).replace("T", " ")

    def _on_own_day(self, values: Floats) -> Floats:
        """In a night that runs from 22:00 to 27:00, 1:00 is 25:00."""
        start, end = self.coordinates(np.array([0.0, 1.0]))
        if self.clock is None or self.clock.has_dates or not end - 1 < start < 1 < end:
            return values
        return values + (values + self.clock.origin / DAY < (start + end - 1) / 2)


@dataclass(frozen=True, kw_only=True)
class WarpedAxis(Axis):
    """x = centre + scale * sinh((start + span * scaled) / scale). Lengths are those at the centre."""

    centre: float
    scale: float

    def angle(self, scaled: Any) -> Any:
        return super().values(scaled) / self.scale

    def unit_interval(self, values: Any) -> Any:
        return super().unit_interval(self.scale * np.arcsinh((values - self.centre) / self.scale))

    def values(self, scaled: Any) -> Any:
        return self.centre + self.scale * np.sinh(self.angle(scaled))


def in_unit(value: Any, unit: Any, role: str) -> Any:
    """An astropy quantity, or a list of them, as plain numbers of these units. Anything else is left as it is."""
    if isinstance(value, list | tuple) and any(kind.__module__.startswith("astropy") for kind in set(map(type, value))):
        items = [in_unit(item, unit, role) for item in value]
        return type(items[0])(items) if hasattr(items[0], "jd1") else items
    if not type(value).__module__.startswith("astropy") or type(value).__name__ == "Time":
        return value
    if type(value).__name__ == "TimeDelta":
        return value if unit is None else value.to_value(unit)
    if getattr(value, "unit", None) is None:
        return value
    try:
        return getattr(value, "quantity", value).to_value("" if unit is None else unit)
    except ValueError:
        remedy = "Give a plain number" if unit is None else f"Give it in a unit like {unit}"
        raise InputError(f"{role} is in {value.unit}, which does not suit the data. {remedy}.") from None


def _clock_text(days: float, finest: float) -> str:
    digits = int(np.clip(np.ceil(-np.log10(finest * 86400)), 0, 9))
    minutes, seconds = divmod(round(float(days) * 86400, digits), 60)
    return f"{minutes // 60:.0f}:{minutes % 60:02.0f}:{seconds:0{digits + 2 + bool(digits)}.{digits}f}"


def number_text(value: float, digits: int = 3) -> str:
    """A number to a few significant figures, without an exponent unless it is very large or small."""
    return f"{float(f'{value:.{digits}g}'):,.10g}" if 1e-4 <= abs(value) < 1e9 else f"{value:.{digits}g}"

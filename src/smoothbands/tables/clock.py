"""Dates, times and durations as plain numbers of days, and back."""

import sys
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta, tzinfo
from typing import Any

import numpy as np

from smoothbands.base import Floats, InputError

DAY = np.timedelta64(1, "D")
_JULIAN_1970 = 2440587.5
_LONGEST = 9e18  # ticks that fit in 64 bits


@dataclass(frozen=True)
class Clock:
    """Counts days from `origin`, which is a datetime64 (in UTC, if there is a `zone`) or a timedelta64."""

    origin: Any
    zone: tzinfo | None = None
    from_pandas: bool = False
    scale: str | None = None  # that of an astropy Time

    @classmethod
    def of(cls, times: Any, zone: tzinfo | None, from_pandas: bool) -> Clock:
        known = times[~np.isnat(times)]
        if not len(known):
            return cls(np.zeros((), f"{times.dtype.char}8[us]")[()], zone, from_pandas)
        # Nanoseconds reach only 292 years, too short for the upper quantiles of a long record's length-scale.
        brief = np.datetime_data(times.dtype)[0] == "ns" and known.max() - known.min() < DAY
        return cls(known.min().astype(f"{times.dtype.char}8[{'ns' if brief else 'us'}]"), zone, from_pandas)

    @property
    def has_dates(self) -> bool:
        return self.origin.dtype.kind == "M"

    @property
    def form(self) -> str:
        """For a message."""
        if self.has_dates:
            return "dates, written like 2024-03-01 or 2024-03-01T18:30"
        return "durations, written like 22:30:00"

    def parsed(self, text: str, role: str) -> datetime | timedelta:
        try:
            if self.has_dates:
                time = datetime.fromisoformat(text + "-01" * (text[4:-2] == "-"))  # A month is its first day.
                return time if time.tzinfo else time.replace(tzinfo=self.zone)
            hours, minutes, seconds = map(float, (text + ":0" * (text.count(":") == 1)).split(":"))
            return timedelta(hours=hours, minutes=minutes, seconds=seconds)
        except ValueError, OverflowError:
            raise InputError(f"{role} must hold {self.form}, and {str(text)!r} is not one.") from None

    def days(self, times: Any) -> Floats:
        return (times - self.origin) / DAY

    def durations(self, days: Any) -> Any:
        tick: Any = np.datetime_data(self.origin.dtype)[0]
        ticks = np.rint(np.asarray(days) * (DAY / np.timedelta64(1, tick)))
        return np.clip(ticks, -_LONGEST, _LONGEST).astype(f"m8[{tick}]")[()]

    def instants(self, days: Any) -> Any:
        """As NumPy values, which carry no zone."""
        return self.origin + self.durations(days)

    def times(self, days: Any) -> Any:
        """As the caller gave them."""
        instants = self.instants(days)
        if self.zone is None:
            return instants
        if self.from_pandas:
            pandas = sys.modules.get("pandas") or __import__("pandas")
            return pandas.to_datetime(instants, utc=True).tz_convert(self.zone)
        localise = np.frompyfunc(lambda time: time and time.replace(tzinfo=UTC).astimezone(self.zone), 1, 1)
        return localise(instants.astype("M8[us]").astype(object))


def from_julian(whole: Floats, part: Floats, start: float = _JULIAN_1970) -> Any:
    """Dates from Julian days in two parts. Unlike a calendar's, these have no leap second to refuse."""
    ticks = np.rint((whole - start) * 86400e6) + np.rint(part * 86400e6)
    return np.where(np.isnan(ticks), np.iinfo(np.int64).min, np.nan_to_num(ticks).astype(np.int64)).view("M8[us]")


def from_astropy_time(times: Any, scale: str | None = None) -> Any:
    """A Time, on the given `scale` or its own, or a TimeDelta."""
    plain, mask = getattr(times, "unmasked", times), np.asarray(times.mask)
    if type(plain).__name__ == "TimeDelta":
        return np.ma.array(from_julian(plain.jd1, plain.jd2, 0.0).view("m8[us]"), mask=mask)
    plain = getattr(plain, scale) if scale else plain
    return np.ma.array(from_julian(plain.jd1, plain.jd2), mask=mask)

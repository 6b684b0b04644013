"""The data of a fit, with their dates and units, to and from what a file holds."""

import datetime
from typing import Any
from zoneinfo import ZoneInfo

import numpy as np

from smoothbands.base import InputError, optional_import
from smoothbands.data.axis import Axis
from smoothbands.data.covariates import Covariates
from smoothbands.data.series import Placed, Series, starts_of_ties
from smoothbands.storage.archive import require
from smoothbands.tables.clock import Clock

_PLAIN = ("y_label", "x", "y", "extra", "rows", "missing", "repeats", "extra_name", "sides")


def stored_rows(series: Series) -> dict[str, Any]:
    axis, clock = series.axis, series.axis.clock
    return {name: getattr(series, name) for name in _PLAIN} | {
        "axis": {"label": axis.label, "start": axis.start, "span": axis.span, "cyclic": axis.cyclic},
        "units": [None if unit is None else str(unit) for unit in (axis.unit, series.y_unit, series.extra_unit)],
        "clock": clock and {
            "origin": [clock.origin.astype(np.int64), clock.origin.dtype.str[1:]], "zone": _stored_zone(clock.zone),
            "from_pandas": clock.from_pandas, "scale": clock.scale,
        },
        "covariates": series.covariates and vars(series.covariates),
        "dropped": series.dropped and series.dropped._asdict(),
    }  # fmt: skip


def restored_rows(stored: dict[str, Any]) -> Series:
    x_unit, y_unit, extra_unit = (
        None if text is None else optional_import("astropy.units", "astropy").Unit(text, parse_strict="silent")
        for text in [*stored["units"], None][:3]  # Before format 5 there are two.
    )
    if clock := stored["clock"]:
        ticks, kind = clock["origin"]
        require(kind in ("M8[us]", "M8[ns]", "m8[us]", "m8[ns]"), "dates")
        clock = Clock(np.int64(ticks).astype(kind), _restored_zone(clock["zone"]), clock["from_pandas"], clock["scale"])
    covariates, x = stored["covariates"], stored["x"]
    series = Series(
        axis=Axis(**stored["axis"], clock=clock, unit=x_unit), starts=starts_of_ties(x),
        y_unit=y_unit, extra_unit=extra_unit,
        covariates=covariates and Covariates(**covariates | {"names": tuple(covariates["names"])}),
        dropped=stored["dropped"] and Placed(**stored["dropped"]), **{name: stored[name] for name in _PLAIN},
    )  # fmt: skip
    columns = [x, series.y, *(column for column in (series.extra, series.sides) if column is not None), *series.terms]
    require(all(column.shape == series.rows.shape == (len(x),) and column.dtype == float for column in columns), "rows")
    require(len(series.distinct_x) >= 3 and x[0] >= 0 and x[-1] <= 1 and np.all(x[1:] >= x[:-1]), "rows")
    return series


def _stored_zone(zone: datetime.tzinfo | None) -> str | float | None:
    """Its name in the time-zone database, or its fixed offset in seconds."""
    if zone is None:
        return None
    if name := getattr(zone, "key", None) or getattr(zone, "zone", None):
        return str(name)
    if (offset := zone.utcoffset(None)) is None:
        raise InputError(f"The time zone {zone} has no name to save. Convert x to a zoneinfo.ZoneInfo, or to UTC.")
    return offset.total_seconds()


def _restored_zone(zone: str | float | None) -> datetime.tzinfo | None:
    if zone is None:
        return None
    return ZoneInfo(zone) if isinstance(zone, str) else datetime.timezone(datetime.timedelta(seconds=zone))

"""Turn whatever holds a column of the caller's data into floats, with NaN where a value is missing."""

import datetime
import numbers
from collections.abc import Mapping
from dataclasses import dataclass, replace
from decimal import Decimal
from typing import Any
from zoneinfo import ZoneInfo

import numpy as np

from smoothbands.base import Floats, InputError
from smoothbands.tables.clock import Clock, from_astropy_time
from smoothbands.tables.table import Table


@dataclass(frozen=True)
class Column:
    name: str
    values: Floats
    clock: Clock | None = None  # set if the values are days on that clock
    unit: Any = None  # an astropy unit
    times: Any = None  # with a clock: the values as NumPy holds them, in UTC

    @property
    def label(self) -> str:
        return f"{self.name} ({self.unit})" if self.unit is not None and str(self.unit) else self.name


def column_names(data: Any) -> list[Any]:
    if isinstance(data, Mapping):
        return list(data)
    for attribute in ("colnames", "column_names"):  # astropy, Arrow
        if hasattr(type(data), attribute):
            return list(getattr(data, attribute))
    if isinstance(data, np.ndarray) and data.dtype.names:
        return list(data.dtype.names)
    if hasattr(data, "collect"):
        raise InputError("data is a lazy frame. Call its .collect() first.")
    if hasattr(data, "columns"):
        return list(data.columns)
    raise InputError(f"data is a {type(data).__name__}. Pass a data frame, or a mapping from names to columns.")


def check_names(wanted: list[Any], data: Any) -> None:
    names = column_names(data)
    for name in wanted:
        if name not in names:
            raise InputError(f"There is no column {name!r}. The columns are: {', '.join(map(str, names))}.")


def with_limits(source: Any, data: Any) -> tuple[Any, Any]:
    """If this names a file's column with cells such as <12.8, its numbers and their sides. Or else itself and None."""
    if not (isinstance(data, Table) and isinstance(source, str | int) and data.has_limits(source)):
        return source, None
    values, sides = data.limits(source)
    return Column(data.find(source), values), sides


def numeric_column(source: Any, role: str, data: Any = None) -> Column:
    column = read_column(source, role, data)
    if column.clock is not None:
        raise InputError(f"{describe(column.name, role)} holds dates or durations. Only x may: convert it to numbers.")
    return column


def read_column(source: Any, role: str, data: Any = None, clock: Clock | None = None) -> Column:
    """`source` is an array-like, or the name of a column in `data`. Times are counted on `clock`, if given."""
    if isinstance(source, Column):
        return source
    name = getattr(source, "name", None)
    if isinstance(source, str) or (data is not None and isinstance(source, int)):
        name = data.find(source) if isinstance(data, Table) else source
        source = look_up(source, role, data)
    name = str(name) if isinstance(name, str | int) and name != "" else role
    what = describe(name, role)
    library = type(source).__module__.partition(".")[0]
    unit = getattr(source, "unit", None) if library == "astropy" else None
    scale = getattr(source, "scale", None) if type(source).__name__ == "Time" else None
    if library == "astropy" and hasattr(source, "jd1"):
        source = from_astropy_time(source, None if clock is None else clock.scale)
        library = "numpy"
    values, zone = _as_array(source, library, what)
    if values.dtype.kind in "OUST":
        values, zone = _from_objects(values, what)
    if values.dtype.kind in "Mm":
        if np.datetime_data(values.dtype)[0] in ("Y", "M"):
            values = values.astype(f"{values.dtype.char}8[s]")
        if clock is None:
            clock = replace(Clock.of(values, zone, library == "pandas"), scale=scale)
        elif values.dtype.kind != clock.origin.dtype.kind:
            raise InputError(f"{what} must hold {'dates' if clock.has_dates else 'durations'}, as x does.")
        elif zone is None and clock.zone is not None:
            raise InputError(f"{what} has no time zone, but x is in {clock.zone}. Give it a zone.")
        name += " (UTC)" * (isinstance(data, Table) and name in data and data.is_in_utc(name))
        return Column(name, clock.days(values), clock, times=values)
    if values.dtype.kind not in "biuf":
        raise InputError(f"{what} has type {values.dtype}. It must hold real numbers.")
    if len(values) and abs(float(values[0])) > 2**53 and np.isfinite(values[0]):
        _check_precision(np.nanmin(values), np.nanmax(values), what)
    return Column(name, np.asarray(values, dtype=float), unit=unit)


def _check_precision(low: Any, high: Any, what: str) -> None:
    huge = 2**53 < abs(float(high)) < np.inf and np.isfinite(float(low))
    if huge and 0 < int(high) - int(low) < 1e-10 * abs(int(high)):
        raise InputError(
            f"{what} holds integers too large and close together for a double. Subtract the first from all."
        )


def describe(name: str, role: str) -> str:
    return role if name == role else f"{role} ({name!r})"


def look_up(name: str | int, role: str, data: Any) -> Any:
    if data is None:
        raise InputError(f"{role} is the text {name!r}. To use a column of that name, pass its table as data=.")
    if isinstance(data, Table):
        return data.measurements(name, dates=role in ("x", "values"))
    check_names([name], data)
    return data[name]


def _as_array(source: Any, library: str, what: str) -> tuple[Any, datetime.tzinfo | None]:
    if library in ("pandas", "polars", "pyarrow", "narwhals") and (converted := _from_series(source, what)) is not None:
        return converted
    if library == "astropy":
        source = _from_astropy(source)
    try:
        values = np.asarray(source)
    except ValueError:
        raise InputError(f"{what} is ragged. It must be a single column of values.") from None
    if values.dtype.kind in "US" and isinstance(source, list | tuple):  # NumPy has turned the numbers into text too.
        values = np.array(source, dtype=object)
    if np.ma.is_masked(source):
        kind = values.dtype.kind
        blank = np.array("NaT", values.dtype) if kind in "Mm" else np.nan if kind in "biufc" else np.array(None)
        values = np.where(np.ma.getmaskarray(source), blank, values)
    if values.ndim == 2 and values.shape[1] == 1:
        values = values[:, 0]
    if values.ndim != 1:
        raise InputError(f"{what} has shape {values.shape}. It must be a single column of values.")
    return values, None


def _from_series(source: Any, what: str) -> tuple[Any, datetime.tzinfo | None] | None:
    import narwhals as nw

    if hasattr(source, "to_series") and not hasattr(source, "columns"):  # a pandas index
        source = source.to_series()
    if str(getattr(source, "dtype", "")).startswith("period"):
        source = source.dt.to_timestamp()
    series = nw.from_native(source, series_only=True, pass_through=True)
    if not isinstance(series, nw.Series):
        return None
    kind = series.dtype
    if kind.is_integer() and len(known := series.drop_nulls()):
        _check_precision(known.min(), known.max(), what)
    if kind.is_numeric() or kind == nw.Boolean:
        return series.cast(nw.Float64).to_numpy(), None
    if isinstance(kind, nw.Datetime) and kind.time_zone is not None:
        zone = getattr(getattr(source, "dtype", None), "tz", None) or _zone(kind.time_zone)
        return series.dt.convert_time_zone("UTC").dt.replace_time_zone(None).to_numpy(), zone
    return (series.to_numpy(), None) if kind.is_temporal() else None


def _zone(name: str) -> datetime.tzinfo | None:
    return datetime.datetime.strptime(name, "%z").tzinfo if name[0] in "+-" else ZoneInfo(name)


def _from_astropy(source: Any) -> Any:
    mask = getattr(source, "mask", False)
    values = getattr(source, "unmasked", source)
    return np.ma.array(np.asarray(values), mask=np.asarray(mask))


def is_missing(value: Any) -> bool:
    if value is None or value is np.ma.masked or type(value).__name__ == "NAType":
        return True
    return bool(value != value) if np.ndim(value) == 0 else False


def _from_objects(objects: Any, what: str) -> tuple[Any, datetime.tzinfo | None]:
    rows = [row for row, value in enumerate(objects) if not is_missing(value)]
    present = objects[rows]
    first = present[0] if rows else 0.0
    zone = getattr(first, "tzinfo", None)
    kinds: tuple[type, ...] = (numbers.Real, Decimal, np.bool_)
    dtype, blank = "f8", "nan"
    if isinstance(first, datetime.date | np.datetime64):
        kinds, dtype, blank = (datetime.date, np.datetime64), "M8[us]", "NaT"
    elif isinstance(first, datetime.timedelta | np.timedelta64):
        kinds, dtype, blank = (datetime.timedelta, np.timedelta64), "m8[us]", "NaT"
    for row, value in zip(rows, present, strict=True):
        if not isinstance(value, kinds):
            found = f"the text {str(value)!r}" if isinstance(value, str | bytes) else repr(value)
            raise InputError(
                f"{what} has {found} in row {row + 1}. Convert the column to numbers, or to dates if it is x, "
                "and mark missing values with NaN or None."
            )
        if (getattr(value, "tzinfo", None) is None) != (zone is None):
            raise InputError(f"{what} mixes times with and without a zone, in row {row + 1}. Give them all a zone.")
    if zone is not None:
        present = [value.astimezone(datetime.UTC).replace(tzinfo=None) for value in present]
    values = np.full(len(objects), blank, dtype)
    values[rows] = np.array(list(present), dtype)
    return values, zone

"""What is done to a column's values once they are read, and the remarks that say so."""

import warnings
from collections import Counter
from contextlib import suppress
from typing import Any

import numpy as np

from smoothbands.base import option
from smoothbands.tables.fills import fill_values
from smoothbands.tables.hidden_dates import compact_dates, looks_like_months, past_midnight


class ReadingWarning(UserWarning):
    """Something in a file was set aside, and the user should know."""


class Converter:
    """It counts the fill values that it meets, so that those of many groups make one remark."""

    def __init__(self, missing: tuple[str, ...], keep_fills: bool) -> None:
        self._missing, self._keep_fills, self._fills = missing, keep_fills, Counter[tuple[str, float]]()

    def converted(self, name: str, values: Any, dates: bool) -> Any:
        """With fill values as NaN and times run on past midnight. Numbers may also be compact `dates`."""
        if values.dtype.kind == "m" and (running := past_midnight(values)) is not None:
            remark(name, "holds times of day that pass midnight, so the later ones were put on the next day.")
            return running
        if values.dtype.kind != "f":
            return values
        values = self.numbers(name, values)
        if dates and looks_like_months(values):
            remedy = f"If it holds months such as 11.2023, say so with {option('date_format')} %m.%Y."
            remark(name, f"was read as numbers. {remedy}")
        return compact_dates(values) if dates else values

    def numbers(self, name: str, values: Any) -> Any:
        for marker in self._missing:
            with suppress(ValueError):  # Markers that are not numbers have already been read.
                values = np.where((values == float(marker)) | (values == np.float32(marker)), np.nan, values)
        for fill in [] if self._keep_fills else fill_values(values):
            self._fills[name, fill] += int(np.count_nonzero(values == fill))
            values = np.where(values == fill, np.nan, values)
        return values

    def report(self) -> None:
        for (name, fill), count in self._fills.items():
            remark(
                name,
                f"has {fill:.7g} in {count:,} row{'s' * (count > 1)}, far from its other values, so that was read as "
                f"missing. Confirm it with {option('missing', format(fill, '.7g'))}, "
                f"or keep it with {option('keep_fills', True)}.",
            )


def remark(name: str, note: str | None) -> None:
    if note:
        warnings.warn(f"The column {name!r} {note}", ReadingWarning, stacklevel=2)

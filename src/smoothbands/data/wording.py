"""Answers as sentences, and the numbers and lists in them."""

import math
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from smoothbands.data.axis import number_text
from smoothbands.tables.clock import DAY

_ROWS_AT_EACH_END = 5


@dataclass(frozen=True, eq=False, repr=False)
class Answer:
    """A result that prints as a sentence."""

    sentence: str = field(kw_only=True)
    marked: tuple[float, float] | None = field(default=None, kw_only=True)  # any stated window, on the unit interval

    def __repr__(self) -> str:
        return self.sentence

    def to_dict(self) -> dict[str, Any]:
        """The result's fields, by name."""
        return {name: value for name, value in vars(self).items() if name not in ("sentence", "marked")}


def percent(level: float) -> str:
    return f"{100 * level:.10g}%"


def listed(words: list[str], joint: str = "and") -> str:
    return words[0] if len(words) == 1 else f"{', '.join(words[:-1])} {joint} {words[-1]}"


def counted(count: int, noun: str, plural: str | None = None) -> str:
    return f"{count:,} {noun if count == 1 else plural or noun + 's'}"


def probability_text(probability: float) -> str:
    return "under 0.01" if probability < 0.005 else "over 0.99" if probability > 0.995 else f"{probability:.2f}"


def odds_text(log: float) -> str:
    return "over a million to 1" if log > math.log(1e6) else f"{number_text(math.exp(log), 2)} to 1"


def table_text(columns: dict[str, Any], whole: bool = False) -> str:
    """Aligned columns. Of many rows, only the first and the last few, unless the `whole` is wanted."""
    count = len(next(iter(columns.values())))
    rows = (
        np.arange(count) if whole or count <= 4 * _ROWS_AT_EACH_END else np.r_[:_ROWS_AT_EACH_END, -_ROWS_AT_EACH_END:0]
    )
    cells = [[name, *_column_text(values[rows])] for name, values in columns.items()]
    widths = [max(map(len, column)) for column in cells]
    lines = ["  ".join(map(str.rjust, row, widths, strict=True)) for row in zip(*cells, strict=True)]
    if len(rows) < count:
        lines.insert(1 + _ROWS_AT_EACH_END, "...".rjust(widths[0]))
    return "\n".join(lines)


def _column_text(values: Any) -> list[str]:
    """With enough digits to show how the values differ."""
    if values.dtype.kind == "m":
        return [f"{text} days" for text in _column_text(values / DAY)]
    if values.dtype.kind == "M":
        return np.datetime_as_string(values, "auto").tolist()
    if values.dtype.kind != "f" or not len(values):
        return list(map(str, values))
    size = float(np.abs(values).max())
    digits = 5 + int(np.clip(math.log10((size or 1) / (np.ptp(values) or size or 1)), 0, 10))
    return [f"{value:.{digits}g}" for value in values]

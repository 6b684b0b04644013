"""A response with only two values, which is a yes or a no."""

from typing import Any

import numpy as np

from smoothbands.base import InputError
from smoothbands.tables.columns import Column, is_missing, look_up, numeric_column
from smoothbands.tables.table import Table

_NEGATIVES = frozenset(["no", "n", "false", "f", "absent", "negative", "neg", "fail", "failure", "none", "off", "0"])


def as_yes_or_no(y: Any, data: Any) -> Column | None:
    """If y holds just 0 and 1, booleans, or two words. Of those, yes is the later one, unless that is a "no"."""
    try:
        column = numeric_column(y, "y", data)
    except InputError:
        return _from_words(y, data)
    first = column.values[:100]
    if np.any((first != 0) & (first != 1) & ~np.isnan(first)):
        return None
    zeros, ones = np.count_nonzero(column.values == 0), np.count_nonzero(column.values == 1)
    return column if zeros and ones and zeros + ones == np.count_nonzero(~np.isnan(column.values)) else None


def _from_words(y: Any, data: Any) -> Column | None:
    name = getattr(y, "name", None) or "y"
    if isinstance(y, str | int):
        name, y = (data.find(y), data[data.find(y)]) if isinstance(data, Table) else (y, look_up(y, "y", data))
    cells = [None if is_missing(cell) or cell == "" else cell for cell in np.ravel(np.asarray(y, object))]
    if not all(cell is None or isinstance(cell, str) for cell in cells):
        return None
    words = sorted({cell.strip() for cell in cells if cell}, key=lambda word: (word.lower() not in _NEGATIVES, word))
    if len(words) != 2 or any(word[-1:].isdigit() and not word[:1].isalpha() for word in words):
        return None
    return Column(
        f"{name} = {words[1]}",
        np.array([np.nan if cell is None else cell.strip() == words[1] for cell in cells], float),
    )

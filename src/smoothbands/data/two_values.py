"""A response with only two values, which is a yes or a no."""

from typing import Any

import numpy as np

from smoothbands.base import InputError
from smoothbands.tables.columns import Column, is_missing, look_up, numeric_column
from smoothbands.tables.table import Table
from smoothbands.tables.two_words import word_for_yes


def as_yes_or_no(y: Any, data: Any) -> Column | None:
    """If y holds just 0 and 1, booleans, or two words."""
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
        name, y = (data.find(y), data.numbers_or_text(y)) if isinstance(data, Table) else (y, look_up(y, "y", data))
    cells = [None if is_missing(cell) or cell == "" else cell for cell in np.ravel(np.asarray(y, object))]
    if not all(cell is None or isinstance(cell, str) for cell in cells):
        return None
    if (yes := word_for_yes(filter(None, cells))) is None:
        return None
    return Column(
        f"{name} = {yes}", np.array([np.nan if cell is None else cell.strip() == yes for cell in cells], float)
    )

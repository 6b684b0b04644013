"""Cells such as <12.8, and which way they point."""

import re
import warnings
from typing import Any

import numpy as np

from smoothbands.base import InputError
from smoothbands.tables.columns import Column
from smoothbands.tables.table import ReadingWarning, Table

READINGS = ("literal", "magnitudes")


def with_limits(table: Table, column: str | int) -> tuple[Any, Any]:
    """The column's numbers and each one's side, if it holds limits; or else the column as it was named, and None."""
    if (found := table.limits(name := table.find(column))) is None:
        return column, None
    values, sides, how = found
    measured = values[(sides == 0) & ~np.isnan(values)]
    if how is None and re.search(r"(?i)(?<![a-z])[ubvrigzjhk]?mag(s|nitudes?|psf)?(?![a-z])", name):
        how = "magnitudes"
    elif how is None:
        # A detection limit lies towards the end of the measurements that it points to.
        at_that_end = len(measured) and np.median(sides[sides != 0] * (values[sides != 0] - np.median(measured))) > 0
        if not at_that_end or name.startswith("column "):
            raise InputError(
                f"The column {name!r} has limits, and in magnitudes '<' means fainter, which is a larger number. "
                'Say which is meant, with limits="literal" or limits="magnitudes", or use drop_limits=True.'
            )
    meaning = "fainter than: a larger number" if how == "magnitudes" else "below"
    other = READINGS[how != "magnitudes"]
    message = f"The column {name!r} has limits, where '<' was read as {meaning}. Reverse that with limits=\"{other}\"."
    if found[2] is None:
        warnings.warn(message, ReadingWarning, stacklevel=3)
    return Column(name, values), -sides if how == "magnitudes" else sides

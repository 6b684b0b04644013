"""A long table as many curves, each read as it would be in a file of its own."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import groupby
from operator import itemgetter
from pathlib import Path
from typing import Any

import numpy as np

from smoothbands.base import InputError, option
from smoothbands.tables.cells import TIME_TYPES, Reading, literal
from smoothbands.tables.conversion import remark
from smoothbands.tables.limits import read_limits
from smoothbands.tables.table import Table
from smoothbands.tables.two_words import note_on_yes

PROBLEM = "problem"  # the key, in a group, of the reason why it cannot be fitted
ROWS = "rows"  # the key, in a group, of the indices of its rows in the table
_BAND_NAMES = ("band", "filter", "filtercode", "passband", "fid", "filt", "flt")
_OBJECT_NAMES = ("id", "object", "object_id", "objectid", "source_id", "star")
_ROWS_PER_OBJECT = 10  # with fewer, the column labels rows or subjects, and not curves


@dataclass(frozen=True)
class TableGroups:
    """Iteration gives each group's key, as text, with its array for each role in `columns`."""

    table: Table
    by: list[str]
    columns: dict[str, str]
    scratch: Path | None = None  # a folder in which to sort; the groups then lack their ROWS

    def count(self) -> int:
        return self.table.selection.first(f"count(DISTINCT row({', '.join(map(self.table.as_label, self.by))}))")[0]

    @cached_property
    def dated(self) -> bool:
        """Settled for the whole of x, as one group's numbers may look like dates by chance."""
        return self.table.holds_dates(self.columns["x"])

    def __iter__(self) -> Iterator[tuple[Any, Any]]:
        (readings, strays), selection, converter = self._readings(), self.table.selection, self.table.converter()
        keys = list(map(self.table.as_label, self.by))
        fields = [*(f"{key}::VARCHAR" for key in keys), *(reading.expression for reading in readings.values())]
        fields += ["0" if self.scratch else "row", f"coalesce({', '.join([*strays, 'NULL'])})"]
        numbers = None if self.scratch else selection.fetch("row")
        # Times of day can be followed past midnight only in the file's order.
        order = [*keys, "row"] if readings["x"].kind == "duration" else keys
        for key, members in groupby(selection.in_order(fields, order, self.scratch), itemgetter(slice(len(keys)))):
            group = dict[str, Any]()
            *cells, places, found = list(zip(*members, strict=True))[len(keys) :]
            for (role, reading), values in zip(readings.items(), cells, strict=True):
                raw = np.array(values, TIME_TYPES.get(reading.kind, float))
                group[role] = converter.converted(self.columns.get(role, role), raw, role == "x" and self.dated)
            if stray := next(filter(None, found), None):
                group[PROBLEM] = f"{stray[:200]}, which is not a number or a date. Name it with {option('missing')}."
            yield key, group if numbers is None else group | {ROWS: numbers.searchsorted(places)}
        converter.report()

    def _readings(self) -> tuple[dict[str, Reading], list[str]]:
        """For each role. A few stray cells spoil only their own groups, so the SQL that finds them is given too."""
        table, y, strays = self.table, self.columns["y"], []
        readings = {role: table.reading(name, role == "x") for role, name in self.columns.items()}
        if "limit" not in self.columns and table.has_limits(y):
            readings["y"], readings["limit"] = read_limits(table.selection.first, table.sources[y], y, table.spelling)
        elif readings["y"].problem and (yes := table.word_for_yes(y)):
            readings["y"] = Reading(f"({table.as_words(y)} = {literal(yes)})::DOUBLE", "number", note=note_on_yes(yes))
        for role, reading in readings.items():
            name = self.columns.get(role, y)
            if reading.nearest:
                nearest, stray = reading.nearest()
                if table.selection.first(f"count({stray}) < 0.1 * count(*)")[0]:
                    reading = readings[role] = nearest
                    strays.append(f"{literal(f'The column {name!r} has ')} || {stray}")
            if reading.problem:
                raise InputError(f"The column {name!r} {reading.problem}")
            remark(name, reading.note)
        return readings, strays


def mixed_curves(table: Table, apart_from: list[str]) -> str | None:
    """A remark, if the rows come from several bands or objects, and the user has not chosen among them."""
    for name, source in table.sources.items():
        is_band = name.lower() in _BAND_NAMES or (name == "F" and table.reading(name).kind == "text")
        if (is_band or name.lower() in _OBJECT_NAMES) and name not in (*table.selected_by, *apart_from):
            count, rows = table.selection.first(f"count(DISTINCT {source}), count(*)")
            if count > 1 and (is_band or rows >= _ROWS_PER_OBJECT * count):
                remedy = "Choose one with --where" + ("" if is_band else ", or fit each with smoothbands survey")
                return f"The rows mix several values of {name!r} ({table.selection.examples(source)}). {remedy}."
    return None

"""A table from a file. Each column is interpreted when first used, so a fault in another one does no harm."""

import re
from collections.abc import Iterator, Mapping
from functools import partial
from typing import Any

import numpy as np

from smoothbands.base import InputError
from smoothbands.tables.cells import LIMIT, Reading, Spelling, interpret, literal, words
from smoothbands.tables.conditions import Condition
from smoothbands.tables.conversion import Converter, remark
from smoothbands.tables.hidden_dates import daybreak
from smoothbands.tables.limits import read_limits
from smoothbands.tables.selection import Selection
from smoothbands.tables.two_words import word_for_yes


class Table(Mapping[str, Any]):
    """Columns by name, as NumPy arrays: floats with NaN where missing, dates, durations or text.

    Pass it as `data=`, or call `to_dict()` to make a data frame. `rows` is the number of rows.
    """

    def __init__(self, connection: Any, names: list[str | None], spelling: Spelling, keep_fills: bool) -> None:
        self.selection = self._every_row = Selection(connection)
        self.spelling, self.converter = spelling, partial(Converter, spelling.missing, keep_fills)
        self._unnamed_first = (names[0] is None and any(names)) or names[0] in ("rownames", "Unnamed: 0")
        self._types = {name: kind for name, kind, *_ in connection.execute("DESCRIBE cells").fetchall()}
        self.sources: dict[str, str] = {}  # each column's name in SQL
        for k, name in enumerate(names):
            name = name or f"column {k + 1}"
            self.sources[f"{name} (column {k + 1})" if name in self.sources else name] = f"c{k}"
        self.selected_by: set[str] = set()
        self._loaded: dict[tuple[str, bool], tuple[Any, str | None]] = {}

    @property
    def rows(self) -> int:
        """The number of rows."""
        return self.selection.first("count(*)")[0]

    def __iter__(self) -> Iterator[str]:
        return iter(self.sources)

    def __len__(self) -> int:
        return len(self.sources)

    def __contains__(self, name: object) -> bool:
        return name in self.sources

    def __getitem__(self, name: str) -> Any:
        return self._load(name)[0]

    def __repr__(self) -> str:
        return f"<Table of {self.rows:,} rows: {', '.join(self)}>"

    def to_dict(self) -> dict[str, Any]:
        """All the columns."""
        return dict(self)

    def find(self, column: str | int) -> str:
        """The name of a column given by name, in any letter case, or by position from 1."""
        names, wanted = list(self), str(column).strip()
        if isinstance(column, str) and column in names:
            return column
        matches = [name for name in names if isinstance(column, str) and name.casefold() == wanted.casefold()]
        if len(matches) == 1:
            return matches[0]
        if wanted.isdecimal() and 1 <= int(wanted) <= len(names):
            return names[int(wanted) - 1]
        cause = "More than one column matches" if matches else "There is no column"
        raise InputError(f"{cause} {column!r}. Give a position from 1 to {len(names)}, or one of: {', '.join(names)}.")

    def data_columns(self) -> list[str]:
        """The names, less that of a first column of row labels such as pandas and R write."""
        names = list(self)
        if self._unnamed_first and len(names) > 1:
            first = self[names[0]]
            counts = first.dtype.kind == "f" and np.all(first == np.round(first)) and 0 <= first.min() <= len(first)
            if first.dtype.kind == "O" or (counts and len(names) > 2):
                return names[1:]
        return names

    def measurements(self, column: str | int, *, dates: bool = True) -> Any:
        """A column of numbers or dates, or an error that says why it is not one.

        Without `dates`, numbers stay numbers even if they look like 20240301, or fit the date format.
        """
        values, problem = self._load(name := self.find(column), dates)
        if problem:
            raise InputError(f"The column {name!r} {problem}")
        return values

    def numbers_or_text(self, column: str | int) -> Any:
        """A column in which numbers stay numbers, even if they look like dates, and missing words are None."""
        values = self._load(name := self.find(column), dates=False)[0]
        if values.dtype.kind != "O" or self.type_of(name) != "VARCHAR":
            return values
        return self.selection.values(Reading(self.as_words(name), "text"))

    def has_limits(self, column: str | int) -> bool:
        source = self.sources[self.find(column)]
        if self.spelling.drop_limits or self._types[source] != "VARCHAR":
            return False
        return self.selection.first("row", f"regexp_matches(trim({source}), {literal(LIMIT)})") is not None

    def limits(self, column: str | int) -> tuple[Any, Any]:
        """The numbers of a column that `has_limits`, and each one's side."""
        name, converter = self.find(column), self.converter()
        numbers, sides = read_limits(self.selection.first, self.sources[name], name, self.spelling)
        if numbers.problem:
            raise InputError(f"The column {name!r} {numbers.problem}")
        values = converter.numbers(name, self.selection.values(numbers))
        remark(name, sides.note)
        converter.report()
        return values, self.selection.fetch(sides.expression)

    def word_for_yes(self, column: str | int) -> str | None:
        """If the column holds just two words."""
        return word_for_yes(self.selection.distinct(self.as_words(self.find(column)), 3))

    def holds_dates(self, name: str) -> bool:
        reading = self.reading(name)
        if (reading := reading.nearest()[0] if reading.nearest else reading).kind != "number":
            return reading.kind == "date"
        some = np.ma.filled(self.selection.fetch(f"DISTINCT {reading.expression}", "LIMIT 1000"), np.nan)
        return self.converter().converted(name, some, dates=True).dtype.kind == "M"

    def is_in_utc(self, name: str) -> bool:
        """Whether these are times that were written with a zone, and so have been converted."""
        source = self.sources[name]
        if self._types[source] != "VARCHAR":
            return "TIME ZONE" in self._types[source]
        zoned = literal(r"[0-9]:[0-9]{2}[0-9:.]* ?([AaPp][Mm] ?)?([Zz]|utc|gmt|[-+][0-9:]{2,5}|[A-Z]{2,4}[TC])$")
        return self._every_row.first("row", f"row < 1000 AND regexp_matches(trim({source}), {zoned})") is not None

    def labels(self, column: str | int) -> Any:
        """A column exactly as it was written, so that long identifiers and leading zeros survive."""
        return self.selection.fetch(self.as_label(column))

    def type_of(self, column: str) -> str:
        return self._types[self.sources[column]]

    def as_label(self, column: str | int) -> str:
        source = self.sources[self.find(column)]
        return f"trim({source})" if self._types[source] == "VARCHAR" else source

    def as_words(self, name: str) -> str:
        return words(f"{self.sources[name]}::VARCHAR", self.spelling)

    def select(self, condition: str) -> None:
        """Keep the rows that meet a condition such as band=g, band=g,r, flag!=1 or mag<19."""
        parsed = Condition.parsed(condition)
        source, reading = self.sources[name := self.find(parsed.column)], self.reading(name)
        # From every row, as an earlier condition may have left only one side of midnight.
        dawn = daybreak(self._every_row.values(reading)) if reading.kind == "duration" else None
        test = parsed.test(self.selection.first, source, reading, dawn)
        if self.selection.first("row", test) is None:
            raise InputError(f"No row has {condition}. The column {name!r} holds: {self.selection.examples(source)}.")
        self.selection = self.selection.narrowed(test)
        self.selected_by.add(name)
        self._loaded.clear()

    def reading(self, name: str, dates: bool = True) -> Reading:
        source, kind = self.sources[name], self.type_of(name)
        if kind == "VARCHAR":
            spelling = self.spelling if dates else self.spelling._replace(date_format=None)
            return interpret(self.selection.first, source, spelling)
        if kind.startswith(("TIMESTAMP", "DATE", "INTERVAL")) or kind == "TIME":
            return Reading(f"epoch_us({source})", "duration" if kind in ("INTERVAL", "TIME") else "date")
        if re.fullmatch(r"U?(TINY|SMALL|BIG|HUGE)?INT(EGER)?|FLOAT|DOUBLE|BOOLEAN|DECIMAL\(.*\)", kind):
            return Reading(f"{source}::DOUBLE", "number")
        return Reading(f"{source}::VARCHAR", "text", f"has the type {kind}, not numbers or dates. Choose another.")

    def _load(self, name: str, dates: bool = True) -> tuple[Any, str | None]:
        if not dates and (usual := self._load(name))[0].dtype.kind == "f":
            return usual
        if (name, dates) not in self._loaded:
            reading = self.reading(name, dates)
            remark(name, reading.note)
            converter = self.converter()
            values = converter.converted(name, self.selection.values(reading), dates)
            self._loaded[name, dates] = values, reading.problem
            converter.report()
        return self._loaded[name, dates]

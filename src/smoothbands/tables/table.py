"""A table from a file. Each column is interpreted when first used, so a fault in another one does no harm."""

import operator
import re
import threading
import warnings
from collections import Counter
from collections.abc import Iterator, Mapping
from contextlib import suppress
from itertools import chain, groupby
from pathlib import Path
from typing import Any

import numpy as np

from smoothbands.base import InputError, option
from smoothbands.tables.cells import LIMIT, Reading, Spelling, interpret, literal, words
from smoothbands.tables.conditions import Condition
from smoothbands.tables.fills import fill_values
from smoothbands.tables.hidden_dates import compact_dates, looks_like_months, past_midnight
from smoothbands.tables.limits import read_limits
from smoothbands.tables.two_words import note_on_yes, word_for_yes

PROBLEM = "problem"  # the key, in a group, of the reason why it cannot be fitted
ROWS = "rows"  # and of the indices of its rows in the table
_SORT_MEMORY = "256MB"
_TIME_TYPES = {"date": "M8[us]", "duration": "m8[us]"}
_BAND_NAMES = ("band", "filter", "filtercode", "passband", "fid", "filt", "flt")
_OBJECT_NAMES = ("id", "object", "object_id", "objectid", "source_id", "star")
_ROWS_PER_OBJECT = 10  # with fewer, the column labels rows or subjects, and not curves


class ReadingWarning(UserWarning):
    """Something in a file was set aside, and the user should know."""


class Table(Mapping[str, Any]):
    """Columns by name, as NumPy arrays: floats with NaN where missing, dates, durations or text.

    Pass it as `data=`, or call `to_dict()` to make a data frame. `rows` is the number of rows.
    """

    def __init__(self, connection: Any, names: list[str | None], spelling: Spelling, keep_fills: bool) -> None:
        """The connection has a view `cells`, with a `row` number and the columns c0, c1, ..."""
        self._connection, self._spelling, self._keep_fills = connection, spelling, keep_fills
        self._unnamed_first = (names[0] is None and any(names)) or names[0] in ("rownames", "Unnamed: 0")
        self._types = {name: kind for name, kind, *_ in connection.execute("DESCRIBE cells").fetchall()}
        self._columns: dict[str, str] = {}
        for k, name in enumerate(names):
            name = name or f"column {k + 1}"
            self._columns[f"{name} (column {k + 1})" if name in self._columns else name] = f"c{k}"
        self._filter, self._spilling = "true", False
        self._selected_by: set[str] = set()
        self._loaded: dict[tuple[str, bool], tuple[Any, str | None]] = {}
        self._lock = threading.RLock()  # A connection holds one result at a time.

    @property
    def rows(self) -> int:
        """The number of rows."""
        return self._first("count(*)", "true")[0]

    def __iter__(self) -> Iterator[str]:
        return iter(self._columns)

    def __len__(self) -> int:
        return len(self._columns)

    def __contains__(self, name: object) -> bool:
        return name in self._columns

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
        return _objects(self._fetch(words(self._columns[name], self._spelling)))

    def has_limits(self, column: str | int) -> bool:
        source = self._columns[self.find(column)]
        if self._spelling.drop_limits or self._types[source] != "VARCHAR":
            return False
        return self._first("row", f"regexp_matches(trim({source}), {literal(LIMIT)})") is not None

    def limits(self, column: str | int) -> tuple[Any, Any]:
        """The numbers of a column that `has_limits`, and each one's side."""
        name, fills = self.find(column), Counter[tuple[str, float]]()
        numbers, sides = read_limits(self._first, self._columns[name], name, self._spelling)
        if numbers.problem:
            raise InputError(f"The column {name!r} {numbers.problem}")
        values = self._numbers(name, np.ma.filled(self._fetch(numbers.expression), np.nan), fills)
        self._remark(name, sides.note)
        self._report(fills)
        return values, self._fetch(sides.expression)

    def holds_dates(self, name: str) -> bool:
        reading = self._reading(self._columns[name])
        if (reading := reading.nearest()[0] if reading.nearest else reading).kind != "number":
            return reading.kind == "date"
        with self._lock:
            some = self._query(f"DISTINCT {reading.expression} AS value", "LIMIT 1000").fetchnumpy()["value"]
        return self._converted(name, np.ma.filled(some, np.nan), Counter(), True).dtype.kind == "M"

    def is_in_utc(self, name: str) -> bool:
        """Whether these are times that were written with a zone, and so have been converted."""
        source = self._columns[name]
        if self._types[source] != "VARCHAR":
            return "TIME ZONE" in self._types[source]
        zoned = literal(r"[0-9]:[0-9]{2}[0-9:.]* ?([AaPp][Mm] ?)?([Zz]|utc|gmt|[-+][0-9:]{2,5}|[A-Z]{2,4}[TC])$")
        return self._first("row", f"row < 1000 AND regexp_matches(trim({source}), {zoned})") is not None

    def labels(self, column: str | int) -> Any:
        """A column exactly as it was written, so that long identifiers and leading zeros survive."""
        return self._fetch(self._label(column))

    def type_of(self, column: str) -> str:
        return self._types[self._columns[column]]

    def count_groups(self, by: list[str]) -> int:
        keys = ", ".join(map(self._label, by))
        return self._first(f"count(DISTINCT row({keys}))", "true")[0]

    def groups(self, by: list[str], columns: dict[str, str], scratch: Path | None = None) -> Iterator[tuple[Any, Any]]:
        """Each group's key, as text, with its array for each role in `columns`.

        Given a `scratch` folder, the rows are sorted on disk, and so need not fit in memory.
        """
        readings, strays = self._readings(columns)
        dated = self.holds_dates(columns["x"])  # One group's numbers may look like dates by chance.
        if scratch is not None and not self._spilling:
            self._connection.execute(
                f"SET temp_directory = {literal(str(scratch))}; SET memory_limit = '{_SORT_MEMORY}'; SET threads = 1"
            )
            self._spilling = True
        keys = list(map(self._label, by))
        fields = [*(f"{key}::VARCHAR" for key in keys), *(reading.expression for reading in readings.values())]
        fields += ["0" if scratch else "row", f"coalesce({', '.join([*strays, 'NULL'])})"]
        numbers = None if scratch else self._fetch("row")
        result = self._connection.cursor().execute("SET TimeZone = 'UTC'")
        # Times of day can be followed past midnight only in the file's order.
        order = ", ".join(keys + ["row"] * (readings["x"].kind == "duration"))
        result.execute(f"SELECT {', '.join(fields)} FROM cells WHERE {self._filter} ORDER BY {order}")
        rows = chain.from_iterable(iter(lambda: result.fetchmany(4096), []))
        fills: Counter[tuple[str, float]] = Counter()
        for key, members in groupby(rows, operator.itemgetter(slice(len(by)))):
            group = dict[str, Any]()
            *cells, places, found = list(zip(*members, strict=True))[len(by) :]
            for (role, reading), values in zip(readings.items(), cells, strict=True):
                raw = np.array(values, _TIME_TYPES.get(reading.kind, float))
                group[role] = self._converted(columns.get(role, role), raw, fills, role == "x" and dated)
            if stray := next(filter(None, found), None):
                group[PROBLEM] = f"{stray[:200]}, which is not a number or a date. Name it with {option('missing')}."
            yield key, group if numbers is None else group | {ROWS: numbers.searchsorted(places)}
        self._report(fills)

    def _readings(self, columns: dict[str, str]) -> tuple[dict[str, Reading], list[str]]:
        """For each role. A few stray cells spoil only their own groups, so the SQL that finds them is given too."""
        readings = {role: self._reading(self._columns[name], role == "x") for role, name in columns.items()}
        source, strays = self._columns[y := columns["y"]], []
        answers = words(f"{source}::VARCHAR", self._spelling)
        if "limit" not in columns and self.has_limits(y):
            readings["y"], readings["limit"] = read_limits(self._first, source, y, self._spelling)
        elif readings["y"].problem and (yes := word_for_yes(self._distinct(answers, 3))):
            readings["y"] = Reading(f"({answers} = {literal(yes)})::DOUBLE", "number", note=note_on_yes(yes))
        for role, reading in readings.items():
            name = columns.get(role, y)
            if reading.nearest:
                nearest, stray = reading.nearest()
                if self._first(f"count({stray}) < 0.1 * count(*)", "true")[0]:
                    reading = readings[role] = nearest
                    strays.append(f"{literal(f'The column {name!r} has ')} || {stray}")
            if reading.problem:
                raise InputError(f"The column {name!r} {reading.problem}")
            self._remark(name, reading.note)
        return readings, strays

    def _label(self, column: str | int) -> str:
        source = self._columns[self.find(column)]
        return f"trim({source})" if self._types[source] == "VARCHAR" else source

    def select(self, condition: str) -> None:
        """Keep the rows that meet a condition such as band=g, band=g,r, flag!=1 or mag<19."""
        parsed = Condition.parsed(condition)
        source = self._columns[name := self.find(parsed.column)]
        test = parsed.test(self._first, source, self._reading(source))
        if self._first("row", test) is None:
            raise InputError(f"No row has {condition}. The column {name!r} holds: {self._examples(source)}.")
        self._filter = f"{self._filter} AND {test}"
        self._selected_by.add(name)
        self._loaded.clear()

    def mixed_curves(self, apart_from: list[str]) -> str | None:
        """A remark, if the rows come from several bands or objects, and the user has not chosen among them."""
        for name, source in self._columns.items():
            is_band = name.lower() in _BAND_NAMES or (name == "F" and self._reading(source).kind == "text")
            if (is_band or name.lower() in _OBJECT_NAMES) and name not in (*self._selected_by, *apart_from):
                count, rows = self._first(f"count(DISTINCT {source}), count(*)", "true")
                if count > 1 and (is_band or rows >= _ROWS_PER_OBJECT * count):
                    remedy = "Choose one with --where" + ("" if is_band else ", or fit each with smoothbands survey")
                    return f"The rows mix several values of {name!r} ({self._examples(source)}). {remedy}."
        return None

    def _query(self, select: str, rest: str = "") -> Any:
        """Run a selection on the chosen rows."""
        return self._connection.execute(f"SELECT {select} FROM cells WHERE {self._filter} {rest}")

    def _first(self, select: str, where: str) -> Any:
        with self._lock:
            return self._query(select, f"AND {where} LIMIT 1").fetchone()

    def _fetch(self, expression: str) -> Any:
        with self._lock:
            return self._query(f"{expression} AS value").fetchnumpy()["value"]

    def _distinct(self, source: str, most: int) -> list[str]:
        found = self._query(f"DISTINCT {source}", f"AND {source} IS NOT NULL ORDER BY 1 LIMIT {most}").fetchall()
        return [str(value) for (value,) in found]

    def _examples(self, source: str) -> str:
        values = self._distinct(source, 9)
        return ", ".join(values[:8] + ["..."] * (len(values) > 8)) or "nothing"

    def _reading(self, source: str, dates: bool = True) -> Reading:
        kind = self._types[source]
        if kind == "VARCHAR":
            return interpret(
                self._first, source, self._spelling if dates else self._spelling._replace(date_format=None)
            )
        if kind.startswith(("TIMESTAMP", "DATE", "INTERVAL")) or kind == "TIME":
            return Reading(f"epoch_us({source})", "duration" if kind in ("INTERVAL", "TIME") else "date")
        if re.fullmatch(r"U?(TINY|SMALL|BIG|HUGE)?INT(EGER)?|FLOAT|DOUBLE|BOOLEAN|DECIMAL\(.*\)", kind):
            return Reading(f"{source}::DOUBLE", "number")
        return Reading(f"{source}::VARCHAR", "text", f"has the type {kind}, not numbers or dates. Choose another.")

    def _load(self, name: str, dates: bool = True) -> tuple[Any, str | None]:
        if not dates and (usual := self._load(name))[0].dtype.kind == "f":
            return usual
        if (name, dates) not in self._loaded:
            reading = self._reading(self._columns[name], dates)
            raw = self._fetch(reading.expression)
            self._remark(name, reading.note)
            if reading.kind == "text":
                values = _objects(raw)
            elif reading.kind == "number":
                values = np.ma.filled(raw, np.nan)
            else:
                values = np.ma.filled(raw, np.iinfo(np.int64).min).view(_TIME_TYPES[reading.kind])
            fills: Counter[tuple[str, float]] = Counter()
            self._loaded[name, dates] = self._converted(name, values, fills, dates), reading.problem
            self._report(fills)
        return self._loaded[name, dates]

    def _converted(self, name: str, values: Any, fills: Counter[tuple[str, float]], dates: bool) -> Any:
        """With fill values as NaN and times run on past midnight. Numbers may also be compact `dates`."""
        if values.dtype.kind == "m" and (running := past_midnight(values)) is not None:
            self._remark(name, "holds times of day that pass midnight, so the later ones were put on the next day.")
            return running
        if values.dtype.kind != "f":
            return values
        values = self._numbers(name, values, fills)
        if dates and looks_like_months(values):
            remedy = f"If it holds months such as 11.2023, say so with {option('date_format')} %m.%Y."
            self._remark(name, f"was read as numbers. {remedy}")
        return compact_dates(values) if dates else values

    def _numbers(self, name: str, values: Any, fills: Counter[tuple[str, float]]) -> Any:
        for marker in self._spelling.missing:
            with suppress(ValueError):  # Markers that are not numbers have already been read.
                values = np.where((values == float(marker)) | (values == np.float32(marker)), np.nan, values)
        for fill in [] if self._keep_fills else fill_values(values):
            fills[name, fill] += int(np.count_nonzero(values == fill))
            values = np.where(values == fill, np.nan, values)
        return values

    def _report(self, fills: Counter[tuple[str, float]]) -> None:
        for (name, fill), count in fills.items():
            self._remark(
                name,
                f"has {fill:.7g} in {count:,} row{'s' * (count > 1)}, far from its other values, so that was read as "
                f"missing. Confirm it with {option('missing', format(fill, '.7g'))}, "
                f"or keep it with {option('keep_fills', True)}.",
            )

    @staticmethod
    def _remark(name: str, note: str | None) -> None:
        if note:
            warnings.warn(f"The column {name!r} {note}", ReadingWarning, stacklevel=2)


def _objects(texts: Any) -> Any:
    return np.where(np.ma.getmaskarray(texts), np.array(None), np.ma.getdata(texts))

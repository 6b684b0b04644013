"""The rows of a file that meet its conditions, and every query that is put to them."""

import threading
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np

from smoothbands.tables.cells import TIME_TYPES, Reading, literal

_SORT_MEMORY = "256MB"


@dataclass(frozen=True)
class Selection:
    """The connection has a view `cells`, with a `row` number and the columns c0, c1, ..."""

    connection: Any
    test: str = "true"
    lock: Any = field(default_factory=threading.Lock)  # A connection holds one result at a time.

    def narrowed(self, test: str) -> Selection:
        return replace(self, test=f"{self.test} AND {test}")

    def first(self, select: str, where: str = "true") -> Any:
        with self.lock:
            return self._query(select, f"AND {where} LIMIT 1").fetchone()

    def fetch(self, expression: str, rest: str = "") -> Any:
        with self.lock:
            return self._query(f"{expression} AS value", rest).fetchnumpy()["value"]

    def values(self, reading: Reading) -> Any:
        """With None, NaN or NaT where one is missing."""
        raw = self.fetch(reading.expression)
        if reading.kind == "text":
            return np.where(np.ma.getmaskarray(raw), np.array(None), np.ma.getdata(raw))
        if reading.kind == "number":
            return np.ma.filled(raw, np.nan)
        return np.ma.filled(raw, np.iinfo(np.int64).min).view(TIME_TYPES[reading.kind])

    def distinct(self, source: str, most: int) -> list[str]:
        with self.lock:
            found = self._query(f"DISTINCT {source}", f"AND {source} IS NOT NULL ORDER BY 1 LIMIT {most}").fetchall()
        return [str(value) for (value,) in found]

    def examples(self, source: str) -> str:
        values = self.distinct(source, 9)
        return ", ".join(values[:8] + ["..."] * (len(values) > 8)) or "nothing"

    def in_order(self, fields: list[str], order: list[str], scratch: Path | None) -> Iterator[tuple[Any, ...]]:
        """Given a `scratch` folder, the rows are sorted on disk, and so need not fit in memory."""
        cursor = self.connection.cursor().execute("SET TimeZone = 'UTC'")
        if scratch is not None and not cursor.execute("SELECT current_setting('temp_directory')").fetchone()[0]:
            cursor.execute(
                f"SET temp_directory = {literal(str(scratch))}; SET memory_limit = '{_SORT_MEMORY}'; SET threads = 1"
            )
        cursor.execute(f"SELECT {', '.join(fields)} FROM cells WHERE {self.test} ORDER BY {', '.join(order)}")
        return chain.from_iterable(iter(lambda: cursor.fetchmany(4096), []))

    def _query(self, select: str, rest: str) -> Any:
        return self.connection.execute(f"SELECT {select} FROM cells WHERE {self.test} {rest}")

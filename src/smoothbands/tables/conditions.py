"""Conditions such as band=g, band=g,r, flag!=1 and mag<19, as SQL."""

import re
from functools import cache
from typing import Any, NamedTuple

from smoothbands.base import InputError
from smoothbands.tables.cells import Reading, literal

_CONDITION = re.compile(r"(.+?)\s*(!=|<=|>=|==|=|<|>)\s*(.*)", re.DOTALL)
_DATE = re.compile(r"\d+([-/.])\d+\1\d+")
_DAY = 86_400_000_000  # microseconds
_SQL_TYPES = {"number": "DOUBLE", "date": "TIMESTAMPTZ", "duration": "INTERVAL"}


class Condition(NamedTuple):
    column: str
    relation: str
    value: str

    @classmethod
    def parsed(cls, text: str) -> Condition:
        if not (match := _CONDITION.fullmatch(text.strip())):
            raise InputError(f"Cannot read the condition {text!r}. Write it like band=g, flag!=1 or mag<19.")
        if re.search(r"(?i)(&|\||\s(and|or)\s).*[=<>]", match[3]):
            raise InputError(f"{text!r} joins several conditions. Give each on its own, and rows must meet them all.")
        return cls(match[1], match[2], match[3].strip("'\""))

    def test(self, query: Any, source: str, reading: Reading, dawn: int | None) -> str:
        """`query` is as for `interpret`. Times of day before any `dawn`, in microseconds, are on the next day."""
        if self.relation[0] in "<>":
            return self._ordering(query, reading, dawn)
        text = _as_key(f"coalesce(trim({source}::VARCHAR), '')")

        @cache
        def occurs(value: str) -> bool:
            return query("row", f"{text} = {_as_key(literal(value))}") is not None

        options = [self.value] if occurs(self.value) else [part.strip() for part in self.value.split(",")]
        test = f"{text} IN ({', '.join(_as_key(literal(one)) for one in options)})"
        # A value that is there as written means those rows alone: 1.1 and 1.10 may be two objects.
        options = [one for one in options if not occurs(one)]
        # Beyond 15 digits, different identifiers are the same double.
        if options and reading.kind != "text" and not re.search(r"\d{16}", self.value):
            for one in filter(_DATE.match, options):
                self._check_suits(query, reading, one)
            constants = ", ".join(_constant(one, reading.kind) for one in options)
            test = f"({test} OR coalesce({reading.expression} IN ({constants}), false))"
        return f"NOT {test}" if self.relation == "!=" else test

    def _ordering(self, query: Any, reading: Reading, dawn: int | None) -> str:
        if reading.problem:
            raise InputError(f"The column {self.column!r} {reading.problem}")
        self._check_suits(query, reading, self.value)
        sides = reading.expression, _constant(self.value, reading.kind)
        left, right = (side if dawn is None else f"{side} + ({side} < {dawn})::INT * {_DAY}" for side in sides)
        return f"{left} {self.relation} {right}"

    def _check_suits(self, query: Any, reading: Reading, value: str) -> None:
        fails = f"{_constant(value, reading.kind)} IS NULL AND {reading.expression} IS NOT NULL"
        if unsuited := query(reading.expression, fails):
            example = {"date": "2024-03-01", "duration": "22:30:00"}.get(reading.kind, f"{unsuited[0]:.10g}")
            raise InputError(f"Cannot compare a column of {reading.kind}s with {value!r}. Write it like {example}.")


def _as_key(text: str) -> str:
    """0.0 is 0, and TRUE is true."""
    whole = f"regexp_replace({text}, '^(-?[0-9]+)[.]0+$', '\\1')"
    return f"(CASE WHEN lower({text}) IN ('true', 'false') THEN lower({text}) ELSE {whole} END)"


def _constant(value: str, kind: str) -> str:
    if kind == "date" and not re.match(r"\d{4}-", value):  # The database would read 01/02/24 as in the year 1.
        return "NULL"
    constant = f"TRY_CAST({literal(value)} AS {_SQL_TYPES[kind]})"
    return constant if kind == "number" else f"epoch_us({constant})"

"""Conditions such as band=g, band=g,r, flag!=1 and mag<19, as SQL."""

import re
from typing import Any, NamedTuple

from smoothbands.base import InputError
from smoothbands.tables.cells import Reading, literal

_CONDITION = re.compile(r"(.+?)\s*(!=|<=|>=|==|=|<|>)\s*(.*)", re.DOTALL)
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

    def test(self, query: Any, source: str, reading: Reading) -> str:
        """`query` is as for `interpret`."""
        if self.relation[0] in "<>":
            return self._ordering(query, source, reading)
        options = {self.value, *(part.strip() for part in self.value.split(","))}
        text = f"coalesce(trim({source}::VARCHAR), '')"
        test = f"{text} IN ({', '.join(map(literal, options))})"
        # A value that is there as written means those rows alone: 1.1 and 1.10 may be two objects.
        options = {one for one in options if query("row", f"{text} = {literal(one)}") is None}
        # Beyond 15 digits, different identifiers are the same double.
        if options and reading.kind != "text" and not re.search(r"\d{16}", self.value):
            constants = ", ".join(_constant(one, reading.kind) for one in options)
            test = f"({test} OR coalesce({reading.expression} IN ({constants}), false))"
        return f"NOT {test}" if self.relation == "!=" else test

    def _ordering(self, query: Any, source: str, reading: Reading) -> str:
        if reading.problem:
            raise InputError(f"The column {self.column!r} {reading.problem}")
        constant = _constant(self.value, reading.kind)
        if unsuited := query(source, f"{constant} IS NULL AND {source} IS NOT NULL"):
            example = "2024-03-01" if reading.kind == "date" else unsuited[0]
            raise InputError(
                f"Cannot compare a column of {reading.kind}s with {self.value!r}. Write it like {example}."
            )
        return f"{reading.expression} {self.relation} {constant}"


def _constant(value: str, kind: str) -> str:
    constant = f"TRY_CAST({literal(value)} AS {_SQL_TYPES[kind]})"
    return constant if kind == "number" else f"epoch_us({constant})"

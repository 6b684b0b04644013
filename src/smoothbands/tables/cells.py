"""What a column of text means: numbers in either convention, dates, or neither. Each reading is a SQL expression."""

import re
from collections.abc import Callable
from typing import Any, NamedTuple

from smoothbands.base import option

MARKERS = frozenset([
    "", "na", "n/a", "n.a.", "#n/a", "#na", "<na>", "nan", "-nan", "nat", "null", "none", "nil", "missing", "nd",
    "n.d.", "indef", "-", "--", "---", "\u2013", "\u2014", ".", "..", "...", "?", "\\n", "#div/0!", "#value!", "#num!",
    "#null!", *("*" * count for count in range(1, 13)),
])  # fmt: skip
_ALSO_WORDS = frozenset(["none", "nil", "nd"])
TIME_TYPES = {"date": "M8[us]", "duration": "m8[us]"}
LIMIT = r"^[<>≤≥]=?\s*[-+]?[.,]?[0-9]"

_GROUPED = (
    r"[-+]?(?:(?:[0-9]+|[1-9][0-9]{{0,2}}(?:[{groups} '][0-9]{{3}})+)(?:[{mark}][0-9]*)?|[{mark}][0-9]+)"
    r"(?:[eEdD][-+]?[0-9]+)?"
)
_PATTERNS = {".": _GROUPED.format(mark=".", groups=","), ",": _GROUPED.format(mark=",", groups=".")}

_WITH_NAMES = ("%d {} %Y", "{} %d %Y", "%Y {} %d", "{} %Y", "%Y {}")
_DATE_FORMS = {
    "day first": ["%d %m %Y"],
    "month first": ["%m %d %Y"],
    "plain": ["%Y %m %d", "%Y %m", "%m %Y", *(form.format(month) for month in ("%b", "%B") for form in _WITH_NAMES)],
}
_RIVALS = {".": ",", "day first": "month first"}
_QUARTER = r"(?i)^([0-9]{4})[- ]?q([1-4])$"
_TIME = r"(?i)[ T,]*([0-9]{1,2}:[0-9]{2}[0-9:.]*) ?([ap]m)? ?(z|utc|gmt|[-+][0-9]{2}:?[0-9]{0,2})?$"
_ZONE = r"(:[0-9.]+) ?([A-Z]{1,3}[A-Z][TC])$"
_OFFSETS = {
    "UTC": "+00", "GMT": "+00", "BST": "+01", "WET": "+00", "WEST": "+01", "CET": "+01", "CEST": "+02", "EET": "+02",
    "EEST": "+03", "EST": "-05", "EDT": "-04", "CDT": "-05", "MST": "-07", "MDT": "-06", "PST": "-08", "PDT": "-07",
    "HST": "-10", "JST": "+09", "AEST": "+10", "AEDT": "+11", "NZST": "+12", "NZDT": "+13",
}  # fmt: skip


class DecimalMarks(NamedTuple):
    """Whether a file shows, somewhere, that it uses each decimal mark."""

    point: bool = False
    comma: bool = False


class Spelling(NamedTuple):
    """How a file writes its values: what the caller said, and what the file shows."""

    missing: tuple[str, ...] = ()
    decimal: str | None = None
    date_format: str | None = None
    drop_limits: bool = False
    delimiter: str | None = None
    header: int | None = None
    limits: str | None = None
    marks: DecimalMarks = DecimalMarks()


class Reading(NamedTuple):
    expression: str
    kind: str  # "number", "date" (microseconds from 1970), "duration" (microseconds) or "text"
    problem: str | None = None  # why text could not be read as anything else
    note: str | None = None
    # With a problem, this gives the reading that suits the most cells, and the SQL for those that it fails.
    nearest: Callable[[], tuple[Reading, str]] | None = None


def literal(text: str) -> str:
    return "'" + text.replace("'", "''").replace("\0", "") + "'"


def words(column: str, spelling: Spelling) -> str:
    """A column of text, with NULL where it is marked as missing."""
    markers = sorted(MARKERS - _ALSO_WORDS | {marker.lower() for marker in spelling.missing})
    return f"(CASE WHEN lower(trim({column})) NOT IN ({', '.join(map(literal, markers))}) THEN trim({column}) END)"


def decimal_marks(columns: list[list[str]], delimiter: str) -> DecimalMarks:
    cells = [cell for column in columns for cell in column]
    fits = {tuple(bool(re.fullmatch(pattern, cell)) for pattern in _PATTERNS.values()) for cell in cells}
    point, comma = (True, False) in fits, (False, True) in fits
    # Semicolons suggest the continental convention, and so does 990 beside 1.020.
    mixed = any(
        any(re.fullmatch(r"\d{3}", cell) for cell in column) and any("." in cell for cell in column)
        for column in columns
    )
    return DecimalMarks(
        point, comma or (not point and (mixed or (delimiter == ";" and bool(re.search(r"[.,]", "".join(cells))))))
    )


def interpret(query: Any, column: str, spelling: Spelling) -> Reading:
    """`query(select, where)` returns the first row of a selection from the table, which has a `row` number."""
    plain = f"TRY_CAST({column} AS DOUBLE)"
    trusting = (
        not spelling.marks.comma and spelling.decimal != "," and not spelling.missing and not spelling.date_format
    )
    if trusting and query("row", f"{column} IS NOT NULL AND ({plain} IS NULL OR contains({column}, '_'))") is None:
        return Reading(plain, "number")

    trimmed = f"trim(translate({column}, '\u00a0\u202f\u2009\t\u2212\u2019', '    -'''))"
    markers = ", ".join(map(literal, sorted(MARKERS | {marker.lower() for marker in spelling.missing})))
    absent, note = f"lower({trimmed}) IN ({markers})", None
    limits, example = query(f"count(*), arg_min({column}, row)", f"regexp_matches({trimmed}, {literal(LIMIT)})")
    if limits:
        found = f"{limits:,} limit{'s' * (limits > 1)} such as {example!r}"
        if not spelling.drop_limits:
            return Reading(
                trimmed,
                "text",
                f"has {found}, which are not measurements. Leave those rows out with {option('drop_limits', True)}.",
            )
        absent = f"{absent} OR regexp_matches({trimmed}, {literal(LIMIT)})"
        note = f"has {found}, whose rows were dropped as missing."
    if starred := query(column, f"regexp_full_match({trimmed}, '[-+.,0-9]*[0-9][*]')"):
        trimmed = f"rtrim({trimmed}, '*')"
        note = f"has starred values such as {starred[0]!r}, which were read as numbers."
    cell = f"(CASE WHEN {absent} THEN NULL ELSE {trimmed} END)"
    named = f"regexp_extract({cell}, {literal(_ZONE)}, 2)"
    if not spelling.date_format and query("row", f"{named} <> ''"):
        offsets = " ".join(f"WHEN '{name}' THEN '{offset}'" for name, offset in _OFFSETS.items())
        offset = f"CASE {named} WHEN '' THEN '' {offsets} END"
        if unknown := query(named, f"{cell} IS NOT NULL AND {offset} IS NULL"):
            remedy = "Write its offset, such as +05:30, in its place."
            return Reading(trimmed, "text", f"has times in {unknown[0]}, which is not one known zone. {remedy}")
        note = "has times in BST, which was read as British Summer Time." if query("row", f"{named} = 'BST'") else note
        cell = f"(regexp_replace({cell}, {literal(_ZONE)}, '\\1') || {offset})"

    def failure(expression: str) -> Any:
        return query(f"row, {column}", f"{cell} IS NOT NULL AND {expression} IS NULL")

    readings = _readings(cell, spelling)

    def settled(name: str, fits_too: Callable[[str], bool]) -> Reading:
        """This reading, or its rival if the file favours that, or the question of which is meant."""
        (expression, kind), rival = readings[name], _RIVALS.get(name, "")
        other = readings[rival][0] if rival in readings and fits_too(rival) else None
        if other and (differing := query(column, f"{expression} <> {other}")):
            if problem := _ambiguity(differing[0], kind, spelling.marks):
                return Reading(trimmed, "text", problem)
            expression = other if spelling.marks.comma else expression
        return Reading(expression, kind, note=note)

    def nearest() -> tuple[Reading, str]:
        counts = {name: query(f"count({expression})", "true")[0] for name, (expression, _) in readings.items()}
        reading = settled(best := max(counts, key=counts.__getitem__), lambda rival: counts[rival] == counts[best])
        return reading, f"CASE WHEN {readings[best][0]} IS NULL THEN {cell} END"

    failures = []
    for name, (expression, _) in readings.items():
        if (failed := failure(expression)) is None:
            return settled(name, lambda rival: failure(readings[rival][0]) is None)
        failures.append(failed)

    row, text = max(failures)  # The reading that was meant is the one that got furthest.
    remedy = f"Correct it, or if it marks a missing value, name it with {option('missing')}."
    if spelling.date_format or re.match(r"\s*(\d\d?[-/. ](\d\d?|[A-Za-z]{3,9})|[A-Za-z]{3})[-/. ]\d\d\b", text):
        remedy = f"If the column holds dates, give their {option('date_format')}, as in %d/%m/%y."
    return Reading(
        trimmed, "text", f"has {text!r} in row {row:,}, which is not a number or a date. {remedy}", nearest=nearest
    )


def _ambiguity(example: str, kind: str, marks: DecimalMarks) -> str | None:
    """For a column that has two readings: the question to ask, unless the rest of the file answers it."""
    if kind == "date":
        formats = " or ".join(_format_like(example, *order) for order in (("%d", "%m"), ("%m", "%d")))
        return (
            f"has dates such as {example!r}, where either the day or the month could come first. "
            f"Say which with {option('date_format')}, as in {formats}."
        )
    if marks.point != marks.comma if "," in example else not marks.comma:
        return None
    return (
        f"has numbers such as {example!r}, whose mark could be decimal or thousands. "
        f"Say which mark is decimal, with {option('decimal', '.')} or {option('decimal', ',')}."
    )


def _readings(cell: str, spelling: Spelling) -> dict[str, tuple[str, str]]:
    readings = {}
    if spelling.date_format:
        given = f"try_strptime({cell}, {literal(spelling.date_format)})"
        # %Y would take 23 as the year 23.
        whole_year = f"year({given}) > 99" if "%Y" in spelling.date_format else "true"
        readings["given"] = f"(CASE WHEN {whole_year} THEN epoch_us({given}) END)", "date"
    bare = f"regexp_replace(regexp_replace({cell}, '[$€£] ?| ?[$€£%]$', '', 'g'), '^\\((.*)\\)$', '-\\1')"
    for mark, other in (".,", ",."):
        if spelling.decimal in (None, mark):
            digits = f"translate({bare}, '{mark}dD{other} ''', '.ee')"
            fits = f"regexp_full_match({bare}, {literal(_PATTERNS[mark] + '|(?i)[-+]?inf(inity)?')})"
            readings[mark] = f"(CASE WHEN {fits} THEN TRY_CAST({digits} AS DOUBLE) END)", "number"
    readings["yes or no"] = (
        f"(list_position(['false', 'true', 'no', 'yes'], lower({cell})) % 2 = 0)::DOUBLE",
        "number",
    )
    readings["iso"] = (
        f"(CASE WHEN regexp_matches({cell}, '^[0-9]{{4}}-') THEN epoch_us(TRY_CAST({cell} AS TIMESTAMPTZ)) END)",
        "date",
    )
    year, quarter = (f"TRY_CAST(regexp_extract({cell}, {literal(_QUARTER)}, {group}) AS INT)" for group in (1, 2))
    readings["quarter"] = f"epoch_us(make_date({year}, 3 * {quarter} - 2, 1))", "date"
    readings["duration"] = (
        f"(CASE WHEN regexp_full_match({cell}, '[0-9]+:[0-9:.]+') THEN epoch_us(TRY_CAST({cell} AS INTERVAL)) END)",
        "duration",
    )

    time, half, zone = (f"lower(regexp_extract({cell}, {literal(_TIME)}, {group}))" for group in (1, 2, 3))
    day = f"regexp_replace({cell}, {literal(_TIME)}, '')"
    day = f"regexp_replace({day}, '(?i)^(mon|tue|wed|thu|fri|sat|sun)[a-z]*,? |([0-9])(st|nd|rd|th)', '\\2', 'g')"
    day = f"trim(regexp_replace({day}, '[-/., ]+', ' ', 'g'))"
    clock = "'1970-01-01 ' || "
    clock += f"CASE WHEN {time} = '' THEN '0:00:00' WHEN {time} LIKE '%:%:%' THEN {time} ELSE {time} || ':00' END"
    offset = f"epoch_us(TRY_CAST({clock} || regexp_extract({zone}, '[-+].*') AS TIMESTAMPTZ))"
    offset += f" + 43200000000 * (({half} = 'pm')::INT - ({half} <> '' AND {time} LIKE '12:%')::INT)"
    for name, forms in _DATE_FORMS.items():
        date = f"epoch_us(try_strptime({day}, [{', '.join(map(literal, forms))}]))"
        readings[name] = f"(CASE WHEN regexp_matches({day}, '[0-9]{{4}}') THEN {date} + {offset} END)", "date"
    return readings


def _format_like(text: str, first: str, second: str) -> str:
    parts = iter((first, second, "%Y", "%H", "%M", "%S", "%f"))
    return repr(re.sub(r"\d+", lambda match: next(parts, match[0]), text.strip()))

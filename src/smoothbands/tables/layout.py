"""Where, in the lines that people put around it, a table begins and ends, and what its columns are called."""

import csv
import re
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass

from smoothbands.base import InputError
from smoothbands.tables.cells import MARKERS, Evidence, decimal_evidence

_SAMPLE = 200_000  # characters, which must reach past any preamble
_DELIMITERS = "\t;|,"  # in order of preference, because commas also occur inside numbers
_COMMENT = r"[ \t]*(?:#(?!N/A|NA\b|[A-Z/0]+[!?])|%|//)"
_VALUE = re.compile(
    r"""(?ix) [<>≤≥~=]* \s* [-+\u2212(]? [$€£]? [-+]? (?: [.,]?\d [\d\s.,:/'+-]* (?:[edt][-+]?[\d:.+-]+)? (?:z|utc|[ap]m)? | inf(?:inity)? )
        \s* [%)$€£]?
    | .* \b(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]* [-\s.,/]+ \d [\d\s,:]* (?:[ap]m)?
    | true | false | yes | no"""
)


@dataclass(frozen=True)
class Layout:
    names: list[str | None]  # None for a column with no name
    body: str  # the data rows alone
    delimiter: str
    aligned: bool  # by spaces, so that an empty cell shifts those after it
    row_names: bool  # the first column labels the rows, and has no place in the header
    decimals: Evidence
    notes: list[str]


def find_layout(text: str, delimiter: str | None = None) -> Layout:
    if "\r" in text:
        text = text.replace("\r\n", "\n").replace("\r", "\n")
    lines = text[:_SAMPLE].split("\n")[: -1 if len(text) > _SAMPLE else None]
    numeric = [line for line in lines if re.search(r"\d", line) and not re.match(_COMMENT, line)]
    if not numeric:
        raise InputError("it has no rows of numbers. Check that it is the right file.")
    sample = numeric[len(numeric) // 2 :][:200] if len(numeric) > 20 else numeric
    delimiter = delimiter or _delimiter(sample)
    aligned = delimiter == " "

    def split(line: str) -> list[str]:
        if aligned:
            line = _single_spaced(line)
        cells = [cell.strip() for cell in next(csv.reader([line], delimiter=delimiter, skipinitialspace=True), [])]
        while cells and not cells[-1]:
            cells.pop()
        return cells

    rows = [split(line) for line in sample]
    width = max(map(len, rows)) if not aligned else Counter(map(len, rows)).most_common(1)[0][0]
    typed = [k for k in range(width) if _mostly_values([row[k] for row in rows if k < len(row)])]

    def kinds(line: str) -> tuple[int, int]:
        """How many values, and how much other text, a line has in the columns that hold values."""
        cells = [] if re.match(_COMMENT, line) else split(line)
        filled = [cells[k] for k in typed if k < len(cells) and cells[k].lower() not in MARKERS]
        values = sum(bool(_VALUE.fullmatch(cell)) for cell in filled)
        return values, len(filled) - values

    needed = min(2, len(typed))
    start = next((i for i, line in enumerate(lines) if (found := kinds(line))[0] >= max(needed, found[1] + 1, 1)), None)
    if start is None:
        raise InputError(
            "it has no columns of numbers or dates. Check that it is a table, with one row for each point."
        )
    if (
        len(typed) > 2
        and (cell := split(lines[start])[0])
        and typed[0] == 0
        and not _VALUE.fullmatch(cell)
        and not any(map(str.strip, lines[:start]))
    ):
        start += cell.lower() not in MARKERS  # a header such as: year, 2019, 2020

    # The header is the nearest line above that has no values. Any between are data with a gap or a slip in them.
    above = [i for i in range(start) if re.sub(_COMMENT, "", lines[i]).strip(f' \t-=_+|"{delimiter}')]
    names: list[str] = []
    while above and not names:
        line = lines[index := above.pop()]
        cells = split(re.sub(f"^{_COMMENT}+", "", line))
        if aligned and len(cells) != width and len(spaced := re.split(r"\s{2,}|\t", line.strip("# \t"))) == width:
            cells = spaced
        values, others = kinds(line)
        if re.match(_COMMENT, line):
            if len(cells) == width and not any(map(_VALUE.fullmatch, cells)):
                names = cells
            above = [i for i in above if not re.match(_COMMENT, lines[i])]
        elif (values and (above or not others) and len(cells) <= width + 1) or (not values and not others and typed):
            start = index
        elif not (above and all(re.fullmatch(r"(\(.*\)|\[.*\])?", cell) for cell in cells)):  # else, a row of units
            names = cells
            header = line

    row_names = (
        len(names) == width - 1 > 1
        and (not aligned or header.lstrip().startswith('"') or rows[0][0].isdigit())
        and _labels(rows)
    )
    if len(names) < width - row_names and len(names) > 1 and not aligned:
        raise InputError(
            f"its header has {len(names)} names, but its rows have {width} values. "
            "Name every column, and quote any number that holds a comma."
        )
    if (aligned and len(names) != width - row_names) or len(names) < min(width, 2):
        names = []  # That was a title.

    body = text[sum(map(len, lines[:start])) + start :]
    if any(mark in body for mark in "#%") or "//" in body:
        body = re.sub(
            rf"(?m)^{_COMMENT}.*\n?|[ \t]+#[ \t].*(?<!\")$" if aligned else rf"(?m)^{_COMMENT}.*\n?", "", body
        )
    body, notes = _without_footer(body.rstrip(f"\n \x1a{delimiter}") if not aligned else body.rstrip(), kinds)
    padded = [None] * row_names + [name or None for name in names] + [None] * (width - len(names) - row_names)
    evidence = decimal_evidence([row[k] for row in rows for k in typed if k < len(row)], delimiter)
    return Layout(padded, _single_spaced(body) if aligned else body, delimiter, aligned, row_names, evidence, notes)


def _delimiter(sample: list[str]) -> str:
    """The standard library's sniffer, on data rows with their quoted text blanked."""
    text = re.sub(r'"[^"\n]*"|\'', "", "\n".join(sample))
    sniffer = csv.Sniffer()
    for delimiter in _DELIMITERS:
        if delimiter == "," and re.search(r"(?m)^\s*[-+]?[\d.,]*\d[ \t]+[-+]?\d+,\d+(\s|$)", text):
            break  # decimal commas, aligned by spaces
        if (
            delimiter == "\t"
            and ("\t\t" in text or " \t" in text or re.search(r"\d +-?\d+\.", text))
            and len({len(line.split()) for line in sample}) == 1
        ):
            break  # aligned by a mixture of tabs and spaces
        try:
            return sniffer.sniff(text, delimiter).delimiter
        except csv.Error:
            if 2 * sum(delimiter in line for line in text.split("\n")) > len(sample):  # rows of uneven length
                return delimiter
    return " "


def _single_spaced(text: str) -> str:
    if ":" in text:
        text = re.sub(r"(\d{1,4}[-/.]\d\d?[-/.]\d{1,4}) (?=\d\d?:\d\d)", r"\1T", text)  # one cell, not two
    return "\n".join(map(" ".join, map(str.split, text.split("\n"))))


def _mostly_values(cells: list[str]) -> bool:
    filled = [cell for cell in cells if cell.lower() not in MARKERS]
    return 2 * sum(bool(_VALUE.fullmatch(cell)) for cell in filled) >= max(len(filled), 1)


def _labels(rows: list[list[str]]) -> bool:
    """R leaves the column of row names out of the header. Those are distinct."""
    return len({row[0] for row in rows if row}) == len(rows)


def _without_footer(body: str, kinds: Callable[[str], tuple[int, int]]) -> tuple[str, list[str]]:
    end, skipped = len(body), []
    while (newline := body.rfind("\n", 0, end)) > 0:
        line = body[newline + 1 : end]
        values, others = kinds(line)
        summary = re.match(r"(?i)\W*(grand )?(totals?|sum|mean|average)\b", line) and others
        if (
            (values or not others)
            and not summary
            and re.search(r"\w", line)
            and not re.fullmatch(r"\(\d+ rows?\)", line)
        ):
            break
        if re.search(r"\w", line):
            skipped.append(line.strip())
        end = newline
    return body[:end], [f"Left out a line after the table: {line[:60]!r}." for line in reversed(skipped[-3:])]

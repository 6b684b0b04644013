"""What separates the cells of a text table, and what its data rows look like."""

import csv
import re
from collections import Counter

from smoothbands.tables.cells import MARKERS

_DELIMITERS = "\t;|,"  # in order of preference, because commas also occur inside numbers
COMMENT = r"[ \t]*(?:#(?!N/A|NA\b|[A-Z/0]+[!?])|%|//)"
# Loosely, anything that might be a number, a limit or a date. Reading it exactly is the job of `cells`.
VALUE = re.compile(
    r"""(?ix) [<>≤≥~=]* \s* [-+\u2212(]? [$€£]? [-+]?
        (?: [.,]?\d [\d\s.,:/'\u2019+-]* (?:[edt][-+]?[\d:.+-]+)? \s* (?:z|utc|[ap]m)? | inf(?:inity)? ) \s* [%)$€£*]?
    | .* \b(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]* [-\s.,/]+ \d [\d\s,:]* (?:[ap]m)?
    | \d{4} [-\s]? q[1-4] | true | false | yes | no"""
)


class RowShape:
    """What a sample of the data rows looks like, against which any other line is judged."""

    def __init__(self, sample: list[str], delimiter: str) -> None:
        self.delimiter, self.aligned = delimiter, delimiter == " "
        self.rows = [self.split(line) for line in sample]
        widths = Counter(map(len, self.rows))
        self.width = widths.most_common(1)[0][0] if self.aligned else max(widths)
        self.typed = [k for k in range(self.width) if _mostly_values([row[k] for row in self.rows if k < len(row)])]

    @property
    def comment(self) -> str:
        """Where the first column is text, "#3" is a label."""
        return COMMENT if self.aligned or self.typed[:1] == [0] else r"[ \t]*#+(?:\s|$)"

    def split(self, line: str) -> list[str]:
        reader = csv.reader(
            [single_spaced(line) if self.aligned else line], delimiter=self.delimiter, skipinitialspace=True
        )
        cells = [cell.strip() for cell in next(reader, [])]
        while cells and not cells[-1]:
            cells.pop()
        return cells

    def tally(self, line: str) -> tuple[int, int]:
        """How many values, and how much other text, a line has in the columns that hold values."""
        cells = [] if re.match(self.comment, line) else self.split(line)
        filled = [cells[k] for k in self.typed if k < len(cells) and cells[k].lower() not in MARKERS]
        values = sum(bool(VALUE.fullmatch(cell)) for cell in filled)
        return values, len(filled) - values

    def is_data(self, line: str) -> bool:
        values, others = self.tally(line)
        return values >= max(min(2, len(self.typed)), others + 1, 1)

    def is_blank(self, line: str) -> bool:
        return not re.sub(COMMENT, "", line).strip(f' \t-=_+|"{self.delimiter}')


def sniff_delimiter(sample: list[str], decimal: str | None) -> str:
    """The standard library's sniffer, on data rows with their quoted text blanked."""
    text = re.sub(r'"[^"\n]*"|\'', "", "\n".join(sample))
    even = len({len(line.split()) for line in sample}) == 1
    filled = {tuple(bool(cell.strip()) for cell in line.split("\t")) for line in sample}
    even &= len(filled) == 1 or len(set(map(len, filled))) > 1  # Gaps in a fixed number of cells are empty cells.
    aligned_despite = {
        "\t": even and re.search(r"\t\t| \t|\d +-?\d+\.", text),  # a mixture of tabs and spaces
        ",": re.search(r"(?m)^\s*[-+]?[\d.,]*\d[ \t]+[-+]?\d+,\d+(\s|$)", text)  # decimal commas
        or (decimal == "," and all(re.fullmatch(r"\s*[-+]?[\d.]+(,\d+)?\s*", line) for line in sample)),
    }
    for delimiter in filter(text.__contains__, _DELIMITERS):
        if aligned_despite.get(delimiter):
            break
        try:
            return csv.Sniffer().sniff(text, delimiter).delimiter
        except csv.Error:
            if 2 * sum(delimiter in line for line in text.split("\n")) > len(sample):  # rows of uneven length
                return delimiter
    return " "


def single_spaced(text: str) -> str:
    if ":" in text:
        text = re.sub(r"(\d{1,4}[-/.]\d\d?[-/.]\d{1,4}) (?=\d\d?:\d\d)", r"\1T", text)  # one cell, not two
    return "\n".join(map(" ".join, map(str.split, text.split("\n"))))


def _mostly_values(cells: list[str]) -> bool:
    filled = [cell for cell in cells if cell.lower() not in MARKERS]
    return 2 * sum(bool(VALUE.fullmatch(cell)) for cell in filled) >= max(len(filled), 1)

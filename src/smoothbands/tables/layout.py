"""Where, in the lines that people put around it, a table begins and ends, and what its columns are called."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from smoothbands.base import InputError, option
from smoothbands.tables.cells import MARKERS, DecimalMarks, decimal_marks
from smoothbands.tables.row_shape import COMMENT, VALUE, RowShape, single_spaced, sniff_delimiter

_PIECE = 1 << 18
_HEAD = 200_000  # characters, which must reach past any preamble
_SAMPLE = 100  # rows
_UNITS = re.compile(
    r"""(?x) | \(.*\) | \[.*\] | \d+[sdn] | TS | RN | Avg | Smp | Tot | Min | Max | - | %
    | (?i: deg\ ?[cfk]? | [°º].? | pp[mbt] | utc | secs? | seconds? | minutes? | hours? | rpm | cfs | ft | in
      | [ymdhs]{2,4} (?:[-/.:\ ][ymdhs]{2,4})+ )
    | (?: [kMGcmµunh]? (?:m|s|g|l|L|K|Pa|W|V|A|Hz|Jy|yr|a|mag|bar) | d | h | min | days? | years? ) [23²³]? (?:/\w+)?"""
)
_QUOTED = re.compile(r'(?m)(?:(?<=[,;\t|])|^)"(?:[^"]|""){0,2000}?"(?=[,;\t|]|$)')
_ESCAPED_QUOTE = re.compile(r'\\"[^,;\t|\n]')  # A quoted path may end in a backslash, but then the cell ends too.
_OPEN_QUOTE = re.compile(r'(?m)^[^"\n]*+(?:"[^"\n]*+"[^"\n]*+)*+"')
_TOTAL = re.compile(r"(?i)\W*(grand )?(totals?|sum|mean|average)\b")


@dataclass(frozen=True)
class Layout:
    names: list[str | None]  # None for a column with no name
    body: Iterator[str]  # the data rows alone, in pieces, which spares a large file two whole copies
    delimiter: str  # a space means that the columns are aligned, so an empty cell shifts those after it
    row_names: bool  # the first column labels the rows, and has no place in the header
    marks: DecimalMarks
    notes: list[str]


def find_layout(text: str, delimiter: str | None, decimal: str | None, header_line: int | None) -> Layout:
    """`header_line` counts from 1, and is 0 if there is no header."""
    if "\r" in text:
        text = text.replace("\r\n", "\n").replace("\r", "\n")
    if '\\"' in text and _ESCAPED_QUOTE.search(text):
        text = text.replace('\\"', '""')
    text, notes = _unwrapped(text)
    lines = text[:_HEAD].split("\n")[: -1 if len(text) > _HEAD else None]
    numeric = [line for line in lines if re.search(r"\d", line) and not re.match(COMMENT, line)]
    if not numeric:
        raise InputError("it has no rows of numbers. Check that it is the right file.")
    sample = numeric[len(numeric) // 2 :][:_SAMPLE] if len(numeric) > 20 else numeric
    shape = RowShape(sample, delimiter or sniff_delimiter(sample, decimal))
    if header_line is None:
        start, header = _start_and_header(lines, shape)
    elif not 0 <= header_line < len(lines):
        raise InputError(f"it has no line {header_line} above its rows. Count lines from 1, or give 0 for no header.")
    else:
        start = header_line + _first_row(lines[header_line:], shape)
        header = ["", *lines][header_line]
    names, row_names = _names(header, shape, decimal)
    if header == "0,1":
        notes.append(
            "Read the first line, 0,1, as the header that pandas writes. If it is data, add a header above it."
        )
    body, footer = _body(text, sum(map(len, lines[:start])) + start, shape)
    columns = [[row[k] for row in shape.rows if k < len(row)] for k in shape.typed]
    return Layout(names, body, shape.delimiter, row_names, decimal_marks(columns, shape.delimiter), notes + footer)


def _unwrapped(text: str) -> tuple[str, list[str]]:
    """Put each quoted cell on one line, so that a line is a row."""
    notes: list[str] = []

    def joined(cell: re.Match[str]) -> str:
        if not notes and re.search(r"\n[-\d.]+[,;\t|]", cell[0]):
            notes.append(f"A quoted cell holds what look like rows of data: {cell[0][:60]!r}. Check its quotes.")
        return cell[0].replace("\n", " ")

    return _QUOTED.sub(joined, text) if '"' in text and _OPEN_QUOTE.search(text) else text, notes


def _first_row(lines: list[str], shape: RowShape) -> int:
    if (start := next((index for index, line in enumerate(lines) if shape.is_data(line)), None)) is None:
        raise InputError("it has no columns of numbers or dates. Check that it is a table, with a row for each point.")
    return start


def _start_and_header(lines: list[str], shape: RowShape) -> tuple[int, str]:
    """The index of the first data row, and the line above it that may name the columns."""
    start = _first_row(lines, shape)
    above = [index for index in range(start) if not shape.is_blank(lines[index])]

    def header_is_above() -> bool:
        return any(len(shape.split(lines[i])) >= max(shape.width - 1, 2) and shape.tally(lines[i])[1] for i in above)

    if not header_is_above() and _is_numbered_header(shape.split(lines[start]), shape):
        return start + 1, lines[start]
    while above:
        line = lines[index := above.pop()]
        cells, (values, others) = _header_cells(line, shape), shape.tally(line)
        if re.match(shape.comment, line):
            if len(cells) == shape.width and not any(map(VALUE.fullmatch, cells)):
                return start, line
            if not all(map(VALUE.fullmatch, cells)):  # Rows that were commented out may lie below the header.
                above = [other for other in above if not re.match(shape.comment, lines[other])]
        elif others and header_is_above() and (all(map(_UNITS.fullmatch, cells)) or not any(cells[:2])):
            continue  # a line of units, or the rest of some long names
        elif not others or (values and len(cells) == shape.width and header_is_above()):
            start = index  # a row of data with a gap or a slip in it
        else:
            return start, line
    return start, ""


def _is_numbered_header(cells: list[str], shape: RowShape) -> bool:
    """Such as "month, 2019, 2020", or the "0, 1" that pandas writes for columns with no names."""
    if shape.typed[0] == 0 and cells[0].lower() not in MARKERS and not VALUE.fullmatch(cells[0]):
        return True
    numbers = cells[1:] if not cells[0] else cells
    others = [row[-1] for row in shape.rows if row and row != cells]
    unlike = not cells[0] or len(cells) > 3 or not any(map(str.isdigit, others))
    return numbers == list(map(str, range(len(numbers)))) and unlike


def _header_cells(line: str, shape: RowShape) -> list[str]:
    cells = shape.split(re.sub(f"^{COMMENT}+", "", line))
    spaced = re.split(r"\s*[;,\t]\s*|\s{2,}", line.strip("# \t"))  # for names with single spaces, or with delimiters
    return spaced if shape.aligned and len(cells) != shape.width == len(spaced) else cells


def _names(header: str, shape: RowShape, decimal: str | None) -> tuple[list[str | None], bool]:
    """A name or None for each column, and whether the first holds R's row names."""
    names, labels = _header_cells(header, shape), [row[0] for row in shape.rows if row]
    longer = sum(len(row) > len(names) for row in shape.rows)
    from_r = header.lstrip().startswith('"') or all(label.isdigit() for label in labels) or not shape.aligned
    row_names = len(names) == shape.width - 1 > 1 and from_r and len(set(labels)) == longer == len(labels)
    needed = shape.width - row_names
    if shape.aligned and len(names) == needed + 1:  # A date and its time have become one cell.
        for k in (k for k, cell in enumerate(shape.rows[0][:needed]) if re.search(r"\dT\d", cell)):
            names[k : k + 2] = [" ".join(names[k : k + 2])]
    if len(names) == 1 and (shape.delimiter, shape.width, decimal) == (",", 2, None) and _could_be_one_number(shape):
        raise InputError(
            f"its rows, such as {','.join(shape.rows[0])!r}, could be one number with a decimal comma, or two. "
            f"Say which, with {option('decimal', ',')} or {option('decimal', '.')}."
        )
    if 1 < len(names) < needed and not shape.aligned:
        if 2 * longer > len(labels):
            raise InputError(
                f"its header has {len(names)} names, but its rows have {shape.width} values. "
                "Name every column, and quote any number that holds a comma."
            )
        needed = len(names)  # The few longer rows will be reported.
    if len(names) < needed or (shape.aligned and len(names) > needed):
        names = [""] * needed  # That line was a title.
    return [None] * row_names + [name or None for name in names], row_names


def _could_be_one_number(shape: RowShape) -> bool:
    return all(re.fullmatch(r"[-+]?\d+(,\d+)?", ",".join(row)) for row in shape.rows)


def _body(text: str, start: int, shape: RowShape) -> tuple[Iterator[str], list[str]]:
    """The rows without comments or a footer, and a note on each line of the footer."""
    if any(text.find(mark, start) >= 0 for mark in "#%/"):
        trailing = r'|[ \t]+#[ \t][^"\n]*$' * shape.aligned
        text, start = re.sub(rf"(?m)^{shape.comment}.*\n?{trailing}", "", text[start:]), 0
    end = len(text)
    footer: list[str] = []
    while (newline := text.rfind("\n", start, end)) > 0:
        line = text[newline + 1 : end]
        if re.search(r"\w", line):
            values, others = shape.tally(line)
            if not (others and (not values or _TOTAL.match(line))) and not re.fullmatch(r"\(\d+ rows?\)", line):
                break
            footer.insert(0, f"Left out a line after the table: {line.strip()[:60]!r}.")
        end = newline
    if shape.aligned:
        return iter([single_spaced(text[start:end])]), footer[:3]
    return (text[k : min(k + _PIECE, end)] for k in range(start, end, _PIECE)), footer[:3]

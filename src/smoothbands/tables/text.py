"""Hand the rows of a text table to DuckDB's parser."""

import warnings
from pathlib import Path
from typing import Any

from smoothbands.base import InputError
from smoothbands.tables.cells import DecimalMarks, Spelling, literal
from smoothbands.tables.conversion import ReadingWarning
from smoothbands.tables.layout import Layout, find_layout

_SPARE_COLUMNS = 4  # to see any row that is longer than the header


def load_text(
    connection: Any, text: str, scratch: Path, delimiter: str | None, spelling: Spelling
) -> tuple[list[str | None], DecimalMarks]:
    """Make the view `cells`."""
    layout = find_layout(text, delimiter or spelling.delimiter, spelling.decimal, spelling.header)
    for note in layout.notes:
        warnings.warn(note, ReadingWarning, stacklevel=4)
    with scratch.open("w", encoding="utf-8", newline="") as file:
        file.writelines(layout.body)
    _parse(connection, layout, scratch)

    width, skip = len(layout.names), int(layout.row_names)
    spare = f"concat_ws(' ', {', '.join(f'f{width + k}' for k in range(_SPARE_COLUMNS))})"
    uneven = f"trim({spare}) <> ''"
    if layout.delimiter == " ":
        # Words after a number are a remark. After a word, they may be the rest of a cell that holds a space.
        remark = f"regexp_full_match({spare}, '[^0-9]+') AND regexp_matches(f{width - 1}, '[0-9]')"
        count, example = connection.execute(f"SELECT count(*), min({spare}) FROM fields WHERE {remark}").fetchone()
        if count:
            message = f"Left out a remark such as {example!r} from the end of {count:,} row{'s' * (count > 1)}."
            warnings.warn(message, ReadingWarning, stacklevel=4)
        uneven = f"({uneven} AND NOT ({remark})) OR f{width - 1} IS NULL"
    if found := connection.execute(f"SELECT rowid + 1, * FROM fields WHERE {uneven} LIMIT 1").fetchone():
        shown = layout.delimiter.join(str(cell) for cell in found[1:] if cell is not None)[:80]
        raise InputError(
            f"row {found[0]:,} ({shown!r}) does not have the {width} values that the others do. "
            "Correct it, and write NA for a missing value."
        )
    columns = ", ".join(f"f{k} AS c{k - skip}" for k in range(skip, width))
    connection.execute(f"CREATE VIEW cells AS SELECT rowid + 1 AS row, {columns} FROM fields")
    return layout.names[skip:], layout.marks


def _parse(connection: Any, layout: Layout, path: Path) -> None:
    """Into the table `fields`, without blank rows or repeats of the header. Cells stay text, so that keys are exact."""
    fields = range(len(layout.names) + _SPARE_COLUMNS)
    types = ", ".join(f"f{k}: VARCHAR" for k in fields)
    kept = " OR ".join("trim(f0) <> ''" if k == 0 else f"f{k} IS NOT NULL" for k in fields)
    named = [f"trim(f{k}) = {literal(name)}" for k, name in enumerate(layout.names[:2]) if name]
    is_header = f"coalesce({' AND '.join(named)}, false)" if named else "false"
    connection.execute(
        f"CREATE TABLE fields AS SELECT * FROM read_csv({literal(str(path))}, auto_detect = false, header = false, "
        f"delim = {literal(layout.delimiter)}, quote = '\"', escape = '\"', null_padding = true, "
        f"columns = {{{types}}}) WHERE ({kept}) AND NOT {is_header}"
    )

"""Hand the rows of a text table to DuckDB's parser."""

import warnings
from pathlib import Path
from typing import Any

from smoothbands.base import InputError
from smoothbands.tables.cells import DecimalMarks, Spelling, literal
from smoothbands.tables.layout import Layout, find_layout
from smoothbands.tables.table import ReadingWarning

_SPARE_COLUMNS = 4  # to see any row that is longer than the header


def load_text(
    connection: Any, text: str, scratch: Path, delimiter: str | None, spelling: Spelling
) -> tuple[list[str | None], DecimalMarks]:
    """Make the view `cells`."""
    import duckdb

    layout = find_layout(text, delimiter, spelling.decimal)
    for note in layout.notes:
        warnings.warn(note, ReadingWarning, stacklevel=4)
    with scratch.open("w", encoding="utf-8", newline="") as file:
        file.writelines(layout.body)
    plain = spelling.decimal != "," and not spelling.date_format and not layout.marks.comma
    try:
        _parse(connection, layout, scratch, layout.decimal_columns if plain else [])
    except duckdb.ConversionException:  # Some cell is not a plain number, so each column must be looked at as text.
        _parse(connection, layout, scratch, [])

    width, skip = len(layout.names), int(layout.row_names)
    uneven = f"trim(coalesce({', '.join(f'f{width + k}' for k in range(_SPARE_COLUMNS))})) <> ''"
    if layout.delimiter == " ":
        uneven += f" OR f{width - 1} IS NULL"
    if found := connection.execute(f"SELECT rowid + 1, * FROM fields WHERE {uneven} LIMIT 1").fetchone():
        shown = layout.delimiter.join(str(cell) for cell in found[1:] if cell is not None)[:80]
        raise InputError(
            f"row {found[0]:,} ({shown!r}) does not have the {width} values that the others do. "
            "Correct it, and write NA for a missing value."
        )
    columns = ", ".join(f"f{k} AS c{k - skip}" for k in range(skip, width))
    connection.execute(f"CREATE VIEW cells AS SELECT rowid + 1 AS row, {columns} FROM fields")
    return layout.names[skip:], layout.marks


def _parse(connection: Any, layout: Layout, path: Path, numeric: list[int]) -> None:
    """Into the table `fields`, without blank rows or repeats of the header."""
    fields = range(len(layout.names) + _SPARE_COLUMNS)
    types = ", ".join(f"f{k}: {'DOUBLE' if k in numeric else 'VARCHAR'}" for k in fields)
    kept = " OR ".join("trim(f0) <> ''" if k == 0 and k not in numeric else f"f{k} IS NOT NULL" for k in fields)
    named = [f"trim(f{k}) = {literal(name)}" for k, name in enumerate(layout.names[:2]) if name]
    is_header = f"coalesce({' AND '.join(named)}, false)" if named and not numeric else "false"
    connection.execute(
        f"CREATE TABLE fields AS SELECT * FROM read_csv({literal(str(path))}, auto_detect = false, header = false, "
        f"delim = {literal(layout.delimiter)}, quote = '\"', escape = '\"', null_padding = true, "
        f"columns = {{{types}}}) WHERE ({kept}) AND NOT {is_header}"
    )

"""Workbooks and astronomical tables, whose readers come from extras."""

import csv
import datetime
import io
import re
import warnings
from typing import Any

import numpy as np

from smoothbands.base import InputError, option, optional_import
from smoothbands.tables.clock import from_astropy_time, from_julian
from smoothbands.tables.conversion import ReadingWarning


def sheet_as_text(content: bytes, sheet: str | None) -> str:
    calamine = optional_import("python_calamine", "excel")
    try:
        book = calamine.CalamineWorkbook.from_filelike(io.BytesIO(content))
        sheets = {name: book.get_sheet_by_name(name, load_merged_cells=False) for name in book.sheet_names}
    except calamine.CalamineError as error:
        raise InputError(
            f"it is not a workbook that can be opened ({error}). If it is a zip archive, unpack it."
        ) from None
    chosen = _choose([name for name, cells in sheets.items() if _has_numbers(cells)], sheet, "sheet")
    text = io.StringIO()
    rows = (map(_cell_text, row) for row in sheets[chosen].to_python())
    csv.writer(text, delimiter="\t", lineterminator="\n").writerows(rows)
    return text.getvalue()


def _has_numbers(sheet: Any) -> bool:
    """Unlike a sheet of notes."""
    rows = sheet.to_python(nrows=500)
    return sum(any(isinstance(cell, float | int) or str(cell)[:1].isdigit() for cell in row) for row in rows) >= 3


def _cell_text(cell: Any) -> str:
    if isinstance(cell, datetime.timedelta):
        minutes, seconds = divmod(cell.total_seconds(), 60)
        return f"{minutes // 60:.0f}:{minutes % 60:02.0f}:{seconds:09.6f}"
    return str(int(cell)) if isinstance(cell, float) and cell.is_integer() else " ".join(str(cell).split())


def _choose(names: list[str], wanted: str | None, noun: str) -> str:
    if not names:
        raise InputError(f"it has no {noun} with rows of numbers. Check that it is the right file.")
    if wanted is None:
        if len(names) > 1:
            message = f"Read the {noun} {names[0]!r}. Choose another with {option('sheet')}: {', '.join(names[1:])}."
            warnings.warn(message, ReadingWarning, stacklevel=5)
        return names[0]
    options = {str(k): name for k, name in enumerate(names, 1)} | {name.casefold(): name for name in names}
    if str(wanted).casefold() not in options:
        raise InputError(f"it has no {noun} {wanted!r}. Choose from: {', '.join(names)}.")
    return options[str(wanted).casefold()]


def astropy_form(head: str) -> str | None:
    if head.startswith("# %ECSV"):
        return "ascii.ecsv"
    if re.search(r"(?mi)^Byte-by-byte Description", head):
        return "ascii.cds"
    first, second, *_ = [line for line in head.splitlines() if line.strip() and not line.startswith("\\")] + ["", ""]
    types = {cell.strip(" -").lower() for cell in second.strip().strip("|").split("|")}
    known = {"double", "real", "float", "int", "integer", "long", "char", "date", "d", "r", "f", "i", "l", "c"}
    return "ascii.ipac" if first.startswith("|") and (head.startswith("\\") or types <= known) else None


def _fits_table(fits: Any, source: Any, sheet: str | None) -> tuple[Any, dict[str, Any]]:
    """The chosen table, and each column's nulls, which must be found before any scaling."""
    tables: dict[str, Any] = {}
    for k, unit in enumerate(fits.open(source)):
        if isinstance(unit, fits.BinTableHDU | fits.TableHDU):
            tables[unit.name if unit.name and unit.name not in tables else f"{unit.name or 'extension'} {k}"] = unit
    unit, nulls = tables[_choose(list(tables), sheet, "table")], {}
    for column in unit.columns:
        if column.null is not None:
            raw = np.asarray(unit.data).view(np.ndarray)[column.name]
            text = raw.dtype.kind == "S"
            nulls[column.name] = np.char.strip(raw) == str(column.null).strip().encode() if text else raw == column.null
            unit.data[column.name]  # An ASCII table needs its null to convert the column.
            column.null = None
    return unit, nulls


def load_astropy(connection: Any, source: Any, form: str, sheet: str | None) -> list[str | None]:
    reader, fits = (optional_import(f"astropy.{module}", "astropy") for module in ("table", "io.fits"))
    nulls: dict[str, Any] = {}
    try:
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", module="astropy")  # about units and header cards, which are not used
            if form == "fits":
                source, nulls = _fits_table(fits, source, sheet)
            table = reader.Table.read(source, format=form)
    except InputError:
        raise
    except Exception as error:  # astropy raises many kinds, for a damaged file
        raise InputError(
            f"it is not a whole, valid {form.split('.')[-1].upper()} table ({error}). Check the file."
        ) from None

    arrays = {}
    for name, column in table.columns.items():
        if form == "fits" and column.shape[1:] == (2,) and getattr(column, "unit", None) == "d":
            column = from_julian(*np.ma.filled(column, np.nan).T)  # This is how astropy writes a Time.
        elif hasattr(column, "jd1"):
            column = from_astropy_time(column)
        if not isinstance(column, np.ndarray) or column.ndim != 1 or (len(column) and np.ndim(column[0])):
            continue
        values, mask = np.asarray(column), np.ma.getmaskarray(column) | nulls.get(name, False)
        is_text = values.dtype.kind in "SUO"
        values = values.astype(str).astype(object) if is_text else values.astype(values.dtype.newbyteorder("="))
        arrays[name] = values, mask
    numbered = {f"v{k}": values for k, (values, _) in enumerate(arrays.values())}
    connection.register("arrays", numbered | {f"m{k}": mask for k, (_, mask) in enumerate(arrays.values())})
    columns = ", ".join(f"CASE WHEN NOT m{k} THEN v{k} END AS c{k}" for k in range(len(arrays)))
    connection.execute(f"CREATE TABLE cells AS SELECT row_number() OVER () AS row, {columns} FROM arrays")
    return list(arrays)

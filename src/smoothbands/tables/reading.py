"""Open a table in any supported format, with one established reader for each."""

import csv
import gzip
import io
import os
import sys
import tempfile
import warnings
import zlib
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np

from smoothbands.base import InputError, check_choice, optional_import
from smoothbands.tables.cells import Evidence, Spelling, literal
from smoothbands.tables.layout import find_layout
from smoothbands.tables.table import ReadingWarning, Table

LARGEST_FILE = 4 * 2**30  # bytes, once unpacked; Parquet is read in place, and has no limit
_ENCODINGS = ["ascii", "utf_8", "utf_16", "utf_16_le", "utf_16_be", "utf_32", "cp1252"]
_SPARE_COLUMNS = 2  # to see any row that is longer than the header

Names = list[str | None]


def read_table(
    path: str | os.PathLike[str] | list[Path],
    *,
    where: str | Iterable[str] = (),
    missing: Any = (),
    keep_fills: bool = False,
    drop_limits: bool = False,
    decimal: str | None = None,
    date_format: str | None = None,
    sheet: str | None = None,
) -> Table:
    """Read a table as people save them: CSV, TSV, space-aligned text, Parquet, Excel, FITS, ECSV or IPAC.

    Titles, comments and blank rows are passed over, and the format is known from the content. Text may be gzipped.

    Parameters
    ----------
    path : path, or "-" for standard input
        A folder, or a list of paths, is read as one Parquet data set.
    where : str or list of str
        Conditions that rows must meet, such as ``"band=g"``, ``"flag!=1"`` or ``"mag<19"``.
    missing : value or list of values
        What else marks a missing value, besides blanks and markers such as ``NA`` and ``***``.
    keep_fills : bool
        Keep numbers such as -999 that lie far from the rest of their column. By default they become missing, with a
        warning.
    drop_limits : bool
        Read limits such as ``<12.8`` as missing. By default, fitting such a column is an error.
    decimal : {".", ","}, optional
        The decimal mark, where the file leaves it ambiguous.
    date_format : str, optional
        A `strptime` format, where the file leaves the order of day and month ambiguous.
    sheet : str, optional
        The name, or the position from 1, of a workbook's sheet or a FITS file's table. By default, the first.

    Returns
    -------
    Table
        A mapping from names to NumPy arrays, to pass as ``data=``.
    """
    import duckdb

    if decimal is not None:
        check_choice("decimal", decimal, (".", ","))
    markers = tuple(str(marker).strip() for marker in ([missing] if np.isscalar(missing) else missing))
    connection = connect()
    name = "these files as one table" if isinstance(path, list) else "standard input" if str(path) == "-" else str(path)
    try:
        if date_format is not None:
            connection.execute(f"SELECT try_strptime('', {literal(date_format)})")
        if isinstance(path, list):
            names, evidence = _load_parquet(connection, _parquet_files(path), "VIEW"), Evidence()
        else:
            names, evidence = _load(connection, Path(path), sheet)
    except (InputError, csv.Error) as error:
        raise InputError(f"Cannot read {name}: {error}") from None
    except (OSError, EOFError, zlib.error) as error:
        raise InputError(
            f"Cannot read {name}: {getattr(error, 'strerror', None) or error}. Check the path and the file."
        ) from None
    except duckdb.Error as error:
        cause = " ".join(str(error).split("\nPossible")[0].split("\n\n")[0].split())[:300]
        raise InputError(
            f"Cannot read {name}. Check that it is whole, and that its rows and quotes match. {cause}"
        ) from None
    table = Table(connection, names, Spelling(markers, decimal, date_format, drop_limits, evidence), keep_fills)
    for condition in [where] if isinstance(where, str) else where:
        table.select(condition)
    return table


def connect() -> Any:
    import duckdb

    connection = duckdb.connect(config={"autoinstall_known_extensions": False, "temp_directory": ""})
    connection.execute("SET TimeZone = 'UTC'; SET enable_progress_bar = false")
    return connection


def _parquet_files(paths: list[Path]) -> list[Path]:
    for path in paths:
        with open(path, "rb") as file:
            if file.read(4) != b"PAR1":
                raise InputError(f"{path} is not Parquet, the one format whose files can be joined. Name one table.")
    return paths


def _load(connection: Any, path: Path, sheet: str | None) -> tuple[Names, Evidence]:
    if str(path) == "-":
        content = _unpacked(sys.stdin.buffer)
    elif path.is_dir():
        files = sorted(file for file in path.rglob("*.parquet") if file.is_file())
        if not files:
            raise InputError("it is a folder with no Parquet files. Name a file in it.")
        return _load_parquet(connection, files, "VIEW"), Evidence()
    else:
        with path.open("rb") as file:
            if file.peek(4)[:4] == b"PAR1":
                return _load_parquet(connection, [path], "VIEW"), Evidence()
            content = _unpacked(file)

    with tempfile.TemporaryDirectory() as folder:
        scratch = Path(folder, "table")
        if content.startswith(b"PAR1"):
            scratch.write_bytes(content)
            return _load_parquet(connection, [scratch], "TABLE"), Evidence()
        if content.startswith(b"SIMPLE  ="):
            return _load_astropy(connection, io.BytesIO(content), "fits", sheet), Evidence()
        if content.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
            return _load_text(connection, _sheet_as_text(content, sheet), scratch, "\t")
        text = _decoded(content)
        if form := _astropy_form(text[:100_000]):
            return _load_astropy(connection, text.splitlines(), form, None), Evidence()
        return _load_text(connection, text, scratch, None)


def _unpacked(file: Any) -> bytes:
    too_large = InputError(
        f"it is larger than {LARGEST_FILE >> 30} GB, the limit for this format. Convert it to Parquet."
    )
    if file.seekable() and (size := file.seek(0, os.SEEK_END)) and not file.seek(0) and size > LARGEST_FILE:
        raise too_large
    content = file.read()
    if content.startswith(b"\x1f\x8b"):
        with gzip.open(io.BytesIO(content)) as packed:
            parts = [
                part
                for part, _ in zip(
                    iter(lambda: packed.read(2**26), b""), range(LARGEST_FILE // 2**26 + 1), strict=False
                )
            ]
        content = b"".join(parts)
    if len(content) > LARGEST_FILE:
        raise too_large
    if not content.strip():
        raise InputError("it is empty. Check that it is the right file.")
    return content


def _decoded(content: bytes) -> str:
    from charset_normalizer import from_bytes

    match = from_bytes(content, cp_isolation=_ENCODINGS, threshold=1.0).best()
    if match is None or "\0" in (text := str(match))[:10_000]:
        raise InputError("it is not text in a common encoding, nor a known format. Save it as CSV in UTF-8.")
    return text.removeprefix("\ufeff")


def _load_text(connection: Any, text: str, scratch: Path, delimiter: str | None) -> tuple[Names, Evidence]:
    layout = find_layout(text, delimiter)
    for note in layout.notes:
        warnings.warn(note, ReadingWarning, stacklevel=4)
    scratch.write_text(layout.body + "\n", encoding="utf-8", newline="")
    width, skip = len(layout.names), int(layout.row_names)
    fields = [f"f{k}" for k in range(width + _SPARE_COLUMNS)]
    filled = f"(coalesce({', '.join(fields[1:])}) IS NOT NULL OR trim(f0) <> '')"
    named = [f"trim(f{k}) = {literal(name)}" for k, name in enumerate(layout.names[:2]) if name]
    repeats_header = f"coalesce({' AND '.join(named)}, false)" if named else "false"
    connection.execute(
        f"CREATE TABLE fields AS SELECT * FROM read_csv({literal(str(scratch))}, auto_detect = false, header = false, "
        f"delim = {literal(layout.delimiter)}, quote = '\"', escape = '\"', null_padding = true, "
        f"parallel = {'false' if chr(34) in layout.body else 'true'}, "
        f"columns = {{{', '.join(f'{field}: VARCHAR' for field in fields)}}}) WHERE {filled} AND NOT {repeats_header}"
    )
    uneven = f"trim(coalesce({', '.join(fields[width:])})) <> ''" + (
        f" OR f{width - 1} IS NULL" if layout.delimiter == " " else ""
    )
    if found := connection.execute(f"SELECT rowid + 1, * FROM fields WHERE {uneven} LIMIT 1").fetchone():
        cells = [cell for cell in found[1:] if cell is not None]
        raise InputError(
            f"row {found[0]:,} ({layout.delimiter.join(cells)[:80]!r}) does not have the {width} values that the "
            "others do. Correct it, and write NA for a missing value."
        )
    columns = ", ".join(f"f{k} AS c{k - skip}" for k in range(skip, width))
    connection.execute(f"CREATE VIEW cells AS SELECT rowid + 1 AS row, {columns} FROM fields")
    return layout.names[skip:], layout.decimals


def _load_parquet(connection: Any, files: list[Path], storage: str) -> Names:
    # The brackets keep DuckDB from reading a character in a name as a wildcard.
    paths = ", ".join(literal("".join(f"[{c}]" if c in "*?[" else c for c in str(file.resolve()))) for file in files)
    source = f"read_parquet([{paths}], union_by_name = true, hive_partitioning = {len(files) > 1})"
    names = [name for name, *_ in connection.execute(f"DESCRIBE SELECT * FROM {source}").fetchall()]
    columns = ", ".join(f"#{k + 1} AS c{k}" for k in range(len(names)))
    connection.execute(f"CREATE {storage} cells AS SELECT row_number() OVER () AS row, {columns} FROM {source}")
    return names


def _sheet_as_text(content: bytes, sheet: str | None) -> str:
    calamine = optional_import("python_calamine", "excel")
    try:
        book = calamine.CalamineWorkbook.from_filelike(io.BytesIO(content))
        sheets = {name: book.get_sheet_by_name(name) for name in book.sheet_names}
    except calamine.CalamineError as error:
        raise InputError(
            f"it is not a workbook that can be opened ({error}). If it is a zip archive, unpack it."
        ) from None
    chosen = _choose([name for name, cells in sheets.items() if cells.height], sheet, "sheet")
    text = io.StringIO()
    csv.writer(text, delimiter="\t", lineterminator="\n").writerows(
        [int(cell) if isinstance(cell, float) and cell.is_integer() else " ".join(str(cell).split()) for cell in row]
        for row in sheets[chosen].to_python()
    )
    return text.getvalue()


def _choose(names: list[str], wanted: str | None, noun: str) -> str:
    if not names:
        raise InputError(f"it has no {noun} with data. Check that it is the right file.")
    if wanted is None:
        if len(names) > 1:
            message = f"Read the {noun} {names[0]!r}. Choose another with sheet: {', '.join(names[1:])}."
            warnings.warn(message, ReadingWarning, stacklevel=5)
        return names[0]
    options = {str(k): name for k, name in enumerate(names, 1)} | {name.casefold(): name for name in names}
    if str(wanted).casefold() not in options:
        raise InputError(f"it has no {noun} {wanted!r}. Choose from: {', '.join(names)}.")
    return options[str(wanted).casefold()]


def _astropy_form(head: str) -> str | None:
    if head.startswith("# %ECSV"):
        return "ascii.ecsv"
    first, second, *_ = [line for line in head.splitlines() if line.strip() and not line.startswith("\\")] + ["", ""]
    types = {cell.strip(" -").lower() for cell in second.strip().strip("|").split("|")}
    known = {"double", "real", "float", "int", "integer", "long", "char", "date", "d", "r", "f", "i", "l", "c"}
    return "ascii.ipac" if first.startswith("|") and (head.startswith("\\") or types <= known) else None


def _load_astropy(connection: Any, source: Any, form: str, sheet: str | None) -> Names:
    reader, fits = (optional_import(f"astropy.{module}", "astropy") for module in ("table", "io.fits"))
    try:
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", module="astropy")  # about units and header cards, which are not used
            if form == "fits":
                tables = {
                    unit.name or f"extension {k}": unit
                    for k, unit in enumerate(fits.open(source)) if isinstance(unit, fits.BinTableHDU | fits.TableHDU)
                }  # fmt: skip
                source = tables[_choose(list(tables), sheet, "table")]
            table = reader.Table.read(source, format=form)
    except InputError:
        raise
    except Exception as error:  # astropy raises many kinds, for a damaged file
        raise InputError(
            f"it is not a whole, valid {form.split('.')[-1].upper()} table ({error}). Check the file."
        ) from None

    arrays = {}
    for name, column in table.columns.items():
        if column.ndim != 1:
            continue
        if hasattr(column, "jd1"):
            column = np.ma.array(column.unmasked.datetime64.astype("M8[us]"), mask=column.mask)
        values, mask = np.asarray(column), np.ma.getmaskarray(column)
        values = (
            values.astype(str).astype(object)
            if values.dtype.kind in "SUO"
            else values.astype(values.dtype.newbyteorder("="))
        )
        arrays[name] = values, mask
    connection.register(
        "arrays",
        {f"{kind}{k}": part for k, pair in enumerate(arrays.values()) for kind, part in zip("vm", pair, strict=True)},
    )
    columns = ", ".join(f"CASE WHEN NOT m{k} THEN v{k} END AS c{k}" for k in range(len(arrays)))
    connection.execute(f"CREATE TABLE cells AS SELECT row_number() OVER () AS row, {columns} FROM arrays")
    return list(arrays)

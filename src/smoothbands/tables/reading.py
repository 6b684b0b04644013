"""Open a table in any supported format, with one established reader for each."""

import csv
import gzip
import io
import os
import re
import sys
import tempfile
import zlib
from collections.abc import Iterable
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np

from smoothbands.base import InputError, check_choice
from smoothbands.tables.archives import astropy_form, load_astropy, sheet_as_text
from smoothbands.tables.cells import DecimalMarks, Spelling, literal
from smoothbands.tables.limits import READINGS
from smoothbands.tables.parquet import load_parquet
from smoothbands.tables.table import Table
from smoothbands.tables.text import load_text

LARGEST_FILE = 4 * 2**30  # bytes, once unpacked; Parquet is read in place, and has no limit
_PIECE = 2**26
_ENCODINGS = ["ascii", "utf_8", "utf_16", "utf_16_le", "utf_16_be", "utf_32", "cp1252"]

Names = list[str | None]


def read_table(
    path: str | os.PathLike[str] | list[Path],
    *,
    where: str | Iterable[str] = (),
    missing: Any = (),
    keep_fills: bool = False,
    drop_limits: bool = False,
    limits: str | None = None,
    decimal: str | None = None,
    date_format: str | None = None,
    sheet: str | None = None,
    delimiter: str | None = None,
    header: int | None = None,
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
        Read limits such as ``<12.8`` as missing. By default, `fit` uses them.
    limits : {"literal", "magnitudes"}, optional
        Whether ``<`` means below, or fainter than and so a larger number. By default the column's name and values
        decide, with a warning; if they cannot, fitting it is an error.
    decimal : {".", ","}, optional
        The decimal mark, where the file leaves it ambiguous.
    date_format : str, optional
        A `strptime` format, where the file leaves the order of day and month ambiguous.
    sheet : str, optional
        The name, or the position from 1, of a workbook's sheet or a FITS file's table. By default, the first.
    delimiter : str, optional
        One character, or "tab", or "space" for aligned columns. By default it is found from the rows.
    header : int, optional
        The line that names the columns, counted from 1, or 0 if none does. By default it is found.

    Returns
    -------
    Table
        A mapping from names to NumPy arrays, to pass as ``data=``.
    """
    import duckdb

    if limits is not None:
        check_choice("limits", limits, READINGS)
    if decimal is not None:
        check_choice("decimal", decimal, (".", ","))
    delimiter = {"tab": "\t", "\\t": "\t", "space": " ", None: None}.get(delimiter, delimiter)
    if delimiter is not None and (len(delimiter) != 1 or delimiter in '"\r\n'):
        raise InputError(f'delimiter is {delimiter!r}. Give one character, or "tab" or "space".')
    markers = tuple(str(marker).strip() for marker in ([missing] if np.isscalar(missing) else missing))
    connection = connect()
    spelling = Spelling(markers, decimal, date_format, drop_limits, delimiter, header, limits)
    name = "these files as one table" if isinstance(path, list) else "standard input" if str(path) == "-" else str(path)
    try:
        if date_format is not None:
            connection.execute(f"SELECT try_strptime('', {literal(date_format)})")
        if isinstance(path, list):
            names = load_parquet(connection, _parquet_files(path), "VIEW")
            marks = DecimalMarks()
        else:
            names, marks = _load(connection, Path(path), sheet, spelling)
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
    table = Table(connection, names, spelling._replace(marks=marks), keep_fills)
    for condition in [where] if isinstance(where, str) else where:
        table.select(condition)
    return table


def connect() -> Any:
    import duckdb

    connection = duckdb.connect(config={"autoinstall_known_extensions": False, "temp_directory": ""})
    connection.execute("SET TimeZone = 'UTC'; SET enable_progress_bar = false")
    return connection


def visible_files(folder: Path) -> list[Path]:
    """Names that start with a dot or an underscore are those of hidden and unfinished files."""
    inside = (file for file in sorted(folder.rglob("*")) if file.is_file())
    return [file for file in inside if not any(part.startswith((".", "_")) for part in file.relative_to(folder).parts)]


def _parquet_files(paths: list[Path]) -> list[Path]:
    for path in paths:
        with open(path, "rb") as file:
            if file.read(4) != b"PAR1":
                raise InputError(f"{path} is not Parquet, the one format whose files can be joined. Name one table.")
    return paths


def _load(connection: Any, path: Path, sheet: str | None, spelling: Spelling) -> tuple[Names, DecimalMarks]:
    if str(path) == "-":
        content = _unpacked(sys.stdin.buffer)
    elif path.is_dir():
        files = [file for file in visible_files(path) if file.suffix == ".parquet"]
        if not files:
            raise InputError("it is a folder with no Parquet files. Name a file in it.")
        return load_parquet(connection, files, "VIEW", path), DecimalMarks()
    else:
        with path.open("rb") as file:
            if file.peek(4)[:4] == b"PAR1":
                return load_parquet(connection, [path], "VIEW"), DecimalMarks()
            content = _unpacked(file, path.stat().st_size)

    with tempfile.TemporaryDirectory() as folder:
        scratch = Path(folder, "table")
        if content.startswith(b"PAR1"):
            scratch.write_bytes(content)
            return load_parquet(connection, [scratch], "TABLE"), DecimalMarks()
        if content.startswith(b"SIMPLE  ="):
            return load_astropy(connection, io.BytesIO(content), "fits", sheet), DecimalMarks()
        if content.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
            names, _ = load_text(connection, sheet_as_text(content, sheet), scratch, "\t", spelling)
            return names, DecimalMarks(point=True)  # Its numbers were written out with one.
        text = _decoded(content)
        if form := astropy_form(text[:100_000]):
            return load_astropy(connection, text.splitlines(), form, None), DecimalMarks()
        names, marks = load_text(connection, text.replace("\0", ""), scratch, None, spelling)
        # An instrument that pads its lines with NUL does not group thousands.
        return names, DecimalMarks(point=True) if "\0" in text else marks


def _unpacked(file: Any, size: int = 0) -> bytes:
    content = b"" if size > LARGEST_FILE else file.read()
    if content.startswith(b"\x1f\x8b"):
        with gzip.open(io.BytesIO(content)) as packed:  # In pieces, so that a huge one cannot fill memory.
            content = b"".join(islice(iter(lambda: packed.read(_PIECE), b""), LARGEST_FILE // _PIECE + 1))
    if max(size, len(content)) > LARGEST_FILE:
        raise InputError(f"it is over {LARGEST_FILE >> 30} GB, the limit for this format. Convert it to Parquet.")
    if not content or content.isspace():
        raise InputError("it is empty. Check that it is the right file.")
    return content


def _decoded(content: bytes) -> str:
    from charset_normalizer import from_bytes

    match = from_bytes(content, cp_isolation=_ENCODINGS, threshold=1.0).best()
    text = str(match)
    if match is None or re.search(r"\0[^\0\r\n]", text[:10_000]) or not text.strip("\0"):
        raise InputError("it is not text in a common encoding, nor a known format. Save it as CSV in UTF-8.")
    return text.removeprefix("\ufeff")

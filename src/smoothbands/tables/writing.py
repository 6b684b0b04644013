"""Write files whole or not at all, and keep users' text as text."""

import csv
import math
import os
import secrets
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np

from smoothbands.base import InputError
from smoothbands.tables.clock import DAY

PAGES = (".html", ".htm")
_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")


def check_outputs(inputs: list[Path], outputs: Mapping[str, tuple[Path | None, tuple[str, ...]]]) -> None:
    """Refuse, before any work, outputs that could not be written or would replace an input or one another.

    `outputs` maps each option to its path and the suffixes that it allows, which are any if there are none.
    """
    taken: dict[Path, str] = {}
    for option, (path, suffixes) in outputs.items():
        if path is None:
            continue
        if path.exists() and any(source.exists() and path.samefile(source) for source in inputs):
            raise InputError(f"{option} would overwrite the input {path}. Choose another name.")
        if suffixes and path.suffix.lower() not in suffixes:
            raise InputError(f"{option} cannot write {path.name}. Give a name that ends in {' or '.join(suffixes)}.")
        if path.is_dir() or not path.resolve().parent.is_dir():
            cause = "it is a folder" if path.is_dir() else f"the folder {path.parent} does not exist"
            raise InputError(f"{option} cannot write {path}: {cause}. Choose another path.")
        if (other := taken.setdefault(path.resolve(), option)) != option:
            raise InputError(f"{other} and {option} both name {path}. Give each its own file.")


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """A temporary path beside `path`, which takes its place if the block succeeds."""
    target = path.resolve()
    temporary = target.with_name(f".{secrets.token_hex(6)}{path.suffix}")
    try:
        yield temporary
        os.replace(temporary, target)
    except OSError as error:
        raise InputError(f"Cannot write {path}: {error.strerror or error}. Choose another path.") from None
    finally:
        temporary.unlink(missing_ok=True)


def as_text(text: str) -> str:
    """A spreadsheet runs a cell that starts like a formula, unless an apostrophe comes first."""
    if not text.startswith(_FORMULA_STARTS):
        return text
    try:
        float(text)
    except ValueError:
        return f"'{text}"
    return text


def write_csv(path: Path, columns: list[tuple[str, Any]]) -> None:
    with replacing(path) as temporary:
        write_rows(
            temporary, [name for name, _ in columns], zip(*(jsonable(values) for _, values in columns), strict=True)
        )


def write_rows(path: Path, header: list[str], rows: Iterable[Sequence[Any]]) -> None:
    with path.open("w", newline="", encoding="utf-8") as file:
        lines = ([as_text(cell) if isinstance(cell, str) else cell for cell in row] for row in chain([header], rows))
        usual, quoting = (
            csv.writer(file, lineterminator="\n", quoting=rule) for rule in (csv.QUOTE_MINIMAL, csv.QUOTE_ALL)
        )
        for line in lines:  # The writer quotes only the line endings that it uses itself.
            (quoting if any(isinstance(cell, str) and "\r" in cell for cell in line) else usual).writerow(line)


def jsonable(value: Any) -> Any:
    """The same data in the types that JSON has. Dates become ISO text, durations days, and NaN None."""
    if isinstance(value, Mapping):
        return {key: jsonable(item) for key, item in value.items()}
    if hasattr(value, "isoformat"):
        return value.isoformat()
    if value is None or isinstance(value, str):
        return value
    if type(value) in (int, float):
        return value if math.isfinite(value) else None
    if isinstance(value, list | tuple):
        return [jsonable(item) for item in value]
    array = np.asarray(value)
    if array.dtype.kind == "O":
        return [jsonable(item) for item in array] if array.ndim else str(value)
    if array.dtype.kind == "M":
        return np.datetime_as_string(array).tolist()
    if array.dtype.kind == "m":
        array = array / DAY
    return (np.where(np.isfinite(array), array, None) if array.dtype.kind == "f" else array).tolist()  # type: ignore[call-overload]

"""Features for every curve in some files, in a run that can be interrupted and resumed."""

import json
import sqlite3
import warnings
from collections.abc import Callable, Iterator
from contextlib import closing
from dataclasses import dataclass
from functools import partial
from hashlib import sha256
from pathlib import Path
from typing import Any

from smoothbands.base import InputError
from smoothbands.surveys.features import NOTES, Group, Row
from smoothbands.tables.cells import literal
from smoothbands.tables.reading import connect, read_table
from smoothbands.tables.table import ReadingWarning, Table
from smoothbands.tables.writing import replacing, write_rows

_FORMAT = 2
_SQL_TYPES = {int: "BIGINT", float: "DOUBLE", str: "VARCHAR"}
_NOT_TABLES = (".md", ".png", ".pdf", ".svg", ".html", ".json")


@dataclass(frozen=True)
class Source:
    """`groups()` yields (key, group) in an order that depends only on the files."""

    keys: dict[str, str]  # the names of the key columns, with their SQL types
    columns: dict[str, str]  # the name of the column for each role
    count: int
    groups: Callable[[], Iterator[tuple[tuple[Any, ...], Any]]]


def list_files(paths: list[Path]) -> list[Path]:
    """The files themselves, and the visible files under any folder."""
    files = []
    for path in paths:
        if not path.exists() or not (path.is_file() or path.is_dir()):
            raise InputError(
                f"Cannot read {path}: it is not a file or a folder. A survey must be able to read it again."
            )
        inside = (file for file in sorted(path.rglob("*")) if file.is_file() and file.suffix.lower() not in _NOT_TABLES)
        visible = (
            file for file in inside if not any(part.startswith((".", "_")) for part in file.relative_to(path).parts)
        )
        files += [path] if path.is_file() else list(visible)
    if not files:
        raise InputError(f"There are no tables in {paths[0]}. Check the folder.")
    return list({file.resolve(): file for file in files}.values())


def long_table(table: Table, by: list[str], columns: dict[str, str], scratch: Path) -> Source:
    keys = {name: table.type_of(name) for name in by}
    return Source(keys, columns, table.count_groups(by), lambda: table.groups(by, columns, scratch))


def file_per_object(
    files: list[Path], reading: dict[str, Any], given: dict[str, Any], choose: Callable[[Table], dict[str, str]]
) -> Source:
    """Each file is read by the worker that fits it.

    The first that can be read settles the names of any columns that are not `given`, so that all files agree.
    """
    errors = []
    for file in files[:20]:
        try:
            table = read_table(file, **reading)
        except InputError as error:
            errors.append(error)
            continue
        try:
            columns = choose(table)
            break
        except InputError as error:
            errors.insert(0, InputError(f"In {file}: {error}"))
    else:
        raise errors[0]
    wanted = {role: given[role] or name for role, name in columns.items()}

    def groups() -> Iterator[tuple[tuple[Any, ...], Any]]:
        return (((str(file),), partial(_load, file.resolve(), reading, wanted)) for file in files)

    return Source({"file": "VARCHAR"}, columns, len(files), groups)


def _load(file: Path, reading: dict[str, Any], columns: dict[str, str]) -> Group:
    with warnings.catch_warnings(record=True, action="always", category=ReadingWarning) as notes:
        table = read_table(file, **reading)
        group = {role: table.measurements(name) for role, name in columns.items()}
    return group | {NOTES: [str(note.message) for note in notes or ()]}


class Journal:
    """The rows finished so far, in a SQLite file beside the output, which survives a kill at any moment."""

    def __init__(self, out: Path, files: list[Path], options: dict[str, Any], restart: bool) -> None:
        self.path = out.with_name(f"{out.name}.progress")
        inputs = sha256()
        for file in files:
            inputs.update(repr((str(file.resolve()), file.stat().st_size, file.stat().st_mtime_ns)).encode())
        self._settings = json.loads(json.dumps({"format": _FORMAT, "inputs": inputs.hexdigest(), **options}))
        try:
            self._database = sqlite3.connect(self.path, timeout=0.5)
            self._database.execute("PRAGMA locking_mode = EXCLUSIVE")
            self._database.executescript(
                "BEGIN EXCLUSIVE; CREATE TABLE IF NOT EXISTS settings (json TEXT);"
                "CREATE TABLE IF NOT EXISTS rows (json TEXT);"
                + "DELETE FROM rows;" * restart + "COMMIT"
            )  # fmt: skip
        except sqlite3.Error as error:
            remedy = (
                "Wait for the other survey to end" if "locked" in str(error) else "Move it, or choose another --out"
            )
            raise InputError(f"Cannot use {self.path}: {error}. {remedy}.") from None
        self.done = self._database.execute("SELECT count(*) FROM rows").fetchone()[0]
        earlier = (
            json.loads(self._database.execute("SELECT json FROM settings").fetchone()[0])
            if self.done
            else self._settings
        )
        self.plain = earlier["format"] == 1
        """Whether the survey began when every fit was plain, and so must end that way."""
        if self.plain:
            self._settings = _as_format_1(self._settings)
        if changed := [name for name in self._settings | earlier if self._settings.get(name) != earlier.get(name)]:
            self._database.close()
            differences = ", ".join(
                "the input files" if name == "inputs" else f"--{name.replace('_', '-')}" for name in changed
            )
            raise InputError(
                f"{self.path} holds an unfinished survey that differs in {differences}. "
                "Repeat that command to finish it, or add --restart to discard it."
            )
        with self._database:
            self._database.execute("DELETE FROM settings")
            self._database.execute("INSERT INTO settings VALUES (?)", (json.dumps(self._settings),))

    def add(self, batch: list[tuple[tuple[Any, ...], Row]]) -> None:
        with self._database:
            self._database.executemany(
                "INSERT INTO rows VALUES (?)", ((json.dumps([*key, *row.values()]),) for key, row in batch)
            )

    def finish(self, out: Path, keys: dict[str, str], schema: dict[str, type]) -> tuple[int, int]:
        """Write the output and remove the journal. Returns the numbers of rows and of failures."""
        counts = self._database.execute(
            "SELECT count(*), coalesce(sum(json NOT LIKE '%null]'), 0) FROM rows"
        ).fetchone()
        rows = (json.loads(text) for (text,) in self._database.execute("SELECT json FROM rows ORDER BY rowid"))
        with replacing(out) as temporary:
            if out.suffix.lower() == ".csv":
                write_rows(temporary, [*keys, *schema], rows)
            else:
                _write_parquet(temporary, keys | {name: _SQL_TYPES[kind] for name, kind in schema.items()}, rows)
        self._database.close()
        self.path.unlink()
        return counts


def _as_format_1(settings: dict[str, Any]) -> dict[str, Any]:
    """It wrote out the default kernel, priors and family, and had no model."""
    defaults = {
        name: settings[name] or value
        for name, value in (("kernel", "squared_exponential"), ("priors", "default"), ("family", "gaussian"))
    }
    return settings | defaults | {"format": 1, "model": None if settings["model"] == ["plain"] else settings["model"]}


def _write_parquet(path: Path, types: dict[str, str], rows: Iterator[list[Any]]) -> None:
    lines = path.with_suffix(".json")
    try:
        with lines.open("w", encoding="utf-8") as file:
            file.writelines(json.dumps({f"c{k}": cell for k, cell in enumerate(row)}) + "\n" for row in rows)
        casts = ", ".join(
            f'c{k}::{kind} AS "{name.replace(chr(34), 2 * chr(34))}"' for k, (name, kind) in enumerate(types.items())
        )
        fields = ", ".join(f"c{k}: VARCHAR" for k in range(len(types)))
        with closing(connect()) as connection:
            source = f"read_json({literal(str(lines))}, format = 'newline_delimited', columns = {{{fields}}})"
            connection.execute(f"COPY (SELECT {casts} FROM {source}) TO {literal(str(path))} (FORMAT parquet)")
    finally:
        lines.unlink(missing_ok=True)

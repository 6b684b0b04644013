"""The rows that a survey has finished, kept so that it can be resumed, and then written out."""

import json
import sqlite3
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager
from datetime import datetime
from hashlib import sha256
from pathlib import Path
from typing import Any

from smoothbands.base import InputError
from smoothbands.surveys.features import Row
from smoothbands.tables.cells import literal
from smoothbands.tables.reading import connect
from smoothbands.tables.writing import replacing, write_rows

_FORMAT = 2
_SQL_TYPES = {int: "BIGINT", float: "DOUBLE", str: "VARCHAR", datetime: "TIMESTAMP"}


class Journal:
    """The rows finished so far, in a SQLite file beside the output, which survives a kill at any moment."""

    def __init__(self, out: Path, files: list[Path], options: dict[str, Any], restart: bool) -> None:
        self.path = out.with_name(f"{out.name}.progress")
        inputs = sha256()
        for file in files:
            inputs.update(repr((str(file.resolve()), file.stat().st_size, file.stat().st_mtime_ns)).encode())
        self._settings = json.loads(json.dumps({"format": _FORMAT, "inputs": inputs.hexdigest(), **options}))
        with self._guarded():
            try:
                self._open(restart)
            except sqlite3.DatabaseError as error:
                if not restart or not _is_damaged(error):
                    raise
                self._database.close()
                self.path.unlink()
                self._open(restart)
            self.done = self._database.execute("SELECT count(*) FROM rows").fetchone()[0]
            stored = self._database.execute("SELECT json FROM settings").fetchone() if self.done else None
            earlier = json.loads(stored[0]) if stored else self._settings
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
        with self._guarded(), self._database:
            self._database.execute("DELETE FROM settings")
            self._database.execute("INSERT INTO settings VALUES (?)", (json.dumps(self._settings),))

    def _open(self, restart: bool) -> None:
        self._database = sqlite3.connect(self.path, timeout=0.5)
        self._database.execute("PRAGMA locking_mode = EXCLUSIVE")
        self._database.executescript(
            "BEGIN EXCLUSIVE;" + "DROP TABLE IF EXISTS rows; DROP TABLE IF EXISTS settings;" * restart
            + "CREATE TABLE IF NOT EXISTS settings (json TEXT); CREATE TABLE IF NOT EXISTS rows (json TEXT); COMMIT"
        )  # fmt: skip

    @contextmanager
    def _guarded(self) -> Iterator[None]:
        try:
            yield
        except (sqlite3.Error, json.JSONDecodeError, OSError) as error:
            name = getattr(error, "sqlite_errorname", "")
            if _is_damaged(error):
                remedy = "It is damaged: add --restart to discard it"
            elif name == "SQLITE_BUSY":
                remedy = "Wait for any other survey to end. If this file system has no locks, choose --out on another"
            elif name == "SQLITE_FULL" or name.startswith("SQLITE_IOERR_WRITE"):
                remedy = "Free some space, and run the same command again"
            else:
                remedy = "Choose --out in a folder that can be written to, on a file system with locks"
            raise InputError(f"Cannot use {self.path}: {error}. {remedy}.") from None

    def add(self, batch: list[tuple[tuple[Any, ...], Row]]) -> None:
        with self._guarded(), self._database:
            self._database.executemany(
                "INSERT INTO rows VALUES (?)", ((json.dumps([*key, *row.values()]),) for key, row in batch)
            )

    def finish(
        self, out: Path, keys: dict[str, str], schema: dict[str, type], files: Iterable[Path] | None
    ) -> tuple[int, int]:
        """Write the output and remove the journal. Returns the numbers of rows and of failures.

        If the keys are `files`, they are written as this run spells them, whatever an earlier one did.
        """
        with self._guarded():
            counts = self._database.execute(  # A row ends with its error, which is usually null.
                "SELECT count(*), coalesce(sum(json NOT LIKE '%null]'), 0) FROM rows"
            ).fetchone()
            rows = (json.loads(text) for (text,) in self._database.execute("SELECT json FROM rows ORDER BY rowid"))
            if files is not None:
                rows = ([str(file), *row[1:]] for file, row in zip(files, rows, strict=True))
            with replacing(out) as temporary:
                if out.suffix.lower() == ".csv":
                    write_rows(temporary, [*keys, *schema], rows)
                else:
                    _write_parquet(temporary, keys | {name: _SQL_TYPES[kind] for name, kind in schema.items()}, rows)
            self._database.close()
            self.path.unlink()
        return counts


def _is_damaged(error: Exception) -> bool:
    name = getattr(error, "sqlite_errorname", "")
    return isinstance(error, json.JSONDecodeError) or name.startswith(
        ("SQLITE_NOTADB", "SQLITE_CORRUPT", "SQLITE_ERROR")
    )


def _as_format_1(settings: dict[str, Any]) -> dict[str, Any]:
    """It wrote out the default kernel, priors and family, and had no model."""
    defaults = {"kernel": "squared_exponential", "priors": "default", "family": "gaussian"}
    written = {name: settings[name] or value for name, value in defaults.items()}
    return settings | written | {"format": 1, "model": None if settings["model"] == ["plain"] else settings["model"]}


def _write_parquet(path: Path, types: dict[str, str], rows: Iterator[list[Any]]) -> None:
    lines = path.with_suffix(".json")
    try:
        with lines.open("w", encoding="utf-8") as file:
            file.writelines(json.dumps({f"c{k}": cell for k, cell in enumerate(row)}) + "\n" for row in rows)
        casts = ", ".join(
            f'c{k}::{"DECIMAL(38, 0)" if "HUGEINT" in kind else kind} AS "{name.replace(chr(34), 2 * chr(34))}"'
            for k, (name, kind) in enumerate(types.items())
        )
        fields = ", ".join(f"c{k}: VARCHAR" for k in range(len(types)))
        with closing(connect()) as connection:
            source = f"read_json({literal(str(lines))}, format = 'newline_delimited', columns = {{{fields}}})"
            connection.execute(f"COPY (SELECT {casts} FROM {source}) TO {literal(str(path))} (FORMAT parquet)")
    finally:
        lines.unlink(missing_ok=True)

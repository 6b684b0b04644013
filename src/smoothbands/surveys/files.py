"""The input of a survey: where the curves are, and how to load each."""

import warnings
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from smoothbands.base import InputError
from smoothbands.data.two_values import as_yes_or_no
from smoothbands.surveys.features import NOTES, Group
from smoothbands.tables.conversion import ReadingWarning, remark
from smoothbands.tables.groups import TableGroups
from smoothbands.tables.hidden_dates import compact_dates
from smoothbands.tables.reading import read_table, visible_files
from smoothbands.tables.table import Table
from smoothbands.tables.two_words import note_on_yes

_NOT_TABLES = (".md", ".png", ".pdf", ".svg", ".html", ".json")


@dataclass(frozen=True)
class Source:
    """`groups` gives each (key, group), as often as it is asked, in an order that depends only on the files."""

    keys: dict[str, str]  # the names of the key columns, with their SQL types
    columns: dict[str, str]  # the name of the column for each role
    count: int
    dated: bool  # whether x holds dates
    groups: Iterable[tuple[tuple[Any, ...], Any]]


def list_files(paths: list[Path]) -> list[Path]:
    """The files themselves, and the visible files under any folder."""
    files = []
    for path in paths:
        if not path.exists() or not (path.is_file() or path.is_dir()):
            raise InputError(
                f"Cannot read {path}: it is not a file or a folder. A survey must be able to read it again."
            )
        if path.is_file():
            files.append(path)
        else:
            files += [file for file in visible_files(path) if file.suffix.lower() not in _NOT_TABLES]
    if not files:
        raise InputError(f"There are no tables in {paths[0]}. Check the folder.")
    return list({file.resolve(): file for file in files}.values())


def long_table(table: Table, by: list[str], columns: dict[str, str], scratch: Path) -> Source:
    groups = TableGroups(table, by, columns, scratch)
    return Source({name: table.type_of(name) for name in by}, columns, groups.count(), groups.dated, groups)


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
    x = table[columns["x"]]  # This one file may have too few months to be sure of them.
    dated = table.holds_dates(columns["x"]) or (x.dtype.kind == "f" and compact_dates(x, 1).dtype.kind == "M")

    groups = [((str(file),), partial(_load, file.resolve(), reading, wanted)) for file in files]
    return Source({"file": "VARCHAR"}, columns, len(files), dated, groups)


def _load(file: Path, reading: dict[str, Any], columns: dict[str, str]) -> Group:
    with warnings.catch_warnings(record=True, action="always", category=ReadingWarning) as notes:
        table = read_table(file, **reading)
        group: Group = {}
        if "limit" not in columns and table.has_limits(columns["y"]):
            group["y"], group["limit"] = table.limits(columns["y"])
        elif answers := as_yes_or_no(columns["y"], table):
            group["y"], name = answers.values, table.find(columns["y"])
            if table.reading(name).problem and (yes := table.word_for_yes(name)):
                remark(name, note_on_yes(yes))
        group |= {
            role: table.measurements(name, dates=role == "x") for role, name in columns.items() if role not in group
        }
    return group | {NOTES: [str(note.message) for note in notes or ()]}

"""Parquet files, read in place by DuckDB."""

import json
import os
import re
from contextlib import suppress
from importlib import import_module
from pathlib import Path
from typing import Any

from smoothbands.tables.cells import literal

_MICROSECONDS = {"s": "* 1000000", "ms": "* 1000", "us": "* 1", "ns": "// 1000"}

# pandas counts periods from the one that holds the start of 1970. Its weeks end on a Sunday.
_PERIODS = {
    "Y": "to_years({})", "A": "to_years({})", "Q": "to_months(3 * {})", "M": "to_months({})",
    "W": "to_days(7 * {} - 10)", "D": "to_days({})", "h": "to_hours({})", "min": "to_minutes({})",
    "s": "to_seconds({})",
}  # fmt: skip


def load_parquet(connection: Any, files: list[Path], storage: str, root: Path | None = None) -> list[str | None]:
    """Make `cells`. Folders named key=value add a column, but only those inside the data set's `root`."""
    files = [file.absolute() for file in files]
    root = root.absolute() if root else Path(os.path.commonpath([file.parent for file in files]))
    # The brackets keep DuckDB from reading a character in a name as a wildcard.
    paths = [literal("".join(f"[{c}]" if c in "*?[" else c for c in str(file))) for file in files]
    source = f"read_parquet([{', '.join(paths)}], union_by_name = true, hive_partitioning = false, filename = ' file')"
    names = [name for name, *_ in connection.execute(f"DESCRIBE SELECT * FROM {source}").fetchall()][:-1]
    kinds = _time_kinds(connection, files[0], paths[0])
    columns = [_as_time(f"#{k + 1}", kinds.get(name, "")) for k, name in enumerate(names)]
    folders = (part for file in files for part in file.relative_to(root).parts[:-1] if "=" in part)
    for key in dict.fromkeys(part.partition("=")[0] for part in folders):
        if key not in names:
            inside = f"replace(substr(\" file\", {len(str(root)) + 1}), '\\', '/')"
            value = f"url_decode(regexp_extract({inside}, {literal(f'/{re.escape(key)}=([^/]*)/')}, 1))"
            names, columns = [*names, key], [*columns, f"nullif({value}, '__HIVE_DEFAULT_PARTITION__')"]
    selected = ", ".join(f"{column} AS c{k}" for k, column in enumerate(columns))
    connection.execute(f"CREATE {storage} cells AS SELECT row_number() OVER () AS row, {selected} FROM {source}")
    return names


def _time_kinds(connection: Any, file: Path, path: str) -> dict[str, str]:
    """Parquet stores durations and periods as plain integers. Their writer's notes say which those are."""
    notes = connection.execute(f"SELECT decode(value) FROM parquet_kv_metadata({path}) WHERE key = 'pandas'").fetchone()
    columns = json.loads(notes[0])["columns"] if notes else []
    kinds = {str(column["field_name"]): str(column["numpy_type"]) for column in columns}
    with suppress(ImportError):
        parquet = import_module("pyarrow.parquet")
        kinds |= {field.name: str(field.type) for field in parquet.read_schema(file) if "duration" in str(field.type)}
    return kinds


def _as_time(column: str, kind: str) -> str:
    if found := re.match(r"(?:duration|timedelta64)\[(\w+)\]", kind):
        return f"to_microseconds({column} {_MICROSECONDS[found[1]]})"
    if found := re.fullmatch(r"period\[(.*?)(-DEC|-SUN)?\]", kind):
        if found[1] not in _PERIODS:
            return f"{{'period': {column}}}"  # Such a column is then refused, by its type, if it is used.
        return f"TIMESTAMP '1970-01-01' + {_PERIODS[found[1]].format(f'{column}::INT')}"
    return column
